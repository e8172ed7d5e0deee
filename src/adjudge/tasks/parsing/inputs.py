"""From the reader's raw votes and gold to sets, rankings or sequences in codes."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.io.load import open_input, paths_in
from adjudge.losses import Loss
from adjudge.losses.base import Ints
from adjudge.tasks.outputs.panel import Outputs, Panel
from adjudge.tasks.parsing import checks
from adjudge.tasks.parsing.cells import CellParser, ParsedCells, Thing
from adjudge.tasks.parsing.forms import OutputFormat, stacked_matrices
from adjudge.tasks.parsing.kinds import Kind, kind_of
from adjudge.tasks.parsing.shown import ShownForm
from adjudge.tasks.parsing.span_cells import SpanParser, holds_spans
from adjudge.tasks.parsing.tokens import PER_TOKEN
from adjudge.tasks.parsing.vocabulary import Vocabulary
from adjudge.votes import Gold, RawTable, RawVotes, Votes
from adjudge.votes.classes import refuse_kept_apart
from adjudge.votes.codebook import Numbered, listed_classes
from adjudge.votes.column import CodedColumn, Column, as_array, first_rows, objects, typed
from adjudge.votes.gold import RawGold
from adjudge.votes.inputs import RawInput, ReadRequest, from_input
from adjudge.votes.items import shown_columns
from adjudge.votes.matching import column_notes, encode_gold, gold_parts, locate
from adjudge.votes.options import ReadOptions, as_list
from adjudge.votes.schema import Schema, Tool
from adjudge.votes.spelling import class_key, class_keys
from adjudge.votes.wording import counted, listing


@dataclass(frozen=True, eq=False)
class OutputVotes:
    """Votes for outputs, with their gold, whose answers point into `truth`.

    Attributes:
        form: How outputs go back to the user.
        n_voted: How many of the labels the votes name, or the user lists. They come first.
        lengths: Where the votes came with a row per token, how many each item has.
        details: Other columns, with a value for each of those tokens, or else for each item.
        read_gold: Codes further answers, by row, which may hold no new label.
    """

    items: NDArray[Any]
    sources: NDArray[Any]
    panel: Panel
    gold: Gold
    truth: Outputs
    form: ShownForm
    n_voted: int
    lengths: Ints | None
    details: Mapping[str, NDArray[Any]]
    notes: tuple[str, ...]
    library: str
    paths: tuple[str, ...]
    read_gold: Callable[[RawGold], tuple[Gold, Outputs]]
    shown: tuple[str, ...]
    parser: CellParser
    tool: Tool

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
    parser, paths = _parser(loss, classes, options), paths_in(votes, gold, options.get("items"))
    votes, sources = stacked_matrices(votes)
    content, request = open_input(
        votes, gold, parser.listed, options, form=OutputFormat(parser), is_labels=single
    )
    if parser.kind is Kind.SPANS and not holds_spans(content, options):
        parser = CellParser(Kind.SEQUENCE, parser.silent, minus_one_abstains=True)
        request = replace(request, form=OutputFormat(parser))
    found, parsed = _read(content, request, parser, sources)
    if parser.kind is Kind.SPANS:
        checks.check_texts(found, request.given_gold)
    raw = found.votes if own_gold else replace(found.votes, answers=())
    drop = options.get("unlisted") == "abstain"
    vocabulary = Vocabulary(
        parser, parsed, textual=raw.textual, drop_unlisted=drop, is_open=new_labels
    )
    coded = vocabulary.encode(parsed, "the labels" if single else "the votes")
    if not vocabulary.n_voted and not single and parser.kind is not Kind.SPANS:
        raise InputError(f"No source names any label. Give votes, as {parser.kind.value}s.")
    if parser.kind is Kind.SET and not parser.listed:
        _refuse_twins(raw, parsed, vocabulary.names)
    panel = checks.as_panel(raw, parsed, coded, parser.kind, vocabulary.names)
    parts, notes = gold_parts(raw, found.gold)
    if vocabulary.left_out:
        notes.append(f"Read as no vote: {listing(vocabulary.left_out)}.")
    if parser.kind is Kind.SET and not single:
        notes += checks.blank_notes(panel, raw, are_silent="" in as_list(options.get("abstain")))
    if parsed.by_column and parser.kind is Kind.RANKING and not isinstance(votes, np.ndarray):
        notes.append("Read each list of numbers as the rank of each label, lowest first.")

    # Where the votes name their labels by numbers, so does the gold.
    numbered = not parsed.by_column and any(isinstance(word, int) for word in parsed.words)
    for_gold = replace(parser, by_column=not numbered)
    located = [_located(part, raw, for_gold, vocabulary, notes) for part in parts]
    notes += column_notes(answers for answers, _ in located)
    names = [name.value if isinstance(name, Thing) else name for name in vocabulary.names]
    first_rank = int(parser.kind is Kind.RANKING and np.fmin.reduce(coded.values, initial=2) == 1)
    form = ShownForm(
        parser.kind, names, vocabulary.n_voted if parsed.by_column else None, first_rank
    )
    known, truth = _merged(located, raw.items, panel, form)
    outline, vocabulary.is_final = RawVotes(raw.items, raw.sources, (), textual=True), True
    lengths, details, shown = _unfolded(raw, options)
    return OutputVotes(
        raw.items,
        raw.sources,
        panel,
        known,
        truth,
        form,
        vocabulary.n_voted,
        lengths,
        details,
        tuple(notes),
        raw.library,
        paths,
        partial(_further_gold, outline, for_gold, vocabulary, panel, form),
        shown,
        parser,
        (request.schema or Schema()).tool,
    )


def _parser(loss: Loss, classes: Iterable[Any] | None, options: ReadOptions) -> CellParser:
    kind = kind_of(loss)
    own = getattr(loss, "labels", None) or getattr(loss, "tags", None) or None
    listed = listed_classes(own if classes is None else classes)
    if own and listed != list(own):
        raise InputError("`classes` and the loss list different labels. List them in one place.")
    if options.get("unlisted") == "abstain" and listed is None:
        raise InputError("`unlisted` needs a list of `classes`. Give both, or neither.")
    declared = listed or [c for c in getattr(loss, "candidates", ()) if np.isscalar(c)]
    # Among outputs of an unknown kind, -1 is a number like any other.
    minus_one = bool(kind is not Kind.OTHER or declared) and -1 not in class_keys(declared)
    silent = class_keys(["", *as_list(options.get("abstain"))]) - class_keys(declared)
    if kind is Kind.SPANS:
        return SpanParser(kind, silent, minus_one_abstains=minus_one)
    return CellParser(
        kind, silent, None if kind is Kind.OTHER else listed, minus_one_abstains=minus_one
    )


def _read(
    content: Any, request: ReadRequest, parser: CellParser, sources: list[Any] | None
) -> tuple[RawInput, ParsedCells]:
    """The votes in the long shape, and what their cells say."""
    if isinstance(content, Votes):
        raise InputError(
            f"A Votes cannot hold {parser.kind.value}s. Give the path of the file, a frame in "
            "memory, or nested lists."
        )
    if isinstance(content, RawTable):
        found = from_input(*_with_gold_column(content, request, parser.kind))
        raw = found.votes.long()
        return replace(found, votes=raw), parser.column(raw.columns[0], textual=raw.textual)
    (n_items, n_sources), parsed = _from_nested(content, parser)
    rows, voters = np.divmod(np.arange(n_items * n_sources), max(n_sources, 1))
    names = np.arange(n_sources) if sources is None else typed(sources)
    cells = Column(parsed.which)
    return from_input(RawVotes(np.arange(n_items), names, (cells,), rows, voters), request), parsed


def _from_nested(votes: Any, parser: CellParser) -> tuple[tuple[int, int], ParsedCells]:
    """The numbers of items and sources, and the cells item by item."""
    form = f"Give items × sources, with a {parser.kind.value} or None in each place."
    votes = votes if isinstance(votes, list | tuple) else as_array(votes)
    if getattr(votes, "ndim", 1) == 0 or not len(votes) or getattr(votes, "size", 1) == 0:
        raise InputError(f"There are no votes. {form}")
    if isinstance(votes, np.ndarray) and votes.ndim == 3 and parser.is_matrix(votes):
        n, m, width = votes.shape
        parsed = parser.matrix(votes.reshape(n * m, width))
    else:
        if not all(isinstance(row, list | tuple | np.ndarray) for row in votes):
            raise InputError(f"The votes are not a list for each item. {form}")
        n, m = len(votes), len(votes[0])
        if (odd := next((i for i, row in enumerate(votes) if len(row) != m), None)) is not None:
            raise InputError(
                f"Item {odd} has {counted(len(votes[odd]), 'vote')}, and item 0 has {m}. {form}"
            )
        parsed = parser.column(parser.frozen(Column(objects(chain.from_iterable(votes)))))
    if m > max(100, 5 * n) and (parsed.which >= 0).all():
        raise InputError(
            f"The votes read as {counted(n, 'item')} from {m:,} sources, which seems the wrong "
            f"way round. {form} Or map each source's name to its votes."
        )
    return (n, m), parsed


def _with_gold_column(
    table: RawTable, request: ReadRequest, kind: Kind
) -> tuple[RawTable, ReadRequest]:
    """Gold with one tag for each row of a table of tokens is a column of that table."""
    part = request.gold[0] if kind is Kind.SEQUENCE and len(request.gold) == 1 else None
    if not isinstance(part, RawGold) or len(part.labels) != len(table) or part.labels.is_nested:
        return table, request
    if part.ids is not None and not np.array_equal(part.ids.cells, np.asarray(table.index)):
        return table, request
    rest = {name: column for name, column in table.columns.items() if name != part.name}
    return replace(table, columns={**rest, "gold": part.labels}), replace(request, gold=["gold"])


def _refuse_twins(raw: RawVotes, parsed: ParsedCells, names: list[Any]) -> None:
    """As for classes, two spellings of a label are one only where no source keeps them apart."""
    keys = list(map(class_key, parsed.words))
    if raw.voters is None or len(set(keys)) == len(keys):
        return
    cast = np.flatnonzero(parsed.which >= 0)
    votes = parsed.outputs.take(parsed.which[cast])
    pairs = zip(
        raw.sources[raw.voters[cast][votes.owner]], objects(parsed.words)[votes.codes], strict=True
    )
    refuse_kept_apart(Counter(pairs), names)


def _unfolded(
    raw: RawVotes, options: ReadOptions
) -> tuple[Ints | None, Mapping[str, NDArray[Any]], tuple[str, ...]]:
    """For a table of tokens, the length of each sentence and its details for each token."""
    if not any(name.startswith(PER_TOKEN) for name in raw.details):
        return None, raw.details, raw.shown
    lengths = np.array(list(map(len, raw.details[f"{PER_TOKEN}position"])), np.intp)
    details = {
        name.removeprefix(PER_TOKEN): typed(list(chain.from_iterable(cells)))
        if name.startswith(PER_TOKEN)
        else np.repeat(cells, lengths)
        for name, cells in raw.details.items()
    }
    shown = ("position", *shown_columns(details, {"show": options.get("show") or ()}), "token")
    return lengths, details, tuple(name for name in dict.fromkeys(shown) if name in details)


def _located(
    answers: RawGold, raw: RawVotes, parser: CellParser, vocabulary: Vocabulary, notes: list[str]
) -> tuple[RawGold, Outputs]:
    """The answers by row, and the output of each."""
    parsed = parser.column(parser.frozen(answers.labels), textual=raw.textual)
    coded = vocabulary.encode(parsed, answers.origin, is_gold=True)
    which = np.where(checks.says_something(coded, parser.kind)[parsed.which], parsed.which, -1)
    labels = CodedColumn(which, np.arange(len(coded)))
    found, remarks = locate(replace(answers, labels=labels), raw.items)
    notes += remarks
    may_be_empty = parser.kind is Kind.SET and coded.lengths.all() and answers.ids is not None
    if may_be_empty and 0 < (n_blank := int(np.count_nonzero(which < 0))) < len(which):
        notes.append(
            f"Left out {counted(n_blank, 'blank answer')} in {answers.origin}. For an item "
            "without labels, write 'none'."
        )
    assert found.rows is not None
    found = found.take(np.argsort(found.rows, kind="stable"))
    outputs = coded.take(found.labels.cells.astype(np.intp))
    kept, outputs = checks.assembled(np.asarray(found.rows), outputs, parser.kind)
    return found.take(kept), outputs


def _further_gold(
    raw: RawVotes,
    parser: CellParser,
    words: Vocabulary,
    panel: Panel,
    form: ShownForm,
    more: RawGold,
) -> tuple[Gold, Outputs]:
    located = _located(more.without_cannot_tell(), raw, parser, words, [])
    return _merged([located], raw.items, panel, form)


def _merged(
    parts: Sequence[tuple[RawGold, Outputs]], items: NDArray[Any], panel: Panel, form: ShownForm
) -> tuple[Gold, Outputs]:
    """The gold of all the parts, and its different outputs."""
    if not parts:
        return Gold(), Outputs.plain(np.empty(0, np.intp), np.empty(0, np.intp))
    for answers, outputs in parts:
        checks.check_complete(outputs, items[np.asarray(answers.rows)], answers.origin, form)
    truth = Outputs.joined([outputs for _, outputs in parts])
    alike = Column(truth.codes if form.kind is Kind.OTHER else form.texts(truth))
    ends = np.cumsum([len(outputs) for _, outputs in parts])[:-1]
    numbered = [
        replace(answers, labels=Column(codes))
        for (answers, _), codes in zip(parts, np.split(alike.codes, ends), strict=True)
    ]
    truth = truth.take(first_rows(alike.codes, len(alike.distinct)))
    shown = truth.values if form.kind is Kind.OTHER else alike.distinct
    known = encode_gold(numbered, Numbered(shown), items)
    checks.check_truth(panel.take(known.rows), truth.take(known.answers), items[known.rows], form)
    return known, truth
