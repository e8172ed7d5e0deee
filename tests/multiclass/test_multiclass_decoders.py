from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize
from scipy.special import expit, softmax

from adjudge import InputError
from adjudge import multiclass as mc
from adjudge.multiclass import coupling, learned
from adjudge.multiclass.codes import CODES, check_code

PAIRS = mc.make_code("all-pairs", 3)
OUTPUTS = [[0.9, 0.4, 0.7]]


def simulate(code, n, seed=0):
    """Outputs of classifiers of mixed quality, the first of which is pure noise."""
    rng = np.random.default_rng(seed)
    y = rng.integers(len(code), size=n)
    skill = np.r_[0, rng.uniform(0.5, 1.5, code.shape[1] - 1)]
    return expit(code[y] * skill + 1.5 * rng.normal(size=(n, code.shape[1]))), y


@pytest.mark.parametrize(
    ("name", "columns", "distance"),
    [("one-vs-all", 6, 2), ("all-pairs", 15, 8), ("complete", 31, 16)],
)
def test_sizes_and_distances_of_fixed_codes(name, columns, distance):
    code = mc.make_code(name, 6)
    assert code.shape == (6, columns)
    assert mc.least_distance(code) == distance


@pytest.mark.parametrize("name", CODES)
@pytest.mark.parametrize("n_classes", [2, 3, 9])
def test_generated_codes_are_valid_and_repeat_no_column(name, n_classes):
    code = check_code(mc.make_code(name, n_classes))
    assert np.unique(np.hstack([code, -code]), axis=1).shape[1] == 2 * code.shape[1]
    lengths = {"dense": {2: 1, 3: 3, 9: 32}, "sparse": {2: 1, 3: 6, 9: 48}}
    if name in lengths:
        assert code.shape[1] == lengths[name][n_classes]


