"""Settle what the classes are, on the votes and the gold together, and make `Votes`."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from adjudge.errors import InputError
from adjudge.votes.classes import find_classes, tally
from adjudge.votes.codebook import Codebook
from adjudge.votes.column import CodedColumn, as_values
from adjudge.votes.encode import LeftOut, encode, encode_again
from adjudge.votes.gold import RawGold
from adjudge.votes.matching import encode_gold, locate
from adjudge.votes.model import Gold, Votes
from adjudge.votes.options import ReadOptions, as_list
from adjudge.votes.raw import RawVotes
from adjudge.votes.spelling import DOUBTFUL, FAILURES, NULLS, class_key, class_keys


def finish(
    ballots: RawVotes, given: Sequence[RawGold], classes: Sequence[Any] | None, options: ReadOptions
) -> Votes:
    """Settle the classes, and encode the votes and the gold."""
    votes = tally(ballots.columns) if classes is None else {}
    codebook, located, notes = settle(
        ballots, given, classes, options, votes, partial(locate, items=ballots.items)
    )
    table, left_out = encode(ballots, codebook, options)
    gold = encode_gold(located, codebook, ballots.items)
    return Votes(
        ballots.items,
        ballots.sources,
        codebook.classes,
        table,
        gold,
        ballots.details,
        closing_notes(notes, left_out, ballots, given, gold),
        ballots.library,
    )


def finish_again(
    votes: Votes, given: Sequence[RawGold], classes: Sequence[Any] | None, options: ReadOptions
) -> Votes:
    """Finished votes with more gold, or in other classes."""
    own, known = votes.gold, tuple(as_values(votes.classes))
    labels = CodedColumn(own.answers, votes.classes).take(slice(None))
    answers = RawGold(labels, "the votes' own gold", rows=own.rows, purposes=own.purposes)
    outline = RawVotes(
        votes.items,
        votes.sources,
        (),
        answers=(answers,) if len(own) else (),
        known=known,
        minus_one_abstains=True,
        notes=votes.notes,
    )
    codebook, located, notes = settle(
        outline,
        given,
        classes,
        options,
        dict.fromkeys(known, 1),
        partial(locate, items=votes.items),
    )
    table, left_out = encode_again(votes, codebook, options)
    gold = encode_gold(located, codebook, votes.items)
    remarks = closing_notes(notes, left_out, outline, given, gold)
    return replace(votes, classes=codebook.classes, table=table, gold=gold, notes=remarks)


def settle(
    ballots: RawVotes,
    given: Sequence[RawGold],
    classes: Sequence[Any] | None,
    options: ReadOptions,
    votes: Mapping[Any, int],
    place: Callable[[RawGold], tuple[RawGold, list[str]]],
) -> tuple[Codebook, list[RawGold], list[str]]:
    """The classes, the gold by row, and notes, given the votes' tally and a finder of items."""
    notes, abstain = list(ballots.notes), options.get("abstain")
    if options.get("unlisted") == "abstain" and classes is None:
        raise InputError("`unlisted` needs a list of `classes`. Give both, or neither.")
    own = ballots.answers
    if own and any(part.is_aligned for part in given):
        notes.append(f"The given gold takes the place of {own[0].origin}.")
        own = ()
    silent = class_keys(as_list(abstain))
    known = [value for value in ballots.known if class_key(value) not in silent]
    declared = {class_key(value) for value in (known if classes is None else classes)}
    unknown = unknown_keys(known if classes is None else classes, options)
    voted = class_keys(votes)
    located, vouched = [], set[Hashable]()
    for part in (*own, *given):
        part = part.blanked(unknown)
        if -1 not in declared and _minus_one_is_unknown(part, ballots, voted - unknown):
            part = part.blanked([-1])
        found, remarks = place(part)
        vouched |= _vouched(part, found, voted, len(ballots.items))
        located.append(found)
        notes += remarks
    if classes is None:
        codebook, remarks = find_classes(
            votes,
            tally(part.labels for part in located),
            abstain=abstain,
            known=known,
            vouched=vouched,
            textual=ballots.textual,
        )
        notes += remarks
    else:
        codebook = Codebook(classes, abstain)
    return codebook, located, notes


def unknown_keys(declared: Iterable[Any], options: ReadOptions) -> frozenset[Hashable]:
    """The values that, in gold, mean that the answer is unknown."""
    abstain = class_keys(as_list(options.get("abstain")))
    return (NULLS | FAILURES | abstain) - class_keys(declared)


def closing_notes(
    notes: list[str], left_out: LeftOut, ballots: RawVotes, given: Sequence[RawGold], gold: Gold
) -> tuple[str, ...]:
    notes, own = [*notes, *left_out.notes(ballots.sources)], ballots.answers
    used = own and len(gold) and not any(part.is_aligned for part in given)
    if used and own[0].origin.startswith("the column"):
        notes.append(f"Read known answers from {own[0].origin}.")
    return tuple(dict.fromkeys(notes))


def _minus_one_is_unknown(part: RawGold, ballots: RawVotes, voted: set[Hashable]) -> bool:
    if ballots.minus_one_abstains or -1 not in part.answer_keys():
        return ballots.minus_one_abstains
    if part.is_aligned and -1 in voted and part.labels.codes.min() >= 0:
        raise InputError(
            "-1 stands in both the votes and the gold, where it could be a class or could mean "
            "no answer. If it is a class, list all the `classes`, and mark unknown gold with "
            "None. If it means no answer, give it as `abstain`."
        )
    return part.is_aligned and -1 not in voted


def _vouched(part: RawGold, found: RawGold, voted: set[Hashable], n_items: int) -> set[Hashable]:
    """Doubtful values that are answers, since this gold has another way to say "unknown"."""
    doubtful = found.answer_keys() & DOUBTFUL
    if not doubtful or (part.labels.codes < 0).any():
        return doubtful
    assert found.rows is not None
    return doubtful & voted if len(np.unique(found.rows)) < n_items else set()
