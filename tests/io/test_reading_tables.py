import csv
import gzip
import io
import json
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from adjudge import InputError, read
from adjudge.io import load_labels, load_votes, read_costs, write_table
from adjudge.io.features import open_features
from adjudge.votes import Purpose

CLEAN = """id,text,ann,bob,gold
007,"Café, s'il vous plaît",yes,yes,
008,Second text,no,,no
009,"Third ""text""\",no,yes,
010,Fourth text,yes,no,yes
"""
ROWS = list(csv.reader(io.StringIO(CLEAN)))
quick = settings(
    derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


def features_of(path, votes):
    return open_features(path, votes).of(votes)


@pytest.fixture
def save(tmp_path):
    def write(content, name="votes.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(params=["csv module", "pandas"])
def either_parser(request, monkeypatch):
    if request.param == "pandas":
        monkeypatch.setattr("adjudge.io.delimited._WORTH_PANDAS", 0)


def delimited(rows, separator=",", **dialect):
    csv.writer(out := io.StringIO(), delimiter=separator, **dialect).writerows(rows)
    return out.getvalue()


def workbook(**sheets):
    with xlsxwriter.Workbook(out := io.BytesIO()) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number + 1, 1, row)
    return out.getvalue()


RECORDS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]
SAME = {
    "clean": CLEAN,
    "semicolons": delimited(ROWS, ";").encode("cp1252"),
    "unicode text": delimited(ROWS, "\t").encode("utf-16"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "old line ends": CLEAN.replace("\n", "\r"),
    "declared separator": "sep=|\n" + delimited(ROWS, "|"),
    "title": "Round two\n\n" + CLEAN,
    "title with a comma": "Votes, round two\n" + delimited(ROWS, ";"),
    "preamble": "Exported,today\nBy,the team\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n008", "\n,,,,\n  \n\n008") + "\n\n",
    "short rows": CLEAN.replace(",\n", "\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "spaces": CLEAN.replace(",yes", ", yes ").replace("008", "008 "),
    "dressed answers": CLEAN.replace("text,no,,", "text,**No**.,,"),
    "two files joined": CLEAN.replace("009", "id,text,ann,bob,gold\n009"),
    "fenced": f"```csv\n{CLEAN}```\n",
    "gzip": gzip.compress(CLEAN.encode()),
    "workbook": workbook(notes=[["Read me"]], votes=[["Title"], [], *ROWS]),
    "json lines": "\n".join(map(json.dumps, RECORDS)),
    "json list": json.dumps(RECORDS, indent=1),
    "json columns": json.dumps({name: [r[name] for r in RECORDS] for name in ROWS[0]}),
    "json from pandas": pd.DataFrame(RECORDS).to_json(),
    "markdown": "".join(f"| {'| '.join(row)}|\n" for row in [ROWS[0], ["---"] * 5, *ROWS[1:]]),
    "json wrapped": json.dumps({"version": 1, "rows": RECORDS}),
}


@pytest.mark.parametrize("form", SAME)
def test_a_table_reads_the_same_however_it_is_saved(either_parser, save, form):
    votes = read(save(SAME[form]))
    assert votes.items.tolist() == ["007", "008", "009", "010"]
    assert (votes.sources.tolist(), votes.classes.tolist()) == (["ann", "bob"], ["no", "yes"])
    assert votes.table.codes.tolist() == [[1, 1], [0, -1], [0, 1], [1, 0]]
    assert (votes.gold.rows.tolist(), votes.gold.answers.tolist()) == ([1, 3], [0, 1])
    assert votes.details["text"][0] == "Café, s'il vous plaît"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("id,a,b\n", "no rows"),
        (CLEAN.replace("Second text", "Second, text"), "Line 3 .* 6 cells"),
        (CLEAN.replace("Second", '"Second'), "quote in line 3"),
        (CLEAN.replace("Fourth", '"Fourth'), "quote in line 5"),
        (CLEAN + "011,x,no,no,\n" * 300 + "012,x,no,no,,no\n", "Line 306"),
        (CLEAN.replace("bob", "ann"), "named 'ann'"),
        ("1,0,1\n1,1,0\n0,0,1\n", "labels, not names"),
        ("id,a,b\n1,1,1\n2,3,about 2\n", "refusals or errors: 'about 2'"),
        ('{"id": 1}\n{"id": }', "Line 2"),
        pytest.param("[" * 100_000, "nested", id="deep list"),
        pytest.param('{"id": 1, "a": ' + '{"a":' * 70 + "1" + "}" * 71, "nested", id="deep object"),
        pytest.param("".join(f'{{"k{n}": 1}}\n' for n in range(11_000)), "keys", id="many keys"),
        pytest.param("id,a\n1," + "x" * 10_000_001, "limit", id="long cell"),
        pytest.param(workbook(one=ROWS, two=ROWS), "`sheet`", id="two sheets"),
        (b"PK\x03\x04 and no more", "no workbook"),
        (b"PAR1 and no more", "damaged"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_refusals_name_the_cause(save, content, cause):
    with pytest.raises(InputError, match=cause):
        read(save(content))


def test_a_stray_cell_far_out_is_refused_before_memory_runs_out(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "votes.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "id")
        sheet.write("XFD1048576", "x")
    with pytest.raises(InputError, match="XFD1048576"):
        read(path)


def test_missing_files_are_named(tmp_path, save):
    with pytest.raises(InputError, match=r"no file .*gold\.csv"):
        read(save(CLEAN), gold=str(tmp_path / "gold.csv"))
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="folder with no table"):
        read(tmp_path / "empty")


def test_options_settle_what_a_file_cannot(save):
    assert read(save(workbook(one=ROWS[:3], two=ROWS)), sheet="Two").n_items == 4
    russian = save("фото;кто;ответ\n1;а;да\n1;б;нет\n".encode("cp1251"))
    votes = read(russian, encoding="cp1251", item="фото", source="кто", label="ответ")
    assert votes.classes.tolist() == ["да", "нет"]


def test_short_utf8_is_not_taken_for_another_encoding(save):
    assert read(save("id,a\n1,−2\n2,3\n")).classes.tolist() == [-2, 3]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "cp1252"])
