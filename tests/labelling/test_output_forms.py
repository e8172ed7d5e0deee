"""Every form of sets, rankings and sequences gives the same labels, or a clear refusal."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array
from typer.testing import CliRunner

import adjudge
from adjudge.cli import app
from adjudge.losses import F1, Chain, Hamming, Kendall, PrecisionAtK
from adjudge.tasks.parsing.cells import CellParser
from adjudge.tasks.parsing.kinds import Kind
from adjudge.tasks.parsing.text import Scores, as_text
from adjudge.votes.column import Column

SETS = [
    [{"cat", "dog"}, {"cat", "dog"}, {"cat"}],
    [set(), set(), None],
    [{"owl"}, {"owl", "dog"}, {"owl"}],
]
TRUE_SETS = [{"cat", "dog"}, set(), {"owl"}]
NAMES = ["cat", "dog", "owl"]
SENTENCES = [
    [["B-PER", "I-PER", "O"], ["B-PER", "I-PER", "O"], ["O", "I-PER", "O"]],
    [["O", "B-LOC"], ["O", "B-LOC"], ["O", None]],
]
TAGS = [["B-PER", "I-PER", "O"], ["O", "B-LOC"]]


def cells(render):
    rows = [[None if vote is None else render(sorted(vote)) for vote in row] for row in SETS]
    return {name: [row[j] for row in rows] for j, name in enumerate(["x", "y", "z"])}


def long(rows):
    return pd.DataFrame(rows, columns=["item", "annotator", "label"])


CAST = [(i, f"s{j}", v) for i, row in enumerate(SETS) for j, v in enumerate(row) if v is not None]
SET_FORMS = {
    "nested": SETS,
    "lists": pd.DataFrame(cells(list)),
    "polars": pl.DataFrame(cells(list)),
    "arrow": pl.DataFrame(cells(list)).to_arrow(),
    "semicolons": pd.DataFrame(cells(lambda v: "; ".join(v) or "none")),
    "commas": pd.DataFrame(cells(lambda v: ",".join(v) or "[]")),
    "json": pd.DataFrame(cells(json.dumps)),
    "numpy's text": pd.DataFrame(cells(lambda v: str(np.array(v)))),
    "with details": pd.DataFrame(cells(set)).assign(text=["a b, c", "d", "e"], topic=list("pqp")),
    "long": long(CAST),
    "a row per label": long([(i, j, name) for i, j, v in CAST for name in v or ["[]"]]),
    "a column per label": pd.DataFrame(
        [{"id": i, "rater": j, **{name: int(name in v) for name in NAMES}} for i, j, v in CAST]
    ),
}


@pytest.mark.parametrize("form", SET_FORMS)
def test_forms_of_sets(form):
    result = adjudge.label(SET_FORMS[form], loss=Hamming())
    assert result.labels.tolist() == TRUE_SETS
    assert (len(result.sources), len(result.to_frame())) == (3, 3)


def test_marks_come_back_as_a_matrix():
    marks = [[[np.nan if v is None else n in v for n in NAMES] for v in row] for row in SETS]
    for votes in marks, np.array(marks), np.nan_to_num(marks, nan=-1).astype(int):
        result = adjudge.label(votes, {1: {"owl"}}, loss=Hamming(), classes=NAMES)
        assert result.labels.tolist() == [[1, 1, 0], [0, 0, 1], [0, 0, 1]]


@pytest.mark.parametrize(
    "gold",
    [
        [None, {"dog", "owl"}, None],
        {1: "Dog; owl"},
        pd.Series({1: ["owl", "dog"]}),
        pd.DataFrame({"item": [1], "tags": [["dog", "owl"]]}),
        pd.DataFrame({"item": [1, 1], "label": ["dog", "owl"]}),
        pd.DataFrame({"item": [1], "cat": [0], "dog": [1], "owl": [1]}),
        np.array([[-1, -1, -1], [0, 1, 1], [-1, -1, -1]]),
    ],
)
def test_forms_of_gold(gold):
    result = adjudge.label(SETS, gold, loss=F1(labels=NAMES))
    assert result.is_gold.tolist() == [False, True, False]
    assert result.labels[1] == {"dog", "owl"}


def test_a_series_cut_from_the_frame_does_not_vote():
    frame = pd.DataFrame(cells(set)).assign(checked=[None, {"dog"}, None])
    result = adjudge.label(frame, frame["checked"], loss=F1())
    assert (result.sources["source"].tolist(), result.labels[1]) == (["x", "y", "z"], {"dog"})


def test_numbers_in_sets_stay_numbers():
    result = adjudge.label([[{0, 1}, {0, 1}], [[7], [7]]], {0: [0, 1]}, loss=F1())
    assert result.labels.tolist() == [{0, 1}, {7}]


def test_forms_of_rankings():
    orders = [["bca", "bca", "cba"], ["abc", "acb", "abc"]]
    wanted = [list("bca"), list("abc")]
    ranks = np.array([[[order.index(name) for name in "abc"] for order in row] for row in orders])
    rows = [(i, j, n, ranks[i, j, k]) for i, j in np.ndindex(2, 3) for k, n in enumerate("abc")]
    for votes in (
        [[list(order) for order in row] for row in orders],
        pd.DataFrame([[" > ".join(order) for order in row] for row in orders], columns=list("xyz")),
        pd.DataFrame(rows, columns=["item", "judge", "label", "rank"]),
    ):
        assert adjudge.label(votes, loss=Kendall()).labels.tolist() == wanted
    for first in 0, 1:
        labels = adjudge.label(ranks + first, loss=Kendall()).labels
        assert (labels - first).tolist() == [[2, 0, 1], [0, 1, 2]]


def test_rankings_may_be_partial_and_have_their_own_labels():
    votes = [["b > a = c", ["b", "c", "a"], ["b"]], [["y", "x"], None, ["y"]], [None] * 3]
    assert adjudge.label(votes, loss="kendall").labels.tolist() == [list("bca"), list("yx"), []]


def token_table():
    rows = [
        {"sentence_id": f"s{i}", "position": t, "word": f"w{i}{t}", "pos": "NN"}
        | {name: vote[t] for name, vote in zip("xyz", row, strict=True)}
        for i, row in enumerate(SENTENCES)
        for t in range(len(row[0]))
    ]
    return pd.DataFrame(rows)


def test_forms_of_sequences():
    wide = token_table()
    ids = ["sentence_id", "position"]
    melted = wide.melt(ids, list("xyz"), "source", "tag")
    first_only = wide.assign(sentence_id=["s0", None, None, "s1", None])
    for votes in (
        SENTENCES,
        pd.DataFrame(SENTENCES, columns=list("xyz")),
        wide,
        pl.from_pandas(wide),
        wide.drop(columns="position"),
        wide.iloc[[2, 0, 4, 1, 3]],
        first_only,
        melted.dropna(),
        melted.drop(columns="position"),
    ):
        assert adjudge.label(votes, loss=Chain()).labels.tolist() == TAGS
    frame = adjudge.label(wide, loss=Chain()).to_frame()
    assert frame["token"].tolist() == wide["word"].tolist()
    assert frame["label"].tolist() == TAGS[0] + TAGS[1]


def test_nothing_to_choose_between():
    assert adjudge.label([[["O"], ["O"]]], {0: ["O"]}, loss=Chain()).labels.tolist() == [["O"]]
    assert adjudge.label([[["a"], ["a"]]], loss=Kendall()).labels.tolist() == [["a"]]


def test_forms_of_gold_tags():
    wide, column = token_table(), [None, None, None, "B-LOC", "O"]
    table = pd.DataFrame({"sentence_id": "s1", "position": [1, 0], "tag": ["O", "B-LOC"]})
    for votes, gold in (
        (wide.assign(gold=column), None),
        (wide, column),
        (wide, table),
        (wide, {"s1": "B-LOC O"}),
        (wide, [None, ["B-LOC", "O"]]),
    ):
        assert adjudge.label(votes, gold, loss=Chain()).labels.tolist() == [TAGS[0], ["B-LOC", "O"]]


@pytest.mark.parametrize(
    ("votes", "gold", "options", "message"),
    [
        ([[["O", "O"], ["O"]]], None, {"loss": Chain()}, "gives 2 tags and 1 gives 1"),
        (SENTENCES, {0: ["O"]}, {"loss": Chain()}, "1 tag in the gold and 3"),
        (SENTENCES, {1: ["O", None]}, {"loss": Chain()}, "token without a tag"),
        ([[["B-X", None], ["B-X", None]]], None, {"loss": Chain()}, "Write 'O'"),
        (token_table().drop(columns="sentence_id"), None, {"loss": Chain()}, "which sentence"),
        (token_table().assign(position=0), None, {"loss": Chain()}, "has both"),
        (token_table().assign(position="x"), None, {"loss": Chain()}, "no number"),
        ([[{"a", "b"}]], None, {"loss": Kendall()}, "no order"),
        ([["a < b"]], None, {"loss": Kendall()}, "either way"),
        ([["a > b > c"]], {0: "a > b"}, {"loss": Kendall()}, "leaves out 'c'"),
        ([["a > b"]], {0: "a = b > c"}, {"loss": Kendall()}, "has a tie"),
        (np.full((2, 2, 3), 2), None, {"loss": F1()}, "holds the number 2"),
        (np.ones((2, 2, 3)), None, {"loss": F1(), "classes": ["a"]}, "3 numbers"),
        (SETS, {0: {"x", "y"}}, {"loss": F1()}, "same labels"),
        (SETS, None, {"loss": F1(), "classes": ["cat"]}, "among the `classes`"),
        (SETS, None, {"loss": PrecisionAtK(4)}, "only 3 labels"),
        (SETS, None, {"loss": F1}, "Call it"),
        (SETS, None, {"loss": F1(), "method": "amcl"}, "plain classes"),
        (SETS, None, {"loss": F1(), "features": np.eye(3)}, "have no `features`"),
        (SETS, [None], {"loss": F1()}, "3 items"),
        ([[None, None]], None, {"loss": F1()}, "No source names"),
        ([[{"a"}], [{"a"}, {"b"}]], None, {"loss": F1()}, "Item 1 has 2 votes"),
        ([], None, {"loss": F1()}, "no votes"),
        (long([(0, "s", "a; b"), (0, "s", "a")]), None, {"loss": F1()}, "two sets"),
    ],
)
def test_refusals(votes, gold, options, message):
    with pytest.raises(adjudge.InputError, match=message):
        adjudge.label(votes, gold, **options)


def test_what_is_for_plain_classes_says_so():
    result = adjudge.label(SETS, loss=F1())
    assert not hasattr(adjudge.label([["a > b"]], loss=Kendall()), "proba")
    for question in result.confusions, result.suspect_gold:
        with pytest.raises(adjudge.InputError, match="plain classes"):
            question()


@pytest.mark.parametrize(("name", "marks"), [("value", [0, 1]), ("label", ["No", "Yes"])])
def test_a_row_may_say_whether_its_label_belongs(name, marks):
    rows = [
        (item, source, tag, marks[tag in vote])
        for item, votes in enumerate(SETS)
        for source, vote in zip("xyz", votes, strict=True)
        for tag in NAMES * (vote is not None)
    ]
    votes = pd.DataFrame(rows, columns=["item", "annotator", "tag", name])
    assert adjudge.label(votes, loss=F1()).labels.tolist() == TRUE_SETS
    gold = pd.DataFrame({"item": 0, "tag": NAMES, name: [marks[1], marks[0], marks[1]]})
    assert adjudge.label(votes, gold, loss=F1()).labels[0] == {"cat", "owl"}
    many = pd.concat([votes.assign(item=votes["item"] + 3 * copy) for copy in range(3)])
    with pytest.raises(adjudge.InputError, match="names every label"):
        adjudge.label(many.rename(columns={name: "q7"}), loss=F1())


def test_each_source_may_give_a_matrix():
    marks = np.tile(np.eye(3, dtype=int), (50, 1))
    result = adjudge.label({"x": marks, "y": csr_array(marks)}, loss=F1())
    assert (result.labels == marks).all() and result.sources["source"].tolist() == ["x", "y"]
    with pytest.raises(adjudge.InputError, match="wrong way round"):
        adjudge.label([marks, marks], loss=F1())


def test_blanks_that_seem_to_be_empty_sets_are_questioned():
    rows = [["a; b", "a", "a; b"]] * 60 + [["", "", ""]] * 30 + [["", "b", ""]] * 10
    votes = pd.DataFrame(rows, columns=list("xyz"))
    with pytest.raises(adjudge.InputError, match="no vote or no label"):
        adjudge.label(votes, loss=F1())
    assert adjudge.label(votes, loss=F1(), abstain="").labels[-1] == {"b"}
    assert adjudge.label(votes.replace("", "none"), loss=F1()).labels[-1] == set()


def test_lists_may_have_bullets_or_numbers():
    votes = [["1. b\n2. a", "- b\n- a"]]
    assert adjudge.label(votes, loss=Kendall()).labels.tolist() == [["b", "a"]]


def test_sets_without_their_loss_get_a_hint():
    votes = [["a; b", "a"], ["b", "b"], ["a; b", "a; b"]]
    assert any("give `loss` 'f1'" in note for note in adjudge.label(votes).notes)
    with pytest.raises(adjudge.InputError, match="No loss is named"):
        adjudge.label([[["a"], ["b", "c"]]], loss="multilabel")


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(
        st.text("ab ,;|>=<[]'\"", min_size=1, max_size=4), min_size=1, max_size=3, unique=True
    ),
    st.sampled_from([Kind.SET, Kind.RANKING, Kind.SEQUENCE]),
)
def test_any_labels_read_back_from_their_text(labels, kind):
    (back,) = CellParser(kind, ()).parsed([as_text(labels, kind)])
    assert [word[0] if isinstance(back, Scores) else word for word in back] == labels


def run(*arguments):
    outcome = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert outcome.exit_code == 0, outcome.output
    return outcome.output


@pytest.mark.parametrize(
    ("loss", "votes", "suffix"),
    [
        *(("hamming", SET_FORMS["semicolons"], s) for s in (".csv", ".xlsx", ".jsonl", ".parquet")),
        ("kendall", pd.DataFrame({"x": ["b > a", "a > b"], "y": ["b > a", "a > b"]}), ".csv"),
        ("chain", token_table(), ".tsv"),
        ("chain", pd.DataFrame({"x": ["B-X O", "O"], "y": ["B-X O", "O"]}), ".csv"),
    ],
)
def test_written_labels_read_back(tmp_path, loss, votes, suffix):
    path, out, gold = tmp_path / "votes.csv", tmp_path / f"labels{suffix}", tmp_path / "gold.csv"
    votes.to_csv(path, index=False)
    assert "best to worst" in run("label", path, "--loss", loss, "--out", out)
    table = adjudge.label(votes, loss=loss).to_frame()
    table[table["item"] != table["item"].iloc[-1]].drop(columns=["origin"]).to_csv(
        gold, index=False
    )
    found = json.loads(run("certify", out, "--gold", gold, "--loss", loss, "--json"))["certificate"]
    assert (found["estimate"], found["n_covered"]) == (0, 1)


def test_a_sheet_of_tokens_to_check_reads_back_as_gold(tmp_path):
    path, sheet = tmp_path / "votes.csv", tmp_path / "todo.csv"
    token_table().to_csv(path, index=False)
    run("next", path, "--loss", "chain", "--purpose", "audit", "-n", 1, "--out", sheet)
    pd.read_csv(sheet).assign(label="O").to_csv(sheet, index=False)
    found = json.loads(run("label", path, "--loss", "chain", "--gold", sheet, "--json"))
    assert (found["n_gold"], found["certificate"]["n_audit"]) == (1, 1)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.lists(
        st.lists(st.sampled_from(["a", " b ", "", "none", "1", "c d"]), max_size=3), max_size=4
    ),
    st.sampled_from([(Kind.SET, ";"), (Kind.SET, ","), (Kind.RANKING, ">"), (Kind.RANKING, "|")]),
)
def test_cells_split_together_as_they_do_alone(rows, form):
    kind, mark = form
    reader, texts = (
        CellParser(kind, (), by_column=False),
        [mark.join(row) for row in [["a", "b"], *rows]],
    )
    said = reader.column(Column(np.array(texts, object)))
    for text, which in zip(texts, said.which, strict=True):
        (alone,) = reader.parsed([text])
        together = [] if which < 0 else said.outputs.take(np.array([which])).codes
        expected = [word[0] if isinstance(alone, Scores) else word for word in alone]
        assert [said.words[code] for code in together] == expected
