"""The one reader: votes and gold that are in memory become `RawVotes` and `RawGold`.

The steps are the same for every kind of answer, for gold and for finished labels, and a table in
partitions takes them a partition at a time.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from adjudge.errors import InputError
from adjudge.votes import arrays, frames, names, roles
from adjudge.votes import gold as answers
from adjudge.votes.column import Column, as_array, as_values, objects
from adjudge.votes.conventions import Context, resolve_schema
from adjudge.votes.gold import RawGold
from adjudge.votes.items import shown_columns, with_items
from adjudge.votes.matching import following_rows, is_cut_from, refuse_moved_rows
from adjudge.votes.model import Votes
from adjudge.votes.nested import flatten
from adjudge.votes.options import ReadOptions, as_list
from adjudge.votes.raw import RawVotes, raw_votes
from adjudge.votes.raw_table import RawTable, from_records
from adjudge.votes.replies import ReplyParser
from adjudge.votes.schema import CLASSES, AnswerFormat, Schema
from adjudge.votes.wording import counted, listing, quoted

GoldPart = str | RawTable | RawGold  # a text names a column of the votes


@dataclass(frozen=True, eq=False)
class ReadRequest:
    """How to read some votes, and what comes with them.

    Attributes:
        options: What the user declared. `items` is a `RawTable` by now.
        gold: Each place that gold comes from.
        classes: The declared classes.
        form: The kind of answer.
        schema: The roles in the table, where the tool that exported it has fixed them.
        of_item: Columns that the job needs for each item, such as the graded system.
        sources: The sources of the model that will label the votes.
        is_labels: The input is finished labels, which count as the votes of one source.
    """

    options: ReadOptions
    gold: Sequence[GoldPart] = ()
    classes: list[Any] | None = None
    form: AnswerFormat = CLASSES
    schema: Schema | None = None
    of_item: Sequence[Any] = ()
    sources: Collection[Any] = ()
    is_labels: bool = False

    @property
    def gold_column(self) -> str | None:
        columns = [part for part in self.gold if isinstance(part, str)]
        if len(columns) > 1:
            raise InputError(f"`gold` names {counted(len(columns), 'column')}. Name one.")
        return columns[0] if columns else None

    @property
    def given_gold(self) -> list[RawTable | RawGold]:
        """The gold from outside the table of votes."""
        return [part for part in self.gold if not isinstance(part, str)]


@dataclass(frozen=True, eq=False)
class RawInput:
    """The votes, the gold from elsewhere, and the options with any that a path implies."""

    votes: RawVotes
    gold: list[RawGold]
    options: ReadOptions


def as_raw_table(votes: Any, origin: str = "the table") -> RawTable | None:
    """Frames, mappings of columns and lists of records as a table; None for anything else."""
    if isinstance(votes, RawTable):
        return votes
    if frames.is_pandas_series(votes):
        votes = votes.to_frame("label" if votes.name is None else votes.name)
    if frames.is_frame(votes):
        return frames.from_frame(votes, origin)
    if isinstance(votes, np.ndarray) and votes.dtype.names:
        votes = {name: votes[name] for name in votes.dtype.names}
    if isinstance(votes, list) and votes and all(isinstance(row, Mapping) for row in votes):
        return from_records(votes, origin)
    if not isinstance(votes, Mapping):
        return None
    if any(isinstance(one, Mapping) or frames.is_pandas_series(one) for one in votes.values()):
        raise InputError("The votes are a mapping of mappings or Series. Make a frame of them.")
    cells = {
        k: objects(v) if isinstance(v, list | tuple) else as_array(v) for k, v in votes.items()
    }
    if {array.ndim for array in cells.values()} - {1} or len(set(map(len, cells.values()))) > 1:
        raise InputError("The columns of votes differ in length. Give each one entry per item.")
    return RawTable({name: Column(array) for name, array in cells.items()}, origin)


def as_gold(gold: Any, form: AnswerFormat = CLASSES, origin: str = "the gold") -> GoldPart:
    """Gold as far as it can be read before it is known what the votes call their ids."""
    if isinstance(gold, str | RawTable | RawGold):
        return gold
    has_records = isinstance(gold, list) and gold and all(isinstance(r, Mapping) for r in gold)
    # A ranking or a set may itself be a mapping, so records of those have to name their items.
    if has_records and form.spans_rows:
        has_records = any(names.name_key(key) in names.ITEM for key in gold[0])
    table = as_raw_table(gold, origin) if has_records or frames.is_frame(gold) else None
    return answers.from_values(form.answers_in(gold), origin) if table is None else table


def from_input(votes: Any, request: ReadRequest) -> RawInput:
    """Read a table or an array of votes."""
    if isinstance(votes, RawTable):
        return _from_table(votes, request)
    raw = votes
    if not isinstance(raw, RawVotes):
        raw = arrays.from_array(votes, request.classes, request.form.may_be_negative)
    if parser := ReplyParser.of(request.options.get("parse")):
        parser.check(list(raw.columns), "the votes")
        raw = replace(raw, columns=tuple(map(parser.column, raw.columns)), textual=True)
    raw = described(raw, (), request)
    return RawInput(raw, gold_beside(raw, Schema(), request), request.options)


def schema_for(table: RawTable, request: ReadRequest) -> Schema:
    """The schema of a flattened table, or of a sample of one."""
    options, form, gold = request.options, request.form, request.gold_column
    items = options.get("items")
    if items is not None and gold is not None and table.find(gold) is None:
        gold = None  # it may be a column of the items
    if request.schema is not None:
        return _with_options(table, request.schema, gold, options)
    if request.is_labels:
        return _labels_schema(table, gold, request)
    given = request.given_gold
    # A series that was cut from this very frame must not vote as well.
    cut = [part.name for part in given if isinstance(part, RawGold) and is_cut_from(part, table)]
    known = []
    for part in given:
        with suppress(InputError):  # it may yet make sense; if not, the error comes again
            known += as_values(raw_gold(part, Schema(), request).labels.sample().distinct)
    context = Context(
        form,
        request.classes or (),
        gold,
        answers={key for answer in known for key in form.keys_in(answer)},
        gold_columns=[n for part in given if isinstance(part, RawTable) for n in part.columns],
        has_gold=bool(given),
        withheld=cut,
        of_item=[found for name in request.of_item if (found := table.find(name)) is not None],
        sources=request.sources,
    )
    schema = resolve_schema(table, options, context)
    return replace(schema, gold=None, purpose=None) if schema.gold in cut else schema


def described(raw: RawVotes, item: Sequence[Any], request: ReadRequest) -> RawVotes:
    """The votes with the table of `items` joined, and with the columns to show."""
    if (items := request.options.get("items")) is not None:
        raw = with_items(raw, items, item)
    return replace(raw, shown=shown_columns(raw.details, request.options))


def raw_gold(part: RawTable | RawGold, votes: Schema, request: ReadRequest) -> RawGold:
    """Gold from elsewhere, for votes with this schema."""
    if isinstance(part, RawGold):
        return part
    if answers.is_own_output(part):
        raise InputError(
            f"{part.origin} holds labels whose origin is 'model', and those are no known "
            "answers. Keep only the rows that a person has checked, without that column."
        )
    label, form = request.options.get("gold_label"), request.form
    table = flatten(part, {"item": votes.item, "sources": as_list(label)}, scores=form.spans_rows)[
        0
    ]
    item = answers.item_columns(table, votes.item, form)
    if len(item) == 1 and item[0] in {*votes.details} - {*votes.item, *table.named(["item"])}:
        raise InputError(
            f"{table.origin} has its ids in {quoted(item[0])}, but the items of the votes go by "
            f"{listing(votes.item) or 'their rows'}. Use the same column of ids for both.",
            {f"To match them by {quoted(item[0])}": {"item": item[0]}},
        )
    # A copy of the votes' table may have the sources in it, and a sheet has the columns it shows.
    others = [name for name in votes.sources if names.name_key(name) not in names.LABEL]
    others = [name for name in others if not names.may_be_gold(name)]
    others += as_list(request.options.get("show"))
    label = next(iter(roles.declared(table, request.options, "gold_label")), None)
    schema = answers.answer_schema(table, item, label, form, option="gold_label", others=others)
    return answers.from_table(*form.fold(table, schema))


def gold_beside(votes: RawVotes | Votes, schema: Schema, request: ReadRequest) -> list[RawGold]:
    """The gold from elsewhere, and from any column of the details that it names."""
    found = [raw_gold(part, schema, request) for part in request.given_gold]
    if (name := request.gold_column) is None or schema.gold is not None:
        return found
    if name in votes.details:
        return [RawGold(Column(votes.details[name])).as_column(name), *found]
    own = votes.answers if isinstance(votes, RawVotes) else votes.gold
    if len(own) and names.name_key(name) in names.GOLD:
        return found
    raise InputError(f"`gold` is {quoted(name)}, but there is no such file or column.")


def _from_table(table: RawTable, request: ReadRequest) -> RawInput:
    if request.schema is None:
        named = [request.gold_column, *request.of_item]
        table, options = flatten(table, request.options, named, scores=request.form.spans_rows)
        request = replace(request, options=options)
    table, schema = request.form.fold(table, schema_for(table, request))
    raw, rows = raw_votes(table, schema)
    raw = described(raw, schema.item, request)
    gold = gold_beside(raw, schema, request)
    if all(names.name_key(name) in names.ROW_NUMBERS for name in schema.item):
        given = request.given_gold
        for part, read in zip(given, gold[len(gold) - len(given) :], strict=True):
            if isinstance(part, RawTable) and len(part) == len(read.labels):
                refuse_moved_rows(part, read, raw.items, raw.details)
    for column in schema.item[:1]:
        gold = [following_rows(part, table, column, raw.items, rows) for part in gold]
    # The known answers are no metadata, which an output or a page might show.
    details = {name: cells for name, cells in raw.details.items() if name != request.gold_column}
    return RawInput(replace(raw, details=details), gold, request.options)


def _with_options(table: RawTable, schema: Schema, gold: Any, options: ReadOptions) -> Schema:
    """An export's schema, with what the user adds to it."""
    if gold is not None and (names.name_key(gold) not in names.GOLD or table.find(gold)):
        gold = table.require(gold, "gold")
        details = tuple(name for name in schema.details if name != gold)
        schema = replace(schema, gold=gold, purpose=None, details=details)
    return replace(schema, parse=ReplyParser.of(options.get("parse")))


