"""From tags or offsets to spans that are in order, lie in their text, and have known types."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError
from adjudge.losses import Loss
from adjudge.losses.base import Ints
from adjudge.losses.batches import starts_of
from adjudge.tasks.outputs.panel import Outputs
from adjudge.tasks.outputs.spans import packed, unpacked
from adjudge.tasks.parsing.checks import MAX_TAGS, check_complete
from adjudge.tasks.parsing.inputs import OutputVotes, load_outputs
from adjudge.tasks.parsing.kinds import Kind
from adjudge.tasks.parsing.shown import ShownForm
from adjudge.tasks.parsing.span_cells import SpanParser
from adjudge.votes import Gold
from adjudge.votes.codebook import listed_classes
from adjudge.votes.gold import RawGold
from adjudge.votes.names import name_key
from adjudge.votes.options import ReadOptions
from adjudge.votes.wording import counted, listing, quoted

_TAG = re.compile(r"([BIESLU])[-_](.+)|([BI])", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class SpanVotes(OutputVotes):
    """Votes for spans.

    Attributes:
        n_tokens: Where spans came as tags, and so count tokens, how many each item has.
        texts: Where they count characters, each item's text, if it was given.
    """

    n_tokens: Ints | None = None
    texts: NDArray[Any] | None = None


def load_spans(
    votes: Any,
    gold: Any,
    loss: Loss,
    classes: Iterable[Any] | None,
    options: ReadOptions,
    **how: bool,
) -> SpanVotes:
    """As `load_outputs`. The `classes` are the types of the spans."""
    read = load_outputs(votes, gold, loss, None, {**options, "unlisted": None}, **how)
    found = _as_spans(read, listed_classes(classes), options)
    found = replace(found, read_gold=partial(_further_gold, read, found, options))
    if 2 * found.n_voted >= MAX_TAGS:
        raise InputError(
            f"There are {found.n_voted:,} types of span, and the limit is {MAX_TAGS // 2 - 1}. "
            "Check that each span is [start, end, type]."
        )
    return found if how.get("single") else _without_overlaps(found)


def _as_spans(read: OutputVotes, types: list[Any] | None, options: ReadOptions) -> SpanVotes:
    truth = read.truth.take(read.gold.answers)  # each answer is now checked against its own text
    read = replace(read, truth=truth, gold=replace(read.gold, answers=np.arange(len(truth))))
    found = SpanVotes(*(getattr(read, field.name) for field in fields(read)))
    found = _in_texts(found) if read.form.kind is Kind.SPANS else _from_tags(found)
    return found if types is None else _of_types(found, types, options)


def _further_gold(
    read: OutputVotes, found: SpanVotes, options: ReadOptions, more: RawGold
) -> tuple[Gold, Outputs]:
    """More answers take the same steps as the first, without the votes."""
    (gold, truth), panel = read.read_gold(more), read.panel
    if found.n_tokens is not None and not found.n_tokens[gold.rows].all():
        raise InputError("Nobody tagged this item, so its tokens are unknown. Give it as `gold`.")
    silent = replace(panel.take(gold.rows[:0]), sizes=np.zeros_like(panel.sizes))
    only_gold = replace(read, panel=silent, gold=gold, truth=truth)
    converted = _as_spans(only_gold, found.form.names, options)
    return converted.gold, converted.truth


def _from_tags(read: SpanVotes) -> SpanVotes:
    panel, known, tags = read.panel, read.gold.rows, read.form.names
    check_complete(panel.votes, read.items[panel.item], "the votes", read.form)
    parts = list(map(_tag_parts, tags))
    voted = sorted({name for _, name in parts[: read.n_voted] if name})
    types = list(dict.fromkeys([*voted, *(name for _, name in parts if name)]))
    n_tokens = np.zeros(len(panel), np.intp)
    n_tokens[known], n_tokens[panel.item] = read.truth.lengths, panel.votes.lengths
    return replace(
        read,
        panel=replace(panel, votes=_spans_of(panel.votes, parts, types)),
        truth=_spans_of(read.truth, parts, types),
        form=ShownForm(Kind.SPANS, types),
        n_voted=len(voted),
        n_tokens=n_tokens if read.lengths is None else read.lengths,
    )


def _tag_parts(tag: Any) -> tuple[str, str | None]:
    """The letter and the type. A type alone, as in the IO scheme, continues its span."""
    if str(tag) in ("O", "o"):
        return "O", None
    if str(tag).lstrip("-").isdigit():
        raise InputError(
            f"The tag {quoted(tag)} is a number, which does not say where a span starts or what "
            "lies outside. Give the tags by name, such as O, B-PER and I-PER."
        )
    found = _TAG.fullmatch(str(tag))
    return ((found[1] or found[3]).upper(), found[2] or "span") if found else ("I", str(tag))


def _spans_of(tags: Outputs, parts: Sequence[tuple[str, str | None]], types: list[str]) -> Outputs:
    """As conlleval reads tags: one that cannot continue a span opens one."""
    type_of = np.array([types.index(name) if name else -1 for _, name in parts], np.intp)
    opens, closes = (np.isin([p[0] for p in parts], list(some)) for some in ("BSU", "ELSU"))
    at = np.flatnonzero((type_of >= 0)[tags.codes])
    tag, owner = tags.codes[at], tags.lengths.cumsum().searchsorted(at, "right")
    place, is_first = at - starts_of(tags.lengths)[owner], opens[tag]
    is_first[1:] |= (np.diff(at) > 1) | (np.diff(type_of[tag]) != 0) | closes[tag[:-1]]
    is_first[:1] = True
    is_first |= place == 0
    values = packed(place[is_first], place[np.roll(is_first, -1)] + 1)
    lengths = np.bincount(owner[is_first], minlength=len(tags))
    return Outputs(type_of[tag[is_first]], values, lengths)


def _in_texts(read: SpanVotes) -> SpanVotes:
    assert isinstance(read.parser, SpanParser)
    columns = [cells for name, cells in read.details.items() if name_key(name) == "text"]
    texts = columns[0] if columns else np.full(read.n_items, None)
    sides = (read.panel.votes, read.panel.item), (read.truth, read.gold.rows)
    phrases = list(read.parser.phrases)
    (votes, n_trimmed), (truth, n_more) = (
        _placed(spans, texts[rows], read.items[rows], phrases) for spans, rows in sides
    )
    trimmed = [f"Trimmed blanks from {counted(n_trimmed + n_more, 'span')}."]
    return replace(
        read,
        panel=replace(read.panel, votes=votes),
        truth=truth,
        texts=texts,
        notes=(*read.notes, *(trimmed if n_trimmed + n_more else ())),
    )


def _placed(
    spans: Outputs, texts: NDArray[Any], items: NDArray[Any], phrases: list[str]
) -> tuple[Outputs, int]:
    """The spans in order, each once, without blanks at their ends; and how many had such blanks."""
    starts, ends = unpacked(spans)
    entries = zip(texts[spans.owner].tolist(), starts.tolist(), ends.tolist(), strict=True)
    odd = [
        entry
        for entry, (text, start, end) in enumerate(entries)
        if start < 0
        or (
            isinstance(text, str)
            and (end > len(text) or text[start].isspace() or text[end - 1].isspace())
        )
    ]
    source, values = [np.delete(np.arange(len(starts)), odd)], [np.delete(spans.values, odd)]
    for entry in odd:
        text, item = texts[spans.owner[entry]], items[spans.owner[entry]]
        if starts[entry] < 0:
            places = _occurrences(phrases[-1 - int(spans.values[entry])], text, item)
        else:
            places = _trimmed(starts[entry], ends[entry], text, item)
        source.append(np.full(len(places), entry))
        values.append(np.array(places, np.int64))
    origin = np.concatenate(source)
    keys = spans.codes[origin], np.concatenate(values), spans.owner[origin]
    order = np.lexsort(keys)
    order = order[np.any([np.diff(key[order], prepend=-1) != 0 for key in keys], axis=0)]
    lengths = np.bincount(keys[2][order], minlength=len(spans))
    return Outputs(keys[0][order], keys[1][order], lengths), int(np.sum(starts[odd] >= 0))


def _occurrences(phrase: str, text: Any, item: Any) -> list[int]:
    """Every place where the phrase stands as whole words; without one, every place."""
    if not isinstance(text, str):
        raise InputError(
            f"The item {quoted(item)} has no text in which to find {quoted(phrase)}. Give the "
            "votes a column 'text', or give the span's offsets."
        )
    words = r"\s+".join(map(re.escape, phrase.split()))
    found = list(re.finditer(rf"(?<!\w){words}(?!\w)", text)) or list(re.finditer(words, text))
    if not found:
        raise InputError(
            f"{quoted(phrase)} is not in the text of the item {quoted(item)}. Copy it exactly."
        )
    return [packed(*match.span()) for match in found]


def _trimmed(start: int, end: int, text: str, item: Any) -> list[int]:
    if end > len(text):
        raise InputError(
            f"A span of the item {quoted(item)} ends at {end:,}, but its text has "
            f"{counted(len(text), 'character')}. Give offsets in characters of that very text."
        )
    words = text[start:end]
    start, end = end - len(words.lstrip()), start + len(words.rstrip())
    return [packed(start, end)] if start < end else []


def _of_types(read: SpanVotes, listed: list[Any], options: ReadOptions) -> SpanVotes:
    """With `unlisted`, the job is about the listed types alone, in the gold too."""
    place = {str(name): code for code, name in enumerate(listed)}
    lookup = np.array([place.get(str(name), -1) for name in read.form.names], np.intp)
    others = [name for name in read.form.names if str(name) not in place]
    if others and options.get("unlisted") != "abstain":
        raise InputError(
            f"There are spans of the type {listing(others)}, but the classes are "
            f"{listing(listed, 10)}. Add it to `classes`, or set `unlisted` to 'abstain'.",
            {"To leave those spans out": {"unlisted": "abstain"}},
        )
    votes, truth = (
        replace(spans, codes=lookup[spans.codes]).keeping(lookup[spans.codes] >= 0)
        for spans in (read.panel.votes, read.truth)
    )
    n_left = (
        len(read.panel.votes.codes) + len(read.truth.codes) - len(votes.codes) - len(truth.codes)
    )
    left_out = [f"Left out {counted(n_left, 'span')} of the type {listing(others)}."]
    return replace(
        read,
        panel=replace(read.panel, votes=votes),
        truth=truth,
        form=ShownForm(Kind.SPANS, listed),
        n_voted=len(listed),
        notes=(*read.notes, *(left_out if others else ())),
    )


def _without_overlaps(read: SpanVotes) -> SpanVotes:
    """Where the spans of one vote overlap, the longest stay. The gold keeps all of its own."""
    votes = read.panel.votes
    (starts, ends), owner, firsts = unpacked(votes), votes.owner, starts_of(votes.lengths)
    overlaps = (starts[1:] < ends[:-1]) & (owner[1:] == owner[:-1])
    if not overlaps.any():
        return read
    is_kept = np.zeros(len(starts), bool)
    is_kept[~np.isin(owner, owner[1:][overlaps])] = True
    for vote in np.unique(owner[1:][overlaps]):
        own = slice(firsts[vote], firsts[vote] + votes.lengths[vote])
        for span in own.start + np.argsort(starts[own] - ends[own], kind="stable"):
            crosses = (starts[own] < ends[span]) & (starts[span] < ends[own])
            is_kept[span] = not (crosses & is_kept[own]).any()
    note = (
        f"Labels never overlap, so {counted(int(np.sum(~is_kept)), 'span')} gave way to a longer "
        "one of the same vote. For nested types, label each layer apart, with `classes` and "
        "`unlisted`."
    )
    panel = replace(read.panel, votes=votes.keeping(is_kept))
    return replace(read, panel=panel, notes=(*read.notes, note))
