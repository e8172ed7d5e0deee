"""The forms that outputs come in: nested lists, arrays, tables of items and tables of tokens."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.losses.base import Ints
from adjudge.tasks.parsing import columns, tokens
from adjudge.tasks.parsing.answers import (
    TRUTH,
    Known,
    read_answers,
    reader_for_gold,
    token_answers,
)
from adjudge.tasks.parsing.cells import Reader, Said
from adjudge.tasks.parsing.kinds import Kind
from adjudge.votes import (
    RawTable,
    RawVotes,
    Schema,
    Votes,
    frames,
    names,
    raw_votes,
    resolve_schema,
)
from adjudge.votes.column import Column, as_array, objects, typed
from adjudge.votes.ids import tidy_ids
from adjudge.votes.inputs import as_raw_table
from adjudge.votes.options import ReadOptions
from adjudge.votes.schema import gold_column
from adjudge.votes.stack import stack_codes
from adjudge.votes.wording import counted, listing, quoted


@dataclass(frozen=True, eq=False)
class Cast:
    """Votes whose labels are still the user's. `rows` and `voters` place each cell of `said`.

    Attributes:
        own: Gold that came with them.
        item_columns: What the table calls its ids.
        lengths: In a table of tokens, how many each item has.
        details: Other columns, with a value for each item, or for each token.
        as_text: Whether the outputs are spelt as text, and not held in collections.
    """

    items: NDArray[Any]
    sources: NDArray[Any]
    rows: Ints
    voters: Ints
    said: Said
    own: Known | None = None
    item_columns: Sequence[Any] = ()
    lengths: Ints | None = None
    details: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    library: str = "pandas"
    textual: bool = False
    as_text: bool = False


def read_votes(
    votes: Any, gold: Any, reader: Reader, options: ReadOptions, *, single: bool
) -> Cast:
    """`gold` is the name of a column, or None. With `single`, the votes are finished labels."""
    if isinstance(votes, Votes) or frames.is_dask(votes):
        raise InputError(
            f"A {type(votes).__name__} cannot hold {reader.kind.value}s. Give the path of the "
            "file, a frame in memory, or nested lists."
        )
    if isinstance(votes, RawVotes):
        return _from_ballots(
            replace(votes, columns=tuple(map(reader.frozen, votes.columns))), reader
        )
    is_table = isinstance(votes, RawTable) or frames.is_frame(votes)
    if single and not is_table:
        known = read_answers(votes, reader, (), "the labels")
        ids, n = known.answers.ids, len(known.said.which)
        items = np.arange(n) if ids is None else typed(ids.cells.tolist())
        return Cast(items, objects(["label"]), np.arange(n), np.zeros(n, np.intp), known.said)
    if isinstance(votes, Mapping) and {getattr(one, "ndim", 0) for one in votes.values()} == {2}:
        return _from_matrices(votes, reader)
    if (sheet := as_raw_table(votes)) is not None:
        return _from_sheet(sheet, gold, reader, options, single)
    if gold is not None:
        raise InputError(f"`gold` is {quoted(gold)}, but there is no such file or column.")
    return _from_nested(votes, reader)


def _from_matrices(votes: Mapping[Any, Any], reader: Reader) -> Cast:
    """A matrix of items × labels from each source."""
    matrices = [
        one.toarray() if hasattr(one, "toarray") else as_array(one) for one in votes.values()
    ]
    if len({one.shape for one in matrices}) > 1 or any(map(frames.is_frame, votes.values())):
        raise InputError(
            "Give each source an array of the same items × labels, or give one table with a row "
            "per vote and a column per label."
        )
    return replace(_from_nested(np.stack(matrices, axis=1), reader), sources=typed(list(votes)))


def _from_nested(votes: Any, reader: Reader) -> Cast:
    form = f"Give items × sources, with a {reader.kind.value} or None in each place."
    votes = votes if isinstance(votes, list | tuple) else as_array(votes)
    if getattr(votes, "ndim", 1) == 0 or not len(votes) or getattr(votes, "size", 1) == 0:
        raise InputError(f"There are no votes. {form}")
    if isinstance(votes, np.ndarray) and votes.ndim == 3 and reader.is_matrix(votes):
        (n, m, width) = votes.shape
        said = reader.matrix(votes.reshape(n * m, width))
    else:
        if not all(isinstance(row, list | tuple | np.ndarray) for row in votes):
            raise InputError(f"The votes are not a list for each item. {form}")
        n, m = len(votes), len(votes[0])
        if (odd := next((i for i, row in enumerate(votes) if len(row) != m), None)) is not None:
            raise InputError(
                f"Item {odd} has {counted(len(votes[odd]), 'vote')}, and item 0 has {m}. {form}"
            )
        said = reader.column(reader.frozen(Column(objects(c for row in votes for c in row))))
    if m > max(100, 5 * n) and (said.which >= 0).all():
        raise InputError(
            f"The votes read as {counted(n, 'item')} from {m:,} sources, which seems the wrong "
            f"way round. {form} Or map each source's name to its votes."
        )
    rows, voters = np.divmod(np.arange(n * m), max(m, 1))
    return Cast(np.arange(n), np.arange(m), rows, voters, said)


def _from_sheet(
    sheet: RawTable, gold: Any, reader: Reader, options: ReadOptions, single: bool
) -> Cast:
    if not len(sheet):
        raise InputError(f"There are no rows in {sheet.origin}. Give at least one item.")
    gold = gold_column(sheet, gold if gold is not None else next(iter(sheet.named(TRUTH)), None))
    item, position = tokens.id_columns(sheet, options)
    spans = reader.kind is Kind.SEQUENCE
    degree = columns.degree_column(sheet, reader)
    taken = [
        gold,
        degree,
        *item,
        *([position] if spans else ()),
        *sheet.named(["accepted"] * single),
    ]
    roles = columns.find_roles(sheet, taken, options, reader, single=single)
    if spans and all(columns.holds_single_labels(sheet[name], reader) for name in roles.voting):
        return _from_tokens(sheet, item, position, roles, gold)

    if not roles.voting:
        free = [name for name in sheet.columns if name not in (*taken, roles.source)]
        sheet = columns.with_gathered(sheet, columns.label_columns(sheet, free, reader))
        roles = columns.Roles(("label",)) if single else replace(roles, label="label")
    changed = {
        name: reader.frozen(sheet[name]) for name in (*roles.voting, gold) if name is not None
    }
    if degree is not None and len(roles.voting) == 1:
        changed[roles.voting[0]] = columns.with_degrees(sheet[roles.voting[0]], sheet[degree])
    sheet = replace(sheet, columns={**sheet.columns, **changed})
    told: ReadOptions = {
        **options,
        "sources": roles.sources,
        "source": roles.source,
        "label": roles.label,
    }
    if options.get("item") is None and item and not sheet.named(names.ITEM):
        told["item"] = item
    layout = resolve_schema(sheet, told, gold=gold)
    cast = _from_ballots(raw_votes(sheet, layout)[0], reader)
    return replace(
        cast, item_columns=layout.item, notes=(*cast.notes, *_unread(layout, options, single))
    )


def _unread(layout: Schema, options: ReadOptions, single: bool) -> list[str]:
    if single or layout.is_long or options.get("sources") or not layout.details:
        return []
    return [f"Not read as votes: {listing(layout.details, 8)}. To change that, list the `sources`."]


def _from_ballots(ballots: RawVotes, reader: Reader) -> Cast:
    rows, voters, n = ballots.rows, ballots.voters, len(ballots.items)
    if rows is None or voters is None:
        voters, rows = np.divmod(np.arange(n * len(ballots.columns)), n)
    column = ballots.columns[0] if len(ballots.columns) == 1 else stack_codes(ballots.columns)
    said, own = reader.column(column, textual=ballots.textual), None
    for answers in ballots.answers[:1]:
        for_gold = reader_for_gold(reader, said)
        own = Known.of(
            answers, for_gold.column(reader.frozen(answers.labels), textual=ballots.textual)
        )
    return Cast(
        ballots.items,
        ballots.sources,
        rows.astype(np.intp),
        voters.astype(np.intp),
        said,
        own,
        details=ballots.details,
        notes=ballots.notes,
        library=ballots.library,
        textual=ballots.textual,
        as_text=all(isinstance(cell, str) for cell in column.distinct[:100].tolist()),
    )


def _from_tokens(
    sheet: RawTable, item: list[Any], position: Any, roles: columns.Roles, gold: Any
) -> Cast:
    if roles.source is None:
        table, sources = tokens.TokenTable.of(sheet, item, position, None), typed(roles.sources)
        said = tokens.stacked([table.said(sheet[name]) for name in roles.sources])
        voters, rows = np.divmod(np.arange(len(said.which)), len(table.items))
        read = f"the tags from {listing(roles.sources, 8)}"
    else:
        who = tidy_ids(sheet[roles.source], trim=sheet.textual)
        if (nameless := who.codes < 0).any():
            raise InputError(
                f"There is no source in {sheet.place(int(nameless.argmax()))}. Fill it in."
            )
        by_row, sources = who.codes.astype(np.intp), who.distinct
        table = tokens.TokenTable.of(sheet, item, position, by_row)
        rows, voters, said = table.said_by(sheet[roles.label], by_row, len(sources))
        read = f"the source from {quoted(roles.source)} and the tag from {quoted(roles.label)}"
    own = None if gold is None else token_answers(table, gold, f"the column {quoted(gold)}")
    shown = {"position": position} | {
        role: next(iter(sheet.named(keys)), None)
        for role, keys in [("token", columns.WORD), ("origin", ["origin"])]
    }
    return Cast(
        table.items,
        sources,
        rows,
        voters,
        said,
        own,
        item,
        table.lengths,
        {
            role: table.first_of(sheet[name]).cells
            for role, name in shown.items()
            if name is not None
        },
        (*sheet.notes, f"Read a row per token: the sentence from {listing(item)}, {read}."),
        sheet.library,
        sheet.textual,
    )
