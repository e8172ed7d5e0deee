"""Adversarial multi-class learning: the model whose probabilities score best in the worst case.

After Mazzetto and others (ICML 2021).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from adjudge.aggregate.worst_case.adversary import Adversary
from adjudge.aggregate.worst_case.interior import Multipliers
from adjudge.aggregate.worst_case.options import AMCL
from adjudge.aggregate.worst_case.refine import MANY_ITEMS
from adjudge.aggregate.worst_case.rules import Mixture, Softmax, with_even_rest
from adjudge.aggregate.worst_case.smooth import anneal
from adjudge.errors import InputError
from adjudge.losses.base import Floats

Backward = Callable[[Floats], Floats]  # from items × classes weights to the gradient of the costs

_WORK = 3e8  # multiplications for each temperature, which holds large tables to seconds
_TIE_BREAK = 3e-7  # how far the weights are moved towards equal ones
_CHUNK = 1 << 14


@dataclass(frozen=True)
class ScoreBound:
    """A limit on the mean score of a model's probabilities. It is not an error rate.

    Attributes:
        score: "brier", halved so that it runs from 0 to 1, or "cross-entropy".
        bound: The limit on the items without gold. It holds whenever the certificate does.
        new_items: The limit on the expected score of a new item, if items are drawn independently
            from one population; None where the model has no such bound.
        new_items_confidence: The chance with which that limit holds.
    """

    score: str
    bound: float
    new_items: float | None
    new_items_confidence: float


def fit(
    adversary: Adversary, options: AMCL, features: Floats | None, confidence: float, alpha: float
) -> tuple[Mixture | Softmax, ScoreBound]:
    """The intervals hold with `confidence`, and the step to new items adds a chance of `alpha`."""
    n_items = adversary.shape[0]
    rule: Mixture | Softmax
    if (options.model or ("mixture" if features is None else "softmax")) == "mixture":
        score, worst_score = options.score or "brier", 1.0
        rule, bound = (brier_mixture if score == "brier" else _entropy_mixture)(adversary)
        complexity = mixture_complexity(n_items, len(rule.weights)) if score == "brier" else None
    else:
        if features is None:
            raise InputError("The softmax model needs `features`. Give them, or use the mixture.")
        score = options.score or "cross-entropy"
        rule, bound = softmax_model(adversary, features, score, options.penalty, options.radius)
        complexity, worst_score = None, math.inf
        if options.radius is not None:
            complexity, worst_score = softmax_complexity(
                adversary.shape, score, options.penalty, options.radius
            )
    new_items = None
    if complexity is not None:
        deviation = 3 * worst_score * math.sqrt(math.log(2 / alpha) / (2 * n_items))
        new_items = min(bound + 2 * complexity + deviation, worst_score)
    return rule, ScoreBound(score, bound, new_items, max(0.0, round(confidence - alpha, 12)))


def mixture_complexity(n_items: int, n_sources: int) -> float:
    """A limit on the Rademacher complexity of the mixtures' Brier scores, by Massart's lemma."""
    return 2 * math.sqrt(2 * math.log(n_sources) / n_items)


def softmax_complexity(
    shape: tuple[int, int], score: str, penalty: float, radius: float
) -> tuple[float, float]:
    """The same for the softmax, by Maurer's contraction; and the worst score that it can get."""
    n_items, n_classes = shape
    max_logit_norm = _max_norm(n_classes, score, penalty) * math.hypot(radius, 1)
    worst_score = 1.0 if score == "brier" else math.log(n_classes) + math.sqrt(2) * max_logit_norm
    return 2 * max_logit_norm * math.sqrt(n_classes / n_items), worst_score


