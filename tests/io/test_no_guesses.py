"""What can be read in two ways is refused, and each call that the refusal prints works."""

import csv
import json
import shlex
import shutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import coo_array, csr_array, save_npz

import adjudge
from adjudge import InputError, read
from adjudge.cli import main
from adjudge.io import load_labels, load_raw, load_votes
from adjudge.votes.schema import SCORES

N = 40
TRUTH = ["xy"[i % 2] for i in range(N)]
OTHER = ["xy"[(i + (i % 5 == 0)) % 2] for i in range(N)]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name="votes.csv", encoding="utf-8", **columns):
    pd.DataFrame(columns).to_csv(name, index=False, encoding=encoding)
    return name


def save_lines(name, records):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("\n".join(map(json.dumps, records)))
    return name


def wide(a=TRUTH, b=OTHER, **more):
    return save(**{"id": range(len(a)), "a": a, "b": b} | more)


def long(**more):
    rows = [
        {"id": i, "judge": j, "verdict": v[i]}
        for i in range(N)
        for j, v in [("a", TRUTH), ("b", OTHER)]
    ]
    return save(**pd.DataFrame(rows).assign(**more))


def cast(votes):
    hot, k = votes.table.hot.tocoo(), len(votes.classes)
    cells = zip(hot.row, hot.col, strict=True)
    return {
        (str(votes.items[r]), str(votes.sources[c // k]), votes.classes[c % k]) for r, c in cells
    }


PLAIN = {(str(i), j, v[i]) for i in range(N) for j, v in [("a", TRUTH), ("b", OTHER)]}


def judge_runs(verdicts=lambda v: [{"decision": v}]):
    """A file for each judge, with the answer key, the data set and the judge's template."""
    for judge, said in ("a", TRUTH), ("b", OTHER):
        records = [
            {"pair_id": i, "source": "quiz", "judge_name": "arena", "label": TRUTH[i]}
            | {"question": f"What is {i}?", "judgments": verdicts(said[i])}
            for i in range(N)
        ]
        save_lines(f"runs/{judge}.jsonl", records)
    return "runs"


def graded_systems():
    rows = [(q, s, j, "xy"[q % 2]) for q in range(10) for s in "AB" for j in "jk"]
    return save(**pd.DataFrame(rows, columns=["prompt_id", "system", "judge", "verdict"]))


def gold(**columns):
    return save("gold.csv", item=range(len(next(iter(columns.values())))), **columns)


def headless():
    Path("votes.csv").write_text("1,,1,,,1\n,0,0,,0,\n1,,,1,,0\n,1,,1,1,\n")
    return "votes.csv"


# Each case gives the votes and the gold, and how many (items, sources, classes, answers) each of
# the printed calls reads.
AMBIGUOUS = {
    "gold with two columns of labels": (
        lambda: (wide(), gold(label=TRUTH[:20], human_label=OTHER[:20])),
        [(N, 2, 2, 20), (N, 2, 2, 20)],
    ),
    "gold with a second column under any name": (
        lambda: (wide(), gold(label=TRUTH[:20], checked=OTHER[:10] + [None] * 10)),
        [(N, 2, 2, 20), (N, 2, 2, 10)],
    ),
    **{
        f"{word} among the votes": (
            lambda word=word: (wide([word, *TRUTH[1:]], [word, *OTHER[1:]]), None),
            [(N, 2, 2, 0), (N, 2, 3, 0)],
        )
        for word in ("null", "nan", "INF", "-1", "<NA>")
    },
    **{
        f"{word} in the gold alone": (
            lambda word=word: (wide(), gold(label=[word, *TRUTH[1:20]])),
            [(N, 2, 2, 19), (N, 2, 3, 20)],
        )
        for word in ("null", "#N/A", "-1")
    },
    **{
        f"{name} may be the answers": (
            lambda name=name: (wide(**{name: TRUTH}), None),
            [(N, 2, 2, N), (N, 3, 2, 0)],
        )
        for name in ("human", "Gold Verdict", "expected_output")
    },
    "gold whose labels were marked right or wrong": (
        lambda: (wide(), gold(label=TRUTH[:20], is_correct=["x", None] * 10)),
        [(N, 2, 2, 20), (N, 2, 2, 10)],
    ),
    "gold with labels under the name of metadata": (
        lambda: (wide(), gold(label=TRUTH[:20], review_status=OTHER[:20])),
        [(N, 2, 2, 20), (N, 2, 2, 20)],
    ),
    **{
        f"gold whose answers are under {name}": (
            lambda name=name: (wide(), gold(label=TRUTH[:20], **{name: OTHER[:20]})),
            [(N, 2, 2, 20), (N, 2, 2, 20)],
        )
        for name in ("reviewer", "consensus")
    },
    "gold that nobody has filled in": (
        lambda: (wide(), gold(prediction=TRUTH[:20], label=None)),
        [(N, 2, 2, 20), (N, 2, 2, 0)],
    ),
    "a graded model under one judge": (
        lambda: (save(id=[1, 1, 2, 2], model=[*"mnmn"], judge="j", verdict=[*"xyyy"]), None),
        [(4, 1, 2, 0), (2, 2, 2, 0)],
    ),
    "one id with two reviews": (
        lambda: (
            wide(
                *[sorted(TRUTH)] * 2,
                id=np.arange(N) // 2,
                review=[f"{i} is the best one by far" for i in range(N)],
            ),
            None,
        ),
        [(N, 2, 2, 0), (N // 2, 2, 2, 0)],
    ),
    "a flag that may be a rule": (
        lambda: (wide(starred=["yes"] * 3 + [None] * (N - 3)), None),
        [(N, 2, 2, 0), (N, 3, 3, 0)],
    ),
    "two questions": (
        lambda: (wide(c=[*"pq"] * 20, d=[*"ppqq"] * 10), None),
        [(N, 2, 2, 0), (N, 4, 4, 0)],
    ),
    "another scale": (
        lambda: (
            wide([1, 2, 3, 4] * 10, [1, 2, 4, 4] * 10, c=[2, 4, 4, 3, 8] * 4 + [1, 9, 4, 7, 3] * 4),
            None,
        ),
        [(N, 2, 4, 0), (N, 3, 7, 0)],
    ),
    "fractions beside whole numbers": (
        lambda: (
            wide([0, 1] * 20, [1, 1, 0, 1] * 10, c=[0.3, 0.9, 1, 0] * 10, d=[0.3, 0.9] * 20),
            None,
        ),
        [(N, 2, 2, 0), (N, 4, 4, 0)],
    ),
    "spellings that a source keeps apart": (
        lambda: (wide(["CO", "Co", "Fe", "Fe"] * 10, ["CO", "CO", "Fe", "Fe"] * 10), None),
        [(N, 2, 2, 0), (N, 2, 3, 0)],
    ),
    "a rare spelling that all sources keep apart": (
        lambda: (wide(*[["Co"] * 2 + ["CO"] * 30 + ["Fe"] * 8] * 2), None),
        [(N, 2, 2, 0), (N, 2, 3, 0)],
    ),
    "spellings that the gold keeps apart": (
        lambda: (wide(), gold(label=["x", "X", "y"] * 5)),
        [(N, 2, 2, 15), (N, 2, 3, 15)],
    ),
    "a word among ratings": (
        lambda: (wide([1, 2, 3, 4] * 10, ["oops"] * 4 + [1, 2, 3, 4] * 9), None),
        [(N, 2, 4, 0), (N, 2, 5, 0)],
    ),
    "an answer key beside a verdict": (
        lambda: (long(label=np.repeat(TRUTH, 2)), None),
        [(N, 2, 2, N), (N, 2, 2, 0), (N, 2, 2, 0)],
    ),
    "an answer key beside nested verdicts": (
        lambda: (judge_runs(), None),
        [(N, 2, 2, N), (N, 2, 2, 0), (N, 2, 2, 0)],
    ),
    "two columns that may say who voted": (
        lambda: (long(rater=["p", "q", "q", "p"] * 20), None),
        [(N, 2, 2, 0), (N, 2, 2, 0)],
    ),
    "graded systems under one id": (
        lambda: (graded_systems(), None),
        [(20, 2, 2, 0), (10, 2, 2, 0)],
    ),
    "one id with two texts": (
        lambda: (
            save(id=[1, 1, 2, 3], text=[*"pqrs"], a=["x", None, "y", "x"], b=[None, *"yyx"]),
            None,
        ),
        [(4, 2, 2, 0), (3, 2, 2, 0)],
    ),
    "several questions": (
        lambda: (long(aspect=["tone", "facts"] * N), None),
        [(N, 1, 2, 0), (N, 1, 2, 0)],
    ),
    "no header": (lambda: (headless(), None), [(4, 6, 2, 0)]),
    "another code page": (
        lambda: (save(encoding="cp1251", id=range(N), a=["спам", "норма"] * 20), None),
        [(N, 1, 2, 0), (N, 1, 2, 0)],
    ),
}


def printed_calls(message):
    return [line.strip() for line in message.splitlines() if line.startswith("    ")]


@pytest.mark.parametrize("case", AMBIGUOUS)
def test_each_printed_call_works(case):
    make, expected = AMBIGUOUS[case]
    votes, answers = make()
    with pytest.raises(InputError) as refusal:
        read(votes, gold=answers)
    found = [eval(call, {"adjudge": adjudge}) for call in printed_calls(str(refusal.value))]
    assert [(v.n_items, v.n_sources, len(v.classes), v.n_gold) for v in found] == expected


@pytest.mark.parametrize("case", AMBIGUOUS)
def test_each_printed_command_works(case, monkeypatch, capsys):
    def run(words):
        monkeypatch.setattr(sys, "argv", words)
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, capsys.readouterr()

    make, expected = AMBIGUOUS[case]
    votes, answers = make()
    words = ["adjudge", "label", votes, "--json", "--method", "majority"]
    code, printed = run(words + (["--gold", answers] if answers else []))
    assert code == 2
    outputs = [json.loads(run(shlex.split(line))[1].out) for line in printed_calls(printed.err)]
    assert [(o["n_items"], o["n_gold"]) for o in outputs] == [(e[0], e[3]) for e in expected]


def test_a_frame_goes_by_its_parameter_in_the_printed_call():
    votes = pd.DataFrame({"a": ["null", "x", "y"], "b": ["null", "x", "y"]})
    with pytest.raises(InputError) as refusal:
        adjudge.label(votes, method="majority", loss={"x": 2})
    call = printed_calls(str(refusal.value))[1]
    assert (
        call == "adjudge.label(votes, method='majority', loss={'x': 2}, classes=['null', 'x', 'y'])"
    )
    assert eval(call).labels.tolist() == ["null", "x", "y"]


@pytest.mark.parametrize("word", ["null", "nan", "INF", "-1"])
def test_the_gold_shows_a_doubtful_word_to_be_a_class(word):
    said = [word, *TRUTH[1:]]
    votes = read(wide(said, said), gold=gold(label=said[:5]))
    assert (votes.n_votes, votes.n_gold, len(votes.classes)) == (2 * N, 5, 3)


def test_gold_is_never_dropped_for_its_spelling():
    with pytest.raises(InputError, match="There is the answer 'null'"):
        read(wide(), gold=gold(label=["null", "y"]), classes=["x", "y"])
    # A full column has no other way to say that an answer is unknown, so the classes settle it.
    votes = read(wide(gold=["x", "y"] + ["NA"] * (N - 2)), classes=["x", "y"])
    assert votes.n_gold == 2
    assert "Read as unknown: 'NA', in 38 cells of the column 'gold'." in votes.notes


def test_minus_one_among_finished_labels_is_settled_or_refused():
    labels = np.tile([1, -1], 10)
    assert load_labels(labels, {0: 1, 1: -1}).n_votes == 20
    assert load_labels(labels, {0: 1}, classes=[0, 1]).n_votes == 10
    with pytest.raises(InputError, match="-1 could be a class"):
        load_labels(labels, {0: 1})
    with pytest.raises(InputError, match="-1 could be a class"):
        load_votes(np.c_[labels, labels], {0: 1, 1: -1})


def test_gold_with_unequal_weights_is_refused_unless_it_only_teaches():
    weighted = {"label": TRUTH[:4], "weight": [1, 10, 1, 10]}
    with pytest.raises(InputError, match=r"'weight' of gold\.csv"):
        read(wide(), gold=gold(**weighted))
    assert read(wide(), gold=gold(**weighted, purpose="learn")).n_gold == 4
    assert read(wide(), gold=gold(**weighted | {"weight": 2})).n_gold == 4


def test_gold_goes_by_the_id_that_it_names():
    votes = wide(question_id=np.arange(N)[::-1])
    found = read(votes, gold=save("gold.csv", question_id=[0], label=["y"]))
    assert found.gold.rows.tolist() == [N - 1]
    with pytest.raises(InputError, match="has its ids in 'question_id'"):
        read(votes, gold="gold.csv", item="id")


@pytest.mark.parametrize(
    "values", [["3.9", "3.10", "3.11"], ["250.0", "7", "8"], ["1e5", "2", "3"]]
)
def test_values_are_written_as_they_were_read(values):
    adjudge.label(wide(values * 5, values * 5), method="majority").write("labels.csv")
    assert pd.read_csv("labels.csv", dtype=str)["label"].tolist() == values * 5


def test_merged_spellings_are_counted():
    votes = read(
        wide(b=[word.upper() for word in OTHER[:3]] + [f"{w}." for w in OTHER[3:4]] + OTHER[4:])
    )
    assert cast(votes) == PLAIN
    assert any(note.endswith("in 4 cells.") and "spellings" in note for note in votes.notes)


def test_tags_and_ranked_things_are_never_folded():
    assert adjudge.label([[["aB3", "Ab3", "x"]] * 2], loss="kendall").labels[0] == [
        "aB3",
        "Ab3",
        "x",
    ]
    assert adjudge.label([["PRON INF"] * 2], loss="chain").labels[0] == ["PRON", "INF"]
    with pytest.raises(InputError, match="one tag or two"):
        adjudge.label([["NN O", "nn O"]], loss="chain")
    with pytest.raises(InputError, match="one class or two"):
        adjudge.label([[{"CO", "Co"}] * 2] * 5, loss="f1")


@pytest.mark.parametrize("loss", [None, "f1"])
def test_every_kind_of_answer_reads_the_same_columns(loss):
    votes = wide(majority=TRUTH, text=[f"item {i}" for i in range(N)], topic=[*"pqrs"] * 10)
    assert adjudge.label(votes, loss=loss).sources["source"].tolist() == ["a", "b"]


def test_rows_of_item_source_and_label_are_no_matrix():
    for row in (lambda i, w: (f"i{i}", f"w{w}", "xy"[i % 2])), (lambda i, w: (i, w, i % 2)):
        with pytest.raises(InputError, match="an item, a source and a label"):
            load_votes([row(i, w) for i in range(6) for w in range(3)])


def test_colour_codes_leave_text_as_it_is():
    text = [f"\x1b[31mFAILED\x1b[0m {i}" for i in range(N)]
    assert read(wide(text=text)).details["text"].tolist() == text


RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    "more",
    [
        {"created": [f"day {i}" for i in range(N)], "updated": [f"day {i + 3}" for i in range(N)]},
        {"views": np.r_[1, RNG.integers(900, size=N - 1)], "gpt_conf": RNG.random(N).round(1)},
        {"category": [*"pqrs"] * 10, "model": [*"mn"] * 20, "country": ["US", "EU"] * 20},
    ],
)
def test_ordinary_metadata_needs_no_option(more):
    assert read(wide([0, 1] * 20, [1, 1, 0, 1] * 10, **more)).sources.tolist() == ["a", "b"]


@pytest.mark.parametrize("group", ["task", "query_id"])
@pytest.mark.parametrize("loss", [None, "f1"])
def test_a_group_of_rows_is_no_item(group, loss):
    votes = save(**{group: np.arange(N) // 5}, a=TRUTH, b=OTHER)
    assert adjudge.label(votes, loss=loss, method="majority").n_items == N


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"ok": ["yes", "no"] * 10}, "'label' or 'ok'"),
        ({"human_label": None}, "'label' or 'human_label'"),
        ({"reviews": [json.dumps([{"answer": "x"}])] * 20}, r"reviews\[\]\.answer"),
        ({"sampling_prob": [0.1, 0.5] * 10}, "unequal weights"),
    ],
)
def test_gold_that_may_hold_only_the_model_s_labels_or_no_plain_sample(columns, cause):
    with pytest.raises(InputError, match=cause):
        read(wide(), gold=gold(label=TRUTH[:20], **columns))


def test_small_numbers_beside_numbered_classes_are_metadata():
    votes = long(verdict=[0, 1, 1, 1] * 20, expertise=[0, 1] * N)
    assert read(votes, gold=gold(label=[0, 1], is_ambiguous=[True, False])).n_gold == 2
    assert read(wide([0, 1] * 20, [1, 1] * 20, gpt_flag=[1, 0] * 20)).n_sources == 3


@pytest.mark.parametrize("as_file", [False, True])
def test_a_mapping_of_numbers_is_one_ranking(as_file):
    records = [
        {"id": i, "a": {"x": 1, "y": 3, "z": 2}, "b": {"x": 1, "y": 3, "z": 2}} for i in (0, 1)
    ]
    votes = save_lines("v.jsonl", records) if as_file else pd.DataFrame(records)
    assert adjudge.label(votes, loss="kendall").labels[0] == [*"xzy"]


def test_doubtful_parts_of_an_answer_are_kept_or_refused():
    urls = ["http://x?a=1", "http://x?a=2"]
    assert adjudge.label([[" > ".join(urls)] * 2], loss="kendall").labels[0] == urls
    with pytest.raises(InputError, match="could be a label"):
        adjudge.label([["1 -1 1"] * 2], loss="chain")
    with pytest.raises(InputError, match="refusals or errors"):
        adjudge.label([["a; b", "Error: timeout"]], loss="f1")


def test_ordinary_long_tables_and_gold_need_no_option():
    votes = long(
        answer=np.repeat([*"ABCD"] * 10, 2), score=RNG.integers(5, size=2 * N), checked="x"
    )
    assert cast(read(votes, gold=save("gold.csv", mood=[*"xyx"], photo=[2, 1, 0]))) == PLAIN


# Files as people have them


@pytest.mark.parametrize("how", ["folder", "list", "zip"])
def test_a_file_for_each_judge(how):
    votes = judge_runs()
    if how == "list":
        votes = ["runs/a.jsonl", "runs/b.jsonl"]
    if how == "zip":
        with zipfile.ZipFile(votes := "runs.zip", "w") as archive:
            for name in "runs/a.jsonl", "runs/b.jsonl":
                archive.write(name)
    found = read(votes, label="judgments[].decision", gold="label")
    assert (cast(found), found.n_gold, found.shown) == (PLAIN, N, ("question",))


@pytest.mark.parametrize("columns", [("id", "verdict"), ("photo", "sentiment"), ("ID", "Score")])
def test_plain_files_for_each_judge_need_no_option(columns):
    Path("runs").mkdir()
    Path("runs/README.md").write_text("The judges' answers")
    save("runs/a.csv", **dict(zip(columns, [range(N), TRUTH], strict=True)))
    save_lines(
        "runs/b.jsonl", [{columns[0].lower(): i, columns[1]: v} for i, v in enumerate(OTHER)]
    )
    votes = read("runs")
    assert cast(votes) == PLAIN and "'README.md'" in votes.notes[0]


def test_runs_that_share_a_template_are_still_two_judges():
    for name, template in ("a", "short"), ("b", "short"), ("c", "long"):
        save_lines(
            f"runs/{name}.jsonl", [{"id": i, "judge": template, "verdict": "xy"[i]} for i in (0, 1)]
        )
    assert read("runs").sources.tolist() == [*"abc"]


@pytest.mark.parametrize("error", ["#VALUE!", "#REF!", "#DIV/0!", "#NAME?"])
def test_a_spreadsheet_s_errors_are_counted_failures(error):
    votes = read(wide(b=[error, *OTHER[1:]]))
    assert votes.classes.tolist() == ["x", "y"]
    assert "Left out 1 failed answer: 1 from 'b'." in votes.notes


def test_shards_of_one_table_keep_its_own_sources():
    for table in pd.read_csv(long()), pd.read_csv(wide()):
        Path("shards").mkdir(exist_ok=True)
        save("shards/1.csv", **table[:11]), save("shards/2.csv", **table[11:])
        assert cast(read("shards")) == PLAIN


def test_gold_in_the_folder_is_no_judge():
    judge_runs()
    save("runs/gold.csv", pair_id=[0, 1], label=["x", "y"])
    with pytest.raises(InputError, match=r"gold\.csv in runs holds gold"):
        read("runs", label="judgments[].decision")
    votes = read("runs", label="judgments[].decision", gold="runs/gold.csv")
    assert (cast(votes), votes.n_gold) == (PLAIN, 2)


def runs(columns, suffix="csv"):
    """A file for each of three judges, whose `columns` depend on its number."""
    Path("runs").mkdir()
    for k, name in enumerate("abc"):
        frame = pd.DataFrame({"id": range(N), "label": np.roll(OTHER, k)} | columns(k))
        getattr(frame, f"to_{suffix}")(f"runs/{name}.{suffix}", index=False)
    return "runs"


PROSE = [f"This is the text of the item {i}" for i in range(N)]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        (lambda k: {"prompt": np.roll(PROSE, k)}, "differ in 'prompt'"),
        (lambda k: {"id": [f"{i:0{k}}" for i in range(N)]}, "the same way in every file"),
        (
            lambda k: {"label": np.arange(N) % (5 if k else 10) + 1},
            "'a' in runs is on another scale",
        ),
        (lambda k: {"label": TRUTH, "prob": RNG.random(N)}, "may be the answer key"),
    ],
)
def test_files_that_do_not_go_together(columns, cause):
    with pytest.raises(InputError, match=cause):
        read(runs(columns))


