"""The pocket algorithm (Gallant, 1990): a perceptron that remembers its best weights."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from adjudge.learners.base import LinearEstimator, with_intercept
from adjudge.learners.targets import encode, require_choice, require_count


class PocketPerceptron(LinearEstimator):
    """Update on a random mistake, and keep the weights with the fewest training errors so far.

    Args:
        max_updates: Each update costs one pass over the rows.
        start: "regression" for the least-squares solution, or "zero".
        random_state: The seed that picks the mistakes.

    Attributes:
        training_error_: The kept weights' share of mistakes; a tie counts as one.
        n_updates_: Fewer than `max_updates` when the classes were separated.
    """

    def __init__(
        self, *, max_updates: int = 1000, start: str = "regression", random_state: Any = 0
    ) -> None:
        self.max_updates = max_updates
        self.start = start
        self.random_state = random_state

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Learn from dense features and a class for each row."""
        require_choice("start", self.start, ["regression", "zero"])
        require_count("max_updates", self.max_updates, 0)
        X, y = validate_data(self, X, y, dtype=np.float64)
        self.classes_, codes = encode(y)
        X, truth = with_intercept(X), np.eye(len(self.classes_))[codes]
        weights = np.zeros((X.shape[1], truth.shape[1]))
        if self.start == "regression":
            weights = np.linalg.lstsq(X, 2 * truth - 1)[0]
        rng, rows = check_random_state(self.random_state), np.arange(len(X))
        self.training_error_ = np.inf
        for n_updates in range(self.max_updates + 1):
            self.n_updates_ = n_updates
            scores = weights.T @ X.T
            own = scores[codes, rows]
            scores[codes, rows] = -np.inf
            mistakes = np.flatnonzero(own <= scores.max(axis=0))
            if len(mistakes) / len(X) < self.training_error_:
                self.training_error_ = len(mistakes) / len(X)
                self._keep(weights.copy())
            if not len(mistakes):
                break
            row = mistakes[rng.randint(len(mistakes))]
            weights[:, codes[row]] += X[row]
            weights[:, scores[:, row].argmax()] -= X[row]
        return self
