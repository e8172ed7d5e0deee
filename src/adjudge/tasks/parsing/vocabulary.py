"""From the user's labels to codes. The votes settle the labels that decisions may hold."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from adjudge.errors import InputError
from adjudge.tasks.outputs.bio import with_openers
from adjudge.tasks.outputs.panel import Outputs
from adjudge.tasks.parsing.cells import CellParser, ParsedCells, Thing
from adjudge.tasks.parsing.kinds import Kind
from adjudge.votes.ids import INTEGER, id_text
from adjudge.votes.limits import MAX_LABEL_LENGTH
from adjudge.votes.spelling import FAILURES, NULLS, SPECIAL, class_key, is_excuse
from adjudge.votes.wording import listing, quoted


class Vocabulary:
    """The labels in order. The first `n_voted` are the votes'; the gold may add others.

    Where it `is_open`, anything may add to the labels that are listed. Once it `is_final`, nothing
    may.
    """

    def __init__(
        self,
        parser: CellParser,
        votes: ParsedCells,
        *,
        textual: bool,
        drop_unlisted: bool,
        is_open: bool,
    ) -> None:
        self.parser, self.kind, self.drop_unlisted = parser, parser.kind, drop_unlisted
        self.names = list(parser.listed or self._found(votes, textual))
        self.n_voted, self.is_open = len(self.names), is_open
        self.left_out: list[Any] = []
        self.is_final = False
        # Listing both "a" and "A" keeps them apart, since exact spellings are looked up first.
        self._codes = {self._key(name): code for code, name in enumerate(self.names)}
        self._exact = {name: code for code, name in enumerate(self.names)}

    def encode(self, cells: ParsedCells, origin: str, *, is_gold: bool = False) -> Outputs:
        """The outputs in these codes. Only a sequence keeps entries that say nothing."""
        words, listed = cells.words, self.parser.listed
        if cells.by_column and listed:
            if len(words) != len(listed):
                raise InputError(
                    f"There are {len(words)} numbers for each item in {origin}, but `classes` "
                    f"lists {len(listed)} labels. List one for each place."
                )
            words = listed
        lookup = np.array([*(self._code(word, origin, is_gold) for word in words), -1], np.intp)
        known = lookup[lookup >= 0]
        foreign = len(known) > 1 and self.n_voted > 1 and (known >= self.n_voted).all()
        if is_gold and foreign and not self.is_open and self.kind is not Kind.OTHER:
            raise InputError(
                f"There is {listing(words)} in {origin}, but the votes say "
                f"{listing(self.names[: self.n_voted])}. Use the same labels in both, or list "
                "them all in `classes`."
            )
        outputs = replace(cells.outputs, codes=lookup[cells.outputs.codes])
        if self.kind is Kind.SEQUENCE:
            return outputs
        absent = outputs.values == 0 if self.kind is Kind.SET else np.False_
        return outputs.keeping((outputs.codes >= 0) & ~absent)

    def _code(self, word: Any, origin: str, is_gold: bool) -> int:
        if (code := self._exact.get(word, self._codes.get(self._key(word)))) is not None:
            return code
        is_failure = class_key(word) in (SPECIAL if self.parser.listed else FAILURES)
        if self.parser.is_silent(word) or ((self.drop_unlisted or is_failure) and not is_gold):
            self.left_out.append(word)
            return -1
        if (listed := self.parser.listed) and not self.is_open:
            numbered = isinstance(word, int) and all(isinstance(name, str) for name in listed)
            if numbered and 0 <= word < len(listed):
                return word
            hint = "" if is_gold else " To drop such votes, set `unlisted` to 'abstain'."
            raise InputError(
                f"There is the label {quoted(word)} in {origin}, but the classes are "
                f"{listing(listed, 10)}. Correct it, or label with it among the `classes`.{hint}"
            )
        if self.is_final:
            raise InputError(f"{quoted(word)} is none of the labels {listing(self.names, 10)}.")
        self._codes[self._key(word)] = len(self.names)
        self.names.append(word)
        return len(self.names) - 1

    def _key(self, word: Any) -> Hashable:
        """Ranked things are ids, which are never folded. Tags are only where they are listed."""
        if self.kind is Kind.OTHER:
            return word
        is_folded = self.kind is Kind.SET or (self.kind is Kind.SEQUENCE and self.parser.listed)
        return class_key(word) if is_folded else id_text(word)

    def _found(self, votes: ParsedCells, textual: bool) -> list[Any]:
        """Each label in its commonest spelling, sorted."""
        if votes.by_column or self.kind is Kind.OTHER:
            return votes.words
        counts = np.bincount(votes.outputs.codes + 1, minlength=len(votes.words) + 1)[1:]
        spellings: dict[Hashable, Any] = {}
        for word, _ in Counter(dict(zip(votes.words, counts.tolist(), strict=True))).most_common():
            if isinstance(word, tuple | frozenset | Thing):
                raise InputError(f"{quoted(word)} is no single label. Give flat lists of labels.")
            if isinstance(word, str) and len(word) > MAX_LABEL_LENGTH:
                raise InputError(
                    f"{quoted(word)} is free text, not a label. Name the columns of votes with "
                    "`sources` or `label`."
                )
            if not self.parser.is_silent(word) and class_key(word) not in FAILURES:
                spellings.setdefault(
                    self._key(word), word.strip() if isinstance(word, str) else word
                )
        names = list(spellings.values())
        _refuse_doubtful(names, self.kind)
        if textual and all(INTEGER.fullmatch(id_text(name)) for name in names):
            names = [int(id_text(name)) for name in names]
        names = with_openers(names) if self.kind is Kind.SEQUENCE else names
        return sorted(names, key=lambda n: (1, 0, str(n)) if type(n) is not int else (0, n, ""))


def _refuse_doubtful(names: list[Any], kind: Kind) -> None:
    """Labels that may be missing values or failures, and tags that may be two spellings of one."""
    if nulls := [name for name in names if class_key(name) in {*NULLS, -1}]:
        raise InputError(
            f"{listing(nulls)} could be a label or could mean no answer. Give it as `abstain`, or "
            "list all the labels in `classes`.",
            {"If it means no answer": {"abstain": nulls}, "If it is a label": {"classes": names}},
        )
    if excuses := [name for name in names if is_excuse(class_key(name))]:
        raise InputError(
            f"Some votes look like refusals or errors: {listing(excuses, 3)}. Give each such cell "
            "as `abstain`, or list the `classes` and set `unlisted` to 'abstain'.",
            {"If they are labels": {"classes": names}},
        )
    folded = {class_key(name): name for name in reversed(names)}
    if kind is Kind.SEQUENCE and len(folded) < len(names):
        twin = next(name for name in names if folded[class_key(name)] != name)
        raise InputError(
            f"{quoted(folded[class_key(twin)])} and {quoted(twin)} could be one tag or two. List "
            "the `classes`, with one of them or with both.",
            {"If they are one": {"classes": [*folded.values()]}, "If two": {"classes": names}},
        )
