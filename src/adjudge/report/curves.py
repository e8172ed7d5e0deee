"""Plots of curves with error bands."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from adjudge.losses.base import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Band:
    """A mean at each size, and its standard error."""

    mean: Floats
    error: Floats


def plot_curves(
    sizes: Sequence[int],
    panels: Mapping[str, Mapping[str, Band]],
    marks: Sequence[tuple[str, int, str]] = (),
) -> "Figure":
    """A panel for each quantity and a line for each model, shaded to two standard errors.

    `marks` are (model, size, text), and go on the first panel. Sizes that span more than a
    factor of 20 get a logarithmic axis.
    """
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator, NullFormatter

    first = next(iter(panels.values()))
    colours = {name: f"C{number}" for number, name in enumerate(first)}
    with rc_context({"text.parse_math": False, "font.size": 9}):
        figure = Figure(figsize=(0.8 + 3.6 * len(panels), 3.2), layout="constrained")
        all_axes = figure.subplots(1, len(panels), squeeze=False)[0]
        for axes, (quantity, bands) in zip(all_axes, panels.items(), strict=True):
            for name, band in bands.items():
                low, high = band.mean - 2 * band.error, band.mean + 2 * band.error
                axes.plot(sizes, band.mean, ".-", color=colours[name])
                axes.fill_between(sizes, low, high, color=colours[name], alpha=0.18, linewidth=0)
            if min(band.mean.min() for band in bands.values()) >= 0 > axes.get_ylim()[0]:
                axes.set_ylim(bottom=0)
            if sizes[-1] > 20 * sizes[0]:
                axes.set_xscale("log")
                steps = (1, 3) if sizes[-1] < 1000 * sizes[0] else (1,)
                axes.xaxis.set_major_locator(LogLocator(subs=steps))
                axes.xaxis.set_minor_formatter(NullFormatter())
            axes.xaxis.set_major_formatter("{x:,.0f}")
            axes.set(xlabel="labelled rows", ylabel=quantity)
            axes.spines[["top", "right"]].set_visible(False)
        for name, size, text in marks:
            point = size, first[name].mean[list(sizes).index(size)]
            all_axes[0].plot(*point, "o", color=colours[name], fillstyle="none", markersize=10)
            all_axes[0].annotate(text, point, (10, -8), textcoords="offset points")
        lines = all_axes[0].lines[: len(first)]
        figure.legend(lines, first, loc="outside upper center", ncols=3, frameon=False)
    return figure
