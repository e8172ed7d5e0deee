"""The layout of a table in parts, and its rows numbered and grouped by item."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.votes.column import (
    Column,
    code_type,
)
from adjudge.votes.inputs import Request, schema_for
from adjudge.votes.names import QUESTION
from adjudge.votes.partitioned.parts import Parts
from adjudge.votes.partitioned.regroup import find_shared, keyed, regroup
from adjudge.votes.partitioned.survey import Survey
from adjudge.votes.raw import on_question, unfit_index
from adjudge.votes.raw_table import RawTable
from adjudge.votes.schema import Schema

IMPLICIT = ("the index or position",)  # a name that no column has


def arrange(found: Survey, request: Request) -> tuple[Schema, Parts]:
    """The layout, and sheets that have no item in common."""
    specimen, n_rows = found.specimen, int(found.starts[-1])
    by_index = specimen.index is not None
    while True:
        layout = schema_for(specimen, request)
        questions = specimen.named(QUESTION) if layout.is_long else []
        details = tuple(name for name in layout.details if name in questions)
        used = replace(layout, item=layout.item or IMPLICIT, details=details)
        sheets = found.sheets.then(_narrowed, used, found.starts, by_index)
        if not layout.item and not by_index:
            return used, sheets
        rows = sheets.then(keyed, used.item)
        if any(specimen[name].distinct.dtype.kind not in "iu" for name in layout.item):
            rows = rows.then(_paired).keep("Hashing ids", lambda _: None)  # text hashes slowly
        scattered = len(layout.item) == 1 and layout.item[0] in found.scattered
        shared = None if scattered else find_shared(rows, n_rows, within_parts=not layout.is_long)
        if not layout.is_long and (shared is None or shared.has_ids):
            if not layout.item:
                # Row numbers may start again in each partition; any other index is meant as ids.
                if specimen.index is not None and specimen.index.dtype.kind not in "iu":
                    raise unfit_index()
                by_index = False
                continue
            # A column may have been taken for the ids only because the specimen shows no repeat.
            specimen = _with_a_repeat(specimen, layout.item)
            if schema_for(specimen, request) != layout:
                continue
        return used, regroup(rows, n_rows, shared)


def _narrowed(
    sheet: RawTable, number: int, layout: Schema, starts: NDArray[np.intp], by_index: bool
) -> RawTable:
    """The rows and columns that count, with each row's number in the whole."""
    places = np.arange(starts[number], starts[number + 1])
    if len(places) != len(sheet):
        raise changed()
    columns = {
        **sheet.columns,
        IMPLICIT[0]: Column(places if sheet.index is None or not by_index else sheet.index),
    }
    roles = (layout.source, layout.label, layout.gold, layout.purpose, *(layout.question or ())[:1])
    wanted = (*layout.item, *layout.sources, *layout.details, *(n for n in roles if n is not None))
    columns = {name: columns[name] for name in wanted}
    numbers = places.astype(code_type(int(starts[-1]))) + bool(sheet.files)  # files count from 1
    return on_question(
        replace(sheet, columns=columns, numbers=numbers, index=None, notes=()), layout
    )


def _paired(part: Any, number: int) -> tuple[Any, None]:
    return part, None


def _with_a_repeat(specimen: RawTable, item: tuple[Any, ...]) -> RawTable:
    rows = np.append(np.arange(len(specimen) - 1), max(len(specimen) - 2, 0))
    repeated = {name: specimen[name].take(rows) for name in item}
    return replace(specimen, columns={**specimen.columns, **repeated})


def changed() -> InputError:
    return InputError(
        "A partition came back with other rows, or in another order, when it was computed again. "
        "Write the frame to Parquet first, and label that."
    )
