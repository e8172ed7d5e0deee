"""EM whose M-step is a small network, written once for NumPy and, in training, for PyTorch.

The network holds a vector for each source and class, and passes messages along the sources and
along the classes (Hartford et al., 2018), so their order and number do not matter. It never sees
an item. It reads statistics of the current belief, and says how far to move the model along each
of a few classical estimates. `xp` is the array library, m counts the sources and k the classes.
"""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from types import ModuleType
from typing import NamedTuple

import numpy as np

from adjudge.aggregate.arrays import Floats
from adjudge.aggregate.statistics import Inputs, Margins

N_BLOCKS = 2
FIRST_FLOOR = 0.03  # the share of each expert's belief that starts spread like the class balance

Weights = Mapping[str, Floats]


class Parameters(NamedTuple):
    """The label model that the network fits. Its three parts are shares, odds and a linear term."""

    tables: Floats  # m × votes × parts × k
    offsets: Floats  # parts × k
    weights: Floats  # 3: of the shares, the odds and Dawid–Skene
    floors: Floats  # 3 × k: added to their probabilities, so that none can veto a class


class Pooling(NamedTuple):
    """The weights by which messages are averaged."""

    over_votes: Floats  # m × 2 × k: by use, and evenly
    over_sources: Floats  # k × 2 × m: by use of the vote, and by all votes cast
    overall: Floats  # 1 × mk
    rates: Floats  # 1 × mk: the share of the items that get each vote
    habits: Floats  # m × 1 × k: the share of each vote in a source's, or zeros for a rule


@cache
def trained_weights() -> Weights:
    with files(__package__).joinpath("network.npz").open("rb") as file, np.load(file) as stored:
        return {name: array.astype(np.float32) for name, array in stored.items()}


def pooling(margins: Margins) -> Pooling:
    used = margins.used + 1e-3
    cast, flat = used.sum(axis=-1, keepdims=True), used.reshape(*used.shape[:-2], 1, -1)
    by_vote = used / used.sum(axis=-2, keepdims=True)
    by_source = np.broadcast_to(cast / cast.sum(axis=-2, keepdims=True), used.shape)
    parts = (
        np.stack([used / cast, np.full_like(used, 1 / used.shape[-1])], axis=-2),
        np.stack([by_vote.mT, by_source.mT], axis=-2),
        flat / flat.sum(axis=-1, keepdims=True),
        flat / margins.n_items,
        (used / cast * ~margins.is_rule[..., None])[..., None, :],
    )
    return Pooling(*(part.astype(np.float32) for part in parts))


def first_guess(discount: Floats, balance: Floats) -> Parameters:
    """Majority vote, in which each source counts for its `discount`."""
    k, batch = balance.shape[-1], balance.shape[:-1]
    parts = np.array([1.0, 1.0, 0.0])[:, None]
    guess = (
        discount[..., None, None, None] * np.eye(k)[:, None, :] * parts,
        np.stack([0.1 * balance, 0 * balance, 0 * balance], axis=-2),
        np.broadcast_to([0.5, 0.15, 0.15], (*batch, 3)),
        np.stack([FIRST_FLOOR * balance] * 3, axis=-2),
    )
    return Parameters(*(part.astype(np.float32) for part in guess))


def opinions(
    xp: ModuleType, model: Parameters, scores: Floats, dawid_skene: Floats
) -> list[Floats]:
    """Each k × rows: the model's log-probabilities, each expert's, and the linear term.

    `scores` is parts × k × rows, the sum of `model.tables` over each row's votes.
    """
    totals = scores + model.offsets[..., None]
    shares, odds, linear = (totals[..., part, :, :] for part in range(3))
    odds = xp.exp(odds - xp.amax(odds, axis=-2, keepdims=True))
    beliefs = [x / x.sum(axis=-2, keepdims=True) for x in (shares, odds)] + [dawid_skene]
    logs = [xp.log(x + model.floors[..., i, :, None]) for i, x in enumerate(beliefs)]
    logits = sum((model.weights[..., i, None, None] * x for i, x in enumerate(logs)), linear)
    logits = logits - xp.amax(logits, axis=-2, keepdims=True)
    return [logits - xp.log(xp.exp(logits).sum(axis=-2, keepdims=True)), *logs, linear]


