"""The model behind the likely intervals, which shares strength between groups.

    value = intercept + a·(judges' index) + Σ_j b_j·(judge j)
            + Σ_factors (c·(the index's mean on the level) + effect of the level)
            + d·(the index's mean on the prompt) + effect of the prompt + noise

This is the nested-error regression of small-area estimation (Battese, Harter and Fuller, 1988).
Each term has a prior whose scale is log-normal, and a Markov chain averages over the scales.
Student tails let one judge count for far more than the others, and let one system fool the judges
without being pulled back to the rest. Half of the draws come from a form of the model in which
effects and noise fade near the ends of the scale, as they do under a logistic link.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize
from scipy.special import expit

from adjudge.losses.base import Floats

# The median of each prior scale, in standard deviations of the noise.
FLAT, JUDGE, LEVEL_MEAN, PROMPT_MEAN, LEVEL, PROMPT = 10.0, 0.15, 0.5, 0.2, 0.24, 0.4
JUDGE_LEVEL_MEAN = 0.15
SCALE_SPREAD = 0.7  # the standard deviation of each scale's logarithm
TAIL_DEGREES = 6
NOISE_PRIOR_ROWS = 60  # a group's own noise counts for half once it has so many answers
LEAST_GAIN = 0.3  # what is left of effects and noise where the judges are sure
STEEPER = 0.75  # how far the slope between groups is expected to undo the judges' noise
SWEEPS, BURN_IN, DRAWS_PER_SWEEP = 100, 10, 10


@dataclass(frozen=True, eq=False)
class Predictors:
    """What is known of every row before any human has seen it.

    Attributes:
        index: The judges' consensus, standardised.
        judges: Rows × judges, standardised, with the consensus in place of a missing vote.
        factors: For each grouping, rows × levels: 1 for a member, and -1 for the second of a pair.
        prompts: The code of each row's prompt, if rows share prompts.
    """

    index: Floats
    judges: Floats
    factors: Sequence[sparse.csr_array]
    prompts: NDArray[np.intp] | None = None


@dataclass(frozen=True, eq=False)
class Terms:
    """The columns that both forms of the model share.

    Attributes:
        covariates: Rows × covariates.
        levels: Rows × the levels of all the factors.
        prompts: Rows × prompts.
        offset: The prior mean of their sum on each row.
        term_of: The term of the intercept, the main slope, each covariate and each level.
        medians: The median prior scale of each term, and last, that of the prompts.
    """

    covariates: Floats
    levels: sparse.csr_array
    prompts: sparse.csr_array
    offset: Floats
    term_of: NDArray[np.intp]
    medians: Floats

    @classmethod
    def of(cls, predictors: Predictors, steeper: float) -> "Terms":
        index, factors = predictors.index, predictors.factors
        apart = predictors.judges - index[:, None]
        # The mean of a few rows is mostly their own noise, so it is shrunk.
        shares = [sparse.diags_array(1 / (abs(factor).sum(axis=0) + 10)) for factor in factors]
        means = [f @ (share @ (f.T @ index)) for f, share in zip(factors, shares, strict=True)]
        blocks = [(apart, JUDGE), *((mean[:, None], LEVEL_MEAN) for mean in means)]
        blocks.append((factors[0] @ (shares[0] @ (factors[0].T @ apart)), JUDGE_LEVEL_MEAN))
        prompts = sparse.csr_array((len(index), 0))
        if (codes := predictors.prompts) is not None:
            others = (np.bincount(codes, index)[codes] - index) / np.bincount(codes)[codes]
            prompts = one_hot(codes)
            blocks.append((others[:, None], PROMPT_MEAN))
        columns, medians = zip(*blocks, strict=True)
        sizes = [2, *(block.shape[1] for block in (*columns, *factors))]
        return cls(
            np.hstack(columns),
            sparse.hstack(factors, format="csr"),
            prompts,
            steeper * means[0],
            np.repeat(np.arange(len(sizes)), sizes),
            np.array([FLAT, *medians, *[LEVEL] * len(factors), PROMPT]),
        )


@dataclass(frozen=True, eq=False)
class Form:
    """One form of the model: value = mean + β₀ + β₁·main + gain·(the shared terms) + noise."""

    terms: Terms
    mean: float
    main: Floats
    gain: Floats

    def design(self, weights: sparse.csr_array) -> tuple[Floats, Floats, sparse.csr_array]:
        """For some weighted sums of rows: their prior mean, and their weights on β and prompts."""
        terms, total, gained = self.terms, weights.sum(axis=1), weighted(weights, self.gain)
        on_terms = gained @ terms.covariates, (gained @ terms.levels).toarray()
        prior = self.mean * total + gained @ terms.offset
        return (
            prior,
            np.column_stack([total, weights @ self.main, *on_terms]),
            gained @ terms.prompts,
        )


@dataclass(frozen=True, eq=False)
class RegressionDraws:
    """The posterior of one form of the model.

    Attributes:
        noise: The variance of each row's noise, at the posterior mean.
        coefficients: β, as draws × columns.
        prompt_effects: Prompts × (1 + columns); the mean of the effects is this times (1, -β).
        prompt_variance: The posterior variance of each prompt's effect, given β.
    """

    form: Form
    noise: Floats
    coefficients: Floats
    prompt_effects: sparse.csr_array
    prompt_variance: Floats

    def totals(self, weights: sparse.csr_array, rng: np.random.Generator) -> Floats:
        """Draws × sums of `weights @ values`, for weights on rows without an answer."""
        prior, design, on_prompts = self.form.design(weights)
        through_prompts = (on_prompts @ self.prompt_effects).toarray()
        means = self.coefficients @ (design - through_prompts[:, 1:]).T
        covariance = gram(weights, self.noise) + gram(on_prompts, self.prompt_variance)
        return means + prior + through_prompts[:, 0] + gaussian(covariance, len(means), rng)

    def predict(self) -> Floats:
        """Each row's expected value, were it without an answer."""
        form, terms, beta = self.form, self.form.terms, self.coefficients.mean(axis=0)
        slopes, effects = np.split(beta[2:], [terms.covariates.shape[1]])
        shared = terms.offset + terms.covariates @ slopes + terms.levels @ effects
        shared += terms.prompts @ (self.prompt_effects @ np.append(1, -beta))
        return form.mean + beta[0] + beta[1] * form.main + form.gain * shared


