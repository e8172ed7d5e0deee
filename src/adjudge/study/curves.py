"""Losses against the number of labelled rows, and what stands out from their noise."""

from dataclasses import dataclass, field
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from adjudge.io.atomic import PathLike, atomic_write
from adjudge.learners.targets import require_choice
from adjudge.losses.base import Floats
from adjudge.report.curves import Band, plot_curves
from adjudge.report.notebook import Displayed, Preview
from adjudge.study.comparison import Comparison, t_test
from adjudge.study.trials import Noise

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DESCRIPTIONS = {
    "peaking": "the loss rises to a peak at {size} rows, then falls.",
    "dipping": "the loss is lower at {size} rows than at the largest size.",
    "rising": "the loss at {size} rows is higher than with fewer; it may or may not fall again.",
}


@dataclass(frozen=True)
class Finding:
    """More data made a model worse: "peaking", "dipping", or "rising" if it is unclear which.

    Attributes:
        model: The model's name.
        kind: One of those three words.
        size: The number of rows at the peak, the dip or the rise.
    """

    model: str
    kind: str
    size: int

    def __str__(self) -> str:
        return f"{self.model} shows {self.kind}: {_DESCRIPTIONS[self.kind].format(size=self.size)}"


@dataclass(frozen=True, repr=False)
class Curves(Displayed):
    """Test losses of several models at shared sizes, on shared splits.

    Attributes:
        sizes: The numbers of labelled rows.
        losses: For each model, sizes × repeats × test rows.
        noise: What turns those into standard errors.
        quantity: "error", "mean cost", "squared error" or "absolute error".
        confidence: That of the comparisons and the findings.
        surrogates: For each model that has one, the surrogate loss's name and its values.
        baseline: What the printed summary compares with, over the whole curve; or None.
    """

    sizes: tuple[int, ...]
    losses: dict[str, Floats]
    noise: Noise
    quantity: str
    confidence: float
    surrogates: dict[str, tuple[str, Floats]] = field(default_factory=dict)
    baseline: str | None = None

    def loss(self, model: str) -> Band:
        """The mean test loss at each size, with standard errors."""
        return self._band(self._of(model))

    def compare(self, model: str, baseline: str, size: int | None = None) -> Comparison:
        """Two models at one size, or averaged over all sizes."""
        differences = self._of(model) - self._of(baseline)
        if size is None:
            return self._test(differences.mean(axis=0), self.sizes[-1])
        require_choice("size", size, self.sizes)
        return self._test(differences[self.sizes.index(size)], size)

    @property
    def half_size(self) -> int:
        """The earlier size that is nearest to half the largest."""
        return min(self.sizes[:-1], key=lambda size: abs(np.log(2 * size / self.sizes[-1])))

    def gain(self, model: str) -> Comparison:
        """The change from `half_size` to the largest size. The next doubling usually gives less."""
        losses = self._of(model)
        return self._test(losses[-1] - losses[self.sizes.index(self.half_size)], self.sizes[-1])

    @property
    def findings(self) -> list[Finding]:
        """Rises beyond the noise, with Bonferroni's allowance for each model's pairs of sizes."""
        return [found for model in self.losses for found in self._rises(model)]

    def to_frame(self) -> pd.DataFrame:
        """A row for each model and size."""
        frames = []
        for model in self.losses:
            band = self.loss(model)
            columns: dict[str, Any] = {"loss": band.mean, "loss_se": band.error}
            if model in self.surrogates:
                name, band = self.surrogates[model][0], self._band(self.surrogates[model][1])
                columns |= {
                    "surrogate": name,
                    "surrogate_loss": band.mean,
                    "surrogate_se": band.error,
                }
            frames.append(pd.DataFrame({"model": model, "size": self.sizes, **columns}))
        return pd.concat(frames, ignore_index=True)

    def plot(self, path: PathLike | None = None, *, overwrite: bool = False) -> "Figure":
        """The curves, shaded to two standard errors; also saved, if a path is given."""
        panels = {self.quantity: {model: self.loss(model) for model in self.losses}}
        for model, (name, values) in self.surrogates.items():
            panels.setdefault(name, {})[model] = self._band(values)
        figure = plot_curves(self.sizes, panels, [(f.model, f.size, f.kind) for f in self.findings])
        if path is not None:
            with atomic_write(path, kind="plot of curves", overwrite=overwrite) as draft:
                figure.savefig(draft, format=draft.suffix[1:] or "png")
        return figure

    def verdicts(self) -> dict[str, dict[str, Comparison]]:
        """The comparisons that a summary shows, by question and then by model."""
        if self.baseline is not None:
            rivals = [model for model in self.losses if model != self.baseline]
            question = f"Against {self.baseline}, over the whole curve"
            return {question: {model: self.compare(model, self.baseline) for model in rivals}}
        best, *others = sorted(self.losses, key=lambda model: self.losses[model][-1].mean())
        last = self.sizes[-1]
        behind = {model: self.compare(model, best, last) for model in others}
        gains = {model: self.gain(model) for model in self.losses}
        verdicts = {f"Against {best}, the best at {last} rows": behind} if behind else {}
        return verdicts | {f"From {self.half_size} to {last} rows": gains}

    def cells(self) -> dict[str, list[str]]:
        """Each model's mean ± standard error at each size, as text."""
        bands = {model: self.loss(model) for model in self.losses}
        # Squared errors come in any unit, so the decimals follow the least of the losses.
        least = min(np.abs(band.mean).min() for band in bands.values())
        is_share = self.quantity in ("error", "mean cost") or not least
        digits = 3 if is_share else int(np.clip(3 - np.log10(least), 0, 15))
        cell = f"{{:.{digits}f}} ± {{:.{digits}f}}".format
        return {model: list(map(cell, band.mean, band.error)) for model, band in bands.items()}

    def _preview(self) -> Preview:
        columns = {name: column.to_numpy() for name, column in self.to_frame().items()}
        return Preview("\n".join([f"Test {self.quantity}", *self._verdict_lines()]), columns)

    def _verdict_lines(self) -> list[str]:
        lines = []
        for question, answers in self.verdicts().items():
            lines += [question, *(f"  {model}. {found}" for model, found in answers.items())]
        return [*lines, *map(str, self.findings)]

    def __repr__(self) -> str:
        table = pd.DataFrame(self.cells())
        table.insert(0, "rows", self.sizes, allow_duplicates=True)
        spacing = [4] + [16] * len(self.losses)
        lines = [f"Test {self.quantity} ± standard error"]
        lines.append(table.to_string(index=False, col_space=spacing))
        return "\n".join([*lines, *self._verdict_lines()])

    def _of(self, model: str) -> Floats:
        require_choice("model", model, self.losses)
        return self.losses[model]

    def _band(self, losses: Floats) -> Band:
        errors = map(self.noise.standard_error, losses, self.sizes)
        return Band(losses.mean(axis=(1, 2)), np.fromiter(errors, float))

    def _test(self, differences: Floats, size: int) -> Comparison:
        error = self.noise.standard_error(differences, size)
        return t_test(differences.mean(), error, len(differences) - 1, self.confidence)

    def _rises(self, model: str) -> list[Finding]:
        losses, last = self.losses[model], len(self.sizes) - 1
        means, pairs = losses.mean(axis=(1, 2)), list(combinations(range(last + 1), 2))

        def exceeds(high: int, low: int) -> bool:
            if means[high] <= means[low]:
                return False
            test = self._test(losses[high] - losses[low], self.sizes[max(high, low)])
            return test.p_value / 2 <= (1 - self.confidence) / len(pairs)

        rises = [(early, late) for early, late in pairs if exceeds(late, early)]
        risen = sorted({late for _, late in rises}, key=lambda at: -means[at])
        peaks = [at for at in risen if any(exceeds(at, later) for later in range(at + 1, last + 1))]
        dips = sorted((early for early, late in rises if late == last), key=lambda at: means[at])
        kinds = {"peaking": peaks, "dipping": dips} if peaks or dips else {"rising": risen}
        return [Finding(model, kind, self.sizes[at[0]]) for kind, at in kinds.items() if at]
