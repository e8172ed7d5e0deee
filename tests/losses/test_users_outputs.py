import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

from adjudge import InputError
from adjudge.losses import (
    F1,
    NDCG,
    Alignment,
    Chain,
    Custom,
    Hamming,
    Kendall,
    Matching,
    PrecisionAtK,
    SpanningTree,
)

TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]


@pytest.mark.parametrize("form", [list, np.array, pd.DataFrame, csr_array, np.bool_])
def test_sets_as_matrices(form):
    costs = F1()(form([[1, 1, 0], [0, 0, 0]]), form([[1, 0, 0], [0, 0, 0]]))
    np.testing.assert_allclose(costs, [1 / 3, 0])


@pytest.mark.parametrize("item", [set, frozenset, list, tuple])
@pytest.mark.parametrize("batch", [list, pd.Series])
def test_sets_as_names(item, batch):
    decided = batch([item("ab"), item(""), item("a")])
    true = batch([item("a"), item(""), item("c")])
    np.testing.assert_allclose(F1()(decided, true), [1 / 3, 0, 1])
    np.testing.assert_allclose(Hamming(labels="abcd")(decided, true), [0.25, 0, 0.5])


def test_named_labels_give_sets_back():
    loss = F1().for_truth([{"b"}, {"a", "c"}])
    assert loss.decode(loss.embed([{"b"}, {"a", "c"}, set()])) == [{"b"}, {"a", "c"}, set()]


@pytest.mark.parametrize("batch", [list, pd.Series, lambda items: list(map(np.array, items))])
def test_ragged_tags(batch):
    decided, true = [["O", "B-PER"], [], ["O"]], [["O", "B-ORG"], [], ["O"]]
    for loss in (Chain(), Chain(TAGS)):
        np.testing.assert_allclose(loss(batch(decided), batch(true)), [0.5, 0, 0])


def test_tag_names_make_decisions_valid_bio():
    rng = np.random.default_rng(0)
    beliefs = [rng.dirichlet(np.ones(5), size=length) for length in rng.integers(0, 7, size=100)]

    def n_invalid(loss):
        return sum(
            tag.startswith("I") and previous[2:] != tag[2:]
            for tags in loss.decode(beliefs)
            for previous, tag in zip(["O", *tags], tags, strict=False)
        )

    assert n_invalid(Chain(TAGS)) == 0 < n_invalid(Chain(TAGS, bio=False))


@pytest.mark.parametrize(
    "truth",
    [
        [["I-PER", "O", "I-PER"]],  # no B- at all
        [["I-PER", "O", "I-PER", "B-PER"]],  # B- only parts two neighbours
        [["A", "I", "B", "O"]],  # letters
    ],
)
def test_other_tagging_schemes_are_left_alone(truth):
    loss = Chain().for_truth(truth)
    assert [tags.tolist() for tags in loss.decode(loss.embed(truth))] == truth


def test_one_slip_in_the_truth_does_not_turn_bio_off():
    loss = Chain().for_truth([["B-PER", "I-PER"], ["B-PER"], ["O", "I-PER"]])
    assert loss.decode(loss.embed([["I-PER"]]))[0][0] != "I-PER"


def test_ragged_alignments_and_trees():
    straight, bent = np.eye(2), [[1, 1], [0, 1]]
    assert Alignment()([straight, [[1, 1, 1]]], [bent, [[1, 1, 1]]]).tolist() == [1, 0]
    assert SpanningTree()([[1, 1, 0], [1]], [[1, 0, 1], [1]]).tolist() == [0.5, 0]
    assert SpanningTree().decode([[-np.inf, 0, -5]])[0].tolist() == [0, 1, 1]


def test_a_function_of_any_outputs():
    loss = Custom(lambda z, y: len(z ^ y), [{1}, {1, 2}, set()])
    belief = loss.embed([{1}, {1, 3}, {2}]).mean(axis=0, keepdims=True)
    assert loss.decode(belief) == [{1}]
    assert loss.expected([{1}], belief) == pytest.approx([1])