def test_one_accent_far_down_decides_the_encoding(save, encoding):
    text = "id,a\n" + "".join(f"{n:030},no\n" for n in range(10_000)) + "x,sí\n"
    assert read(save(text.encode(encoding))).classes.tolist() == ["no", "sí"]


def test_gold_in_utf8_goes_with_votes_in_a_named_encoding(save):
    votes, gold = save("id,a\n1,да\n2,нет\n".encode("cp1251")), save("id,label\n2,нет\n", "g.csv")
    assert read(votes, gold=gold, encoding="cp1251").gold.answers.tolist() == [1]
    with pytest.raises(InputError, match="No `encoding`"):
        read(votes, encoding="russian letters")


def test_a_hidden_sheet_is_read_only_by_name(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "votes.xlsx") as book:
        for name, rows in ("votes", ROWS), ("old", ROWS[:3]):
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
        sheet.hide()
    assert (read(path).n_items, read(path, sheet="old").n_items) == (4, 2)


def test_json_lines_in_batches_are_one_table(save, monkeypatch):
    lines = [{"id": n, "by": {"a": "xy"[n % 2], "b": "x"} if n > 5 else None} for n in range(20)]
    text = "\n".join(json.dumps(line | ({"c": "y"} if line["id"] > 15 else {})) for line in lines)
    whole = read(save(text))
    monkeypatch.setattr("adjudge.io.records._BATCH", 60)
    votes = read(save(text.replace('\n{"id": 9', '\n// a remark\n{"id": 9')))
    assert votes.sources.tolist() == ["by.a", "by.b", "c"]
    assert np.array_equal(votes.table.codes, whole.table.codes)
    with pytest.raises(InputError, match="Line 19 "):
        read(save(text.replace('"id": 18', '"id" 18')))


