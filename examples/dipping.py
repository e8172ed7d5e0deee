"""One class lies between the halves of the other. A linear rule does best with the least data."""

import numpy as np
from sklearn.linear_model import RidgeClassifier

from adjudge.study import learning_curves

rng = np.random.default_rng(0)
y = np.tile([0, 1], 10_000)
X = (rng.normal(0, 0.1, len(y)) + y * rng.choice([-1, 1], len(y)))[:, None]

# With one feature and balanced classes, least squares decides as the nearest mean does.
models = {"nearest mean": RidgeClassifier()}
curves = learning_curves(models, X, y, sizes=[2, 6, 20, 60, 200, 600, 2000], repeats=60)
print(curves)
curves.plot("dipping.png")