def test_judges_files_of_any_format_go_together():
    zipped = shutil.make_archive("runs", "zip", runs(lambda k: {}, "parquet"))
    assert read(zipped).sources.tolist() == [*"abc"]
    for name in "defg":
        Path(f"runs/{name}.json").write_text(json.dumps(dict(enumerate(TRUTH))))
    votes = read("runs")
    assert (votes.n_items, votes.sources.tolist()) == (N, [*"abcdefg"])


def test_a_folder_s_files_are_inputs_and_sources_by_name(monkeypatch, capsys):
    result = adjudge.label(runs(lambda k: {}), method="majority")
    with pytest.raises(InputError, match="would change the input"):
        result.write("runs/a.csv", overwrite=True)
    assert result.model.predict(["runs/a.csv"]).tolist() == OTHER
    monkeypatch.setattr(sys, "argv", ["adjudge", "label", "runs/a.csv", "runs/c.csv", "--json"])
    with pytest.raises(SystemExit):
        main()
    assert [row["source"] for row in json.loads(capsys.readouterr().out)["sources"]] == [*"ac"]


def test_no_call_is_offered_that_the_job_cannot_take():
    model = adjudge.label(long(), method="majority").model
    with pytest.raises(InputError) as refusal:
        model.apply(long(label=np.repeat(TRUTH, 2)))
    assert [eval(call, {"model": model}).n_items for call in printed_calls(str(refusal.value))] == [
        N,
        N,
    ]