def test_huge_relevance_does_not_overflow():
    assert NDCG()([[0, 1]], [[5000, 0]]) == pytest.approx([0])


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: F1()([[1, 0], [1, 2]], [[1, 0], [1, 0]]), "Item 1 .* neither 0 nor 1"),
        (lambda: F1()([[0, 1], [1]], [[0, 1], [1]]), "Python set"),
        (lambda: F1()([[], [1, 2]], [[1, 0], [1, 0]]), "labels="),
        (lambda: F1()(["cat"], ["cat"]), "Python set"),
        (lambda: F1()([[1, 0]], [[1, 0, 0]]), "2 labels and the truth 3"),
        (lambda: F1()([[1, 0]], [[1, 0], [0, 1]]), "1 decisions for 2"),
        (lambda: F1().decode([[0.2, 0.3, 0.5]]), "probabilities alone"),
        (lambda: F1(sizes=[1]).embed([[1, 1]]), "unlisted size"),
        (lambda: F1(beta=0), "positive"),
        (lambda: Hamming()([{"a"}], [{"b"}]), r"Hamming\(labels"),
        (lambda: Hamming(labels="ab")([{"a"}], [{"c"}]), "'c' is not among"),
        (lambda: PrecisionAtK(3).decode([[0.1, 0.2]]), "only 2 labels"),
        (lambda: PrecisionAtK(1)([[1, 1]], [[1, 1]]), "does not choose 1"),
        (lambda: NDCG(0), "1 or more"),
        (lambda: NDCG()([[0, 1]], [[-1, 1]]), "relevance"),
        (lambda: Kendall()([[1, 2, 3]], [[1, 2, 3]]), "subtract 1"),
        (lambda: Kendall()([[0, 1], [0, 0]], [[0, 1], [0, 1]]), "Item 1 is not a ranking"),
        (lambda: Kendall().decode([[0.1, 0.2]]), "each pair"),
        (lambda: Matching([[0, 1]]), "square"),
        (lambda: Matching.footrule(3)([[0, 1]], [[0, 1]]), "2 labels"),
        (lambda: Chain()([["O"], ["O"]], [["O"], ["O", "O"]]), "Item 1 differs in size"),
        (lambda: Chain()(["O", "B-PER"], ["O", "B-PER"]), "not a sequence"),
        (lambda: Chain()([["O"]], [[None]]), "missing"),
        (lambda: Chain()([["1"]], [[1]]), "mixed"),
        (lambda: Chain(TAGS).decode([np.eye(2)]), "2 columns for the 5 tags"),
        (lambda: Chain("ab", forbidden=[("a", "c")]).decode([np.eye(2)]), "'c' is not among"),
        (lambda: Chain("ab", bio=True).decode([np.eye(2)]), "not BIO"),
        (lambda: Alignment().embed([[[1, 0, 1]]]), "not a path"),
        (lambda: Alignment().embed([np.ones((2, 2))]), "not a path"),
        (lambda: Alignment().span, "largest"),
        (lambda: Alignment((2, 2))([np.eye(3)], [np.eye(3)]), "exceeds"),
        (lambda: SpanningTree().embed([[1, 1, 0, 1, 0, 0]]), "not a spanning tree"),
        (lambda: SpanningTree().decode([[1, -np.inf, -np.inf]]), "disconnected"),
        (lambda: Custom(max, [0, 1]).span, "span="),
        (lambda: Custom(max, [0, 1], span=(0, 1))([0], [2]), "outside"),
    ],
)
def test_bad_input_is_explained(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt()


def test_importing_the_losses_loads_nothing_heavy():
    code = "import sys, adjudge.losses; print(*{'scipy', 'sklearn', 'torch'} & set(sys.modules))"
    assert not subprocess.check_output([sys.executable, "-c", code]).strip()
