"""Least squares is at its worst with as many rows as features. Ridge removes the peak."""

import numpy as np
from sklearn.linear_model import RidgeClassifier

from adjudge.study import learning_curves

y = np.tile([-1, 1], 5000)
X = np.random.default_rng(0).normal(size=(len(y), 20)) + 0.3 * y[:, None]

models = {
    "least squares": RidgeClassifier(alpha=1e-8, fit_intercept=False),
    "ridge": RidgeClassifier(alpha=10, fit_intercept=False),
}
curves = learning_curves(models, X, y, sizes=[4, 10, 15, 20, 26, 40, 80, 200], repeats=50)
print(curves)

figure = curves.plot()
figure.axes[1].set(yscale="log", ylim=(0.3, 1e4))
figure.savefig("peaking.png")