def test_a_fault_is_placed_in_its_own_file():
    Path("runs").mkdir()
    save("runs/a.csv", id=[1, 2], label=[*"xy"]), save("runs/b.csv", id=["1", None], label=[*"xy"])
    with pytest.raises(InputError, match=r"row 3 of runs/b\.csv"):
        read("runs")


@pytest.mark.parametrize("form", ["jsonl", "csv of json", "csv from pandas", "parquet", "frame"])
@pytest.mark.parametrize(
    "paths",
    [
        {"source": "runs[].who.name", "label": "runs[].said"},
        {"source": "names[]", "label": "runs[].said"},
    ],
)
def test_paths_reach_into_any_format(form, paths):
    runs = [
        [{"who": {"name": j}, "said": v[i]} for j, v in [("a", TRUTH), ("b", OTHER)]]
        for i in range(N)
    ]
    votes = frame = pd.DataFrame({"id": range(N), "runs": runs, "names": [["a", "b"]] * N})
    if form == "jsonl":
        votes = save_lines("v.jsonl", frame.to_dict("records"))
    elif form == "parquet":
        frame.to_parquet(votes := "v.parquet")
    elif form != "frame":
        votes = save(**(frame.map(json.dumps) if form == "csv of json" else frame))
    assert cast(load_votes(votes, **paths)) == PLAIN


