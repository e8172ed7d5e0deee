"""The way in: any votes and any gold that are in memory become `Votes`."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from adjudge.errors import InputError
from adjudge.votes import arrays, frames, names
from adjudge.votes.codebook import listed_classes
from adjudge.votes.column import Column, as_array, as_values, objects
from adjudge.votes.gold import RawGold, answer_columns, as_answers, as_gold
from adjudge.votes.items import item_columns
from adjudge.votes.matching import following_rows, is_cut_from, refuse_moved_rows
from adjudge.votes.model import Votes
from adjudge.votes.options import ReadOptions, as_list
from adjudge.votes.raw import RawVotes, raw_votes
from adjudge.votes.raw_table import RawTable, from_records
from adjudge.votes.schema import Schema, gold_column, resolve_schema
from adjudge.votes.settle import finish, finish_again
from adjudge.votes.wording import counted, quoted


def admit(
    votes: Any, gold: Sequence[Any], classes: Iterable[Any] | None, options: ReadOptions
) -> Votes:
    """Votes, with gold from any number of places. A text among the gold names a column."""
    listed, gold = listed_classes(classes), list(map(as_gold, gold))
    if (sheet := as_raw_table(votes)) is not None:
        # A series that was cut from this very frame must not vote as well.
        cut = [part.name for part in gold if isinstance(part, RawGold) and is_cut_from(part, sheet)]
        layout = layout_for(sheet, gold, listed, options, withheld=cut)
        if layout.gold in cut:
            layout = replace(layout, gold=None, purpose=None)
        return _admit_sheet(sheet, layout, gold, listed, options)
    if not isinstance(votes, RawVotes | Votes):
        votes = arrays.from_array(votes, listed)
    given = [answers for part in gold for answers in _beside(votes, part)]
    if isinstance(votes, RawVotes):
        return finish(votes, given, listed, options)
    if not given and listed is None and options.get("abstain") is None:
        return votes
    return finish_again(votes, given, listed, options)


def admit_labels(
    labels: Any, gold: Sequence[Any], classes: Iterable[Any] | None, options: ReadOptions
) -> Votes:
    """Finished labels as the votes of one source."""
    listed, gold = listed_classes(classes), list(map(as_gold, gold))
    if isinstance(labels, Mapping) and isinstance(labels.get("label"), list | tuple | np.ndarray):
        labels = as_raw_table(labels)
    if isinstance(labels, RawTable) or frames.is_frame(labels):
        sheet = labels if isinstance(labels, RawTable) else frames.from_frame(labels)
        layout = _labels_layout(sheet, _named_column(gold), options)
        return _admit_sheet(sheet, layout, gold, listed, options)
    if not isinstance(labels, Votes | RawVotes):
        labels = _one_source(as_answers(labels, origin="the labels"), listed)
    return admit(labels, gold, listed, options)


def as_raw_table(votes: Any) -> RawTable | None:
    """Frames, mappings of columns and lists of records as a sheet; None for anything else."""
    if isinstance(votes, RawTable):
        return votes
    if frames.is_pandas_series(votes):
        votes = votes.to_frame("label" if votes.name is None else votes.name)
    if frames.is_frame(votes):
        return frames.from_frame(votes)
    if isinstance(votes, np.ndarray) and votes.dtype.names:
        votes = {name: votes[name] for name in votes.dtype.names}
    if isinstance(votes, list) and votes and all(isinstance(row, Mapping) for row in votes):
        return from_records(votes)
    if not isinstance(votes, Mapping):
        return None
    if any(
        isinstance(cells, Mapping) or frames.is_pandas_series(cells) for cells in votes.values()
    ):
        raise InputError("The votes are a mapping of mappings or Series. Make a frame of them.")
    cells = {
        k: objects(v) if isinstance(v, list | tuple) else as_array(v) for k, v in votes.items()
    }
    if len({array.shape for array in cells.values()}) > 1 or any(
        a.ndim != 1 for a in cells.values()
    ):
        raise InputError("The columns of votes differ in length. Give each one entry per item.")
    return RawTable({name: Column(array) for name, array in cells.items()})


def layout_for(
    sheet: RawTable,
    gold: Sequence[Any],
    classes: list[Any] | None,
    options: ReadOptions,
    withheld: Sequence[Any] = (),
) -> Schema:
    """The layout of a table that comes with this gold, whose values show what votes look like."""
    answers = []
    for part in (part for part in gold if not isinstance(part, str)):
        with suppress(InputError):  # it may yet make sense; if not, the error comes again
            answers += as_values(as_answers(part).labels.distinct[:1_000])
    return resolve_schema(
        sheet,
        options,
        gold=_named_column(gold),
        classes=classes,
        answers=answers,
        withheld=withheld,
    )


def _admit_sheet(
    sheet: RawTable,
    layout: Schema,
    gold: Sequence[Any],
    classes: list[Any] | None,
    options: ReadOptions,
) -> Votes:
    ballots, rows = raw_votes(sheet, layout)
    given = [as_answers(part, layout.item) for part in gold if not isinstance(part, str)]
    if all(names.name_key(name) in names.ROW_NUMBERS for name in layout.item):
        tables = (part for part in gold if not isinstance(part, str))
        for table, part in zip(tables, given, strict=True):
            if isinstance(table, RawTable):
                refuse_moved_rows(table, part, ballots.items, ballots.details)
    for column in layout.item[:1]:
        given = [following_rows(part, sheet, column, ballots.items, rows) for part in given]
    return finish(ballots, given, classes, options)


def _named_column(gold: Sequence[Any]) -> str | None:
    columns = [part for part in gold if isinstance(part, str)]
    if len(columns) > 1:
        raise InputError(f"`gold` names {counted(len(columns), 'column')}. Name one.")
    return columns[0] if columns else None


def _beside(votes: RawVotes | Votes, gold: Any) -> list[RawGold]:
    """Gold for votes that have no table behind them, though they may have details."""
    if not isinstance(gold, str):
        return [as_answers(gold)]
    if gold in votes.details:
        return [RawGold(Column(votes.details[gold]), f"the column {quoted(gold)}")]
    own = votes.answers if isinstance(votes, RawVotes) else votes.gold
    if len(own) and names.name_key(gold) in names.GOLD:
        return []
    raise InputError(f"`gold` is {quoted(gold)}, but there is no such file or column.")


def _one_source(made: RawGold, classes: list[Any] | None) -> RawVotes:
    if not len(made.labels):
        raise InputError("There are no labels. Give one for each item.")
    if made.ids is None:
        ballots = arrays.from_matrix(made.labels.cells[:, None], classes)
        return replace(ballots, sources=objects(["label"]))
    sheet = RawTable({"item": made.ids, "label": made.labels}, "the labels")
    return raw_votes(sheet, Schema(("item",), ("label",)))[0]


def _labels_layout(sheet: RawTable, gold: Any, options: ReadOptions) -> Schema:
    if not len(sheet):
        raise InputError(f"There are no rows in {sheet.origin}. Give a label for each item.")
    if options.get("sources") is not None or options.get("source") is not None:
        raise InputError("Finished labels have no sources. Name their column as `label`.")
    item = [sheet.require(name, "item") for name in as_list(options.get("item"))]
    label = None if options.get("label") is None else sheet.require(options["label"], "label")
    gold = gold_column(sheet, gold, taken=[*item, label])
    rest = {name: column for name, column in sheet.columns.items() if name != gold}
    wanted = names.LABEL if label is None else [names.name_key(label)]
    # Without a column of ids, the labels go by position.
    index = np.arange(len(sheet)) if sheet.index is None else sheet.index
    remedy = "Name them as `item` and `label`."
    found, guess = answer_columns(replace(sheet, columns=rest, index=index), item, wanted, remedy)
    item, label = item or found, guess if label is None else label
    if found and not (options.get("item") or sheet.named(names.ITEM) or sheet.levels):
        item = list(item_columns(sheet, [name for name in rest if name != label]))
    details = tuple(name for name in rest if name not in (*item, label))
    return Schema(tuple(item), (label,), gold=gold, details=details)