def test_long_parquet_text_and_decimal_ids_come_back(tmp_path):
    ids = [Decimal(2**60 + n // 2) for n in range(6_000)]
    workers = [f"w'{n % 700}" for n in range(6_000)]
    frame = pd.DataFrame({"item": ids, "worker": workers, "label": ["b", "a", None, ""] * 1_500})
    frame.to_parquet(path := tmp_path / "v.parquet")
    votes, expected = read(path), load_votes(frame)
    assert votes.items.tolist() == list(range(2**60, 2**60 + 3_000))
    assert votes.sources.tolist() == workers[:700] and votes.classes.tolist() == ["a", "b"]
    assert (votes.table.hot != expected.table.hot).nnz == 0


@pytest.mark.parametrize("name", ["item", "tweet_id", "photo"])
def test_features_follow_their_ids_whatever_the_column_is_called(either_parser, save, name):
    votes = read(save(f"{name},a,b\n20,x,y\n10,y,y\n"), item=name)
    path = save(f"{name},f,g\n10,0.5,1\n20,0.25,-2e3\n", "features.csv")
    assert features_of(path, votes).tolist() == [[0.25, -2000], [0.5, 1]]


@pytest.mark.parametrize("within", ["; ", "|"])
def test_lists_in_the_cells_do_not_pass_for_the_separator(save, within):
    rows = [(n, within.join("abc"), within.join("xyz"[: 3 - n % 2]), "no") for n in range(30)]
    votes = read(save(delimited([("id", "u", "v", "w"), *rows])), sources=["w"])
    assert (votes.n_items, votes.details["u"][0]) == (30, within.join("abc"))


def test_a_comma_in_a_number(save):
    votes = read(save("id;a;b\n1;4,5;4\n2;5;5,0\n"))
    assert votes.classes.tolist() == [4, 4.5, 5]
    assert features_of(save("id;f\n1;1,200\n2;0,5\n", "f.csv"), votes).tolist() == [[1.2], [0.5]]
    for table in "id;f\n1;1,200\n2;5\n", "id;f;g\n1;1.200;0,5\n2;5;1\n":
        with pytest.raises(InputError, match="thousands"):
            features_of(save(table, "f.csv"), votes)


def test_embeddings_in_parquet_stay_single_precision(save, tmp_path):
    votes, rows = read(save("id,a\nq,x\np,y\n")), np.float32([[1, 2], [3, 4]])
    pd.DataFrame({"id": [*"pq"], "vector": [*rows]}).to_parquet(path := tmp_path / "f.parquet")
    np.testing.assert_array_equal(features_of(path, votes), rows[::-1], strict=True)


def test_codes_keep_their_zeros_in_a_long_file(either_parser, save):
    rows = [(n // 2, ["01", "1"][n % 2], ["007", "7"][n % 3 > 0]) for n in range(400)]
    votes = read(save(delimited([("item", "worker", "label"), *rows])))
    assert (votes.sources.tolist(), votes.classes.tolist()) == (["01", "1"], ["007", "7"])


def test_numbers_in_text_are_numbers(save):
    votes = read(save(",a,b\n0,10.0,9\n1,,10\n2,9,9\nTotal,19,28\n"))
    assert (votes.items.tolist(), votes.classes.tolist()) == (["0", "1", "2"], [9, 10])


def test_npy_abstains_with_minus_one_and_runs_no_code(tmp_path):
    np.save(path := tmp_path / "rules.npy", np.array([[0, -1], [1, 1]]))
    assert read(path).n_votes == 3
    np.save(path, np.array([[{}, None]]))
    with pytest.raises(InputError, match="Python objects"):
        read(path)


def test_parquet_keeps_types_and_is_no_pattern(tmp_path):
    frame = pd.DataFrame({"a": [1, None, 2], "b": [2, 2, 1]}, dtype="Int64", index=[7, 3, 5])
    frame.iloc[:1].to_parquet(tmp_path / "v1.parquet")
    for each in frame, frame.rename_axis("photo"):
        each.to_parquet(path := tmp_path / "v[1].parquet")
        votes = read(path)
        assert (votes.items.tolist(), votes.classes.tolist()) == ([7, 3, 5], [1, 2])
        assert votes.table.codes.tolist() == [[0, 1], [-1, 1], [1, 0]]


def test_to_do_sheets_combine_as_gold(save, tmp_path):
    first = save("item,text,label,purpose\n007,Some text,Yes,learn\n009,More,,learn\n", "a.csv")
    columns = {"item": ["009"], "truth": ["?"], "label": ["no"], "purpose": ["audit"]}
    write_table(second := tmp_path / "b.xlsx", columns)
    gold = read(save(CLEAN), gold=[first, str(second)]).gold
    assert gold.answers.tolist() == [1, 0, 0, 1]
    assert gold.purposes.tolist() == [Purpose.LEARN, Purpose.EITHER, Purpose.AUDIT, Purpose.EITHER]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("item,label\n7,yes\n", "'7' in gold.csv .* '007'"),
        ("item,label\n008,yes\n", "two known answers"),
        ("007,yes\n009,yes\n", "labels, not names"),
        ("007,yes\n009,no\n", "names an item"),
        ("item,label\n007,yes\n009,NA\n", "could be a class"),
        ("item,label,confidence,origin\n007,yes,0.9,model\n", "origin"),
    ],
)
def test_gold_files_that_would_mislead(save, content, cause):
    with pytest.raises(InputError, match=cause):
        read(save(CLEAN), gold=save(content, "gold.csv"))


def test_labels_from_a_file(save):
    votes = load_labels(save("item,label,confidence,origin\na,1,0.75,model\nb,0,1,gold\n"))
    assert (votes.classes.tolist(), votes.details["confidence"].tolist()) == ([0, 1], [0.75, 1])


def test_costs_match_by_name(save):
    path = save("Costs\n;ask;2;1.0;3;Notes\n1;0,5;4;0;1;cheap\n3;0,5;1;2;0;\n2;0,5;0;1 000;7;\n")
    costs = read_costs(path, [2, 1])
    assert (costs.classes, costs.actions) == ((2, 1, 3), ("ask",))
    assert costs.matrix.tolist() == [[0, 1000, 7, 0.5], [4, 0, 1, 0.5], [1, 2, 0, 0.5]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (",a,b\na,0,1\n", "no row for 'b'"),
        (",a,c\na,0,1\nb,1,0\n", "0 columns for the class 'b'"),
        (",a,b\na,0,1\nA,0,2\nb,1,0\n", "2 rows"),
        (",a,b\na,0,\nb,1,0\n", "'b' in row 2 .* blank"),
        (",a,b\na,0,2.500\nb,1,0\n", "thousands"),
    ],
)
def test_costs_that_are_refused(save, content, cause):
    with pytest.raises(InputError, match=cause):
        read_costs(save(content), ["a", "b"])


@settings(quick, max_examples=80)
@given(
    st.lists(
        st.tuples(st.text(' ,;|\t\n"aé', max_size=12), *[st.sampled_from(["x", "y", ""])] * 2),
        min_size=1,
        max_size=6,
    ),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_no_text_beside_the_votes_disturbs_them(either_parser, save, rows, separator, quoting):
    table = [("id", "text", "a", "b"), *((n, *row) for n, row in enumerate(rows))]
    votes = read(save(delimited(table, separator, quoting=quoting)), sources=["a", "b"])
    names = [*votes.classes, ""]
    assert [tuple(names[code] for code in row) for row in votes.table.codes] == [
        r[1:] for r in rows
    ]


@settings(quick, max_examples=150)
@given(st.sampled_from(list(SAME)), st.data())
def test_damaged_files_are_read_or_refused(save, form, data):
    content = bytearray(SAME[form].encode() if isinstance(SAME[form], str) else SAME[form])
    splice = st.binary(max_size=2) | st.text(',;"\n\r{}[]:1 ', max_size=3).map(str.encode)
    for _ in range(3):
        at = data.draw(st.integers(0, len(content)))
        content[at : at + data.draw(st.integers(0, 12))] = data.draw(splice)
    try:
        votes = read(save(bytes(content)))
    except InputError:
        return
    assert votes.table.hot.shape == (votes.n_items, votes.n_sources * len(votes.classes))


def test_the_base_install_needs_neither_arrow_nor_polars(tmp_path):
    program = """
import sys
sys.modules["pyarrow"] = sys.modules["polars"] = None
from adjudge.io import delimited, load_votes, to_frame, write_table
delimited._WORTH_PANDAS = 0
columns = {"id": ["07", "8"], "a": ["x", None], "b": ["y", "x"]}
for name in "v.csv", "v.parquet", "v.xlsx", "v.jsonl":
    write_table(name, columns)
    assert load_votes(name).table.codes.tolist() == [[0, 1], [-1, 0]]
assert load_votes(to_frame(columns)).n_votes == 3
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


@pytest.mark.parametrize("odd", ["", "x,cat", ",,", "x,cat,dog,eel", "id,a,b", 'x,"cat\n",dog'])
@pytest.mark.parametrize("late", ["eel", "007"])
def test_a_file_read_in_blocks_is_the_same(tmp_path, monkeypatch, odd, late):
    def outcome(path):
        try:
            votes = read(path)
        except InputError as error:
            return str(error)
        return votes.items.tolist(), votes.classes.tolist(), votes.table.codes.tolist(), votes.notes

    rows = [f"n{n:03},cat,{'dog' if n < 30 else late}" for n in range(80)]
    for place in range(39, 43):
        (path := tmp_path / "t.csv").write_text(
            "\n".join(["id,a,b", *rows[:place], odd, *rows[place:]])
        )
        whole = outcome(path)
        with monkeypatch.context() as patch:
            patch.setattr("adjudge.io.delimited._WORTH_PANDAS", 0)
            patch.setattr("adjudge.io.delimited._BLOCK_BYTES", 0)
            patch.setattr("adjudge.io.delimited._BYTES_PER_COLUMN", 30)
            assert outcome(path) == whole


@pytest.mark.parametrize("name", [None, "id", "photo"])
@pytest.mark.parametrize("ids", [range(1, 4), range(30, 0, -10)])
def test_parquet_keeps_an_index_that_pandas_stores_as_a_range(tmp_path, name, ids):
    frame = pd.DataFrame({"a": [*"xyx"], "b": [*"xyy"]}, pd.RangeIndex(ids, name=name))
    frame.to_parquet(path := tmp_path / "v.parquet")
    frame["b"][1:].to_frame("label").to_parquet(gold := tmp_path / "gold.parquet")
    votes = read(path, gold=gold)
    assert (votes.items.tolist(), votes.sources.tolist()) == ([*ids], ["a", "b"])
    assert votes.gold.rows.tolist() == [1, 2]