def test_a_list_of_votes_in_one_cell():
    records = [{"labels": [a, b]} for a, b in zip(TRUTH, OTHER, strict=True)]
    by_place = {(item, {"a": "1", "b": "2"}[judge], vote) for item, judge, vote in PLAIN}
    assert cast(read(save_lines("v.jsonl", records), label="labels[]")) == by_place
    twice = judge_runs(lambda v: [{"decision": v}, {"decision": "x"}])
    assert cast(read(twice, label="judgments[0].decision")) == PLAIN
    assert read(twice, label="judgments[].decision").sources.tolist() == ["a", "a #2", "b", "b #2"]
    samples = read(twice, label="judgments[].decision", repeats="average")
    assert samples.table.hot.toarray()[1].tolist() == [0.5, 0.5, 0.5, 0.5]


def test_paths_that_lead_nowhere_or_apart():
    with pytest.raises(InputError, match=r"paths there are 'judgments\[\]\.decision'"):
        read(judge_runs(), label="judgments[].verdict")
    uneven = save_lines("v.jsonl", [{"id": 1, "who": ["a", "b"], "said": ["x"]}])
    with pytest.raises(InputError, match="differ in length in record 1"):
        read(uneven, source="who[]", label="said[]")


@pytest.mark.parametrize("parse", [r"Rating: \[\[(\d+)\]\]", lambda reply: int(reply[-3])])
def test_parse_takes_the_verdict_and_counts_what_it_cannot(parse):
    replies = [f"Answer {i} is quite good, I think. Rating: [[{i % 3 + 1}]]" for i in range(N)]
    broken = ["I cannot rate this", None, *replies[2:]]
    texts = [f"Question {i}" for i in range(N)]
    votes = read(wide(replies, broken, text=texts), parse=parse)
    assert (votes.classes.tolist(), votes.n_votes) == ([1, 2, 3], 2 * N - 2)
    assert "Left out 1 failed answer: 1 from 'b'." in votes.notes
    assert load_votes(np.array([replies, broken], object).T, parse=parse).n_votes == 2 * N - 2


