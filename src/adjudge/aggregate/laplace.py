"""Bayesian softmax regression: the mode, the spread around it, and the evidence for a prior.

This is Laplace's approximation (MacKay, 1992). scikit-learn's logistic regression cannot serve: it
has no offset, no inputs that differ by class, and no Hessian for the evidence.
Only NumPy's linear algebra is used, since taking turns with SciPy's makes their threads compete.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from adjudge.aggregate.arrays import Floats, softmax

_TEMPERATURE = 2.0  # no prior is quite right, so none should win on a small lead in evidence


@dataclass(frozen=True, eq=False)
class Posterior:
    """The Gaussian approximation to the posterior of the coefficients under one prior."""

    mode: Floats
    root: Floats  # the lower Cholesky factor of the precision
    log_evidence: float

    def deviations(self, n_draws: int) -> Floats:
        """Coefficients × draws: seeded departures from the mode."""
        noise = np.random.default_rng(0).standard_normal((len(self.mode), n_draws))
        return np.linalg.solve(self.root.T, noise)


def regress(
    design: Floats, offset: Floats, answers: Floats, spread: Floats, start: Floats
) -> Posterior:
    """Fit softmax(offset + design @ x) by Newton's method, where x ~ N(0, spread²).

    `design` is classes × rows × coefficients, and `answers` counts the gold of each class and row.
    """
    flat, precision, totals = design.reshape(-1, len(spread)), spread**-2, answers.sum(axis=0)

    def evaluate(x: Floats) -> tuple[float, Floats]:
        proba = softmax(offset + (flat @ x).reshape(offset.shape))
        return float(np.vdot(answers, np.log(proba + 1e-300)) - precision @ x**2 / 2), proba

    mode = start
    height, proba = evaluate(mode)
    for _ in range(30):
        centred = design - np.einsum("cr,crd->rd", proba, design)
        centred *= np.sqrt(proba * totals)[:, :, None]
        centred = centred.reshape(flat.shape)
        hessian = centred.T @ centred
        hessian.flat[:: len(mode) + 1] += precision
        slope = (answers - totals * proba).ravel() @ flat - precision * mode
        step = np.linalg.solve(hessian, slope)
        while (trial := evaluate(mode + step))[0] < height - 1e-9:
            step /= 2
        mode, gain = mode + step, trial[0] - height
        height, proba = trial
        if gain < 0.02:
            break
    root = np.linalg.cholesky(hessian)
    return Posterior(mode, root, height - float(np.log(root.diagonal() * spread).sum()))


def average(
    design: Floats, offset: Floats, answers: Floats, spreads: Sequence[Floats]
) -> tuple[Floats, Posterior]:
    """The coefficients averaged over several priors by their evidence, and the likeliest fit."""
    fits, start = [], np.zeros(design.shape[2])
    for spread in spreads:
        fits.append(regress(design, offset, answers, spread, start))
        start = fits[0].mode
    weights = softmax(np.array([fit.log_evidence for fit in fits]) / _TEMPERATURE)
    return weights @ np.array([fit.mode for fit in fits]), fits[weights.argmax()]
