"""Settle what the classes are, on the votes and the gold together, and make `Votes`."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from adjudge.errors import InputError
from adjudge.votes.annotators import by_majority
from adjudge.votes.classes import ValueCounts, count_values, resolve_classes
from adjudge.votes.codebook import Codebook, check_class_count
from adjudge.votes.column import CodedColumn, Column, as_values
from adjudge.votes.encode import LeftOut, encode, encode_again
from adjudge.votes.gold import RawGold
from adjudge.votes.ids import find_ids
from adjudge.votes.matching import column_notes, encode_gold, gold_parts, locate
from adjudge.votes.model import Votes
from adjudge.votes.options import ReadOptions, as_list
from adjudge.votes.raw import RawVotes
from adjudge.votes.spelling import DOUBTFUL, FAILURES, class_key, class_keys
from adjudge.votes.wording import counted, listing

Locate = Callable[[RawGold], tuple[RawGold, list[str]]]


@dataclass(frozen=True, eq=False)
class Settled:
    """The classes, the gold by row, and notes on both."""

    codebook: Codebook
    gold: list[RawGold]
    notes: list[str]

    def notes_with(self, left_out: LeftOut, raw: RawVotes) -> tuple[str, ...]:
        read = column_notes(self.gold)
        return tuple(dict.fromkeys([*self.notes, *left_out.notes(raw.sources), *read]))


def finish(
    raw: RawVotes,
    given: Sequence[RawGold],
    classes: Sequence[Any] | None,
    options: ReadOptions,
    *,
    is_open: bool = False,
) -> Votes:
    """Settle the classes, and encode the votes and the gold.

    With `is_open`, the votes may hold other values than the `classes`, such as extra actions.
    """
    counts = ValueCounts.of(raw) if classes is None or is_open else ValueCounts()
    place = partial(locate, items=raw.items)
    settled = settle(raw, given, classes, options, counts, place, is_open=is_open)
    table, left_out = encode(raw, settled.codebook, options)
    gold = encode_gold(settled.gold, settled.codebook, raw.items)
    notes = settled.notes_with(left_out, raw)
    return Votes(
        raw.items,
        raw.sources,
        settled.codebook.classes,
        table,
        gold,
        raw.details,
        notes,
        raw.library,
        shown=raw.shown,
        id_columns=raw.id_columns,
    )


def finish_again(
    votes: Votes, given: Sequence[RawGold], classes: Sequence[Any] | None, options: ReadOptions
) -> Votes:
    """Finished votes with more gold, or in other classes."""
    own, known = votes.gold, tuple(as_values(votes.classes))
    labels = CodedColumn(own.answers, votes.classes).take(slice(None))
    answers = RawGold(labels, "the votes' own gold", rows=own.rows, purposes=own.purposes)
    if own.is_growing:
        answers = replace(answers, design={"anytime": Column(np.ones(len(own), bool))})
    if len(own.unanswerable):
        answers = replace(answers, unanswerable=find_ids(own.unanswerable, votes.items))
    outline = RawVotes(
        votes.items,
        votes.sources,
        (),
        answers=(answers,) if len(own) + len(own.unanswerable) else (),
        known=known,
        minus_one_abstains=True,
        notes=votes.notes,
    )
    counts, place = ValueCounts(Counter(known)), partial(locate, items=votes.items)
    settled = settle(outline, given, classes, options, counts, place)
    table, left_out = encode_again(votes, settled.codebook, options)
    gold = encode_gold(settled.gold, settled.codebook, votes.items)
    notes = settled.notes_with(left_out, outline)
    return replace(votes, classes=settled.codebook.classes, table=table, gold=gold, notes=notes)


def settle(
    raw: RawVotes,
    given: Sequence[RawGold],
    classes: Sequence[Any] | None,
    options: ReadOptions,
    counts: ValueCounts,
    place: Locate,
    *,
    is_open: bool = False,
) -> Settled:
    """`counts` are those of the votes, and `place` finds the items of the gold."""
    abstain = as_list(options.get("abstain"))
    if options.get("unlisted") == "abstain" and classes is None:
        raise InputError("`unlisted` needs a list of `classes`. Give both, or neither.")
    silent = class_keys(["", *abstain])
    known = [v for v in raw.known if class_key(v) not in silent] if classes is None else classes
    declared, voted = class_keys(known), class_keys(counts.values) - silent
    parts, notes = gold_parts(raw, given)
    located, vouched = [], set[Hashable]()
    for part in parts:
        check_class_count(len(part.labels.distinct))
        part, dropped = _blanked(part, silent - declared)
        doubtful = part.answer_keys() & (DOUBTFUL | FAILURES) - declared
        found, remarks = place(part)
        remarks += dropped
        has_blanks, is_complete = _ways_to_say_unknown(part, found, len(raw.items), doubtful)
        if has_blanks or not is_complete:
            vouched |= doubtful if has_blanks else doubtful & voted
        unknown = doubtful if is_complete and classes is not None else set()
        if -1 in doubtful and _minus_one_is_unknown(part, raw, voted, is_complete, classes):
            unknown = unknown | {-1}
        elif raw.minus_one_abstains:
            vouched.discard(-1)
        if unknown:
            found, dropped = _blanked(found, unknown)
            found = found.take(np.flatnonzero(found.labels.codes >= 0))
            remarks += [] if part.is_aligned and unknown == {-1} else dropped
        located.append(found)
        notes += remarks
    if classes is not None and not is_open:
        return _settled(Codebook(classes, abstain), located, notes)
    if classes is not None:  # the list settles the doubtful votes, though it allows other values
        abstain += [value for value in counts.values if class_key(value) in DOUBTFUL - declared]
    answers = sum((count_values(part.labels) for part in located), Counter())
    codebook, remarks = resolve_classes(
        counts, answers, abstain=abstain, known=known, vouched=vouched, textual=raw.textual
    )
    return _settled(codebook, located, notes + remarks)


def _settled(codebook: Codebook, gold: list[RawGold], notes: list[str]) -> Settled:
    gold, on_annotators = by_majority(gold, codebook)
    return Settled(codebook, gold, notes + on_annotators)


def _ways_to_say_unknown(
    part: RawGold, found: RawGold, n_items: int, doubtful: Collection[Hashable]
) -> tuple[bool, bool]:
    """Whether the gold has blanks, and whether it has a value for every item.

    Only gold of the second kind needs a word for "unknown". In any other, such a word is an answer.
    """
    if not doubtful:
        return False, False
    assert found.rows is not None
    has_blanks = bool((part.labels.codes < 0).any())
    may_be_complete = not has_blanks and len(found.rows) >= n_items
    return has_blanks, may_be_complete and bool(np.bincount(found.rows, minlength=n_items).all())


def _minus_one_is_unknown(
    part: RawGold,
    raw: RawVotes,
    voted: set[Hashable],
    is_complete: bool,
    classes: Sequence[Any] | None,
) -> bool:
    """It is so by convention in an array of gold, and in a full column beside Snorkel's votes."""
    if part.is_aligned and -1 in voted and is_complete and classes is None:
        raise InputError(
            "-1 stands in both the votes and the gold, where it could be a class or could mean "
            "no answer. If it is a class, list all the `classes`, and mark unknown gold with "
            "None. If it means no answer, give it as `abstain`.",
            {"If it means no answer": {"abstain": [-1]}},
        )
    return (part.is_aligned and -1 not in voted) or (raw.minus_one_abstains and is_complete)


def _blanked(part: RawGold, unknown: set[Hashable]) -> tuple[RawGold, list[str]]:
    """The gold without the values that mean "unknown", and a note that counts them."""
    values, counts = as_values(part.labels.distinct), part.labels.counts
    dropped = [code for code, v in enumerate(values) if class_key(v) in unknown - {""}]
    cells = counted(int(counts[dropped].sum()), "cell")
    note = f"Read as unknown: {listing(values[c] for c in dropped)}, in {cells} of {part.origin}."
    return part.blanked(unknown), [note] if dropped else []