def test_parse_never_picks_among_verdicts_nor_hides_its_own_fault():
    votes = load_votes(
        [["[[A]] or [[B]]", "[[B]], yes [[B]]"], ["[[A]]"] * 2], parse=r"\[\[(.)\]\]"
    )
    assert votes.table.codes.tolist() == [[-1, 1], [0, 0]]
    assert load_votes([["Rating: 1", "Rating: unsure"]], parse=r"Rating: (\d)?").n_votes == 1
    with pytest.raises(InputError, match="raises KeyError"):
        read(long(), label="verdict", parse=lambda reply: {}[reply])
    with pytest.raises(InputError, match="no regular expression"):
        read(long(), parse="[[(")


def test_qrels_have_spaces_and_no_header():
    Path("qrels").mkdir()
    for name, said in ("qrels/a.txt", TRUTH), ("qrels/b.txt", OTHER), ("human.txt", TRUTH[:4]):
        Path(name).write_text("".join(f"q{i // 4} 0  d{i % 4} {v}\n" for i, v in enumerate(said)))
    header = ["topic", "iteration", "doc", "label"]
    votes = read("qrels", gold="human.txt", header=header, item=["topic", "doc"])
    assert (votes.n_items, votes.n_votes, votes.n_gold) == (N, 2 * N, 4)
    assert (votes.details["topic"][5], votes.details["doc"][5]) == ("q1", "d1")
    with pytest.raises(InputError, match=r"names 2 columns, but a\.txt has 4"):
        read("qrels", header=["doc", "label"])


