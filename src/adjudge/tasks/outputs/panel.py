"""Outputs of any size as codes laid end to end, and the votes for them item by item."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.losses.base import Ints
from adjudge.losses.batches import chunks, groups, owners, rows_of, starts_of


@dataclass(frozen=True, eq=False)
class Outputs:
    """Sets, rankings or sequences.

    Attributes:
        codes: The label or tag of each entry. In a sequence, -1 is no vote on that token.
        values: In a set, how surely the label belongs; in a ranking, its place, lower first. NaN
            is no vote on that label. An output of any other kind is one entry, and stands here.
        lengths: How many entries each output has.
    """

    codes: Ints
    values: NDArray[Any]
    lengths: Ints

    @classmethod
    def plain(cls, codes: Ints, lengths: Ints) -> "Outputs":
        return cls(codes, np.ones(len(codes), np.float32), lengths)

    @classmethod
    def joined(cls, parts: Sequence["Outputs"]) -> "Outputs":
        fields = ("codes", "values", "lengths")
        return cls(*(np.concatenate([getattr(part, f) for part in parts]) for f in fields))

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def owner(self) -> Ints:
        """The output that each entry belongs to."""
        return owners(self.lengths)

    def take(self, which: Ints) -> "Outputs":
        entries = rows_of(self.lengths, which)
        return Outputs(self.codes[entries], self.values[entries], self.lengths[which])

    def keeping(self, kept: NDArray[np.bool_]) -> "Outputs":
        """The same outputs with only some of their entries."""
        lengths = np.bincount(self.owner[kept], minlength=len(self))
        return Outputs(self.codes[kept], self.values[kept], lengths)

    def by_length(self) -> Iterator[tuple[Ints, Ints]]:
        """Batches of equally long outputs: which they are, and outputs × length of entries."""
        starts = starts_of(self.lengths)
        for alike in groups(self.lengths):
            length = int(self.lengths[alike[0]])
            for some in chunks(len(alike), 4 * length**2):
                yield alike[some], starts[alike[some], None] + np.arange(length)

    def keys(self, n_names: int) -> Ints:
        """A number for each entry, which tells its output and its label."""
        return self.owner * n_names + self.codes


@dataclass(frozen=True, eq=False)
class Panel:
    """Votes in order of item, and then of source.

    Attributes:
        votes: What each vote says.
        voters: Who cast it.
        sizes: How many votes each item has.
    """

    votes: Outputs
    voters: Ints
    sizes: Ints
    n_sources: int

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def item(self) -> Ints:
        """The item of each vote."""
        return owners(self.sizes)

    def take(self, items: Ints) -> "Panel":
        cast = rows_of(self.sizes, items)
        return Panel(self.votes.take(cast), self.voters[cast], self.sizes[items], self.n_sources)

    def joined(self, later: "Panel") -> "Panel":
        """These items, and then the later ones."""
        voters, sizes = np.append(self.voters, later.voters), np.append(self.sizes, later.sizes)
        return Panel(Outputs.joined([self.votes, later.votes]), voters, sizes, self.n_sources)

    def chunks(self, work: NDArray[Any], at_most: int) -> Iterator["Panel"]:
        """Runs of items whose `work` adds up to about `at_most`."""
        cuts = np.flatnonzero(np.diff(work.cumsum() // at_most)) + 1
        vote_ends = np.append(0, self.sizes.cumsum())
        entry_ends = np.append(0, self.votes.lengths.cumsum())
        for start, stop in pairwise([0, *cuts, len(self)]):
            cast = slice(vote_ends[start], vote_ends[stop])
            entries, votes = slice(entry_ends[cast.start], entry_ends[cast.stop]), self.votes
            part = Outputs(votes.codes[entries], votes.values[entries], votes.lengths[cast])
            yield Panel(part, self.voters[cast], self.sizes[start:stop], self.n_sources)
