"""Outputs put in order, and refused where they cannot be what they are said to be."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.losses.base import Ints
from adjudge.losses.batches import starts_of
from adjudge.tasks.outputs.panel import Outputs, Panel
from adjudge.tasks.outputs.rankings import candidates
from adjudge.tasks.parsing.cells import ParsedCells
from adjudge.tasks.parsing.kinds import Kind
from adjudge.tasks.parsing.shown import ShownForm
from adjudge.votes.column import as_values
from adjudge.votes.ids import find_ids
from adjudge.votes.inputs import RawInput
from adjudge.votes.raw import RawVotes
from adjudge.votes.raw_table import RawTable
from adjudge.votes.wording import counted, quoted

MAX_RANKED, MAX_NAMED, MAX_TAGS = 500, 500, 1_000  # the first two for one item


def says_something(outputs: Outputs, kind: Kind) -> NDArray[np.bool_]:
    """Which outputs are answers, and last False, for the cells that have none."""
    if kind in (Kind.SET, Kind.SPANS, Kind.OTHER):
        return np.append(np.ones(len(outputs), bool), False)
    filled = (outputs.codes >= 0) & ~np.isnan(outputs.values)
    return np.append(np.bincount(outputs.owner, filled, len(outputs)) > 0, False)


def assembled(keys: Ints, outputs: Outputs, kind: Kind) -> tuple[Ints, Outputs]:
    """Outputs in order of their keys. Rows that each name one label add up to one output.

    Returns the first row of each output too. Labels come in the order of their codes.
    """
    if kind not in (Kind.SET, Kind.RANKING):
        return np.arange(len(keys)), outputs
    kept = np.arange(len(keys))
    if outputs.lengths.max(initial=0) <= 1 and len(keys):
        kept = np.flatnonzero(np.diff(keys, prepend=-1))
        outputs = Outputs(outputs.codes, outputs.values, np.add.reduceat(outputs.lengths, kept))
    labels = outputs.keys(int(outputs.codes.max(initial=0)) + 1)
    if (np.diff(labels) > 0).all():
        return kept, outputs
    order = np.argsort(labels, kind="stable")
    outputs = Outputs(outputs.codes[order], outputs.values[order], outputs.lengths)
    # A label that is named twice keeps its first place.
    return kept, outputs.keeping(np.diff(labels[order], prepend=-1) > 0)


def as_panel(
    raw: RawVotes, parsed: ParsedCells, coded: Outputs, kind: Kind, names: list[Any]
) -> Panel:
    """The votes by item and source. A vote may be repeated, but not contradicted."""
    assert raw.rows is not None and raw.voters is not None
    n, m, which = len(raw.items), len(raw.sources), parsed.which
    cells = np.flatnonzero(says_something(coded, kind)[which])
    keys = raw.rows[cells].astype(np.intp) * m + raw.voters[cells]
    order = np.argsort(keys, kind="stable")
    keys, which = keys[order], which[cells[order]]
    fresh = (np.diff(keys, prepend=-1) > 0) | (np.diff(which, prepend=-1) != 0)
    kept, votes = assembled(keys[fresh], coded.take(which[fresh]), kind)
    rows, voters = np.divmod(keys[fresh][kept], max(m, 1))
    if (again := (np.diff(rows) == 0) & (np.diff(voters) == 0)).any():
        at = again.argmax()
        raise InputError(
            f"The source {quoted(raw.sources[voters[at]])} gives two {kind.value}s for the item "
            f"{quoted(raw.items[rows[at]])}. Remove one. If they are about different things, "
            "name all the columns that identify an item in `item`."
        )
    panel = Panel(votes, voters, np.bincount(rows, minlength=n), m)
    if kind is Kind.SEQUENCE:
        _check_sequences(panel, raw, names)
    elif kind in (Kind.SET, Kind.RANKING):
        _check_sizes(panel, raw, kind)
    is_full = len(votes) >= 20 and min(len(names), m) > 1 and (votes.lengths == len(names)).all()
    if kind is Kind.SET and is_full and (votes.values == 1).all() and not parsed.by_column:
        raise InputError(
            "Every vote names every label. If another column says whether each label applies, "
            "call it 'value', and the column of labels 'tag'."
        )
    return panel


def _check_sequences(panel: Panel, raw: RawVotes, names: list[Any]) -> None:
    if len(names) > MAX_TAGS:
        raise InputError(
            f"There are {len(names):,} different tags, and the limit is {MAX_TAGS:,}. If some are "
            "words, name the columns of tags with `sources` or `label`."
        )
    lengths, first = panel.votes.lengths, starts_of(panel.sizes)[panel.item]
    if (odd := lengths != lengths[first]).any():
        one, other = first[odd.argmax()], odd.argmax()
        raise InputError(
            f"For the item {quoted(raw.items[panel.item[one]])}, the source "
            f"{quoted(raw.sources[panel.voters[one]])} gives {counted(lengths[one], 'tag')} and "
            f"{quoted(raw.sources[panel.voters[other]])} gives {lengths[other]}. Give one for "
            "each token, with None for no vote."
        )
    only_spans = names and all(str(name)[:2].upper() in ("B-", "I-") for name in names)
    if only_spans and (panel.votes.codes < 0).any():
        raise InputError(
            "No source ever says 'O', and a blank means no vote. Write 'O' outside the spans."
        )


def _check_sizes(panel: Panel, raw: RawVotes, kind: Kind) -> None:
    most = MAX_RANKED if kind is Kind.RANKING else MAX_NAMED
    if np.bincount(panel.item, panel.votes.lengths).max(initial=0) <= most:
        return
    sizes = candidates(panel).lengths
    if sizes.max() > most:
        raise InputError(
            f"The votes name {sizes.max():,} labels for the item "
            f"{quoted(raw.items[sizes.argmax()])}, and the limit is {most}. Keep each source's "
            "top labels only."
        )


def blank_notes(panel: Panel, raw: RawVotes, *, are_silent: bool) -> list[str]:
    """Joining no labels gives a blank, so among sets a blank may be an empty set or no vote.

    The reading matters where items really have no label, and then all their votes are blank.
    """
    n, n_blank = len(panel), len(panel) * panel.n_sources - len(panel.voters)
    as_text = all(isinstance(cell, str) for cell in raw.columns[0].distinct[:100].tolist())
    if are_silent or not as_text or not n_blank or (panel.votes.lengths == 0).any():
        return []
    n_bare = int(np.count_nonzero(panel.sizes == 0))
    by_chance = n * np.prod(1 - np.bincount(panel.voters, minlength=panel.n_sources) / n)
    if n_bare > 3 * by_chance + 5 and n_blank > n_bare * panel.n_sources:
        raise InputError(
            f"A blank could mean no vote or no label, and {n_bare:,} items have nothing but "
            "blanks. Where a source found no label, write 'none'. If blanks are no votes, give "
            "'' as `abstain`."
        )
    if n_blank > len(panel.voters):  # as in a crowd, where each source sees few items
        return []
    return ["A blank or missing vote was read as no vote. Write 'none' for a set without labels."]


def check_complete(outputs: Outputs, items: NDArray[Any], origin: str, form: ShownForm) -> None:
    """Known answers and finished labels leave nothing open."""
    if form.kind is Kind.OTHER:
        return
    gaps = (outputs.codes < 0) | np.isnan(outputs.values)
    fault, remedy = "has a token without a tag", "Tag every token"
    if form.kind is Kind.SET:
        gaps, fault = outputs.values % 1 != 0, "has a label that is neither in nor out"
        remedy = "Mark every label 0 or 1"
    if form.kind is Kind.RANKING:
        order = np.lexsort((outputs.values, outputs.owner))
        gaps[order[1:]] |= (np.diff(outputs.values[order]) == 0) & (np.diff(outputs.owner) == 0)
        fault, remedy = "has a tie, or a label without a rank", "Give every label its own rank"
    if gaps.any():
        item = quoted(items[outputs.owner[gaps.argmax()]])
        raise InputError(f"The item {item} {fault} in {origin}. {remedy}, or leave the item out.")


def check_truth(known: Panel, truth: Outputs, items: NDArray[Any], form: ShownForm) -> None:
    """The gold must speak of the same tokens, or labels, as the votes."""
    if (
        form.kind is Kind.SEQUENCE
        and (odd := known.votes.lengths != truth.lengths[known.item]).any()
    ):
        item = known.item[odd.argmax()]
        raise InputError(
            f"The item {quoted(items[item])} has {counted(truth.lengths[item], 'tag')} in the gold "
            f"and {known.votes.lengths[odd.argmax()]} in the votes. Give one for each token."
        )
    if form.kind is Kind.RANKING:
        ranked, width = candidates(known), len(form.names)
        if (left := ~np.isin(ranked.keys(width), truth.keys(width))).any():
            at = left.argmax()
            raise InputError(
                f"The gold for the item {quoted(items[ranked.owner[at]])} leaves out "
                f"{quoted(form.names[ranked.codes[at]])}, which is ranked there. Rank all of an "
                "item's labels."
            )


def check_texts(found: RawInput, given: Sequence[Any]) -> None:
    """Tools number their items afresh in each project, so gold's ids may stand for other texts."""
    if not given or (texts := found.votes.details.get("text")) is None:
        return
    for table, gold in zip(given, found.gold[-len(given) :], strict=True):
        if not isinstance(table, RawTable) or "text" not in table.columns or gold.ids is None:
            continue
        rows = find_ids(gold.ids.cells, found.votes.items)
        for row, text in zip(rows.tolist(), as_values(table["text"].cells), strict=True):
            # A spreadsheet may rewrite blanks, and cuts long cells short.
            if row >= 0 and text and str(text).split()[:100] != str(texts[row]).split()[:100]:
                raise InputError(
                    f"The item {quoted(found.votes.items[row])} has another text in {table.origin} "
                    "than among the votes. Use the same ids, or match the items by their text.",
                    {"To match them by their text": {"item": "text"}},
                )