def weighted(matrix: sparse.csr_array, factors: NDArray[Any]) -> sparse.csr_array:
    """The matrix with each column multiplied by its factor."""
    cells = matrix.data * factors[matrix.indices], matrix.indices, matrix.indptr
    return sparse.csr_array(cells, shape=matrix.shape)


def gram(matrix: sparse.csr_array, variances: Floats) -> Floats:
    """The covariance of `matrix @ x`, where the entries of x are independent."""
    scaled = weighted(matrix, np.sqrt(variances))
    if 10 * scaled.nnz < np.prod(scaled.shape):
        return (scaled @ scaled.T).toarray()
    dense = scaled.toarray()
    return dense @ dense.T


def gaussian(covariance: Floats, n_draws: int, rng: np.random.Generator) -> Floats:
    """Draws × variables with mean exactly zero, since each draw comes with its negative."""
    half = rng.multivariate_normal(
        np.zeros(len(covariance)), covariance, n_draws // 2, method="eigh", check_valid="ignore"
    )
    return rng.permutation(np.vstack([half, -half]))


def fit(
    predictors: Predictors, rows: NDArray[np.intp], values: Floats, rng: np.random.Generator
) -> list[RegressionDraws]:
    """Both forms of the model, given the `values` in [0, 1] of some `rows`."""
    index, prior_squares = predictors.index, _unseen_squares(values)
    spread = np.sqrt(values.var() + prior_squares / len(rows))
    # Noise in the judges flattens the slope between rows, but not the slope between groups.
    r = np.mean(index[rows] * (values - values.mean())) / spread
    terms = Terms.of(predictors, STEEPER * spread * max(1 - abs(r), 0) * r / (abs(r) + 0.15))
    expected = from_judges(predictors, rows, values)
    variance = expected * (1 - expected)
    linear = Form(terms, values.mean(), index, np.ones(len(index)))
    fading = Form(
        terms,
        values.mean(),
        (expected - expected.mean()) / max(expected.std(), 0.1 * spread),
        LEAST_GAIN + (1 - LEAST_GAIN) * variance / variance.mean(),
    )
    fits = []
    for form in linear, fading:
        squares = (values - expected[rows]) ** 2 / form.gain[rows]
        noise = form.gain * _group_noise(predictors.factors[0], rows, squares)
        prior, design, prompts = form.design(one_hot(rows, len(index)))
        data = np.c_[values - prior, design]
        chain = _Chain(data, noise[rows], prompts, terms.term_of, terms.medians, prior_squares)
        draws, level, effects, effect_variance = chain.run(rng)
        fits.append(RegressionDraws(form, level * noise, draws, effects, effect_variance))
    return fits


