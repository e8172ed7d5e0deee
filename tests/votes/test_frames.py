import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from adjudge import InputError
from adjudge.io import load_labels, load_votes, to_frame
from adjudge.votes import Purpose

MAKERS = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "pyarrow": pa.table}
WIDE = {
    "id": [30, 10, 20, 40],
    "a": ["spam", "ham", None, "ham"],
    "b": ["spam", "spam", "ham", None],
}
LONG = {
    "task": ["t2", "t1", "t2", "t1"],
    "worker": [5, 5, 3, 3],
    "label": ["spam", "ham", "spam", None],
}


@pytest.fixture(params=MAKERS)
def library(request):
    return request.param


def test_wide_frames(library):
    extra = {"text": ["w", "x", "y", "z"], "p": [0.13, 0.52, 0.77, 0.9], "truth": [None, "ham"] * 2}
    votes = load_votes(MAKERS[library](WIDE | extra))
    assert (votes.items.tolist(), votes.sources.tolist()) == (WIDE["id"], ["a", "b"])
    assert votes.table.codes.tolist() == [[1, 1], [0, 1], [-1, 0], [0, -1]]
    assert (votes.gold.rows.tolist(), votes.library) == ([1, 3], library)
    assert {name: cells.tolist() for name, cells in votes.details.items()} == {
        name: extra[name] for name in ("text", "p")
    }


def test_long_frames(library):
    votes = load_votes(MAKERS[library](LONG | {"text": ["y", "x"] * 2, "ms": [1, 2, 3, 4]}))
    assert (votes.items.tolist(), votes.sources.tolist()) == (["t2", "t1"], [5, 3])
    assert votes.table.hot.toarray().tolist() == [[0, 1, 0, 1], [1, 0, 0, 0]]
    assert {name: cells.tolist() for name, cells in votes.details.items()} == {"text": ["y", "x"]}


def test_integers_with_gaps_stay_integers():
    columns = {"a": [1, None, 0], "b": [1, 0, 0]}
    for frame in (pl.DataFrame(columns), pa.table(columns), pd.DataFrame(columns, dtype="Int64")):
        votes = load_votes(frame)
        assert (votes.classes.dtype.kind, votes.n_votes) == ("i", 5)


def test_categories_that_are_never_used_are_no_classes():
    kind = pd.CategoricalDtype(["ham", "spam", "eggs"])
    frame = pd.DataFrame(WIDE).astype({"a": kind, "b": kind})
    for each in (frame, pl.from_pandas(frame), pa.table(frame), pl.from_pandas(frame).lazy()):
        assert load_votes(each).classes.tolist() == ["ham", "spam"]


@pytest.mark.parametrize(
    ("column", "votes"),
    [
        ({"region": ["eu", "us", "eu", "us"]}, False),
        ({"language": ["en", None, "en", "en"]}, False),
        ({"corpus": ["web"] * 4, "site": ["web"] * 4}, False),
        ({"notes": [None, "check", None, None]}, False),
        ({"words": [12, 40, 7, 12]}, False),
        ({"rule": ["spam", None, None, "spam"]}, True),
        ({"rule_3": ["promo", None, None, None]}, True),
        ({"lf_short_comment": ["ham", None, None, None]}, True),
        ({"model": ["ham", "spam", "ham", "ham"]}, True),
        ({"silent": [None] * 4}, True),
    ],
)
def test_what_counts_as_a_source(column, votes):
    sources = load_votes(pd.DataFrame(WIDE | column)).sources.tolist()
    assert sources == ["a", "b", *(column if votes else ())]


def test_rules_with_nothing_in_common_all_vote():
    rules = {"r1": ["spam", None, None], "r2": [None, "ham", "ham"], "region": ["eu", "us", "eu"]}
    assert load_votes(pd.DataFrame(rules)).sources.tolist() == ["r1", "r2"]


def test_numbers_that_brush_against_the_classes_are_no_source():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(1, 6, (300, 3)), columns=list("abc"))
    frame = frame.assign(size=rng.integers(1, 80, 300), fold=rng.integers(1, 4, 300), n=range(300))
    assert load_votes(frame).sources.tolist() == list("abc")


