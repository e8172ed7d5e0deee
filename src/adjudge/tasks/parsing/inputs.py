"""The way in for outputs: any form of votes and gold becomes codes, and is checked."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.io import paths_in
from adjudge.io.files import open_table, open_votes
from adjudge.io.load import open_gold
from adjudge.losses import Loss
from adjudge.losses.base import Ints
from adjudge.tasks.outputs.panel import Outputs, Panel
from adjudge.tasks.parsing import checks
from adjudge.tasks.parsing.answers import Known, read_answers, reader_for_gold
from adjudge.tasks.parsing.cells import Reader, Thing
from adjudge.tasks.parsing.forms import Cast, read_votes
from adjudge.tasks.parsing.kinds import Kind, kind_of
from adjudge.tasks.parsing.shown import Form
from adjudge.tasks.parsing.vocabulary import Vocabulary
from adjudge.votes import Codebook, Gold, frames
from adjudge.votes.codebook import listed_classes
from adjudge.votes.column import CodedColumn, Column, first_rows, typed
from adjudge.votes.gold import RawGold
from adjudge.votes.inputs import as_raw_table
from adjudge.votes.matching import encode_gold, locate
from adjudge.votes.options import ReadOptions, as_list, check_options
from adjudge.votes.settle import unknown_keys
from adjudge.votes.spelling import class_key
from adjudge.votes.wording import counted


@dataclass(frozen=True, eq=False)
class OutputVotes:
    """Votes for outputs, with their gold, whose answers point into `truth`.

    Attributes:
        form: How outputs go back to the user.
        n_voted: How many of the labels the votes name, or the user lists. They come first.
        lengths: Where the votes came with a row per token, how many each item has.
        details: Other columns, with a value for each of those tokens, or else for each item.
    """

    items: NDArray[Any]
    sources: NDArray[Any]
    panel: Panel
    gold: Gold
    truth: Outputs
    form: Form
    n_voted: int
    lengths: Ints | None
    details: Mapping[str, NDArray[Any]]
    notes: tuple[str, ...]
    library: str
    paths: tuple[str, ...]
    shown: tuple[str, ...] = ()

    @property
    def n_items(self) -> int:
        return len(self.items)

    @property
    def n_votes(self) -> int:
        return len(self.panel.voters)

    @property
    def classes(self) -> NDArray[Any]:
        return typed(self.form.names)

    @property
    def names(self) -> list[Any]:
        return self.form.names[: self.n_voted]


def load_outputs(
    votes: Any,
    gold: Any,
    loss: Loss,
    classes: Iterable[Any] | None,
    options: ReadOptions,
    *,
    single: bool = False,
    own_gold: bool = True,
    new_labels: bool = False,
) -> OutputVotes:
    """With `single`, the votes are finished labels, which become those of one source.

    Without `own_gold`, any gold among the votes is ignored. With `new_labels`, the votes may hold
    others than the `classes`.
    """
    check_options(options)
    reader, paths = _reader(loss, classes, options), paths_in(votes, gold)
    if isinstance(votes, str | os.PathLike):
        votes = (open_table if single else open_votes)(Path(votes), options)
    votes, gold = _with_gold_column(votes, gold, reader.kind)
    given = open_gold(gold, votes, options)
    column = next((part for part in given if isinstance(part, str)), None)
    cast = read_votes(votes, column, reader, options, single=single)
    cast = cast if own_gold else replace(cast, own=None)

    drop = options.get("unlisted") == "abstain"
    vocabulary = Vocabulary(
        reader, cast.said, textual=cast.textual, drop_unlisted=drop, is_open=new_labels
    )
    said = vocabulary.encode(cast.said, "the labels" if single else "the votes")
    if not vocabulary.n_voted and not single:
        raise InputError(f"No source names any label. Give votes, as {reader.kind.value}s.")
    panel = checks.as_panel(cast, said, reader.kind, vocabulary.names)
    for_gold = reader_for_gold(reader, cast.said)
    parts = [read_answers(p, for_gold, cast.item_columns) for p in given if not isinstance(p, str)]
    notes = list(cast.notes)
    if reader.kind is Kind.SET and not single:
        notes += checks.blank_notes(panel, cast, are_silent="" in as_list(options.get("abstain")))
    if cast.own and any(part.answers.is_aligned for part in parts):
        notes.append(f"The given gold takes the place of {cast.own.answers.origin}.")
    elif cast.own:
        parts.insert(0, cast.own)
        notes.append(f"Read known answers from {cast.own.answers.origin}.")
    if cast.said.by_column and reader.kind is Kind.RANKING and not isinstance(votes, np.ndarray):
        notes.append("Read each list of numbers as the rank of each label, lowest first.")

    located = [_located(part, cast, vocabulary, notes) for part in parts]
    names = [name.value if isinstance(name, Thing) else name for name in vocabulary.names]
    first_rank = int(reader.kind is Kind.RANKING and np.fmin.reduce(said.values, initial=2) == 1)
    width = vocabulary.n_voted if cast.said.by_column else None
    form = Form(reader.kind, names, width, first_rank)
    known, truth = _merged(located, cast, form)
    checks.check_truth(
        panel.take(known.rows), truth.take(known.answers), cast.items[known.rows], form
    )
    return OutputVotes(
        cast.items,
        cast.sources,
        panel,
        known,
        truth,
        form,
        vocabulary.n_voted,
        cast.lengths,
        cast.details,
        tuple(notes),
        cast.library,
        paths,
    )


def _reader(loss: Loss, classes: Iterable[Any] | None, options: ReadOptions) -> Reader:
    kind = kind_of(loss)
    own = getattr(loss, "labels", None) or getattr(loss, "tags", None) or None
    listed = listed_classes(own if classes is None else classes)
    if own and listed != list(own):
        raise InputError("`classes` and the loss list different labels. List them in one place.")
    if options.get("unlisted") == "abstain" and listed is None:
        raise InputError("`unlisted` needs a list of `classes`. Give both, or neither.")
    declared = listed or [c for c in getattr(loss, "candidates", ()) if np.isscalar(c)]
    silent = unknown_keys(declared, options)
    # Among outputs of an unknown kind, -1 is a number like any other.
    if -1 not in map(class_key, declared) and (kind is not Kind.OTHER or declared):
        silent |= {-1}
    return Reader(kind, silent, None if kind is Kind.OTHER else listed)


def _with_gold_column(votes: Any, gold: Any, kind: Kind) -> tuple[Any, Any]:
    """A series cut from the frame, or a tag for each row of a table of tokens, is a column."""
    if not (frames.is_frame(votes) and hasattr(gold, "__len__")) or frames.is_frame(gold):
        return votes, gold
    sheet = as_raw_table(votes)
    if sheet is None or isinstance(gold, str | Mapping) or len(gold) != len(sheet):
        return votes, gold
    if frames.is_pandas_series(gold) and not np.array_equal(gold.index, sheet.index):  # type: ignore[arg-type]
        return votes, gold
    name = getattr(gold, "name", None)
    is_cut = name is not None and name in sheet.columns
    if not is_cut and not (kind is Kind.SEQUENCE and all(np.ndim(tag) == 0 for tag in gold)):
        return votes, gold
    cells = frames.series_column(gold) if frames.library_of(gold) else Column(np.asarray(gold))
    rest = {key: column for key, column in sheet.columns.items() if key != name}
    return replace(sheet, columns={**rest, "gold": cells}), "gold"


def _located(
    known: Known, cast: Cast, vocabulary: Vocabulary, notes: list[str]
) -> tuple[RawGold, Outputs]:
    """The answers by row, and the output of each."""
    said = vocabulary.encode(known.said, known.answers.origin, is_gold=True)
    which = np.where(
        checks.says_something(said, vocabulary.kind)[known.said.which], known.said.which, -1
    )
    labels = CodedColumn(which, np.arange(len(said)))
    found, remarks = locate(replace(known.answers, labels=labels), cast.items)
    notes += remarks
    may_be_empty = (
        vocabulary.kind is Kind.SET and said.lengths.all() and known.answers.ids is not None
    )
    if may_be_empty and 0 < (n_blank := int(np.count_nonzero(which < 0))) < len(which):
        notes.append(
            f"Left out {counted(n_blank, 'blank answer')} in {known.answers.origin}. For an item "
            "without labels, write 'none'."
        )
    assert found.rows is not None
    order = np.argsort(found.rows, kind="stable")
    found = found.take(order)
    kept, outputs = checks.assembled(
        np.asarray(found.rows), said.take(found.labels.cells.astype(np.intp)), vocabulary.kind
    )
    return found.take(kept), outputs


class _Numbered(Codebook):
    """Answers that are their own codes."""

    def __init__(self, classes: NDArray[Any]) -> None:
        self.classes = classes

    def lookup(self, values: Iterable[Any]) -> NDArray[np.intp]:
        return np.fromiter(values, np.intp)


def _merged(
    parts: Sequence[tuple[RawGold, Outputs]], cast: Cast, form: Form
) -> tuple[Gold, Outputs]:
    """The gold of all the parts, and its different outputs."""
    if not parts:
        return Gold(), Outputs.plain(np.empty(0, np.intp), np.empty(0, np.intp))
    for answers, outputs in parts:
        checks.check_complete(outputs, cast.items[np.asarray(answers.rows)], answers.origin, form)
    truth = Outputs.joined([outputs for _, outputs in parts])
    alike = Column(truth.codes if form.kind is Kind.OTHER else form.texts(truth))
    ends = np.cumsum([len(outputs) for _, outputs in parts])[:-1]
    numbered = [
        replace(answers, labels=Column(codes))
        for (answers, _), codes in zip(parts, np.split(alike.codes, ends), strict=True)
    ]
    truth = truth.take(first_rows(alike.codes, len(alike.distinct)))
    shown = truth.values if form.kind is Kind.OTHER else alike.distinct
    return encode_gold(numbered, _Numbered(shown), cast.items), truth
