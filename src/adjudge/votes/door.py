"""The way in: any votes and any gold that are in memory become `Votes`."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from adjudge.errors import InputError
from adjudge.votes import arrays, frames, names
from adjudge.votes.ballots import Ballots, from_sheet, from_votes
from adjudge.votes.classes import Codebook, find_classes, tally
from adjudge.votes.column import Codes, Column, as_values, objects
from adjudge.votes.encode import LeftOut, encode
from adjudge.votes.gold import Answers, answer_columns, as_answers, as_array, encode_gold, locate
from adjudge.votes.ids import find_ids, id_texts
from adjudge.votes.layout import Layout, decide_layout, gold_column, item_columns
from adjudge.votes.model import Gold, Votes
from adjudge.votes.options import ReadOptions, as_list
from adjudge.votes.sheet import Sheet, from_records
from adjudge.votes.spelling import DOUBTFUL, FAILURES, NULLS, class_key
from adjudge.votes.wording import counted, quoted


def admit(
    votes: Any, gold: Sequence[Any], classes: Iterable[Any] | None, options: ReadOptions
) -> Votes:
    """Votes, with gold from any number of places. A text among the gold names a column."""
    listed = listed_classes(classes)
    if isinstance(votes, Votes):
        if not gold and listed is None and options.get("abstain") is None:
            return votes
        votes = from_votes(votes)
    if (sheet := as_sheet(votes)) is not None:
        return _admit_sheet(sheet, gold, listed, options)
    ballots = votes if isinstance(votes, Ballots) else arrays.from_array(votes, listed)
    return finish(ballots, [_beside(ballots, part) for part in gold], listed, options)


def admit_labels(
    labels: Any, gold: Sequence[Any], classes: Iterable[Any] | None, options: ReadOptions
) -> Votes:
    """Finished labels as the votes of one source."""
    listed = listed_classes(classes)
    if isinstance(labels, Votes | Ballots):
        return admit(labels, gold, listed, options)
    if isinstance(labels, Mapping) and isinstance(labels.get("label"), list | tuple | np.ndarray):
        labels = as_sheet(labels)
    if isinstance(labels, Sheet) or frames.is_frame(labels):
        sheet = labels if isinstance(labels, Sheet) else frames.from_frame(labels)
        layout = _labels_layout(sheet, _named_column(gold), options)
        ballots, rows = from_sheet(sheet, layout)
        given = [
            _for_sheet(part, sheet, layout, ballots, rows)
            for part in gold
            if not isinstance(part, str)
        ]
        return finish(ballots, given, listed, options)
    made = as_answers(labels, origin="the labels")
    if not len(made.labels):
        raise InputError("There are no labels. Give one for each item.")
    if made.ids is None:
        cells = made.labels.cells[:, None]
        ballots = replace(arrays.from_array(cells, listed), sources=objects(["label"]))
    else:
        sheet = Sheet({"item": made.ids, "label": made.labels}, "the labels")
        ballots = from_sheet(sheet, Layout(("item",), ("label",)))[0]
    return finish(ballots, [_beside(ballots, part) for part in gold], listed, options)


def listed_classes(classes: Iterable[Any] | None) -> list[Any] | None:
    if classes is None:
        return None
    if not isinstance(classes, Iterable) or not (listed := as_values(Codebook(classes).classes)):
        raise InputError(f"`classes` is {quoted(classes)}. List them, such as [0, 1] or range(5).")
    return listed


def as_sheet(votes: Any) -> Sheet | None:
    """Frames, mappings of columns and lists of records as a sheet; None for anything else."""
    if isinstance(votes, Sheet):
        return votes
    if frames.is_pandas_series(votes):
        votes = votes.to_frame("label" if votes.name is None else votes.name)
    if frames.is_frame(votes) and not isinstance(votes, Ballots):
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
    return Sheet({name: Column(array) for name, array in cells.items()})


def finish(
    ballots: Ballots, given: Sequence[Answers], classes: Sequence[Any] | None, options: ReadOptions
) -> Votes:
    """Settle the classes, and encode the votes and the gold."""
    votes = tally(ballots.columns) if classes is None else {}
    codebook, located, notes = settle(
        ballots, given, classes, options, votes, lambda part: locate(part, ballots.items)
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


def settle(
    ballots: Ballots,
    given: Sequence[Answers],
    classes: Sequence[Any] | None,
    options: ReadOptions,
    votes: Mapping[Any, int],
    place: Callable[[Answers], tuple[Answers, list[str]]],
) -> tuple[Codebook, list[Answers], list[str]]:
    """The classes, the gold by row, and notes, given the votes' tally and a finder of items."""
    notes, abstain = list(ballots.notes), options.get("abstain")
    if options.get("unlisted") == "abstain" and classes is None:
        raise InputError("`unlisted` needs a list of `classes`. Give both, or neither.")
    own = ballots.answers
    if own and any(part.is_aligned for part in given):
        notes.append(f"The given gold takes the place of {own[0].origin}.")
        own = ()
    declared = {class_key(value) for value in (ballots.known if classes is None else classes)}
    unknown = unknown_keys(ballots.known if classes is None else classes, options)
    voted = {class_key(value) for value in votes}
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
            known=[
                c for c in ballots.known if class_key(c) not in map(class_key, as_list(abstain))
            ],
            vouched=vouched,
            textual=ballots.textual,
        )
        notes += remarks
    else:
        codebook = Codebook(classes, abstain)
    return codebook, located, notes