def test_sources_with_many_classes_are_no_ids():
    truth = np.random.default_rng(0).integers(1_000, size=200)
    assert load_votes(pd.DataFrame({"a": truth, "b": truth[::-1]})).n_sources == 2


def test_a_wide_frame_may_have_columns_called_source_and_label():
    frame = pd.DataFrame(WIDE | {"source": ["web", "mail"] * 2, "label": ["ham", "spam"] * 2})
    assert load_votes(frame, "label").sources.tolist() == ["a", "b"]
    with pytest.raises(InputError, match="could be a source or the known answers"):
        load_votes(frame)


def test_the_index_identifies_items():
    frame = pd.DataFrame(WIDE).set_index("id")
    for each in (frame, frame.rename_axis(None), frame.rename_axis("photo")):
        assert load_votes(each, pd.Series({10: "ham"})).gold.rows.tolist() == [1]
    assert load_votes(pd.DataFrame(LONG).set_index(["task", "worker"])).n_votes == 3


def test_dates_and_tuples_are_ids():
    for index in pd.date_range("2020", periods=4), pd.MultiIndex.from_product([[1, 2], ["x", "y"]]):
        frame = pd.DataFrame(WIDE).drop(columns="id").set_index(index)
        assert load_votes(frame, {index[2]: "ham"}).gold.rows.tolist() == [2]


def test_a_series_cut_from_the_frame_follows_its_rows_and_does_not_vote():
    frame = pd.DataFrame(WIDE | {"id": [1, 2, 3, 4], "expert": [None, "ham", "spam", None]})
    for gold in (frame["expert"], frame["expert"].dropna()):
        votes = load_votes(frame, gold)
        assert (votes.sources.tolist(), votes.gold.rows.tolist()) == (["a", "b"], [1, 2])


def test_a_series_that_only_shares_a_name_takes_no_source_away():
    assert load_votes(pd.DataFrame([[0, 1], [1, 1]]), pd.Series([0], [1], name=0)).n_sources == 2


def test_gold_frames_carry_purposes(library):
    gold = {"label": ["ham", None, "Spam"], "item": ["10", "20", "30"]}
    votes = load_votes(WIDE, MAKERS[library](gold | {"purpose": ["Audit", "audit", "learn"]}))
    assert (votes.gold.rows.tolist(), votes.gold.answers.tolist()) == ([0, 1], [1, 0])
    assert votes.gold.purposes.tolist() == [Purpose.LEARN, Purpose.AUDIT]


@pytest.mark.parametrize(("cells", "gold"), [([-1, 1, 1], {0: -1}), ([-2, -1, 0], None)])
def test_minus_one_is_a_class_of_a_frame_by_the_gold_or_inside_a_scale(cells, gold):
    votes = load_votes(pd.DataFrame({"a": cells, "b": cells}), gold)
    assert votes.classes.tolist() == sorted(set(cells))


def test_doubtful_values_are_settled_by_the_user_or_the_gold():
    frame = pd.DataFrame({"a": ["None", "mild", "mild"], "b": ["None", "None", "severe"]})
    assert load_votes(frame, abstain="none").n_votes == 3
    assert load_votes(frame, classes=["mild", "severe"]).n_votes == 3
    assert load_votes(frame, {0: "None"}).n_votes == 6
    with pytest.raises(InputError, match="could be a class"):
        load_votes(frame, ["None", "None", "mild"])


def test_repeats():
    frame = pd.DataFrame({"item": 1, "judge": "j", "verdict": ["a", "$ERROR$", "a", "b", "a"]})
    assert load_votes(frame[:3]).table.hot.toarray().tolist() == [[1]]
    assert load_votes(frame, repeats="average").table.hot.toarray().tolist() == [[0.75, 0.25]]
    with pytest.raises(InputError, match="'j' says both 'a' and 'b' of the item 1"):
        load_votes(frame)
    assert load_votes(pd.DataFrame(WIDE).iloc[[0, 1, 0]]).n_votes == 4


def test_one_question_of_several():
    frame = pd.concat([pd.DataFrame(LONG).assign(aspect=name) for name in ("tone", "facts")])
    assert load_votes(frame, question="Tone").n_votes == 3
    with pytest.raises(InputError, match="'tone' or 'facts'"):
        load_votes(frame)


