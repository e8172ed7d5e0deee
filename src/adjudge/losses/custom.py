"""A loss from a function and a list of candidate decisions."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from adjudge.errors import InputError
from adjudge.losses.base import Batch, Floats, Loss
from adjudge.losses.checks import finite, require, same_count


class Custom(Loss):
    """Any function `cost(decision, truth)`, minimised over a list of candidates.

    The belief is the expected cost of each candidate, so the truth can be of any kind.

    Args:
        cost: What one decision costs for one truth.
        candidates: The decisions to choose from.
        span: The least and the most that any decision can cost. Only certificates need it.

    Examples:
        >>> stock = Custom(lambda made, sold: max(made - sold, 3 * (sold - made)), range(5))
        >>> stock.decode(stock.embed([0, 1, 3]).mean(axis=0, keepdims=True))
        [3]
    """

    def __init__(
        self,
        cost: Callable[[Any, Any], float],
        candidates: Iterable[Any],
        *,
        span: tuple[float, float] | None = None,
    ) -> None:
        self.cost, self.candidates, self._span = cost, list(candidates), span
        if not callable(cost) or not self.candidates:
            raise InputError("Give a function cost(decision, truth) and at least one candidate.")
        if span is not None and not (np.isfinite(span).all() and span[0] <= span[1]):
            raise InputError(f"span is {span}. Give two finite numbers, the least cost first.")

    def embed(self, truth: Batch) -> Floats:
        known: dict[Any, list[float]] = {}
        rows = []
        for output in _entries(truth):
            key = _key(output)
            if key not in known:
                known[key] = [self.cost(candidate, output) for candidate in self.candidates]
            rows.append(known[key])
        return self._checked(rows).reshape(len(rows), len(self.candidates))

    def decode(self, belief: Floats) -> list[Any]:
        return [self.candidates[best] for best in self._risks(belief).argmin(axis=1)]

    def expected(self, decisions: Batch, belief: Floats) -> Floats:
        risks = self._risks(belief)
        same_count(decisions, risks)
        place = {_key(candidate): index for index, candidate in enumerate(self.candidates)}
        chosen = np.array([place.get(_key(z), -1) for z in _entries(decisions)], dtype=np.intp)
        require(chosen >= 0, "has a decision that is no candidate", "it in `candidates`")
        return risks[np.arange(len(risks)), chosen]

    @property
    def span(self) -> tuple[float, float]:
        if self._span is None:
            raise InputError(
                "The costs seen so far do not limit those of unseen items. State the least and "
                "the most that a decision can cost: Custom(cost, candidates, span=(0, 1))."
            )
        return float(self._span[0]), float(self._span[1])

    def __call__(self, decisions: Batch, truth: Batch) -> Floats:
        same_count(decisions, truth)
        return self._checked(list(map(self.cost, _entries(decisions), _entries(truth))))

    def _risks(self, belief: Floats) -> Floats:
        risks = finite(belief)
        if len(risks) and risks.shape[1] != len(self.candidates):
            raise InputError(f"The belief has {risks.shape[1]} columns. Give one per candidate.")
        return risks.reshape(len(risks), len(self.candidates))

    def _checked(self, values: list[Any]) -> Floats:
        costs = np.array(values, dtype=float)
        require(np.isfinite(costs), "has a cost that is not finite", "a number for every pair")
        if self._span is not None:
            within = (self._span[0] <= costs) & (costs <= self._span[1])
            require(within, f"has a cost outside {self._span}", "a wider `span`")
        return costs

    def __repr__(self) -> str:
        name = getattr(self.cost, "__name__", self.cost)
        return f"Custom({name}, {len(self.candidates)} candidates)"


def _entries(batch: Batch) -> list[Any]:
    if getattr(batch, "ndim", 1) > 1:  # a frame iterates over its column names
        return list(np.asarray(batch))
    return batch.tolist() if hasattr(batch, "tolist") else list(batch)


def _key(output: Any) -> Any:
    """Something hashable that is equal for equal outputs."""
    if isinstance(output, np.ndarray | list | tuple):
        return tuple(map(_key, output))
    if isinstance(output, dict):
        return frozenset((name, _key(value)) for name, value in output.items())
    if isinstance(output, set):
        return frozenset(output)
    return output if output.__hash__ else id(output)
