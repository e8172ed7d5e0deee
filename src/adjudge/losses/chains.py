"""Losses whose outputs are sequences of tags, which may differ in length."""

import re
from collections.abc import Iterable, Sized
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.losses.base import Batch, Floats, Ints, Share
from adjudge.losses.batches import join, owners, rows_of, split, starts_of, totals
from adjudge.losses.checks import codes_of, distinct, plain, require, same_sizes
from adjudge.losses.lattice import Lattice

_FORM = "a list of tags for each item"
_BIO = re.compile(r"O|[BI]([-_].+)?", re.IGNORECASE)


@dataclass(frozen=True)
class SequenceLoss(Share):
    """A loss on sequences, whose decisions never contain a forbidden transition. See `Chain`."""

    tags: tuple[Any, ...] = ()
    forbidden: tuple[tuple[Any, Any], ...] = field(default=(), kw_only=True)
    bio: bool | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "tags", plain(self.tags))
        object.__setattr__(self, "forbidden", tuple(map(plain, self.forbidden)))
        if len(set(self.tags)) < len(self.tags):
            raise InputError(f"The tags {list(self.tags)} repeat a name. List each once.")
        if any(len(pair) != 2 for pair in self.forbidden):
            raise InputError(f"forbidden is {self.forbidden}. Give pairs: [(previous, next), ...].")

    def over(self, tags: Iterable[Any]) -> Self:
        """This loss for the given tags, in their order."""
        return replace(self, tags=tuple(tags))

    def for_truth(self, truth: Batch) -> Self:
        named = [tag for pair in self.forbidden for tag in pair if tag is not None]
        loss = self if self.tags else self.over(distinct([*flatten(truth)[0], *named], "tags"))
        return loss.for_openings(*loss.codes(truth)) if loss._is_bio_by_name else loss

    def for_openings(self, codes: Ints, lengths: Ints, slips: int = 0) -> Self:
        """This loss, without the BIO rule if these spans mostly open with I-, as in IOB1.

        For each span that opens with B-, up to `slips` more that do not are taken for mistakes.
        """
        if not self._is_bio_by_name:
            return self
        types = ["O" if tag in ("O", "o") else tag[1:] for tag in self.tags]
        kinds = codes_of(types, dict.fromkeys(types), "tags")
        opens = np.diff(kinds[codes] + len(kinds) * owners(lengths), prepend=-1) != 0
        letters = np.array([tag[0].upper() for tag in self.tags])[codes[opens]]
        n_begun, n_inside = (np.count_nonzero(letters == letter) for letter in "BI")
        return replace(self, bio=False) if n_inside > n_begun + slips * (n_begun + 1) else self

    def codes(self, sequences: Batch) -> tuple[Ints, Ints]:
        """The column of every tag, with the sequences end to end, and their lengths."""
        tags, lengths = flatten(sequences)
        if self.tags:
            return codes_of(tags, self.tags, "tags"), lengths
        if not all(isinstance(tag, int) and tag >= 0 for tag in distinct(tags, "tags")):
            raise InputError("The tags are not 0, 1, …. List them: Chain(tags=[...]).")
        return np.array(tags, dtype=np.intp), lengths

    def present(self, codes: Ints, lengths: Ints) -> list[NDArray[Any]]:
        """The inverse of `codes`."""
        if not self.tags:
            return split(codes, lengths)
        alike = len(set(map(type, self.tags))) == 1 and np.isscalar(self.tags[0])
        names = np.array(self.tags) if alike else np.fromiter(self.tags, dtype=object)
        return split(names[codes], lengths)

    def barriers(self, n_tags: int) -> tuple[Floats, Floats]:
        """Scores for each first tag and each transition: 0 where allowed, and -inf elsewhere."""
        tags = self.tags or tuple(range(n_tags))
        if len(tags) != n_tags:
            raise InputError(
                f"The belief has {n_tags} columns for the {len(tags)} tags {list(tags)}. "
                "Give a column for each."
            )
        pairs = [*self.forbidden, *self._against_bio()]
        scores = np.zeros((n_tags + 1, n_tags))
        previous = codes_of((pair[0] for pair in pairs), (*tags, None), "tags")
        scores[previous, codes_of((pair[1] for pair in pairs), tags, "tags")] = -np.inf
        return scores[-1], scores[:-1]

    def _against_bio(self) -> list[tuple[Any, Any]]:
        named = all(isinstance(tag, str) and _BIO.fullmatch(tag) for tag in self.tags)
        if self.bio and not (named and self.tags):
            raise InputError(f"The tags {list(self.tags)} are not BIO. Name them O, B-X and I-X.")
        if self.bio is False or not named:
            return []
        opened = {tag[2:] for tag in self.tags if tag[0] in "Bb"}
        return [
            (previous, tag)
            for tag in self.tags
            if tag[0] in "Ii" and (self.bio or tag[2:] in opened)
            for previous in (None, *self.tags)
            if previous is None or previous in ("O", "o") or previous[2:] != tag[2:]
        ]

    @property
    def _is_bio_by_name(self) -> bool:
        return self.bio is None and bool(self._against_bio())

    def _n_tags(self, codes: Ints) -> int:
        return len(self.tags) or int(codes.max(initial=0)) + 1

    def _rows(self, belief: Batch, ndim: int) -> tuple[Floats, Ints]:
        """A row for each position, and the lengths."""
        form = f"an array of positions{' × tags' * (ndim - 1)} for each item"
        values, shapes = join(belief, ndim, form)
        n_tags = shapes[0, 1] if len(shapes) else self._n_tags(shapes)
        require(shapes[:, 1:] == n_tags, "has another number of tags than the first", form)
        sizes = shapes.prod(axis=1)
        require(totals(~np.isfinite(values), sizes) == 0, "has a belief that is not finite", form)
        return values.reshape(-1, *[n_tags] * (ndim - 1)), shapes[:, 0]

    def _decided(self, decisions: Batch, rows: Floats, lengths: Ints) -> Ints:
        codes, decided_lengths = self.codes(decisions)
        same_sizes(decided_lengths, lengths)
        if self._n_tags(codes) > rows.shape[1]:
            raise InputError("The decisions have tags that the belief lacks. Give each a column.")
        return codes

    def _wrong(self, decisions: Batch, truth: Batch) -> tuple[NDArray[np.bool_], Ints]:
        (decided, decided_lengths), (true, lengths) = flatten(decisions), flatten(truth)
        same_sizes(decided_lengths, lengths)
        tags = distinct(decided + true, "tags") if not self.tags else self._known(decided + true)
        return codes_of(decided, tags, "tags") != codes_of(true, tags, "tags"), lengths

    def _known(self, seen: list[Any]) -> tuple[Any, ...]:
        # A true tag that no decision can name is a mistake like any other.
        return (*self.tags, *distinct((tag for tag in seen if tag not in self.tags), "tags"))


