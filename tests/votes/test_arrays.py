import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from adjudge import InputError
from adjudge.io import load_labels, load_votes
from adjudge.votes import DenseTable, align, hash_ids


def test_codes_pass_without_a_copy():
    matrix = np.array([[0, 1, -1], [2, 2, 1]], np.int8)
    for classes in (None, range(3), range(5)):
        assert load_votes(matrix, classes=classes).table.codes is matrix


def test_arrays_load_no_frame_library():
    program = (
        "import sys; from adjudge.io import load_votes;"
        "load_votes([[0, 1], [1, -1]], [0, -1]); load_votes([['a', None]], {0: 'b'});"
        "assert not {'pandas', 'narwhals', 'duckdb'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.sampled_from(["i1", "i2", "i8", "u1", "u8"]).flatmap(
        lambda kind: arrays(
            kind,
            (4, 3),
            elements=st.sampled_from([0, 1, 5, np.iinfo(kind).max, -1 if kind[0] == "i" else 2]),
        )
    )
)
def test_integers_decode_to_what_went_in(matrix):
    votes = load_votes(matrix)
    names = [*votes.classes.tolist(), -1]
    assert names[:-1] == sorted(set(matrix.ravel().tolist()) - {-1})
    assert [[names[code] for code in row] for row in votes.table.codes] == matrix.tolist()


@pytest.mark.parametrize(
    ("votes", "classes"),
    [
        ([["b", "a"], [None, "B "]], ["a", "b"]),
        (np.array([["b", "a"], ["", "b"]]), ["a", "b"]),
        (np.array([["10", "9"], ["", "10"]]), ["9", "10"]),
        (np.array([[2.5, 1.0], [np.nan, 2.5]]), [1.0, 2.5]),
        ([["b", "a"], [-1, "b"]], ["a", "b"]),
        ([[7, 3], [float("nan"), 7]], [3, 7]),
        ([[True, False], [None, True]], [False, True]),
        (np.ma.array([[1, 0], [9, 1]], mask=[[0, 0], [1, 0]]), [0, 1]),
    ],
)
def test_values_keep_their_types(votes, classes):
    loaded = load_votes(votes)
    assert [(c, type(c)) for c in loaded.classes.tolist()] == [(c, type(c)) for c in classes]
    assert loaded.table.codes.tolist() == [[1, 0], [-1, 1]]


def test_listing_minus_one_makes_it_a_class():
    votes = load_votes(np.array([[-1, 1], [1, 0]]), np.array([-1, 1]), classes=[1, 0, -1])
    assert votes.table.codes.tolist() == [[2, 0], [0, 1]]
    assert votes.gold.answers.tolist() == [2, 0]


def test_listed_classes_may_differ_only_in_case():
    assert load_votes([["a", "A"]], classes=["A", "a"]).table.codes.tolist() == [[1, 0]]


@pytest.mark.parametrize(
    "gold", [[-1, 2, 0], [None, 2, 0], np.array([np.nan, 2, 0]), {2: 0, "1": 2}, [None, "2", "0"]]
)
def test_gold_forms_agree_and_bring_their_classes(gold):
    votes = load_votes(np.array([[0, 1], [1, 1], [0, -1]]), gold)
    assert votes.classes.tolist() == [0, 1, 2]
    assert (votes.gold.rows.tolist(), votes.gold.answers.tolist()) == ([1, 2], [2, 0])


def test_boolean_votes_take_integer_gold():
    votes = load_votes(np.array([[True, False], [True, True]]), np.array([-1, 1]))
    assert (votes.classes.tolist(), votes.gold.answers.tolist()) == ([False, True], [1])


def test_gold_without_answers_is_no_gold():
    assert load_votes([[0, 1], [1, 1]], [-1, -1]).n_gold == load_votes([[0, 1]], {}).n_gold == 0


def test_probabilities_become_soft_votes():
    proba = np.array([[[0.25, 0.75], [np.nan, np.nan]], [[1, 0], [0.5, 0.5]]])
    votes = load_votes(proba, ["b", None], classes=["b", "a"])
    assert votes.table.hot.toarray().tolist() == [[0.25, 0.75, 0, 0], [1, 0, 0.5, 0.5]]
    assert (votes.n_votes, votes.gold.answers.tolist()) == (3, [0])


