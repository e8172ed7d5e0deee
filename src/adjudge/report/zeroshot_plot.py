"""The heat map of classes that attributes cannot tell apart."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from adjudge.losses.base import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_FIGURES, _MOST_NAMES = 15, 100  # classes, beyond which they could not be read


def plot_pair_errors(errors: Floats, names: Sequence[str]) -> "Figure":
    """Classes × classes worst-case errors. The colours always run from none to a coin toss."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    k = len(names)
    side = min(3.4 + 0.15 * k, 14)
    with rc_context({"text.parse_math": False, "font.size": 8}):
        figure = Figure(figsize=(side + 1, side), layout="constrained")
        axes = figure.subplots()
        image = axes.imshow(
            np.ma.array(100 * errors, mask=np.eye(k, dtype=bool)), "OrRd", vmin=0, vmax=50
        )
        figure.colorbar(image, shrink=0.7, label="worst-case error between the two (%)")
        shown = [name if len(name) <= 28 else f"{name[:27]}…" for name in names]
        shown = shown if k <= _MOST_NAMES else []
        axes.set_xticks(range(len(shown)), shown, rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(shown)), shown)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        for row, column in np.argwhere(~np.eye(k if k <= _MOST_FIGURES else 0, dtype=bool)):
            error = 100 * errors[row, column]
            colour = "white" if error > 33 else "black"
            axes.text(column, row, f"{error:.0f}", ha="center", va="center", color=colour)
    return figure
