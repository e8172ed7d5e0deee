"""Tables with a row per token, or per token and source."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.losses.base import Ints
from adjudge.losses.batches import numbered, starts_of
from adjudge.tasks.outputs.panel import Outputs
from adjudge.tasks.parsing.cells import Said
from adjudge.tasks.parsing.columns import numeric
from adjudge.votes import names
from adjudge.votes.column import CodedColumn, Column, as_values, first_rows
from adjudge.votes.ids import joint_ids, tidy_ids
from adjudge.votes.options import ReadOptions, as_list
from adjudge.votes.raw_table import RawTable
from adjudge.votes.spelling import as_number
from adjudge.votes.wording import listing, quoted

_SENTENCE = (
    "item",
    *(
        word + end
        for end in ("id", "idx", "no")
        for word in ("sentence", "sent", "sequence", "seq")
    ),
    *("sentence", "sent", "sequence", "seq"),
    *(name for name in names.ITEM[1:] if name not in names.ROW_NUMBERS),
    *("doc", "document"),
)
_POSITION = (
    "position",
    *(word + end for word in ("token", "word") for end in ("index", "idx", "no", "position", "id")),
    *("pos", "offset", "start"),
)


def id_columns(sheet: RawTable, options: ReadOptions) -> tuple[list[Any], Any]:
    """The columns that tell the sentence, and the one that tells a token's place in it."""
    item = [sheet.require(name, "item") for name in as_list(options.get("item"))]
    item = item or sheet.named(_SENTENCE)[:1]
    places = (name for name in sheet.named(_POSITION) if name not in item)
    return item, next((name for name in places if numeric(sheet[name]) is not None), None)


@dataclass(frozen=True, eq=False)
class TokenTable:
    """Where each row of a sheet stands.

    Attributes:
        sentence: The item of each row.
        token: The token of each row, numbered through all the items.
        lengths: How many tokens each item has.
    """

    sheet: RawTable
    items: NDArray[Any]
    sentence: Ints
    token: Ints
    lengths: Ints

    @classmethod
    def of(
        cls, sheet: RawTable, item: list[Any], position: Any, voters: Ints | None
    ) -> "TokenTable":
        if not item:
            raise InputError(
                f"There is a row per token in {sheet.origin}, but no column says which sentence "
                f"each is in: it has {listing(sheet.columns, 12)}. Name that column as `item`."
            )
        ids = tidy_ids(joint_ids([sheet[name] for name in item]), trim=sheet.textual)
        # Some tables name the sentence on its first token only.
        named = np.maximum.accumulate(np.where(ids.codes >= 0, np.arange(len(sheet)), 0))
        sentence = ids.codes[named].astype(np.intp)
        if sentence[0] < 0:
            raise InputError(f"There is no sentence in {sheet.place(0)}. Fill it in.")
        for name in sheet.named(["position"]) if position is None else ():
            odd = sheet[name].where(as_number(v) is None for v in as_values(sheet[name].distinct))
            row = int((odd | (sheet[name].codes < 0)).argmax())
            raise InputError(f"The position in {sheet.place(row)} is no number. Correct it.")
        if position is not None:
            places = Column(np.asarray(numeric(sheet[position])))
            within = places.distinct.argsort().argsort()[places.codes]
        else:
            within = _in_order(sheet, sentence, voters, ids.distinct)
        width = int(within.max()) + 1
        found, token = numbered(sentence * width + within)
        lengths = np.bincount(found // width, minlength=len(ids.distinct))
        return cls(sheet, ids.distinct, sentence, token, lengths)

    def per_token(self, column: Column) -> Column:
        """The column's value for each token, on which its rows must agree."""
        return CodedColumn(self._placed(column, self.token, self.lengths.sum()), column.distinct)

    def first_of(self, column: Column) -> Column:
        """The column's value on the first row of each token."""
        return column.take(first_rows(self.token, int(self.lengths.sum())))

    def said(self, column: Column) -> Said:
        """An output for each item."""
        codes = self.per_token(column).codes.astype(np.intp)
        outputs = Outputs.plain(codes, self.lengths)
        return Said(outputs, as_values(column.distinct), np.arange(len(self.items)))

    def said_by(self, column: Column, voters: Ints, n_sources: int) -> tuple[Ints, Ints, Said]:
        """The item and source of each vote, and what they say."""
        found, vote = numbered(self.sentence * n_sources + voters)
        rows, voters = np.divmod(found, n_sources)
        lengths = self.lengths[rows]
        cells = starts_of(lengths)[vote] + self.token - starts_of(self.lengths)[self.sentence]
        outputs = Outputs.plain(self._placed(column, cells, lengths.sum()), lengths)
        return rows, voters, Said(outputs, as_values(column.distinct), np.arange(len(found)))

    def _placed(self, column: Column, cells: Ints, size: int) -> Ints:
        placed, filled = np.full(size, -1), column.codes >= 0
        placed[cells[filled]] = column.codes[filled]
        if (clash := filled & (placed[cells] != column.codes)).any():
            row = int(clash.argmax())
            both = column.distinct[[column.codes[row], placed[cells[row]]]]
            raise InputError(
                f"The token in {self.sheet.place(row)} has both {listing(both)}. Remove one. If "
                "they are different tokens, name all the columns that identify a sentence in "
                "`item`; if they are different sources', name that column as `source`."
            )
        return placed


def _in_order(sheet: RawTable, sentence: Ints, voters: Ints | None, items: NDArray[Any]) -> Ints:
    """Without a column of positions, the order of the rows gives them."""
    if voters is None and (back := np.diff(sentence) < 0).any():
        row = int(back.argmax()) + 1
        raise InputError(
            f"The sentence {quoted(items[sentence[row]])} starts again in {sheet.place(row)}. Add "
            "a column 'position', or name all the columns that identify a sentence in `item`."
        )
    vote = sentence if voters is None else sentence * (int(voters.max()) + 1) + voters
    order = np.argsort(vote, kind="stable")
    within = np.empty(len(vote), np.intp)
    within[order] = np.arange(len(vote)) - vote[order].searchsorted(vote[order])
    lasts = order[np.diff(vote[order], append=-1) != 0]
    longest = np.zeros(len(items), np.intp)
    np.maximum.at(longest, sentence[lasts], within[lasts])
    if (short := within[lasts] < longest[sentence[lasts]]).any():
        raise InputError(
            f"The sources tag different numbers of tokens in the sentence "
            f"{quoted(items[sentence[lasts[short][0]]])}. Add a column 'position'."
        )
    return within


def stacked(parts: list[Said]) -> Said:
    """Several columns' outputs end to end."""
    words = np.cumsum([0, *(len(part.words) for part in parts)])
    outputs = [
        replace(
            part.outputs, codes=np.where(part.outputs.codes < 0, -1, part.outputs.codes + start)
        )
        for part, start in zip(parts, words, strict=False)
    ]
    joined = Outputs.joined(outputs)
    return Said(joined, [word for part in parts for word in part.words], np.arange(len(joined)))