def unknown_keys(declared: Iterable[Any], options: ReadOptions) -> frozenset[Hashable]:
    """The values that, in gold, mean that the answer is unknown."""
    abstain = {class_key(value) for value in as_list(options.get("abstain"))}
    return (NULLS | FAILURES | abstain) - {class_key(value) for value in declared}


def closing_notes(
    notes: list[str], left_out: LeftOut, ballots: Ballots, given: Sequence[Answers], gold: Gold
) -> tuple[str, ...]:
    notes, own = [*notes, *left_out.notes(ballots.sources)], ballots.answers
    used = own and len(gold) and not any(part.is_aligned for part in given)
    if used and own[0].origin.startswith("the column"):
        notes.append(f"Read known answers from {own[0].origin}.")
    return tuple(dict.fromkeys(notes))


def _minus_one_is_unknown(part: Answers, ballots: Ballots, voted: set[Hashable]) -> bool:
    if ballots.minus_one_abstains or -1 not in part.class_keys():
        return ballots.minus_one_abstains
    if part.is_aligned and -1 in voted and part.labels.codes.min() >= 0:
        raise InputError(
            "-1 stands in both the votes and the gold, where it could be a class or could mean "
            "no answer. If it is a class, list all the `classes`, and mark unknown gold with "
            "None. If it means no answer, give it as `abstain`."
        )
    return part.is_aligned and -1 not in voted


def _vouched(part: Answers, found: Answers, voted: set[Hashable], n_items: int) -> set[Hashable]:
    """Doubtful values that are answers, since this gold has another way to say "unknown"."""
    doubtful = found.class_keys() & DOUBTFUL
    if not doubtful or (part.labels.codes < 0).any():
        return doubtful
    assert found.rows is not None
    return doubtful & voted if len(np.unique(found.rows)) < n_items else set()


def _named_column(gold: Sequence[Any]) -> str | None:
    columns = [part for part in gold if isinstance(part, str)]
    if len(columns) > 1:
        raise InputError(f"`gold` names {counted(len(columns), 'column')}. Name one.")
    return columns[0] if columns else None


def _beside(ballots: Ballots, gold: Any) -> Answers:
    """Gold for votes that have no table behind them, though they may have details."""
    if not isinstance(gold, str):
        return as_answers(gold)
    if gold in ballots.details:
        return Answers(Column(ballots.details[gold]), f"the column {quoted(gold)}")
    if ballots.answers and names.name_key(gold) in names.GOLD:
        return ballots.answers[0]
    raise InputError(f"`gold` is {quoted(gold)}, but there is no such file or column.")


