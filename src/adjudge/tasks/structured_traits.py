"""Whether audited outputs look like a random sample, by what people choose such items for."""

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.arrays import largest
from adjudge.audit import Randomness, randomness
from adjudge.audit.sampling import MOST_ROWS, joint_test, random_traits
from adjudge.losses.batches import starts_of
from adjudge.tasks.outputs.panel import Panel
from adjudge.tasks.outputs.space import part_votes
from adjudge.tasks.parsing.inputs import OutputVotes
from adjudge.tasks.parsing.kinds import Kind
from adjudge.votes import SparseTable
from adjudge.votes.wording import quoted

_LABELS = 30  # the commonest are looked at one by one
_RANKS = ["'the commonest answer'", "'the second commonest'", "'another answer'"]


def compare_panels(
    first: Panel, second: Panel, votes: OutputVotes, *, by_label: bool
) -> Randomness:
    """Test whether two groups of items differ in who agrees, or in what their votes hold.

    `second` must be in a random order. Single labels are compared only `by_label`, where both
    groups give them the same codes.
    """
    n_first = min(len(first), MOST_ROWS)
    n_second = min(len(second), max(1_000, 5 * n_first), MOST_ROWS)
    if not n_first or not n_second:
        return Randomness(1.0)
    panel = first.take(np.arange(n_first)).joined(second.take(np.arange(n_second)))
    table = _agreement(panel, votes.form.kind)
    sides = table.take(slice(n_first)), table.take(slice(n_first, None))
    by_agreement = randomness(*sides, sources=votes.sources, classes=_RANKS)
    by_contents = random_traits(_contents(panel, votes, by_label), n_first)
    return joint_test([(by_agreement, 0.5), (by_contents, 0.5)])


def _agreement(panel: Panel, kind: Kind) -> SparseTable:
    """Each vote as its item's commonest answer, the second commonest, and so on."""
    # Equal votes get the same fingerprint: a sum of arbitrary numbers for their entries.
    said, noise = panel.votes, np.random.default_rng(0).random(1 << 12)
    place = np.arange(len(said.codes)) - starts_of(said.lengths)[said.owner]
    terms = np.sin(said.codes + 2.0) * noise[place % len(noise)]
    if kind is not Kind.OTHER:
        terms *= np.nan_to_num(said.values, nan=-2) + 1
    pairs = np.column_stack([panel.item, np.bincount(said.owner, terms, len(said))])
    found, answer, counts = np.unique(pairs, axis=0, return_inverse=True, return_counts=True)
    order = np.lexsort((-counts, found[:, 0]))
    rank = (np.arange(len(found)) - found[:, 0].searchsorted(found[:, 0]))[order.argsort()]
    shape = len(panel), panel.n_sources, len(_RANKS)
    cast = np.minimum(rank[answer.ravel()], len(_RANKS) - 1)
    return part_votes(panel.item, panel.voters, cast, None, shape)


def _contents(panel: Panel, votes: OutputVotes, by_label: bool) -> dict[str, NDArray[np.bool_]]:
    """For each item: whether its votes are long, and whether they hold each common label."""
    said, kind, n = panel.votes, votes.form.kind, len(panel)
    size = np.bincount(panel.item, said.lengths, n) / np.maximum(panel.sizes, 1)
    cuts = np.unique(np.quantile(size, [0.15, 0.5, 0.85], method="lower"))
    traits = {f"the votes hold over {cut:.3g} entries": size > cut for cut in cuts}
    if not by_label:
        return traits
    held, verb = said.codes >= 0, "starts with" if kind is Kind.RANKING else "has"
    if kind is Kind.RANKING and len(said):
        held = said.values == np.fmin.reduceat(said.values, starts_of(said.lengths))[said.owner]
    item, codes = panel.item[said.owner[held]], said.codes[held]
    for code in largest(np.bincount(codes), _LABELS):
        has_label = np.bincount(item[codes == code], minlength=n) > 0
        traits[f"a vote {verb} {quoted(votes.form.names[code])}"] = has_label
    return traits