def test_rows_without_a_header_keep_their_places():
    with Path("votes.csv").open("w", newline="") as file:
        csv.writer(file).writerows([[1, 0], ["", ""], [0, 0], []])
    assert read("votes.csv", header=False).table.codes.tolist() == [[1, 0], [-1, -1], [0, 0]]


def test_a_sparse_matrix_stores_its_votes():
    matrix = coo_array(([0, 1, 1], ([0, 0, 2], [0, 1, 1])), shape=(3, 2))
    save_npz("votes.npz", matrix)
    for votes in matrix, csr_array(matrix), "votes.npz":
        assert cast(load_votes(votes)) == {("0", "0", 0), ("0", "1", 1), ("2", "1", 1)}
    with pytest.raises(InputError, match="stores no zero"):
        load_votes(csr_array(np.array([[0, 1], [-1, 1]])))


def test_items_are_joined_by_id():
    about = {
        "id": [*range(N - 1, 0, -1), 99],
        "text": [f"t{i}" for i in (*range(N - 1, 0, -1), 99)],
    }
    votes = read(long(), items=save("about.csv", **about, email="e", checked="x"), gold="checked")
    assert votes.details["text"].tolist() == [None, *(f"t{i}" for i in range(1, N))]
    assert (votes.shown, votes.n_gold, "checked" in votes.details) == (("text",), N - 1, False)
    assert {"about.csv has no row for 1 item.", "Left out 1 row of about.csv with no votes."} <= {
        *votes.notes
    }
    assert read(long(), items="about.csv", show=["Email", "text"]).shown == ("email", "text")
    with pytest.raises(InputError, match="`show` names 'verdict'"):
        read(long(), show="verdict")
    with pytest.raises(InputError, match="two rows for the item 1"):
        read(long(), items=pd.DataFrame({"id": [1, 1], "text": [*"pq"]}))


