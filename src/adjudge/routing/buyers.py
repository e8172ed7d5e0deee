"""For classes and for open answers: check the sources' replies, and gather them into a task."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from numbers import Number
from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

from adjudge.losses.base import Ints
from adjudge.routing.value import Mask
from adjudge.tasks.base import Request, Task
from adjudge.tasks.classes import ClassTask
from adjudge.tasks.values.open_answers import AnswerParser, OpenTask, as_text, mismatch_of
from adjudge.tasks.values.reading import parse_votes
from adjudge.votes import Codebook, RawVotes, SparseTable, Votes
from adjudge.votes.codebook import ABSTAINS, UNLISTED
from adjudge.votes.column import Column, as_values, objects
from adjudge.votes.options import as_list
from adjudge.votes.wording import listing, quoted

Call = Callable[[Ints, Ints], list[Any]]  # from rows and sources to replies, with None for no vote


class ClassBuyer:
    """Buys votes for classes, as the `Policy` of a model directs."""

    def __init__(self, model: Any, request: Request) -> None:
        mismatch_of(request)  # refuses `equivalent`
        self.model, self.classes = model, as_values(model.classes)
        abstain = as_list(request.options.get("abstain")) + ([] if -1 in self.classes else [-1])
        self.codebook = Codebook(self.classes, abstain)
        self.batches: list[csr_array] = []

    def read(self, reply: Any) -> Any:
        """The class in the model's spelling, or None."""
        code = self.codebook.lookup([reply])[0] if isinstance(reply, Hashable) else UNLISTED
        if code == UNLISTED:
            raise ValueError(f"the reply {quoted(reply)} is none of {listing(self.classes)}")
        return None if code == ABSTAINS else self.classes[code]

    def buy(self, rows: Ints, askable: Mask, call: Call) -> None:
        def ask(some: Ints, sources: Ints) -> Ints:
            return self.codebook.lookup(call(rows[some], sources)).clip(ABSTAINS)

        self.batches.append(self.model.predictor.collect(self.model.loss, askable, ask).hot)

    def task(self, blank: RawVotes) -> Task:
        table = SparseTable(vstack(self.batches, "csr"), len(self.classes))
        described: dict[str, Any] = {"details": blank.details, "shown": blank.shown}
        names = blank.items, blank.sources, self.model.classes
        return ClassTask(Votes(*names, table, library=blank.library, **described), self.model.loss)


class AnswerBuyer:
    """Buys open answers, as a `Cascade` directs."""

    def __init__(self, model: Any, request: Request) -> None:
        loss = mismatch_of(request)
        assert loss is not None
        self.model, self.loss, self.request = model, loss, request
        self.parser = AnswerParser(loss, request)
        self.bought = [(np.empty(0, np.intp), np.empty(0, np.intp), objects([]))]

    def read(self, reply: Any) -> str | None:
        """The answer as text, or None."""
        if reply is None or (isinstance(reply, float) and np.isnan(reply)):
            return None
        if not isinstance(reply, str | Number | np.generic):
            raise TypeError(f"the reply is a {type(reply).__name__}, not a text or a number")
        # Replies are read in several threads, so each gets a parser of its own.
        parsed = AnswerParser(self.loss, self.request)(objects([reply]), np.zeros(1, np.intp))
        if parsed.is_failure[0]:
            raise ValueError(f"the reply {quoted(reply)} is no answer")
        return None if parsed.is_silent[0] else as_text(reply)

    def buy(self, rows: Ints, askable: Mask, call: Call) -> None:
        def ask(some: Ints, sources: Ints) -> Ints:
            texts = objects(reply or "" for reply in call(rows[some], sources))
            parsed = self.parser(texts, np.zeros(len(texts), np.intp))
            is_cast = ~(parsed.is_silent | parsed.is_failure)
            self.bought.append((rows[some][is_cast], sources[is_cast], texts[is_cast]))
            return np.where(is_cast, parsed.keys, -1)

        self.model.collect(askable, ask)

    def task(self, blank: RawVotes) -> Task:
        rows, voters, texts = map(np.concatenate, zip(*self.bought, strict=True))
        raw = replace(blank, columns=(Column(texts),), rows=rows, voters=voters)
        return OpenTask(parse_votes(raw, self.parser, self.request), self.loss)