def brier_mixture(adversary: Adversary) -> tuple[Mixture, float]:
    """One quadratic programme, since the truth enters the Brier score only through agreement."""
    (n_items, k), m, multipliers = adversary.shape, adversary.table.n_sources, adversary.multipliers
    hot = adversary.table.hot
    cast = csr_array((hot.data, hot.indices // k, hot.indptr), shape=(n_items, m))
    gram = _gram(adversary.votes, np.repeat(adversary.shares, k))
    gram += (1 - _gram(cast, adversary.shares)) / k
    joint = Multipliers(
        source=np.concatenate([multipliers.source, np.arange(m)]),
        sign=np.concatenate([multipliers.sign, -np.ones(m)]),
        linear=np.concatenate([multipliers.linear, 0.5 - (1 - adversary.cast) / k]),
        quadratic=gram,
    )
    solution = adversary.solve(joint, np.zeros(adversary.shape))
    weights = solution.x[joint.mixture]
    # The score is convex and at most 1, so the tie-break raises it by at most its own size.
    return Mixture(_with_tie_break(weights / weights.sum())), max(solution.value, 0.0) + _TIE_BREAK


def softmax_model(
    adversary: Adversary, features: Floats, score: str, penalty: float, radius: float | None
) -> tuple[Softmax, float]:
    n_features, k = features.shape[1], adversary.shape[1]
    blank = np.zeros((n_features + 1, k))
    if radius is None:
        spread = features.std(axis=0)
        spread[spread <= 1e-12 * np.abs(features).max(axis=0)] = 1
        rule = Softmax(blank, features.mean(axis=0), spread, float(np.finfo(float).max))
    else:
        rule = Softmax(blank, np.zeros(n_features), np.ones(n_features), float(radius))
    exact = rule.design(features)
    # The bound is worked out afterwards, so training can do with single precision.
    quick: NDArray[np.floating] = exact.astype(np.float32) if len(exact) > MANY_ITEMS else exact

    def model(parameters: Floats, design: NDArray[Any] = quick) -> tuple[Floats, Backward]:
        # Classes × items, as NumPy is slow along short rows.
        logits = parameters.reshape(blank.shape).T.astype(design.dtype) @ design.T
        logits -= logits.max(axis=0)
        proba = np.exp(logits)
        total = proba.sum(axis=0)
        proba /= total

        def backward(mass: Floats) -> Floats:
            slope = proba * adversary.shares.astype(design.dtype) - mass.T
            if score == "brier":
                slope = proba * (slope - (proba * slope).sum(axis=0))
            return (slope @ design).T.ravel()

        costs = _brier(proba.T) if score == "brier" else (np.log(total) - logits).T
        return costs, backward

    steps = _steps(adversary, exact.size)
    parameters = anneal(adversary, model, blank.ravel(), steps=steps, penalty=penalty)
    parameters /= max(1.0, float(np.linalg.norm(parameters)) / _max_norm(k, score, penalty))
    rule = replace(rule, coefficients=parameters.reshape(blank.shape))
    return rule, adversary.worst(model(parameters, exact)[0]).bound


def _entropy_mixture(adversary: Adversary) -> tuple[Mixture, float]:
    """The last parameter weighs the even vote, without which a hard vote could score infinity."""
    m, k = adversary.table.n_sources, adversary.shape[1]

    def model(parameters: Floats) -> tuple[Floats, Backward]:
        weights = parameters[:-1] / parameters.sum()
        proba = with_even_rest(adversary.scores(weights))

        def backward(mass: Floats) -> Floats:
            slope = -mass / proba
            by_weight = (slope - slope.sum(axis=1, keepdims=True) / k).ravel() @ adversary.votes
            return (np.append(by_weight, 0) - by_weight @ weights) / parameters.sum()

        return -np.log(proba), backward

    start, lowest = np.append(np.full(m, 1 / m), 1), np.append(np.zeros(m), 1e-6)
    steps = _steps(adversary, adversary.votes.nnz)
    parameters = anneal(adversary, model, start, steps=steps, lowest=lowest)
    parameters = np.append(_with_tie_break(parameters[:-1] / parameters.sum()), 0)
    parameters[-1] = 1 - parameters.sum()
    return Mixture(parameters[:-1]), adversary.worst(model(parameters)[0]).bound


def _with_tie_break(weights: Floats) -> Floats:
    """The weights moved a little towards equal ones, so that the raw majority breaks ties."""
    return weights + _TIE_BREAK * (weights.mean() - weights)


def _max_norm(n_classes: int, score: str, penalty: float) -> float:
    """A limit on the optimal coefficients' norm: beyond it, the penalty alone exceeds the score
    of the model whose coefficients are all zero.
    """
    blank = (1 - 1 / n_classes) / 2 if score == "brier" else math.log(n_classes)
    return math.sqrt(2 * blank / penalty)


def _brier(proba: Floats) -> Floats:
    return (1 + (proba**2).sum(axis=1, keepdims=True)) / 2 - proba


def _steps(adversary: Adversary, model_work: int) -> int:
    work = model_work + adversary.votes.nnz + 10 * math.prod(adversary.shape)
    return int(np.clip(_WORK / work, 25, 300))


def _gram(matrix: csr_array, weights: Floats) -> Floats:
    """matrixᵀ · diag(weights) · matrix."""
    if 20 * matrix.nnz < math.prod(matrix.shape):
        return (matrix.T @ (matrix * weights[:, None])).toarray()
    gram = np.zeros((matrix.shape[1],) * 2)
    for start in range(0, len(weights), _CHUNK):
        rows = matrix[start : start + _CHUNK].toarray()
        gram += rows.T @ (rows * weights[start : start + _CHUNK, None])
    return gram