def step(
    xp: ModuleType,
    weights: Weights,
    stage: str,
    state: Floats,
    pool: Pooling,
    inputs: Inputs,
    model: Parameters,
) -> tuple[Floats, Parameters]:
    """The next m × k × width state and the next model. `stage` names the set of weights."""

    def dense(x: Floats, name: str) -> Floats:
        matrix = weights[f"{stage}.{name}"]
        return (x.reshape(-1, x.shape[-1]) @ matrix).reshape(*x.shape[:-1], matrix.shape[-1])

    def messages(x: Floats) -> tuple[Floats, Floats, Floats]:
        *batch, m, k, width = x.shape
        return (
            (pool.over_votes @ x).reshape(*batch, m, 1, 2 * width),
            (pool.over_sources @ x.swapaxes(-2, -3)).reshape(*batch, 1, k, 2 * width),
            (pool.overall @ x.reshape(*batch, m * k, width))[..., None, :],
        )

    state = state + dense(inputs.features, "read") + weights[f"{stage}.read bias"]
    for block in range(N_BLOCKS):
        x = _normed(xp, state)
        source, klass, whole = messages(x)
        context = dense(klass, f"class {block}") + dense(whole, f"whole {block}")
        context = context + weights[f"{stage}.bias {block}"]
        hidden = dense(x, f"own {block}") + dense(source, f"source {block}") + context
        state = state + dense(hidden.clip(min=0), f"out {block}")
    x = _normed(xp, state)
    source, klass, whole = messages(x)
    by_vote = dense(x, "vote gates") + weights[f"{stage}.vote bias"]
    by_class = dense(klass, "class gates")[..., 0, :, :].mT
    by_table = dense(whole, "table gates")[..., 0, 0, :]
    gates = by_vote, dense(source, "source gates")[..., 0, :], by_class, by_table
    return x, _moved(xp, model, pool, inputs, *gates)


def _normed(xp: ModuleType, x: Floats) -> Floats:
    return x / xp.sqrt(xp.einsum("...d,...d->...", x, x) / x.shape[-1] + 1e-3)[..., None]


def _moved(
    xp: ModuleType,
    model: Parameters,
    pool: Pooling,
    inputs: Inputs,
    by_vote: Floats,
    by_source: Floats,
    by_class: Floats,
    by_table: Floats,
) -> Parameters:
    """Rescale each part of the model, and move it along the directions, as the gates say."""
    *batch, m, k, n_tables, _ = inputs.tables.shape
    # Shares must stay positive, so they are scaled, and spread over the classes that a vote means.
    factors = xp.exp(3 * xp.tanh(by_vote[..., :4] / 3))
    shares = model.tables[..., :1, :] * factors[..., :1, None]
    mass = shares.sum(axis=-1, keepdims=True) * (0.02 * factors[..., 1:2, None] ** 2)
    shares = shares + mass * inputs.posterior[..., None, :]

    change = by_vote[..., 4:].reshape(*batch, m, k, 2, n_tables) @ inputs.tables
    change = change + model.tables[..., 1:, :] * (factors[..., 2:, None] - 1)
    # The linear term has no bound. If a source's usual vote leant to a class and the offset made
    # up for it, an item with more votes than usual would be overturned.
    odds, linear = change[..., :1, :], change[..., 1, :]
    change = xp.concatenate([odds, (linear - pool.habits @ linear)[..., None, :]], axis=-2)
    mean = (pool.rates @ change.reshape(*batch, m * k, 2 * k)).reshape(*batch, 2, k)
    firing, silence = (by_source[..., None] * inputs.silences[..., i, None, :] for i in range(2))
    others = model.tables[..., 1:, :] + change + (firing - silence)[..., None, :, :]

    offsets = model.offsets[..., 1:, :] * (1 + by_table[..., 3:5, None]) + by_class[..., 4:, :]
    offsets = offsets + by_table[..., 7:].reshape(*batch, 2, -1) @ inputs.offsets
    offsets = offsets + silence.sum(axis=-3) - by_table[..., 5:7, None] * mean
    growth = xp.exp(2 * xp.tanh(by_class[..., :4, :]))
    return Parameters(
        xp.concatenate([shares, others], axis=-2),
        xp.concatenate([model.offsets[..., :1, :] * growth[..., :1, :], offsets], axis=-2),
        model.weights + by_table[..., :3],
        model.floors * growth[..., 1:, :],
    )