def one_hot(codes: NDArray[np.intp], n_levels: int | None = None) -> sparse.csr_array:
    """Rows × levels."""
    n = len(codes)
    shape = n, codes.max(initial=-1) + 1 if n_levels is None else n_levels
    return sparse.csr_array((np.ones(n), codes, np.arange(n + 1)), shape=shape)


def _unseen_squares(values: Floats) -> float:
    """A prior sum of squares, for the rare large error that a small sample may have missed."""
    return float(np.ptp(values) or 1) ** 2 / 2


def from_judges(predictors: Predictors, rows: NDArray[np.intp], values: Floats) -> Floats:
    """Each row's expected value from the judges alone, by a penalised quasi-binomial fit."""
    index = predictors.index
    x = np.c_[np.ones(len(rows)), index[rows], predictors.judges[rows] - index[rows, None]]
    mean = (values.sum() + 0.5) / (len(rows) + 1)
    dispersion = max(values.var() / (mean * (1 - mean)), 0.01)
    penalty = np.r_[0.05, 0.3, np.full(x.shape[1] - 2, 4.0)] * np.sqrt(dispersion)

    def loss(beta: Floats) -> tuple[float, Floats]:
        logit = x @ beta
        value = np.logaddexp(0, logit).sum() - values @ logit + penalty @ beta**2 / 2
        return value, x.T @ (expit(logit) - values) + penalty * beta

    # The fit only shapes the weights of a linear model, so an inexact optimum does no harm.
    beta = minimize(loss, np.zeros(x.shape[1]), jac=True, method="L-BFGS-B").x
    logit = beta[0] + (beta[1] - beta[2:].sum()) * index + predictors.judges @ beta[2:]
    return expit(np.clip(logit, -12, 12))


def _group_noise(factor: sparse.csr_array, rows: NDArray[np.intp], squares: Floats) -> Floats:
    """For each row, how much noisier its group's answers are than all the answers.

    No group counts as quieter: with rare outcomes, a quiet sample is mostly a lucky one.
    """
    members = abs(factor)
    answered = members[rows]
    relative = (squares + 1e-9) / (squares.mean() + 1e-9)
    ratio = (answered.T @ relative + NOISE_PRIOR_ROWS) / (answered.sum(axis=0) + NOISE_PRIOR_ROWS)
    return (members @ np.maximum(ratio, 1) + 1e-9) / (members.sum(axis=1) + 1e-9)


