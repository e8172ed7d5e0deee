"""Whether audited outputs look like a random sample, by what people choose such items for."""

from dataclasses import replace
from typing import Any

import numpy as np

from adjudge.aggregate.arrays import largest
from adjudge.audit import Randomness, randomness
from adjudge.audit.sampling import LEVEL, MOST_ROWS
from adjudge.losses.base import Ints
from adjudge.losses.batches import starts_of
from adjudge.tasks.outputs.panel import Panel
from adjudge.tasks.outputs.space import part_votes
from adjudge.tasks.parsing.inputs import OutputVotes
from adjudge.tasks.parsing.kinds import Kind
from adjudge.votes import SparseTable
from adjudge.votes.wording import quoted

_LABELS = 30  # the commonest are looked at one by one


def randomness_of(votes: OutputVotes, audited: Ints, rest: Ints) -> Randomness:
    """Compare the audited rows with the `rest`, which are in a random order."""
    audited, rest = audited[:MOST_ROWS], rest[: min(max(1_000, 5 * len(audited)), MOST_ROWS)]
    return compare(votes.panel.take(audited), votes.panel.take(rest), votes)


def compare(first: Panel, second: Panel, votes: OutputVotes) -> Randomness:
    """Test whether two groups of items differ in who agrees, or in what their votes hold."""
    panel, tests = first.joined(second), []
    for table, sources, classes in _agreement(panel, votes), _contents(panel, votes):
        parts = table.take(slice(len(first))), table.take(slice(len(first), None))
        tests.append(randomness(*parts, sources=sources, classes=classes))
    worst = min(tests, key=lambda test: test.p_value)
    p_value = min(2 * worst.p_value, 1)
    if p_value > LEVEL:
        return Randomness(p_value)
    words = worst.trait if worst is tests[0] else _reworded(worst.trait)
    return replace(worst, p_value=p_value, trait=words)


def _agreement(panel: Panel, votes: OutputVotes) -> tuple[SparseTable, Any, Any]:
    """Each vote as its item's commonest answer, the second commonest, and so on."""
    said, noise = panel.votes, np.random.default_rng(0).random(1 << 12)
    place = np.arange(len(said.codes)) - starts_of(said.lengths)[said.owner]
    marks = np.sin(said.codes + 2.0) * noise[place % len(noise)]
    if votes.form.kind is not Kind.OTHER:
        marks *= np.nan_to_num(said.values, nan=-2) + 1
    pairs = np.column_stack([panel.item, np.bincount(said.owner, marks, len(said))])
    found, answer, counts = np.unique(pairs, axis=0, return_inverse=True, return_counts=True)
    order = np.lexsort((-counts, found[:, 0]))
    rank = (np.arange(len(found)) - found[:, 0].searchsorted(found[:, 0]))[order.argsort()]
    classes = ["'the commonest answer'", "'the second commonest'", "'another answer'"]
    shape = len(panel), panel.n_sources, len(classes)
    cast = np.minimum(rank[answer.ravel()], len(classes) - 1)
    table = part_votes(panel.item, panel.voters, cast, np.ones(len(cast)), shape)
    return table, votes.sources, classes


def _contents(panel: Panel, votes: OutputVotes) -> tuple[SparseTable, Any, Any]:
    """For each item: whether its votes are long, and whether they hold each common label."""
    said, kind, n = panel.votes, votes.form.kind, len(panel)
    size = np.bincount(panel.item, said.lengths, n) / np.maximum(panel.sizes, 1)
    cuts = np.unique(np.quantile(size, [0.15, 0.5, 0.85], method="lower"))
    traits = {f"the votes hold over {cut:.3g} entries": size > cut for cut in cuts}
    held = said.codes >= 0
    if kind is Kind.RANKING and len(said):
        held = said.values == np.fmin.reduceat(said.values, starts_of(said.lengths))[said.owner]
    item, codes = panel.item[said.owner[held]], said.codes[held]
    for code in largest(np.bincount(codes), _LABELS):
        verb = "starts with" if kind is Kind.RANKING else "has"
        traits[f"a vote {verb} {quoted(votes.form.names[code])}"] = np.isin(
            np.arange(n), item[codes == code]
        )
    rows, voters = np.nonzero(np.column_stack(list(traits.values())))
    table = part_votes(rows, voters, 0 * rows, np.ones(len(rows)), (n, len(traits), 1))
    return table, [f"<{name}>" for name in traits], ["so"]


def _reworded(trait: str) -> str:
    """The test speaks of sources, which here stand for traits."""
    if trait.startswith("source <"):
        return trait[len("source <") : trait.rindex(">")]
    return "votes with a telling size and labels occur"
