"""Sources that do no better than chance, or worse."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from adjudge.diagnostics.fit import ClassFit
from adjudge.losses.base import Floats, Ints
from adjudge.tasks.triples import VoteTriples, class_votes
from adjudge.votes.wording import listing

_BELOW_CHANCE, _STANDARD_ERRORS = 0.8, 4  # how far below chance an inverted source must be
_NOISE, _ONE_SIDED = 2.5, 1.645  # in standard errors
_NEGLIGIBLE = 0.1  # a kappa that does not matter, however many votes show it


@dataclass(frozen=True, eq=False)
class Skill:
    """How many more of each source's votes are right than if it had not looked at the items.

    Attributes:
        gain: That number.
        error: Its standard error, for a source that does not look.
        room: What the gain would be if every vote were right.
    """

    gain: Floats
    error: Floats
    room: Floats

    @classmethod
    def of(cls, votes: VoteTriples[Ints], belief: Floats, balance: Floats) -> "Skill":
        """From the belief in each vote, and each class's share of the items."""
        chance = balance[votes.vote].clip(0, 1)
        gain, variance = votes.by_source(belief - chance), votes.by_source(chance * (1 - chance))
        return cls(gain, np.sqrt(variance), votes.by_source(1 - chance))

    @property
    def is_at_chance(self) -> NDArray[np.bool_]:
        """Which sources have shown no skill, if only for lack of votes."""
        return np.abs(self.gain) < _NOISE * self.error

    @property
    def ignores_item(self) -> NDArray[np.bool_]:
        """Which have shown next to none, on enough votes to rule out half that of the panel."""
        usual = self.gain.sum() / (self.room.sum() or 1)
        is_weak = np.abs(self.gain) + _ONE_SIDED * self.error < usual * self.room / 2
        return is_weak & (self.is_at_chance | (np.abs(self.gain) < _NEGLIGIBLE * self.room))


def ignoring_notes(sources: NDArray[np.generic]) -> list[str]:
    """A sentence on the sources that have that flag, if any do."""
    if not len(sources):
        return []
    return [
        f"The votes of {listing(sources)} seem to ignore the item: they are right only by chance."
    ]


def inverted_notes(fit: ClassFit, rows: Ints, labels: Ints) -> list[str]:
    """A note on sources that agree with the `labels` of some rows clearly less than by chance.

    Chance is what the source's own mix of votes would score if it ignored the items, as in Cohen's
    kappa. So a rule, or a source that always says the same, is never named.
    """
    votes = class_votes(fit.sample.evidence.table.take(rows))
    truth, k = labels[votes.row], len(fit.task.label_names)
    n_votes, hits = np.maximum(votes.by_source(), 1), votes.by_source(votes.vote == truth)
    shape, ones = (votes.n_sources, k), np.ones(len(votes))
    said, true = (csr_array((ones, (votes.source, codes)), shape) for codes in (votes.vote, truth))
    by_chance = said.multiply(true).sum(axis=1) / n_votes
    error = np.sqrt(by_chance * (1 - by_chance / n_votes))
    is_inverted = (hits < _BELOW_CHANCE * by_chance) & (hits < by_chance - _STANDARD_ERRORS * error)
    if not is_inverted.any():
        return []
    return [
        f"The votes of {listing(fit.model.sources[is_inverted])} agree with the labels less often "
        "than chance would. Check whether classes are swapped there."
    ]
