import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

import adjudge
from adjudge.audit.agreement import Ratings

# Krippendorff, "Computing Krippendorff's Alpha-Reliability" (2011): 4 raters, 12 units, 0 is blank.
UNITS = [
    "1101",
    "2232",
    "3333",
    "3333",
    "2222",
    "1234",
    "4444",
    "1121",
    "2222",
    "0555",
    "0011",
    "0030",
]
PUBLISHED = [[int(digit) or None for digit in unit] for unit in UNITS]


def ratings(votes, level="nominal"):
    items, raters = np.nonzero(votes >= 0)
    return Ratings(items, votes[items, raters], level), raters


def simulated(rng, n, m=3, missing=0.2):
    truth = rng.choice(4, (n, 1), p=[0.5, 0.3, 0.15, 0.05])
    votes = (truth + rng.choice([-1, 0, 1], (n, m), p=[0.15, 0.7, 0.15])).clip(0, 3)
    return np.where(rng.random((n, m)) < missing, -1, votes)


@pytest.mark.parametrize(
    ("level", "alpha"), [("nominal", 0.743), ("ordinal", 0.815), ("interval", 0.849)]
)
def test_krippendorffs_own_example(level, alpha):
    found = adjudge.label(PUBLISHED).agreement(level)
    assert (round(found.alpha.estimate, 3), found.n_units, found.n_votes) == (alpha, 11, 40)


def test_fleisss_kappa_by_its_formula():
    votes = simulated(np.random.default_rng(0), 60, 5, missing=0)
    counts = np.eye(4)[votes].sum(axis=1)
    observed, chance = (counts * (counts - 1)).sum() / (60 * 20), np.sum((counts.mean(0) / 5) ** 2)
    assert ratings(votes)[0].kappa().estimate == pytest.approx((observed - chance) / (1 - chance))


@pytest.mark.parametrize("level", ["nominal", "ordinal", "interval"])
def test_each_pair_and_class_is_a_table_of_its_own(level):
    votes = simulated(np.random.default_rng(1), 150, 4)
    found = adjudge.label(votes).agreement(level)
    assert len(found.by_pair) == 6
    for pair in found.by_pair.itertuples():
        two = votes[:, [pair.source, pair.other]]
        two, weights = two[(two >= 0).all(axis=1)], None if level == "nominal" else "quadratic"
        alone = ratings(two, level)[0].alpha()
        assert (pair.shared, pair.alike) == (len(two), np.mean(two[:, 0] == two[:, 1]))
        assert pair.kappa == pytest.approx(cohen_kappa_score(*two.T, weights=weights))
        assert (pair.alpha, pair.alpha_low) == pytest.approx((alone.estimate, alone.low))
    for code, row in found.by_class.iterrows():
        alone = ratings(np.where(votes < 0, -1, votes == code))[0]
        expected = np.sum(votes == code), alone.alpha().high, alone.kappa().low
        assert (row.votes, row.alpha_high, row.kappa_low) == pytest.approx(expected)


@pytest.mark.parametrize("level", ["nominal", "ordinal", "interval"])
def test_intervals_cover_and_are_no_wider_than_need_be(level):
    rng = np.random.default_rng(2)
    true = ratings(simulated(rng, 50_000), level)[0].alpha().estimate
    found = [ratings(simulated(rng, 100), level)[0].alpha() for _ in range(200)]
    assert np.mean([one.low <= true <= one.high for one in found]) >= 0.91
    spread = np.std([one.estimate for one in found])
    assert np.mean([one.high - one.low for one in found]) < 1.25 * 2 * 1.96 * spread


def test_a_few_items_without_a_disagreement_prove_little():
    few, many = (adjudge.label([[0, 0], [1, 1]] * n).agreement().alpha for n in (5, 500))
    assert few.estimate == many.estimate == 1
    assert few.low < 0.5 < 0.99 < many.low


@pytest.mark.parametrize(
    "votes", [[["a", None], [None, "b"]], [["a", "a"], ["a", "a"], ["b", None]]]
)
def test_without_variation_it_is_undefined(votes):
    found = adjudge.label(votes).agreement()
    assert np.isnan(found.alpha.estimate)
    assert found.by_class["kappa"].isna().all() and found.by_pair["kappa"].isna().all()
    assert "nan" not in repr(found)


def test_an_order_of_words_must_be_given():
    words = np.array([None, "awful", "poor", "fair", "good", "best"])
    votes = [[words[vote or 0] for vote in unit] for unit in PUBLISHED]
    with pytest.raises(adjudge.InputError, match="List the `classes`"):
        adjudge.label(votes).agreement("ordinal")
    found = adjudge.label(votes, classes=words[1:]).agreement("ordinal")
    assert round(found.alpha.estimate, 3) == 0.815
    assert found.by_item["votes"].tolist() == [3, *[4] * 8, 3, 2, 1]
    assert found.by_item["alike"][:3].tolist() == [1, 0.5, 1]


@pytest.mark.parametrize("loss", ["chain", "span-f1"])
def test_tags_agree_token_by_token(loss):
    found = adjudge.label([["B-X O O", "B-X O B-X"], ["O B-Y", "O O"]], loss=loss).agreement()
    by_token = adjudge.label([[1, 1], [0, 0], [0, 1], [0, 0], [2, 0]]).agreement()
    assert found.alpha.estimate == pytest.approx(by_token.alpha.estimate)
