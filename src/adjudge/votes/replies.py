"""The verdict inside a judge's reply, as `parse` finds it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from adjudge.errors import InputError
from adjudge.votes.column import CodedColumn, Column, as_values, objects
from adjudge.votes.spelling import FAILED, class_key
from adjudge.votes.wording import quoted


@dataclass(frozen=True)
class ReplyParser:
    """A pattern whose first group, or else whose whole match, is the verdict; or a function.

    >>> parse = ReplyParser.of(r"\\[\\[(\\d+)\\]\\]")
    >>> parse("Good answer. Rating: [[8]]"), parse("Either [[3]] or [[8]]")
    ('8', '$ERROR$')
    """

    rule: re.Pattern[str] | Callable[[Any], Any]

    @classmethod
    def of(cls, parse: Any) -> "ReplyParser | None":
        if parse is None:
            return None
        try:
            return cls(parse if callable(parse) else re.compile(parse))
        except (re.error, TypeError) as error:
            raise InputError(
                f"`parse` is {quoted(parse)}, which is no function and no regular expression "
                rf"({error}). Try one like 'Rating: \[\[(\d+)\]\]'."
            ) from error

    def __call__(self, reply: Any) -> Any:
        try:
            verdict = self._verdict(reply)
        except Exception:  # the user's function may fail in any way on a reply of another form
            return FAILED
        return FAILED if verdict is None else verdict

    def _verdict(self, reply: Any) -> Any:
        if not isinstance(self.rule, re.Pattern):
            return self.rule(reply)
        found = [
            next((group for group in match.groups() if group is not None), None)
            if match.groups()
            else match[0]
            for match in self.rule.finditer(str(reply))
        ]
        found = [verdict for verdict in found if verdict is not None]
        # A reply that gives two different verdicts has given none.
        return found[0] if len(set(map(class_key, found))) == 1 else None

    def column(self, replies: Column) -> Column:
        if replies.is_nested:
            return Column(objects(None if c is None else self(c) for c in replies.cells))
        verdicts = Column(objects([*map(self, as_values(replies.distinct)), None]))
        if verdicts.is_nested:
            return Column(verdicts.cells[replies.codes])
        return CodedColumn(verdicts.codes[replies.codes], verdicts.distinct)

    def check(self, columns: list[Column], origin: str) -> None:
        """Refuse a rule that parses nothing, which is a fault of the rule and not of the judges."""
        cells = (column.sample().cells for column in columns)
        replies = [cell for some in cells for cell in as_values(np.ravel(some)) if cell == cell]
        replies = [reply for reply in replies if reply is not None and reply != ""]
        if not replies or any(self(reply) is not FAILED for reply in replies):
            return
        try:
            self._verdict(replies[0])
            outcome = "finds none, or several that differ"
        except Exception as error:
            outcome = f"raises {type(error).__name__}: {error}"
        raise InputError(
            f"`parse` finds no verdict in {origin}. In {quoted(replies[0])} it {outcome}. Correct "
            "it, or name the column of replies as `label`."
        )
