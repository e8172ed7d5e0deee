"""The unlabelled rows form two clusters that only roughly match the classes.

Self-training, which labels its surest rows first, follows the clusters. The safe learner does not.
"""

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.semi_supervised import SelfTrainingClassifier

from adjudge.learners import SafeLDA
from adjudge.study import learning_curves

rng = np.random.default_rng(0)


def draw(n):
    y = rng.integers(2, size=n)
    cluster = y ^ (rng.random(n) < 0.3)
    return rng.normal(size=(n, 2)) + np.column_stack([2.5 * y, 10 * cluster]), y


UNLABELLED, _ = draw(500)


class WithUnlabelled(Pipeline):
    def fit(self, X, y):
        return super().fit(np.vstack([X, UNLABELLED]), np.r_[y, [-1] * len(UNLABELLED)])


self_training = SelfTrainingClassifier(SafeLDA(), criterion="k_best", k_best=50)
models = {
    "supervised": SafeLDA(),  # without unlabelled rows, this is plain LDA
    "self-training": WithUnlabelled([("model", self_training)]),
    "safe": WithUnlabelled([("model", SafeLDA())]),
}
curves = learning_curves(models, *draw(5000), sizes=[6, 12, 24, 48], repeats=30)
for name in ("self-training", "safe"):
    print(f"{name} against supervised. {curves.compare(name, 'supervised')}")
curves.plot("self_training.png")