def _admit_sheet(
    sheet: Sheet, gold: Sequence[Any], classes: list[Any] | None, options: ReadOptions
) -> Votes:
    parts = [part for part in gold if not isinstance(part, str)]
    # A series that was cut from this very frame must not vote as well.
    withheld = [part.name for part in parts if _is_cut_from(part, sheet)]
    layout = layout_for(sheet, gold, classes, options, withheld)
    ballots, rows = from_sheet(sheet, layout)
    given = [_for_sheet(part, sheet, layout, ballots, rows) for part in parts]
    if layout.gold in withheld:
        ballots = replace(ballots, answers=())
    return finish(ballots, given, classes, options)


def layout_for(
    sheet: Sheet,
    gold: Sequence[Any],
    classes: list[Any] | None,
    options: ReadOptions,
    withheld: Sequence[Any] = (),
) -> Layout:
    """The layout of a table that comes with this gold."""
    return decide_layout(
        sheet,
        options,
        gold=_named_column(gold),
        classes=classes,
        answers=[value for part in gold if not isinstance(part, str) for value in _glimpse(part)],
        withheld=withheld,
    )


def _is_cut_from(gold: Any, sheet: Sheet) -> bool:
    """Whether the gold is a series with the name and the values of one of the columns."""
    if not frames.library_of(gold) or frames.is_frame(gold):
        return False
    if (name := getattr(gold, "name", None)) is None or name not in sheet.columns:
        return False
    given, own = frames.series_column(gold), sheet[name]
    if frames.is_pandas_series(gold) and sheet.index is not None:
        index = frames.index_ids(gold.index)
        if not np.array_equal(index, sheet.index):
            rows = find_ids(index, sheet.index)
            own = own.take(rows[rows >= 0])
    if len(own) != len(given):
        return False
    filled = given.codes >= 0
    return id_texts(given.cells[filled]) == id_texts(own.cells[filled])


def _glimpse(gold: Any) -> list[Any]:
    """Some of the gold's values, before it is known what the votes call their ids."""
    try:
        return as_values(as_answers(gold).labels.distinct[:1_000])
    except InputError:
        return []  # it may yet make sense; if not, the error comes again


def _for_sheet(gold: Any, sheet: Sheet, layout: Layout, ballots: Ballots, rows: Codes) -> Answers:
    """Gold for a table. A Series that was cut from the frame follows its rows, not its ids."""
    answers = as_answers(gold, layout.item)
    if not frames.is_pandas_series(gold) or sheet.index is None or len(rows) != len(sheet):
        return answers
    if not layout.item or gold.index.names != [None] or answers.ids is None:
        return answers
    ids = answers.ids.cells
    same_index = np.array_equal(ids, sheet.index)
    places = np.arange(len(sheet)) if same_index else find_ids(ids, sheet.index)
    by_id = find_ids(ids, ballots.items)
    if (places < 0).any() or np.array_equal(rows[places], by_id):
        return answers
    if _is_cut_from(gold, sheet) or (by_id < 0).all() or (same_index and (by_id < 0).any()):
        return replace(answers, ids=None, rows=rows[places])
    if same_index:
        raise InputError(
            f"The gold's index could be the frame's rows or the ids in {quoted(layout.item[0])}. "
            "Give gold.to_numpy() for rows, or gold.to_dict() for ids."
        )
    return answers


def _labels_layout(sheet: Sheet, gold: Any, options: ReadOptions) -> Layout:
    if not len(sheet):
        raise InputError(f"There are no rows in {sheet.origin}. Give a label for each item.")
    item = [sheet.require(name, "item") for name in as_list(options.get("item"))]
    label = None if options.get("label") is None else sheet.require(options["label"], "label")
    gold = gold_column(sheet, gold, taken=[*item, label])
    rest = {name: column for name, column in sheet.columns.items() if name != gold}
    wanted = names.LABEL if label is None else [names.name_key(label)]
    # Without a column of ids, the labels go by position.
    index = np.arange(len(sheet)) if sheet.index is None else sheet.index
    found, guess = answer_columns(replace(sheet, columns=rest, index=index), item, wanted)
    item, label = item or found, guess if label is None else label
    if found and not (options.get("item") or sheet.named(names.ITEM) or sheet.levels):
        item = list(item_columns(sheet, [name for name in rest if name != label]))
    details = tuple(name for name in rest if name not in (*item, label))
    return Layout(tuple(item), (label,), gold=gold, details=details)
