"""A joint model of an item's class and of the votes of all the sources, asked or not.

It is a mixture in which votes are independent within a component j:

    P(class c, votes v) = Σ_j weights[j] · proba[j, c] · Π_s emissions[s, v_s, j]

Each component stands for an item of the table that it was fitted on, as in the kernel estimate of
Aitchison and Aitken (1976), so sources that err together there do so here. Which sources were asked
may depend on the earlier votes in any way: that choice drops out of the posterior (Rubin, 1976).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logsumexp

from adjudge.aggregate.arrays import Floats, normalised, row_of_entry
from adjudge.aggregate.confusions import estimate_confusions
from adjudge.errors import InputError
from adjudge.losses.base import Ints
from adjudge.votes import Table

_COMPONENTS = 256
_MAX_CELLS = 100_000_000
_PROBE_ITEMS, _PROBE_VOTES = 400, 6  # the smoothing is tuned on as few votes as a router sees
_CONCENTRATIONS = (1000, 16, 4, 1, 0.25)
_OWN_SHARES = (0, 0.2, 0.4, 0.6, 0.75, 0.9, 0.98)
_LEAST_LOG_WEIGHT = -30  # smaller weights would turn into subnormal numbers, which are slow


@dataclass(frozen=True, eq=False)
class VoteMixture:
    weights: Floats  # components
    proba: Floats  # components × classes
    emissions: Floats  # sources × votes × components

    def posterior(self, table: Table) -> Floats:
        """Items × components weights, given each item's votes."""
        logits = table.hot.astype(np.float32) @ self._log_emissions + np.log(self.weights)
        logits -= logits.max(axis=1, keepdims=True)
        return normalised(np.exp(logits.clip(_LEAST_LOG_WEIGHT)), axis=1)

    def reweighted(self, weights: Floats, proba: Floats) -> Floats:
        """The weights, moved by Jeffrey's rule towards these items × classes probabilities."""
        ratios = proba.astype(np.float32) / (weights @ self.proba)
        return weights * (ratios @ self.proba.T)

    @cached_property
    def _log_emissions(self) -> Floats:
        return np.log(self.emissions.reshape(-1, len(self.weights)))


def fit_mixture(table: Table, proba: Floats, seed: int) -> VoteMixture:
    """The mixture for items with these votes and probabilities.

    A component's emissions are the sources' confusion tables, tilted towards the classes that its
    item's votes favour, and mixed with each source's own vote on it. The strength of both is chosen
    by the leave-one-out likelihood of the votes.
    """
    m, k = table.n_sources, table.n_classes
    if m * k * (_COMPONENTS + k) > _MAX_CELLS:
        raise InputError(
            f"{m:,} sources and {k:,} classes are too many to choose votes for. Keep the sources "
            "that can still be asked, with `sources`."
        )
    rows, weights, classes = _components(table, proba)
    own = table.take(rows).hot.toarray().T.reshape(m, k, -1).astype(np.float32) * (rows >= 0)
    usual = (_confusions(table, proba) @ classes.T).astype(np.float32)
    voted = own.sum(axis=1, keepdims=True)
    tally, expected = own.sum(axis=0), (usual * voted).sum(axis=0)
    probe_rows, probe = _probe(table, seed)
    log_weights = np.where(probe_rows[:, None] == rows, -np.inf, np.log(weights))

    def emissions(own_share: float, concentration: float) -> Floats:
        tilted = normalised(usual * ((tally + concentration) / (expected + concentration)), axis=1)
        return tilted + own_share * (own - tilted * voted)

    def likelihood(own_share: float, concentration: float) -> float:
        log_emissions = np.log(emissions(own_share, concentration)).reshape(m * k, -1)
        return float(logsumexp(log_weights + probe @ log_emissions, axis=1).mean().round(5))

    concentration = max(_CONCENTRATIONS, key=lambda value: likelihood(0.3 * voted.mean(), value))
    own_share = max(_OWN_SHARES, key=lambda value: likelihood(value, concentration))
    return VoteMixture(
        weights.astype(np.float32), classes.astype(np.float32), emissions(own_share, concentration)
    )


def _components(table: Table, proba: Floats) -> tuple[Ints, Floats, Floats]:
    """The row, the weight and the class probabilities of each component.

    No further vote can settle the doubt about an item that has them all, so its component keeps the
    doubt. As far as votes are missing, the item is split into a component for each class.
    """
    n, k = proba.shape
    missing = (1 - table.hot.sum(axis=1) / table.n_sources).clip(0, 1)[:, None]
    masses = np.hstack([1 - missing, missing * proba]).ravel()
    # Systematic importance sampling, which favours doubtful items and rare classes.
    balance, top = normalised(proba.sum(axis=0) + 1), proba.max(axis=1)
    chances = masses * np.repeat(np.sqrt(proba @ (1 / balance)) * (1.2 - top), k + 1)
    for _ in range(10):
        chances = np.minimum(chances * (_COMPONENTS / chances.sum()), 1)
    order = (np.lexsort((top, proba.argmax(axis=1))) * (k + 1) + np.arange(k + 1)[:, None]).ravel()
    picked = order[np.diff(np.floor(chances[order].cumsum() + 0.5), prepend=0) > 0]
    rows, part = np.divmod(picked, k + 1)
    classes = np.where(part[:, None] == 0, proba[rows], np.eye(k)[part - 1])
    # One more item of each class, with no votes, covers whatever the table lacks.
    weights = np.append(n * normalised(masses[picked] / chances[picked]), k * balance)
    return np.append(rows, np.full(k, -1)), normalised(weights), np.vstack([classes, np.eye(k)])


def _confusions(table: Table, proba: Floats) -> Floats:
    """Sources × votes × classes: the chance of each vote, given each class."""
    k = table.n_classes
    counts = (table.hot.T @ proba).reshape(-1, k, k)
    no_rules = np.zeros(table.n_sources, dtype=bool)
    return np.exp(estimate_confusions(counts, proba.sum(axis=0), no_rules).own)


def _probe(table: Table, seed: int) -> tuple[Ints, csr_array]:
    """Some rows, and a few of the votes in each."""
    rng = np.random.default_rng(seed)
    rows = np.resize(rng.permutation(len(table)), _PROBE_ITEMS)
    hot = table.take(rows).hot.astype(np.float32)
    row, source = row_of_entry(hot), hot.indices // table.n_classes
    chance = _PROBE_VOTES / hot.sum(axis=1)[row]
    hot.data *= rng.random((len(rows), table.n_sources))[row, source] < chance
    return rows, hot