def _labels_schema(table: RawTable, gold: Any, request: ReadRequest) -> Schema:
    options, form = request.options, request.form
    if not len(table):
        raise InputError(f"There are no rows in {table.origin}. Give a label for each item.")
    if options.get("sources") is not None or options.get("source") is not None:
        raise InputError("Finished labels have no sources. Name their column as `label`.")
    item = tuple(roles.declared(table, options, "item"))
    label = next(iter(roles.declared(table, options, "label")), None)
    gold = roles.gold_column(table, gold, [*item, label], form)
    rest = replace(table, columns={n: c for n, c in table.columns.items() if n != gold})
    if rest.index is None:  # without a column of ids, the labels go by position
        rest = replace(rest, index=np.arange(len(table)))
    schema = answers.answer_schema(
        rest, item or answers.item_columns(rest, (), form), label, form, option="label"
    )
    parse = ReplyParser.of(options.get("parse"))
    if gold is None:
        schema = replace(schema, purpose=None, design=())
    return replace(schema, gold=gold, annotator=None, parse=parse, item_is_inferred=not item)


def as_labels(labels: Any, form: AnswerFormat) -> RawTable:
    """Finished labels in any form, as a table."""
    if isinstance(labels, Mapping) and isinstance(labels.get("label"), list | tuple | np.ndarray):
        labels = as_raw_table(labels)
    made = as_gold(labels, form, "the labels")
    if isinstance(made, RawTable):
        return made
    assert isinstance(made, RawGold), "a path has been opened"
    ids = {} if made.ids is None else {"item": made.ids}
    return RawTable({**ids, "label": made.labels}, "the labels")
