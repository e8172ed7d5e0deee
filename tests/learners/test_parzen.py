"""The Parzen classifier against scikit-learn's kernel densities."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.neighbors import KernelDensity
from sklearn.utils.estimator_checks import check_estimator

from adjudge import InputError
from adjudge.learners import ParzenClassifier

Y = np.random.default_rng(0).choice(3, size=60, p=[0.5, 0.3, 0.2])
X = np.random.default_rng(1).normal(size=(60, 2)) + Y[:, None]


@pytest.mark.filterwarnings("ignore::RuntimeWarning:sklearn")
def test_it_follows_scikit_learn():
    check_estimator(ParzenClassifier(), on_skip=None)


def test_probabilities_are_bayes_rule_on_kernel_densities():
    new = 1.5 * X[:20]
    densities = [KernelDensity(bandwidth=0.7).fit(X[k == Y]).score_samples(new) for k in range(3)]
    exact = softmax(np.transpose(densities) + np.log(np.bincount(Y)), axis=1)
    found = ParzenClassifier(0.7).fit(X + 1e8, Y).predict_proba(new + 1e8)
    np.testing.assert_allclose(found, exact, atol=1e-6)


def test_the_bandwidth_has_the_least_left_out_error_in_any_unit():
    def error(width):
        model = ParzenClassifier(width)
        proba = cross_val_predict(model, X, Y, cv=LeaveOneOut(), method="predict_proba")
        return ((proba - np.eye(3)[Y]) ** 2).sum()

    best = ParzenClassifier().fit(X, Y).bandwidth_
    assert error(best) < min(error(best / 1.5), error(best * 1.5))
    assert ParzenClassifier().fit(X / 1000, Y).bandwidth_ == pytest.approx(best / 1000)


def test_distant_and_identical_rows_have_answers():
    assert ParzenClassifier().fit([[0], [1], [5]], [0, 0, 1]).predict([[1e6]]) == 1
    proba = ParzenClassifier().fit(np.ones((60, 1)), Y).predict_proba([[1]])
    np.testing.assert_allclose(proba[0], np.bincount(Y) / 60)
    with pytest.raises(InputError, match="positive"):
        ParzenClassifier(0).fit(X, Y)


def test_it_decides_under_costs():
    careful = ParzenClassifier(loss=[[0, 1, 1], [1, 0, 1], [9, 9, 0]]).fit(X, Y)
    assert (careful.predict(X) == 2).sum() > (ParzenClassifier().fit(X, Y).predict(X) == 2).sum()