def test_items_may_describe_one_part_of_a_joint_id():
    prompts = pd.DataFrame({"prompt_id": range(10), "text": [f"p{q}" for q in range(10)]})
    votes = read(graded_systems(), item=["prompt_id", "system"], items=prompts)
    assert votes.details["text"][:4].tolist() == ["p0", "p0", "p1", "p1"]
    assert votes.details["system"][:4].tolist() == [*"ABAB"]


def test_raw_votes_keep_scores_and_every_answer():
    frame = pd.DataFrame(
        {"prompt_id": [1, 1, 2], "system": [*"ABA"], "j": [0.31, 0.7, 0.2], "k": [5, 80, 33]}
    )
    answers = pd.DataFrame({"prompt_id": 1, "system": "B", "rater": [*"pq"], "label": [4, 5]})
    raw = load_raw(frame, answers, {}, form=SCORES, of_item=["system"])
    assert (raw.sources.tolist(), raw.details["system"].tolist()) == (["j", "k"], [*"ABA"])
    (given,) = raw.answers
    assert (given.rows.tolist(), given.annotators.cells.tolist()) == ([1, 1], [*"pq"])


def test_an_object_of_objects_is_refused_where_either_side_could_be_the_items():
    by_worker = {
        f"w{j}": {f"q{i}": TRUTH[i] for i in range(N) if (i + j) % 10 < 1 + j % 3}
        for j in range(12)
    }
    Path("votes.json").write_text(json.dumps(by_worker))
    with pytest.raises(InputError, match="either could be the items") as refusal:
        read("votes.json")
    by_item, by_source = (read("votes.json", **fix) for fix in refusal.value.remedies.values())
    votes = {(item, who, vote) for who, said in by_worker.items() for item, vote in said.items()}
    assert cast(by_source) == votes
    assert cast(by_item) == {(who, item, vote) for item, who, vote in votes}
