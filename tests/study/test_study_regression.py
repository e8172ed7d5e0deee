"""Curves and comparisons of models that predict numbers."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from typer.testing import CliRunner

from adjudge import InputError, study
from adjudge.cli import app


def line(n, width=5):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, width))
    return X, X.sum(axis=1) + rng.normal(size=n)


def test_least_squares_follows_its_known_curve():
    sizes = np.array([20, 40, 400])
    curves = study.learning_curves(LinearRegression(), *line(5000), sizes=sizes, repeats=40)
    band = curves.loss("LinearRegression")
    # The expected error on Gaussian features, with an intercept and noise of variance 1.
    exact = (1 + 1 / sizes) * (sizes - 2) / (sizes - 5 - 2)
    assert (np.abs(band.mean - exact) < 2.5 * band.error).all() and (band.error < 0.1).all()
    assert curves.quantity == "squared error" and curves.gain("LinearRegression").significant


def test_the_absolute_error_of_a_constant_is_its_distance():
    model, y = DummyRegressor(strategy="constant", constant=1), np.tile([-1.0, 3.0], 20)
    curves = study.learning_curves(model, y[:, None], y, loss="absolute", repeats=5)
    assert (curves.losses["DummyRegressor"] == 2).all()


def test_small_units_keep_their_digits():
    X, y = line(100)
    assert "0.000 ±" not in str(study.learning_curves(LinearRegression(), X, y / 1e3, repeats=5))


@pytest.mark.parametrize(("loss", "power"), [("squared", 2), ("absolute", 1)])
def test_predictions_are_compared_by_an_exact_test(loss, power):
    y, ours, theirs = np.random.default_rng(0).normal(size=(3, 10))
    found = study.compare(y, ours, theirs, loss=loss)
    paid = [np.abs(predicted - y) ** power for predicted in (ours, theirs)]
    exact = stats.permutation_test(paid, lambda a, b: np.mean(a - b), permutation_type="samples")
    assert (found.difference, found.p_value) == pytest.approx((exact.statistic, exact.pvalue))


def test_what_is_no_regression_is_refused():
    X, y = line(30)
    with pytest.raises(InputError, match="LogisticRegression is a classifier"):
        study.learning_curves([LinearRegression(), LogisticRegression()], X, y)
    with pytest.raises(InputError, match="Row 29 of y is 'n/a'"):
        study.learning_curves(LinearRegression(), X, [*y[1:], "n/a"])
    with pytest.raises(InputError, match="'squared' or 'absolute'"):
        study.learning_curves(LinearRegression(), X, y, loss=1 - np.eye(2))
    with pytest.raises(InputError, match="one value each"):
        study.compare(y, y[:1], y, loss="squared")


def test_the_command_takes_numbers(tmp_path):
    X, y = line(100)
    pd.DataFrame(X).add_prefix("x").assign(target=[None, *y[1:]]).to_csv(tmp_path / "data.csv")
    words = "--loss squared --models least-squares,mean --repeats 5 --sizes 20,70 --json"
    found = CliRunner().invoke(app, ["curve", str(tmp_path / "data.csv"), *words.split()])
    found = json.loads(found.stdout)
    assert found["n_rows"] == 99 and found["notes"] == ["Left out 1 row without a number."]
    assert found["comparisons"][0]["model"] == "mean" and found["comparisons"][0]["low"] > 1