@dataclass(frozen=True)
class Chain(SequenceLoss):
    """The share of a sequence's tags that are wrong.

    The belief is a positions × tags array of probabilities for each sequence.

    Args:
        tags: The tag of each column of the belief. Without it, tags are 0, 1, ….
        forbidden: Pairs (previous, next) of tags that may not be adjacent. None as the previous
            tag stands for the start of the sequence.
        bio: Whether I-X may only follow B-X or I-X. By default it is so when all the tags are
            named O, B-X or I-X, for each X that has a B-X.

    Examples:
        >>> Chain()([["O", "B-PER"], ["O"]], [["O", "O"], ["O"]])
        array([0.5, 0. ])
        >>> belief = [[[0.5, 0.4, 0.1], [0.1, 0.1, 0.8]]]
        >>> Chain(["O", "B-PER", "I-PER"]).decode(belief)[0].tolist()
        ['B-PER', 'I-PER']
    """

    def embed(self, truth: Batch) -> list[Floats]:
        codes, lengths = self.codes(truth)
        return split(np.eye(self._n_tags(codes))[codes], lengths)

    def decode(self, belief: Batch) -> list[NDArray[Any]]:
        rows, lengths = self._rows(belief, 2)
        return self.present(self.best_codes(rows, lengths), lengths)

    def best_codes(self, rows: Floats, lengths: Ints) -> Ints:
        """The allowed tags with the greatest total score, for sequences laid end to end."""
        first, barriers = self.barriers(rows.shape[1])
        # Where the best tag at each position makes an allowed sequence, no search is needed.
        codes = rows.argmax(axis=1)
        passed, firsts = barriers[np.roll(codes, 1), codes], starts_of(lengths)[lengths > 0]
        passed[firsts] = first[codes[firsts]]
        redone = np.flatnonzero(totals(passed < 0, lengths))
        places, lattice = rows_of(lengths, redone), Lattice(lengths[redone])
        scores = rows[places]
        scores[lattice.firsts] += first
        codes[places] = lattice.viterbi(scores, barriers)
        return codes

    def expected(self, decisions: Batch, belief: Batch) -> Floats:
        rows, lengths = self._rows(belief, 2)
        codes = self._decided(decisions, rows, lengths)
        return _means(1 - rows[np.arange(len(rows)), codes], lengths)

    def __call__(self, decisions: Batch, truth: Batch) -> Floats:
        return _means(*self._wrong(decisions, truth))