def test_hard_decoding_survives_every_small_set_of_wrong_classifiers():
    code = mc.make_code("complete", 5)
    for wrong in combinations(range(15), int(mc.least_distance(code) - 1) // 2):
        votes = code.copy()
        votes[:, wrong] *= -1
        assert mc.hard_decode(0.5 + 0.4 * votes, code).tolist() == [0, 1, 2, 3, 4]


def test_hard_ties_go_to_the_loss_based_choice():
    assert mc.hard_decode([[0.9, 0.4, 0.7], [0.6, 0.1, 0.6]], PAIRS).tolist() == [0, 2]


def test_worked_examples():
    close = lambda actual, wanted: np.testing.assert_allclose(actual[0], wanted, atol=6e-5)  # noqa: E731
    close(mc.loss_based(OUTPUTS, PAIRS, [0, 2, 1]), [0.1653, 0.7231, 0.1116])
    close(mc.bradley_terry(OUTPUTS, PAIRS, smoothing=0), [0.4811, 0.2416, 0.2773])
    close(mc.bradley_terry(OUTPUTS, PAIRS, smoothing=0.1), [0.4605, 0.2532, 0.2863])
    odds = np.array([9, 2 / 3, 7 / 3])
    close(mc.loss_based(OUTPUTS, mc.make_code("one-vs-all", 3)), odds / odds.sum())


def test_a_row_gains_nothing_from_its_zeros():
    code = [[1, 1, 1], [-1, 0, -1], [0, -1, 0], [-1, -1, 1]]
    code = np.column_stack([code, [1, 1, -1, 1]])
    np.testing.assert_allclose(mc.loss_based([[0.5] * 4], code), 0.25)


@pytest.mark.parametrize("name", ["all-pairs", "one-vs-all", "sparse"])
def test_bradley_terry_matches_a_general_optimiser(name):
    code = mc.make_code(name, 4)
    outputs, _ = simulate(code, 3)
    weights = np.linspace(0.5, 2, code.shape[1])

    def objective(logits, q):
        p = softmax(logits)
        a, b = p @ (code > 0), p @ (code < 0)
        fit = weights @ (q * np.log(a) + (1 - q) * np.log(b) - np.log(a + b))
        return -fit - 0.01 * np.log(p).sum()

    wanted = [softmax(minimize(objective, np.zeros(4), args=(q,), tol=1e-8).x) for q in outputs]
    np.testing.assert_allclose(mc.bradley_terry(outputs, code, weights), wanted, atol=1e-4)


def test_wmap_gradient_matches_finite_differences(monkeypatch):
    exact = coupling._couple
    monkeypatch.setattr(coupling, "_couple", lambda *args: exact(*args[:-1], 1e-13))
    code = mc.make_code("sparse", 3)
    outputs, y = simulate(code, 20)
    arguments = coupling._sides(outputs), y, code, np.full((20, 3), 1 / 3)
    weights = np.linspace(0.3, 0.9, 6)
    numeric = approx_fprime(weights, lambda w: coupling._smooth_error(w, *arguments)[0], 1e-6)
    np.testing.assert_allclose(coupling._smooth_error(weights, *arguments)[1], numeric, atol=1e-4)


@pytest.mark.parametrize("weigh", [mc.wmap_weights, mc.park_choi_weights])
def test_the_useless_classifier_counts_least(weigh):
    code = mc.make_code("complete", 4)
    assert weigh(*simulate(code, 400), code).argmin() == 0


def test_one_classifier_is_weighted_to_its_observed_accuracy():
    seen = [[0.9]] * 4, [0, 0, 0, 1], [[1], [-1]]
    assert mc.park_choi_weights(*seen, penalty=1e-9) == pytest.approx([0.5], abs=1e-4)
    with pytest.warns(UserWarning, match="weight zero"):
        assert mc.park_choi_weights(*seen, penalty=0.55) == [0]


def test_weights_solve_the_geometric_programme():
    cp = pytest.importorskip("cvxpy")
    code = mc.make_code("all-pairs", 3)
    outputs, y = simulate(code, 15, seed=3)
    gaps = -np.log(outputs[:, None]) * (code > 0) - np.log1p(-outputs[:, None]) * (code < 0)
    u, t = cp.Variable(3, pos=True), cp.Variable(15, pos=True)
    rows = [cp.sum(cp.gmatmul(gaps[i, y[i]] - gaps[i], u)) <= t[i] for i in range(15)]
    objective = cp.prod(t) ** (1 / 15) * cp.prod(u) ** 0.05
    cp.Problem(cp.Minimize(objective), [*rows, u >= 1]).solve(gp=True)
    weights = mc.park_choi_weights(outputs, y, code, penalty=0.05)
    assert weights.any()
    np.testing.assert_allclose(weights, np.log(u.value), atol=2e-3)


def test_corrections_are_stationary_and_vanish_under_strong_shrinkage(monkeypatch):
    monkeypatch.setattr(learned, "_TOLERANCE", 1e-8)
    code = mc.make_code("all-pairs", 4)
    outputs, y = simulate(code, 300)
    outputs = outputs.clip(0.01, 0.99)
    decoder = mc.learn_decoder(outputs, y, code, shrinkage=5)
    plain = np.vstack([code.T > 0, code.T < 0]) * np.tile(decoder.weights, 2)[:, None]
    residuals = np.eye(4)[y] - decoder.predict_proba(outputs)
    logs = np.log(np.hstack([outputs, 1 - outputs]))
    pulled = (logs - logs.mean(axis=0)).T @ residuals * (np.tile(decoder.weights, 2) > 0)[:, None]
    np.testing.assert_allclose(pulled, 5 * (decoder.coef - plain), atol=0.03)

    stiff = mc.learn_decoder(outputs, y, code, shrinkage=1e7)
    common = np.full(6, stiff.weights.mean())
    wanted = mc.loss_based(outputs, code, common)
    np.testing.assert_allclose(stiff.predict_proba(outputs), wanted, atol=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mc.make_code("pairs", 3), "No code is named"),
        (lambda: mc.make_code("complete", 30), "stops at 12"),
        (lambda: mc.make_code("all-pairs", 1000), "limit is 200"),
        (lambda: mc.make_code(PAIRS, 4), "3 rows"),
        (lambda: mc.make_code([[1, 1], [0, -1]], 2), "Column 0"),
        (lambda: mc.make_code([[1], [1], [-1]], 3), "row 0 against row 1"),
        (lambda: mc.loss_based([[0.5, 2, 0.5]], PAIRS), r"\[0, 1\]"),
        (lambda: mc.loss_based([[0.5]], PAIRS), "shape"),
        (lambda: mc.loss_based(OUTPUTS, PAIRS, [1, -1, 1]), "non-negative"),
        (lambda: mc.learn_decoder(OUTPUTS, ["cat"], PAIRS), "from 0 to 2"),
        (lambda: mc.learn_decoder(OUTPUTS, [0], PAIRS, penalty=0), "penalty"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
