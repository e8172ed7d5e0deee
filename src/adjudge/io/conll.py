"""CoNLL files: a line for each token, with its tag last, and a blank line after each sentence."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from adjudge.errors import InputError
from adjudge.losses.batches import owners, positions, starts_of
from adjudge.votes.column import CodedColumn, Column, objects
from adjudge.votes.raw_table import RawTable
from adjudge.votes.wording import counted, quoted

SUFFIXES = (".conll", ".bio", ".iob", ".iob2")
_TAG = r"(?:O|[BIESLU]-\S+)"
_TAGGED = re.compile(rf"\S.*[ \t]{_TAG}")
_BREAK = re.compile(r"[\t\r\n]")
_COMMENT = re.compile(r"-DOCSTART-|# \S+ =|# (?!.*[ \t]?\b" + _TAG + "$)\\S+ ")


def is_conll(text: str, name: str) -> bool:
    """Whether the name says so, or the first lines all end in a tag, so that none is a header."""
    lines = (line.strip() for line in text[:20_000].splitlines()[:-1])
    tokens = [line for line in lines if line and not _COMMENT.match(line)]
    return name.endswith(SUFFIXES) or (bool(tokens) and all(map(_TAGGED.fullmatch, tokens)))


def read_conll(text: str, origin: str) -> RawTable:
    """A row for each token. A sentence's id is a hash of its tokens, so files need no one order."""
    rows, numbers, lengths, n_skipped = [], [], [0], 0
    for number, line in enumerate(text.split("\n"), 1):
        if not (line := line.strip(" \r")).strip():
            lengths.append(0)
        elif line[0] in "#-" and _COMMENT.match(line):
            n_skipped += 1
        else:
            rows.append(line.split("\t") if "\t" in line else [*filter(None, line.split(" "))])
            numbers.append(number)
            lengths[-1] += 1
    widths = np.fromiter(map(len, rows), np.intp)
    if not rows:
        raise InputError(f"There are no tokens in {origin}. Export it again.")
    if (odd := (widths != widths[0]) | (widths < 2)).any():
        raise InputError(
            f"Line {numbers[odd.argmax()]} of {origin} has {counted(widths[odd.argmax()], 'field')}"
            f", and line {numbers[0]} has {widths[0]}. Give every token the same fields, with the "
            "token first and its tag last."
        )
    tokens, tags = (Column(objects(map(itemgetter(at), rows))) for at in (0, -1))
    if widths[0] > 2:
        _refuse_two_taggers(set(map(itemgetter(-2), rows)), tags, origin)
    sizes = np.array([length for length in lengths if length], np.intp)
    ids = objects(_ids(np.split(tokens.cells, starts_of(sizes)[1:])))
    columns = {
        "item": CodedColumn(owners(sizes), ids),
        "position": Column(positions(sizes)),
        "token": tokens,
        "tag": tags,
    }
    skipped = (f"Left out {counted(n_skipped, 'line')} of comments or -DOCSTART-.",)
    notes = skipped if n_skipped else ()
    return RawTable(columns, origin, np.array(numbers), "line", textual=True, notes=notes)


def conll_lines(sentences: Iterable[tuple[Iterable[Any], Iterable[str]]]) -> Iterator[str]:
    """The lines for some sentences, each given as its tokens and their tags."""
    for tokens, tags in sentences:
        # A token that is blank, or holds a tab or a line break, would shift the lines.
        words = (_BREAK.sub(" ", str(token or "")).strip() or "_" for token in tokens)
        yield from chain(map("{}\t{}\n".format, words, tags), "\n")


def _ids(sentences: Iterable[Any]) -> Iterator[str]:
    seen: Counter[str] = Counter()
    for tokens in sentences:
        digest = blake2b(" ".join(tokens).encode(errors="replace"), digest_size=8).hexdigest()
        seen[digest] += 1
        yield f"s{digest}" if seen[digest] == 1 else f"s{digest}-{seen[digest]}"


def _refuse_two_taggers(before_last: set[str], tags: Column, origin: str) -> None:
    if shared := sorted(before_last.intersection(tags.distinct.tolist()) - {"O", "_", "-"}):
        raise InputError(
            f"The last two fields of {origin} both hold tags such as {quoted(shared[0])}. Give a "
            "file for each source and one for the gold, or a table with a header."
        )