@pytest.mark.parametrize(
    ("table", "keywords", "cause"),
    [
        ({"a": [-1, 0, 1], "b": [0, 0, 1]}, {}, "could be a class"),
        ({"a": [-1, 1], "b": [1, 1]}, {"gold": [-1, 1]}, "both the votes and the gold"),
        ({"pic": list("ppqq"), "who": list("xyxy"), "said": list("abab")}, {}, "`source`"),
        (WIDE | {"c": list("xyxy"), "d": list("yxxy")}, {}, "nothing in common"),
        ({"id": [1, 2], "p": [0.13, 0.71]}, {}, "No column"),
        (WIDE | {"id": ["001", "002", "010", "100"]}, {"gold": {1: "ham", 100: "ham"}}, "zeros"),
        (WIDE | {"id": [1, None, 2, 3]}, {}, "row 1 of the table, but no item"),
        ({"pic": np.arange(18) // 3, "by": np.arange(18) % 3, "y": [0, 0, 1] * 6}, {}, "row per"),
        (WIDE, {"sources": ["a", "c"]}, "'c'"),
        (WIDE, {"gold": "answer"}, "'answer'"),
        (WIDE, {"gold": pd.DataFrame({"id": [10, 10], "y": ["ham", "spam"]})}, "two known"),
        (LONG | {"worker": [1, None, 2, 2]}, {}, "no source"),
        (LONG | {"label": [["a", "b"], ["a"], ["b"], []]}, {}, "several choices"),
    ],
)
def test_refusals_name_the_cause(table, keywords, cause):
    with pytest.raises(InputError, match=cause):
        load_votes(pd.DataFrame(table), **keywords)


def test_labels_keep_their_other_columns(library):
    columns = {"item": [5, 6], "label": ["a", "b"], "origin": ["model", "gold"]}
    votes = load_labels(MAKERS[library](columns), {5: "b"})
    assert (votes.items.tolist(), votes.n_sources, votes.n_gold) == ([5, 6], 1, 1)
    assert votes.details["origin"].tolist() == ["model", "gold"]


def test_frames_go_back_in_their_library(library):
    labels = np.array([1, "ask"], object)
    frame = to_frame({"item": np.array(["a", "b"], object), "label": labels}, library)
    assert type(frame) is type(MAKERS[library](WIDE))
    assert load_labels(frame).items.tolist() == ["a", "b"]


@pytest.mark.parametrize("kind", ["string", "category", "Int64", "Sparse[float]", "boolean"])
def test_long_columns_of_every_type_are_coded_alike(library, kind):
    said = np.random.default_rng(0).integers(-1, 2, (5_000, 2))
    names = np.array(
        ["no", "yes", None] if kind in ("string", "category") else [0, 1, None], object
    )
    frame = pd.DataFrame(names[said], columns=[*"ab"]).astype(float if "Sparse" in kind else kind)
    frame = frame.astype(kind) if library == "pandas" else frame
    frame["id"] = [f"doc {n}" for n in range(len(frame))]
    if library == "pyarrow":  # in two chunks, each with a dictionary of its own
        frame = pa.concat_tables(pa.table(part) for part in (frame[:9], frame[9:]))
    votes = load_votes(pl.from_pandas(frame) if library == "polars" else frame)
    assert np.array_equal(votes.table.codes, said) and votes.items[-1] == "doc 4999"


@pytest.mark.parametrize("make", [pd.array, pd.Categorical, pd.Index, pl.Series, pa.array])
def test_gold_in_any_library_s_array(make):
    gold = load_votes(pd.DataFrame(WIDE), make([None, "spam", None, "ham"])).gold
    assert (gold.rows.tolist(), gold.answers.tolist()) == ([1, 3], [1, 0])


def test_binary_ids_stay_apart():
    ids = [b"\x01" + bytes([last]) for last in range(256)]
    frame = pd.DataFrame({"id": ids, "a": "x", "b": "y", "c": ["x", "y"] * 128})
    votes = load_votes(frame, gold={ids[200]: "x"})
    assert (votes.items.tolist(), votes.gold.rows.tolist()) == (ids, [200])