class _Chain:
    """Metropolis steps on the scales, with coefficients, prompts and noise integrated out."""

    def __init__(
        self,
        data: Floats,
        noise: Floats,
        prompts: sparse.csr_array,
        term_of: NDArray[np.intp],
        medians: Floats,
        prior_squares: float,
    ) -> None:
        """`data` is answers × (1 + columns): the values, then the design."""
        self.term_of, self.medians, self.n = term_of, medians, len(data)
        precise = data / noise[:, None]
        self.gram = data.T @ precise
        self.gram[0, 0] += prior_squares
        self.by_prompt = sparse.csr_array(prompts.T @ sparse.csr_array(precise))
        self.prompt_precision = (prompts**2).T @ (1 / noise)
        # Prompts of about the same precision share one Gram matrix, to keep each step cheap.
        seen = np.flatnonzero(self.prompt_precision)
        precision = self.prompt_precision[seen]
        _, band = np.unique(np.rint(2 * np.log(precision)), return_inverse=True)
        self.band_sizes = np.bincount(band)
        self.band_precision = np.bincount(band, precision) / self.band_sizes
        unit = self.by_prompt[seen].toarray() / np.sqrt(precision)[:, None]
        grams = [unit[band == b].T @ unit[band == b] for b in range(len(self.band_sizes))]
        self.band_grams = np.reshape(grams, (len(grams), self.gram.size))

    def _posterior(self, logs: Floats, local: Floats) -> tuple[float, Floats, Floats, float]:
        """The log evidence, the precision's factor, the whitened mean and the sum of squares."""
        scales = (self.medians * np.exp(SCALE_SPREAD * logs)) ** 2
        prior, ratio = scales[self.term_of] * local, scales[-1] * self.band_precision
        moments = self.gram - ((ratio / (1 + ratio)) @ self.band_grams).reshape(self.gram.shape)
        factor = cholesky(moments[1:, 1:] + np.diag(1 / prior), lower=True, check_finite=False)
        mean = solve_triangular(factor, moments[1:, 0], lower=True, check_finite=False)
        squares = moments[0, 0] - mean @ mean
        volume = 2 * np.log(factor.diagonal()).sum() + np.log(prior).sum()
        volume += self.band_sizes @ np.log1p(ratio)
        return -(volume + (self.n + 2) * np.log(squares)) / 2, factor, mean, squares

    def run(self, rng: np.random.Generator) -> tuple[Floats, float, sparse.csr_array, Floats]:
        """Draws of β, the noise's variance, and the posterior of the prompts' effects given β."""
        logs, local = np.zeros(len(self.medians)), np.ones(len(self.term_of))
        draws, variances, prompt_scales = [], [], []
        for _ in range(BURN_IN + SWEEPS):
            state = self._posterior(logs, local)
            for step in (1.0, 0.6, 0.3):
                # These proposals keep the prior, so that the evidence alone decides.
                angle = step * (rng.random(len(logs)) < 0.5)
                moved = np.cos(angle) * logs + np.sin(angle) * rng.standard_normal(len(logs))
                proposal = self._posterior(moved, local)
                if proposal[0] - state[0] > -rng.exponential():
                    logs, state = moved, proposal
            _, factor, mean, squares = state
            variance = squares / rng.chisquare(self.n + 2, DRAWS_PER_SWEEP // 2)
            shocks = rng.standard_normal((len(mean), len(variance))) * np.sqrt(variance)
            whitened = mean[:, None] + np.hstack([shocks, -shocks])
            beta = solve_triangular(factor, whitened, lower=True, trans="T", check_finite=False).T
            scales = (self.medians * np.exp(SCALE_SPREAD * logs)) ** 2
            surprise = beta[0] ** 2 / (variance[0] * scales[self.term_of])
            local = (TAIL_DEGREES + surprise) / rng.chisquare(TAIL_DEGREES + 1, len(local))
            draws.append(beta)
            variances.append(squares / self.n)
            prompt_scales.append(scales[-1])
        noise, scale = np.mean(variances[BURN_IN:]), np.mean(prompt_scales[BURN_IN:])
        left = 1 / (1 / scale + self.prompt_precision)
        effects = sparse.csr_array(self.by_prompt * left[:, None])
        return np.vstack(draws[BURN_IN:]), float(noise), effects, noise * left
