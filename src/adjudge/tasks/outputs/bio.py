"""Spans in the BIO scheme, where I-X continues B-X or I-X, though votes need not keep to it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from adjudge.losses.batches import starts_of
from adjudge.tasks.outputs.context import Tokens, kinds_of
from adjudge.tasks.outputs.panel import Outputs

_SLIPS = 20  # more spans that open with I-, for each that opens with B-, are a habit


def with_openers(tags: Sequence[Any]) -> list[Any]:
    """The tags and, where some type has a B-, the B- of every other type."""
    if not any(_starts(tag, "B") for tag in tags):
        return list(tags)
    opened = {tag[1:] for tag in tags if _starts(tag, "B")}
    return [*tags, *("B" + t[1:] for t in tags if _starts(t, "I") and t[1:] not in opened)]


def with_tags(loss: Any, tags: Sequence[Any], votes: Outputs) -> Any:
    """The loss over these tags. Where spans open with I- as a rule, as in IOB1, that is allowed."""
    cast = votes.keeping(votes.codes >= 0)
    return loss.over(tags).for_openings(cast.codes, cast.lengths, _SLIPS)


def opened(tokens: Tokens, loss: Any) -> Tokens:
    """The votes, where an I-X is B-X if no source sees an X on the token before."""
    tags, kinds = list(loss.tags), kinds_of(loss.tags)
    codes = {tag: code for code, tag in enumerate(tags)}
    opener = np.array([codes.get("B" + t[1:], -1) if _starts(t, "I") else -1 for t in tags], int)
    if loss.bio is False or (opener < 0).all():
        return tokens
    follows = np.zeros((int(tokens.lengths.sum()) + 1, kinds.max() + 1), bool)
    in_span = np.isin(kinds[:-1], kinds[:-1][opener >= 0])
    marks = np.flatnonzero(in_span[tokens.tags])
    token, voted = tokens.token[marks], tokens.tags[marks]
    follows[token + 1, kinds[voted]] = True
    follows[starts_of(tokens.lengths)] = False
    stray, mended = (opener[voted] >= 0) & ~follows[token, kinds[voted]], tokens.tags.copy()
    mended[marks[stray]] = opener[voted[stray]]
    return replace(tokens, tags=mended)


def _starts(tag: Any, letter: str) -> bool:
    return isinstance(tag, str) and tag[:2].upper() in (f"{letter}-", f"{letter}_")
