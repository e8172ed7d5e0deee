"""A table with a row per token, folded into one with a row per sentence."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.losses.base import Ints
from adjudge.losses.batches import numbered, starts_of
from adjudge.votes.column import (
    CodedColumn,
    Column,
    as_values,
    filled_rows,
    first_rows,
    is_constant_within,
    objects,
)
from adjudge.votes.ids import joint_ids, tidy_ids
from adjudge.votes.raw_table import RawTable
from adjudge.votes.schema import Schema
from adjudge.votes.spelling import as_number
from adjudge.votes.wording import listing, quoted

SENTENCE = (
    "item",
    *(word + end for end in ("id", "idx", "no", "") for word in ("sentence", "sent", "seq")),
    *("sequenceid", "sequence", "docid", "documentid", "doc", "document"),
)
POSITION = (
    "position",
    *(word + end for word in ("token", "word") for end in ("index", "idx", "no", "position", "id")),
    *("pos", "offset", "start"),
)
WORD = ("token", "word", "form", "tokens", "words", "text", "lemma")
PER_TOKEN = "tokens of "  # before the name of a folded column, which has a tuple for each sentence


def numbers_in(column: Column) -> NDArray[np.floating[Any]] | None:
    """The column as numbers, where every cell is one."""
    if column.distinct.dtype.kind in "iuf":
        values = column.distinct.astype(float)
    else:
        values = np.array([as_number(value) for value in as_values(column.distinct)], float)
    cells = np.append(values, np.nan)[column.codes]
    return None if np.isnan(cells).any() else cells


def fold_tokens(table: RawTable, schema: Schema) -> tuple[RawTable, Schema]:
    """A row for each sentence, or for each sentence and source, whose cells are tuples of tags."""
    ids, sentence = _sentences(table, schema)
    who = tidy_ids(table[schema.source], trim=table.textual) if schema.is_long else None
    if who is not None and (nameless := who.codes < 0).any():
        raise InputError(
            f"There is no source in {table.place(int(nameless.argmax()))}. Fill it in."
        )
    voters = None if who is None else who.codes.astype(np.intp)
    within = _positions(table, schema, sentence, voters, ids)
    width = int(within.max()) + 1
    found, token = numbered(sentence * width + within)
    lengths = np.bincount(found // width, minlength=len(ids))
    tokens = CodedColumn(token, np.arange(len(found)))

    n_sources = 1 if who is None else len(who.distinct)
    keys, vote = numbered(sentence * n_sources + (0 if voters is None else voters))
    of_vote, first = keys // n_sources, first_rows(vote, len(keys))
    cells = starts_of(lengths[of_vote])[vote] + token - starts_of(lengths)[sentence]
    columns = {name: _tuples(table, table[name], cells, lengths[of_vote]) for name in schema.voting}
    if schema.gold is not None:
        columns[schema.gold] = _tuples(table, table[schema.gold], token, lengths).take(of_vote)
    whole = CodedColumn(sentence, ids)
    for name in {*schema.item, schema.purpose, *schema.design} - {None}:
        columns[name] = table[name].take(filled_rows(table[name], whole)[of_vote])
    for name in {schema.source, schema.annotator} - {None}:
        columns[name] = table[name].take(first)

    word = next(iter(table.named(WORD)), None)
    places = Column(token - starts_of(lengths)[sentence])
    of_token = {"position": places if schema.qualifier is None else table[schema.qualifier]} | {
        "token" if name == word else str(name): table[name]
        for name in schema.details
        if is_constant_within(table[name], tokens)
    }
    details = {
        PER_TOKEN + name: _tuples(table, column, token, lengths).take(of_vote)
        for name, column in of_token.items()
    }
    numbers = (np.arange(len(table)) if table.numbers is None else table.numbers)[first]
    folded = replace(table, columns=columns | details, numbers=numbers, index=None)
    notes = (*schema.notes, f"Read a row per token, with the sentence from {listing(schema.item)}.")
    return folded, replace(schema, qualifier=None, details=tuple(details), notes=notes)


def _sentences(table: RawTable, schema: Schema) -> tuple[NDArray[Any], Ints]:
    """The sentences' ids, and the sentence of each row."""
    if not schema.item:
        raise InputError(
            f"There is a row per token in {table.origin}, but no column says which sentence "
            f"each is in: it has {listing(table.columns, 12)}. Name that column as `item`."
        )
    ids = tidy_ids(joint_ids([table[name] for name in schema.item]), trim=table.textual)
    # Some tables name the sentence on its first token only.
    named = np.maximum.accumulate(np.where(ids.codes >= 0, np.arange(len(table)), 0))
    if ids.codes[0] < 0:
        raise InputError(f"There is no sentence in {table.place(0)}. Fill it in.")
    return ids.distinct, ids.codes[named].astype(np.intp)


def _positions(
    table: RawTable, schema: Schema, sentence: Ints, voters: Ints | None, ids: NDArray[Any]
) -> Ints:
    """The order of the tokens within each sentence: by their positions, or else by their rows."""
    if schema.qualifier is not None:
        places = Column(np.asarray(numbers_in(table[schema.qualifier])))
        return places.distinct.argsort().argsort()[places.codes]
    for name in table.named(["position"]):
        odd = table[name].where(as_number(v) is None for v in as_values(table[name].distinct))
        row = int((odd | (table[name].codes < 0)).argmax())
        raise InputError(f"The position in {table.place(row)} is no number. Correct it.")
    if voters is None and (back := np.diff(sentence) < 0).any():
        row = int(back.argmax()) + 1
        raise InputError(
            f"The sentence {quoted(ids[sentence[row]])} starts again in {table.place(row)}. Add "
            "a column 'position', or name all the columns that identify a sentence in `item`."
        )
    vote = sentence if voters is None else sentence * (int(voters.max()) + 1) + voters
    order = np.argsort(vote, kind="stable")
    within = np.empty(len(vote), np.intp)
    within[order] = np.arange(len(vote)) - vote[order].searchsorted(vote[order])
    lasts = order[np.diff(vote[order], append=-1) != 0]
    longest = np.zeros(len(ids), np.intp)
    np.maximum.at(longest, sentence[lasts], within[lasts])
    if (short := within[lasts] < longest[sentence[lasts]]).any():
        raise InputError(
            f"The sources tag different numbers of tokens in the sentence "
            f"{quoted(ids[sentence[lasts[short][0]]])}. Add a column 'position'."
        )
    return within


def _tuples(table: RawTable, column: Column, cells: Ints, lengths: Ints) -> Column:
    """A column's values in tuples of these lengths, where `cells` gives each row's place."""
    placed, filled = np.full(lengths.sum(), -1), column.codes >= 0
    placed[cells[filled]] = column.codes[filled]
    if (clash := filled & (placed[cells] != column.codes)).any():
        row = int(clash.argmax())
        both = column.distinct[[column.codes[row], placed[cells[row]]]]
        raise InputError(
            f"The token in {table.place(row)} has both {listing(both)}. Remove one. If they are "
            "different tokens, name all the columns that identify a sentence in `item`; if they "
            "are different sources', name that column as `source`."
        )
    values = tuple(objects([*as_values(column.distinct), None])[placed].tolist())
    ends = pairwise([0, *lengths.cumsum().tolist()])
    return CodedColumn(np.arange(len(lengths)), objects(values[start:stop] for start, stop in ends))