@dataclass(frozen=True)
class ChainPairs(SequenceLoss):
    """The share of positions at which the tag, or the one before it, is wrong.

    It prefers mistakes that lie together to scattered ones. The belief is a positions × previous
    tag × tag array for each sequence; the first position counts as its own predecessor. It takes
    the arguments of `Chain`.

    Examples:
        >>> ChainPairs()([[0, 1, 0, 0]], [[0, 0, 0, 0]])
        array([0.5])
    """

    def embed(self, truth: Batch) -> list[Floats]:
        codes, lengths = self.codes(truth)
        rows = np.zeros((len(codes), *[self._n_tags(codes)] * 2))
        rows[np.arange(len(codes)), _previous(codes, lengths), codes] = 1
        return split(rows, lengths)

    def decode(self, belief: Batch) -> list[NDArray[Any]]:
        rows, lengths = self._rows(belief, 3)
        first, barriers = self.barriers(rows.shape[1])
        lattice, scores = Lattice(lengths), np.zeros(rows.shape[:2])
        scores[lattice.firsts] = rows[lattice.firsts].diagonal(axis1=1, axis2=2) + first
        return self.present(lattice.viterbi(scores, rows + barriers), lengths)

    def expected(self, decisions: Batch, belief: Batch) -> Floats:
        rows, lengths = self._rows(belief, 3)
        codes = self._decided(decisions, rows, lengths)
        return _means(1 - rows[np.arange(len(rows)), _previous(codes, lengths), codes], lengths)

    def __call__(self, decisions: Batch, truth: Batch) -> Floats:
        wrong, lengths = self._wrong(decisions, truth)
        return _means(wrong | _previous(wrong, lengths), lengths)


def flatten(sequences: Batch) -> tuple[list[Any], Ints]:
    """Every tag of the sequences in one list, and their lengths."""
    items = np.asarray(sequences) if getattr(sequences, "ndim", 1) == 2 else list(sequences)
    for kind in set(map(type, items)):
        if not issubclass(kind, Sized) or issubclass(kind, str | set):
            require(np.array([type(i) is not kind for i in items]), "is not a sequence", _FORM)
    tags = (item.tolist() if hasattr(item, "tolist") else item for item in items)
    return list(chain.from_iterable(tags)), np.fromiter(map(len, items), dtype=np.intp)


def _previous(values: NDArray[Any], lengths: Ints) -> NDArray[Any]:
    return values[np.maximum(np.arange(len(values)) - 1, starts_of(lengths)[owners(lengths)])]


def _means(values: NDArray[Any], lengths: Ints) -> Floats:
    return totals(values, lengths) / lengths.clip(min=1)