@pytest.mark.parametrize(
    ("votes", "keywords", "cause"),
    [
        ([[0, 1], [1]], {}, "differ in length"),
        ([0, 1], {}, "shape"),
        (np.empty((0, 3)), {}, "none"),
        (object(), {}, "object"),
        ([[-2, -1, 1]], {}, "other negative"),
        ([[0, 3]], {"classes": range(2)}, "source 1 says 3 of the item 0"),
        ([[0, 1]], {"classes": [0, 0]}, "twice"),
        ([[0, 1]], {"gold": [0, 1]}, "1 items, but 2"),
        ([[0, 1]], {"gold": {5: 1}}, "No item"),
        ([[0, 1], [1, 0]], {"gold": ["no", "yes"]}, "same names"),
        ([[0, 1]], {"abstian": 3}, "No option"),
        ([["a", "None"]], {}, "could be a class"),
        ([["a", "It is hard to say which one this is"]], {}, "free text"),
        (np.random.default_rng(0).random((9, 3)), {}, "scores"),
        (np.arange(60_000).reshape(-1, 2), {}, "limit"),
        (np.full((2, 2, 2), 0.9), {}, "sum to 1"),
        (np.array([[[1.5, -0.5]]]), {}, "sum to 1"),
    ],
)
def test_refusals_name_the_cause(votes, keywords, cause):
    with pytest.raises(InputError, match=cause):
        load_votes(votes, **keywords)


def test_unlisted_votes_can_abstain():
    votes = load_votes([["a", "hmm"]], classes=["a", "b"], unlisted="abstain")
    assert votes.table.codes.tolist() == [[0, -1]]
    assert "'hmm'" in votes.notes[0]


def test_votes_take_more_gold_and_keep_their_order():
    first = load_votes([["b", "a"], ["a", "a"]], {0: "b"}, classes=["b", "a"])
    assert load_votes(first) is first
    second = load_votes(first, {1: "c"})
    assert (second.classes.tolist(), second.gold.answers.tolist()) == (["b", "a", "c"], [0, 2])


def test_hashes_are_fixed_and_ignore_the_type_of_an_id():
    ids = [7, -3, 0, 10**18, 2**62]
    assert hash_ids(np.array(ids), 1).tolist() == hash_ids(list(map(str, ids)), 1).tolist()
    assert hash_ids(np.array([7]), 1) == hash_ids([7.0], 1) == hash_ids(["7", "x" * 99], 1)[:1]
    assert hash_ids([7, "007", "a longer id, née"], 0).tolist() == [
        14363592936200588990,
        3176824652874772776,
        5657259042452448980,
    ]


@pytest.mark.parametrize("ids", [np.arange(20_000), [f"document-{n}" for n in range(20_000)]])
def test_hashes_are_well_mixed(ids):
    first, second = hash_ids(ids, 0), hash_ids(ids, 1)
    assert len(np.unique(first)) == len(ids)
    for words in (first, first ^ second, first[1:] ^ first[:-1]):
        bits = (words[:, None] >> np.arange(64, dtype=np.uint64)) & np.uint64(1)
        assert np.abs(bits.mean(axis=0) - 0.5).max() < 0.02


@pytest.mark.parametrize(
    "table",
    [
        {"New": ["z", "y"], "b": ["X", "y"]},
        {"item": [0, 0, 1, 1], "source": ["New", "b"] * 2, "label": ["z", "X", "y", "y"]},
    ],
)
def test_align_matches_sources_and_classes_by_name(table):
    votes = align(load_votes(table, {1: "y"}), ["a", "B"], ["y", "x"])
    assert votes.table.hot.toarray().tolist() == [[0, 0, 0, 1], [0, 0, 1, 0]]
    assert votes.gold.answers.tolist() == [0]
    assert "'New'" in votes.notes[-2] and "'a'" in votes.notes[-1]
    with pytest.raises(InputError, match="no class 'X'"):
        align(load_votes(table), ["b"], ["y", "w"])
    with pytest.raises(InputError, match="None of the sources"):
        align(load_votes(table), ["c"], ["y", "x"])


@pytest.mark.parametrize(
    "labels",
    [["b", "a"], np.array(["b", "a"]), {0: "b", 1: "a"}, {"item": [0, 1], "label": ["b", "a"]}],
)
def test_labels_are_one_source(labels):
    votes = load_labels(labels, {1: "b"})
    assert isinstance(votes.table, DenseTable)
    assert (votes.table.codes.tolist(), votes.gold.rows.tolist()) == ([[1], [0]], [1])


def test_finished_soft_votes_lose_a_class_or_refuse_to():
    votes = load_votes(np.array([[[0.2, 0.2, 0.6]], [[0, 0, 1]]]), classes=[*"abc"])
    fewer = load_votes(votes, abstain="c")
    assert (fewer.table.hot.toarray().tolist(), fewer.n_votes) == ([[0.5, 0.5], [0, 0]], 1)
    assert load_votes(votes, {0: "b"}).table is votes.table
    with pytest.raises(InputError, match="says 'c' of the item 0"):
        load_votes(votes, classes=[*"ab"])
