"""Is a method really better than its baseline? Paired tests, all of them two-sided."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from adjudge.audit.inputs import alpha_of
from adjudge.errors import InputError
from adjudge.learners.targets import as_numbers, codes_in, loss_over
from adjudge.losses import ClassLoss, Loss
from adjudge.losses.base import Floats
from adjudge.losses.names import any_loss

_MOST_TO_RESAMPLE = 200  # beyond this many terms, a sum of random signs is close to normal
_ONE_EACH = "Give y, the predictions and the baseline one value each for every row."


@dataclass(frozen=True)
class Comparison:
    """A mean loss minus the baseline's, so negative is better. The interval is approximate.

    Attributes:
        difference: The mean loss minus the baseline's.
        low: The lower end of its interval.
        high: The upper end.
        p_value: Two-sided, against there being no difference.
        confidence: That of the interval, and of `significant`.
        test: The name of the test.
    """

    difference: float
    low: float
    high: float
    p_value: float
    confidence: float
    test: str

    @property
    def significant(self) -> bool:
        """Whether the p-value is small enough for `confidence`."""
        return self.p_value <= 1 - self.confidence

    def __str__(self) -> str:
        verdict = "Better" if self.difference < 0 else "Worse"
        chance = "p < 0.001" if self.p_value < 0.001 else f"p = {self.p_value:.2g}"
        return (
            f"{verdict if self.significant else 'No clear difference'}: loss "
            f"{self.difference:+.3g} ({100 * self.confidence:g}% interval {self.low:+.3g} to "
            f"{self.high:+.3g}), {chance}."
        )


class _RanksDisagree(Comparison):
    """The ranks and the mean favour different methods, so the p-value does not support the mean."""

    @property
    def significant(self) -> bool:
        return False

    def __str__(self) -> str:
        usual = "better" if self.difference > 0 else "worse"
        return f"{super().__str__()} By rank it is {usual}, but a few data sets turn the mean."


def compare(
    y: Any,
    predictions: Any,
    baseline: Any,
    *,
    loss: Loss | str | ArrayLike | None = None,
    classes: Sequence[Any] | None = None,
    groups: ArrayLike | None = None,
    confidence: float = 0.95,
    seed: int = 0,
) -> Comparison:
    """Compare two methods' predictions on the same test rows; see `compare_losses`.

    Args:
        y: The true outputs.
        predictions: One method's, for the same rows in the same order.
        baseline: The other's.
        loss: Costs, a name or any loss; by default every mistake costs 1. "squared" compares
            predictions of numbers, and so does "absolute".
        classes: The order of the costs' rows, or of levels; by default, sorted.
        groups: A value for each row, shared by rows that are related.
        confidence: For the interval and the verdict.
        seed: Fixes the sign flips.
    """
    _require_one_order(y, predictions, baseline)
    name = loss.strip().lower() if isinstance(loss, str) else ""
    if name == "squared" or (name == "absolute" and classes is None and _is_numeric(y)):
        ours, theirs = _distances(2 if name == "squared" else 1, y, predictions, baseline)
    elif isinstance(chosen := any_loss(loss), ClassLoss):
        ours, theirs = _class_losses(chosen, classes, y, predictions, baseline)
    else:
        ours, theirs = chosen(predictions, y), chosen(baseline, y)
    return compare_losses(ours, theirs, groups=groups, confidence=confidence, seed=seed)


def _require_one_order(*columns: Any) -> None:
    """Rows are paired by position, which would be wrong if pandas shows them to be reordered."""
    indexes = [column.index for column in columns if isinstance(column, pd.Series | pd.DataFrame)]
    for one, other in combinations(indexes, 2):
        if len(one) == len(other) and not one.equals(other) and one.isin(other).all():
            raise InputError(
                "Two of the inputs have the same index in different orders. Sort both by index, "
                "or pair them by position with .to_numpy()."
            )


def _is_numeric(values: Any) -> bool:
    return np.asarray(values).dtype.kind in "iuf"


def _distances(power: int, y: Any, predictions: Any, baseline: Any) -> list[Floats]:
    truth = as_numbers(y, "y")
    columns = as_numbers(predictions, "the predictions"), as_numbers(baseline, "the baseline")
    if any(len(column) != len(truth) for column in columns):
        raise InputError(_ONE_EACH)
    return [np.abs(column - truth) ** power for column in columns]


def _class_losses(loss: ClassLoss, classes: Sequence[Any] | None, *given: Any) -> list[Floats]:
    """What each column of decisions costs, where the truth is given first."""
    columns = [np.asarray(column) for column in given]
    if len({column.shape for column in columns}) > 1 or any(pd.isna(c).any() for c in columns):
        raise InputError(_ONE_EACH)
    known = set(columns[0].tolist())
    for column in columns[1:]:
        if not known.intersection(column.tolist()) and not loss.actions:
            raise InputError(
                f"The predictions, such as {column[:1].tolist()}, share no class with y, such as "
                f"{columns[0][:1].tolist()}. Write the classes the same way in both."
            )
    if classes is None:
        seen = known.union(*(column.tolist() for column in columns[1:]))
        loss = loss if loss.classes else loss_over(loss, sorted(seen - set(loss.actions)))
    else:
        loss = loss.over(classes)
    truth = codes_in(columns[0], np.array(loss.classes, dtype=object))
    decisions = np.array(loss.decisions, dtype=object)
    return [loss(codes_in(column, decisions), truth) for column in columns[1:]]


def compare_losses(
    losses: ArrayLike,
    baseline: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    confidence: float = 0.95,
    seed: int = 0,
) -> Comparison:
    """Compare two losses for each test row, by flipping the signs of their differences.

    The rows, or the groups, must be independent. The hypothesis tested is that the differences
    are symmetric about zero. For 0-1 losses this is McNemar's exact test.

    Args:
        losses: One method's loss on each row.
        baseline: The other's, in the same order.
        groups: A value for each row. Related rows share one, and flip together.
        confidence: For the interval and the verdict.
        seed: Fixes the sign flips.

    Examples:
        >>> round(compare_losses([0] * 10 + [1] * 2, [1] * 10 + [0] * 2).p_value, 4)
        0.0386
    """
    differences = _paired(losses, baseline, confidence)
    unit = np.arange(len(differences)) if groups is None else pd.factorize(np.asarray(groups))[0]
    if len(unit) != len(differences) or unit.min() < 0 or unit.max() < 1:
        raise InputError("Give every row a group, and have at least two groups.")
    totals, sizes, mean = np.bincount(unit, differences), np.bincount(unit), differences.mean()
    variance = ((totals - mean * sizes) ** 2).sum() * len(sizes) / (len(sizes) - 1)
    # One more unit of the largest size keeps the interval open when few rows differ, or none.
    largest = np.abs(totals).max() or np.abs(losses).max() or 1.0
    error = np.sqrt(variance + largest**2) / len(differences)
    interval = t_test(mean, error, len(sizes) - 1, confidence)
    p_value, test = _flip_signs(totals[totals != 0], seed)
    return replace(interval, p_value=p_value, test=test)


def compare_splits(
    losses: ArrayLike, baseline: ArrayLike, *, n_train: int, n_test: int, confidence: float = 0.95
) -> Comparison:
    """Compare mean losses over overlapping splits of one data set, such as cross-validation's.

    Nadeau and Bengio's correction allows, approximately, for the rows that the splits share.

    Args:
        losses: One method's mean loss on each split.
        baseline: The other's, on the same splits.
        n_train: The training rows in a split.
        n_test: The test rows in a split.
        confidence: For the interval and the verdict.
    """
    differences = _paired(losses, baseline, confidence)
    if not min(n_train, n_test) > 0:
        raise InputError("n_train and n_test are each split's row counts. Give positive numbers.")
    error = np.sqrt((1 / len(differences) + n_test / n_train) * differences.var(ddof=1))
    return t_test(differences.mean(), error, len(differences) - 1, confidence)


def compare_datasets(
    losses: Mapping[str, ArrayLike], baseline: ArrayLike, *, confidence: float = 0.95
) -> dict[str, Comparison]:
    """Compare each method's mean losses on several data sets, by Wilcoxon's signed ranks.

    Holm's correction makes the p-values hold for all the methods at once. The intervals are for
    each method's mean alone. Where the ranks and the mean favour different methods, the result is
    not `significant`, and says why.

    Args:
        losses: For each method's name, its mean loss on each data set. A frame will do.
        baseline: The baseline's, on the same data sets.
        confidence: For the intervals and the verdicts.
    """
    results = {}
    for name in getattr(losses, "columns", losses):
        differences = _paired(losses[name], baseline, confidence)
        mean = t_test(differences.mean(), stats.sem(differences), len(differences) - 1, confidence)
        # Differences that are equal on paper must tie, whatever rounding did to them.
        differences = (differences / float(np.abs(baseline).max() or 1)).round(12)
        p_value = stats.wilcoxon(differences).pvalue if differences.any() else 1.0
        moved = differences[differences != 0]
        rank_sum = np.sign(moved) @ stats.rankdata(np.abs(moved))
        kind = (
            _RanksDisagree
            if rank_sum * mean.difference < 0 and p_value <= 1 - confidence
            else Comparison
        )
        results[name] = kind(
            mean.difference, mean.low, mean.high, float(p_value), confidence, "Wilcoxon with Holm"
        )
    floor = 0.0
    for rank, (name, result) in enumerate(sorted(results.items(), key=lambda r: r[1].p_value)):
        floor = max(floor, min((len(results) - rank) * result.p_value, 1.0))
        results[name] = replace(result, p_value=floor)
    return results


def t_test(mean: float, error: float, freedom: int, confidence: float) -> Comparison:
    mean, half_width = float(mean), float(error * stats.t.ppf((1 + confidence) / 2, freedom))
    p_value = float(2 * stats.t.sf(abs(mean) / error, freedom) if error else mean == 0)
    return Comparison(
        mean, mean - half_width, mean + half_width, p_value, confidence, "corrected t"
    )


def _paired(losses: ArrayLike, baseline: ArrayLike, confidence: float) -> Floats:
    alpha_of(confidence)
    _require_one_order(losses, baseline)
    try:
        ours, theirs = np.asarray(losses, dtype=float), np.asarray(baseline, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError("The losses are not numbers. For predictions, use `compare`.") from error
    if ours.ndim != 1 or ours.shape != theirs.shape or len(ours) < 2:
        raise InputError(
            f"The losses have the shapes {ours.shape} and {theirs.shape}. Give two lists of the "
            "same length, at least two, in the same order."
        )
    if not (finite := np.isfinite(ours) & np.isfinite(theirs)).all():
        raise InputError(f"A loss at position {finite.argmin()} is not finite. Replace it.")
    return ours - theirs


def _flip_signs(totals: Floats, seed: int) -> tuple[float, str]:
    if len(np.unique(np.abs(totals))) <= 1:
        wins = int((totals < 0).sum())
        p_value = stats.binomtest(wins, len(totals)).pvalue if len(totals) else 1.0
        return float(p_value), "McNemar"
    if len(totals) > _MOST_TO_RESAMPLE:
        z = abs(totals.sum()) / np.linalg.norm(totals)
        return float(2 * stats.norm.sf(z)), "sign flips (normal limit)"
    rng = np.random.default_rng(seed)
    found = stats.permutation_test(
        (totals,), np.sum, permutation_type="samples", batch=1000, random_state=rng
    )
    return float(found.pvalue), "sign flips"
