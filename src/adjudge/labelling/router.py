"""Buy only the votes that are worth their price: one at a time, or in a batch."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from numbers import Integral, Real
from textwrap import fill
from typing import Any, Unpack

import numpy as np

from adjudge.errors import InputError, prints_remedies
from adjudge.io import ReadOptions, paths_in, to_frame
from adjudge.io.atomic import PathLike
from adjudge.labelling import pipeline, storage
from adjudge.labelling.labels import Labels
from adjudge.labelling.review_queue import ReviewQueue
from adjudge.losses import ZeroOne
from adjudge.losses.base import Floats, Ints
from adjudge.losses.values import Mismatch
from adjudge.routing.batch import plan_votes
from adjudge.routing.buyers import AnswerBuyer, ClassBuyer
from adjudge.routing.calls import Caller, Replies
from adjudge.routing.cascade import Cascade, fit_cascade
from adjudge.routing.mixture import fit_mixture
from adjudge.routing.policy import Policy, fit_policy
from adjudge.routing.value import Mask, VoteValue, checked_prices, has_voted
from adjudge.tasks.base import Equivalence, Model, Request, Task, VoteSet
from adjudge.tasks.class_model import ClassModel
from adjudge.tasks.registry import read_task
from adjudge.tasks.sample import FitSample
from adjudge.tasks.settings import Settings
from adjudge.tasks.values.open_answers import OpenModel
from adjudge.votes import Purpose, Votes
from adjudge.votes.align import match_sources
from adjudge.votes.collect import described_items, named_sources
from adjudge.votes.column import objects
from adjudge.votes.ids import find_ids
from adjudge.votes.items import shown_columns
from adjudge.votes.wording import counted, quoted

_TOLERANCE = 0.02
_LEAST_ITEMS = 20
_FIT_CELLS = 2_000_000  # items × classes that the mixture is drawn from
_BATCH_CELLS = 1_000_000  # items × sources that are routed at a time
_BATCH_ITEMS = 20_000


class RoutedLabels(Labels):
    """The labels from `Router.label`. Give them to `adjudge.certify` for a certificate.

    Attributes:
        sources: A frame of each source's `calls`, `failures`, `votes` and what was `spent` on it.
        n_calls: How many calls the labels took, counting any from an interrupted run.
        n_failures: How many of them raised an error or gave no class.
        spent: Their total price.
    """

    def __init__(self, task: Task, fitted: Model, prices: Floats, caller: Caller) -> None:
        super().__init__(task, fitted)
        votes, spent = task.votes, caller.calls * np.nan_to_num(prices, posinf=0)
        cast = self.task.each_vote(self.task.evidence).by_source()
        counts = {"calls": caller.calls, "failures": caller.failures, "votes": cast, "spent": spent}
        self.sources = to_frame({"source": votes.sources} | counts, votes.library)
        self.n_calls, self.n_failures = int(caller.calls.sum()), int(caller.failures.sum())
        self.spent = float(spent.sum())

    def __repr__(self) -> str:
        items, calls = counted(self.n_items, "item"), counted(self.n_calls, "call")
        lines = f"Labelled {items} with {calls}, at a price of {self.spent:,.6g}.", *self.notes
        return "\n".join(fill(line, 88) for line in lines)


class Router:
    """Knows which source to ask next about an item, and when to stop. `route` makes one.

    Attributes:
        price: The estimated mean price of an item.
        extra_loss: The estimated mean loss beyond that with all the votes; it is no guarantee.
        notes: Plain sentences on what was read.
    """

    def __init__(self, fitted: Model, votes: VoteSet | None = None) -> None:
        policy = policy_of(fitted)
        assert policy is not None
        self.fitted, self.policy = fitted, policy
        self.notes, self._inputs = (votes.notes, votes.paths) if votes else ((), ())
        point = np.count_nonzero(self.policy.curve[:, 0] > self.policy.threshold)
        self.price, self.extra_loss = self.policy.curve[point, 1:].tolist()
        self._replies = Replies()

    @cached_property
    def sources(self) -> Any:
        """A frame of each source's `price`, and the share of the items on which it is `asked`."""
        model = self.fitted
        if isinstance(model, ClassModel):
            asked = has_voted(model.drift_reference).mean(axis=0)
        else:
            asked = np.bincount(model.seen.voters, minlength=len(model.sources)) / len(model.seen)
        return to_frame(
            {"source": self.fitted.sources, "price": self.policy.prices, "asked": asked}
        )

    @cached_property
    def curve(self) -> Any:
        """A frame of the estimated `extra_loss` at each mean `price`, for choosing a `budget`."""
        price, extra_loss = self.policy.curve[:, 1:].T
        is_better = extra_loss < np.minimum.accumulate(np.append(np.inf, extra_loss[:-1]))
        return to_frame({"price": price[is_better], "extra_loss": extra_loss[is_better]})

    def label(
        self,
        items: Any,
        sources: Mapping[Any, Callable[[Any], Any]] | Iterable[Callable[[Any], Any]],
        *,
        log: PathLike | None = None,
        workers: int = 8,
        available: Callable[[Any], Iterable[Any]] | None = None,
        abstain: Any = None,
        equivalent: Equivalence = None,
    ) -> RoutedLabels:
        """Label new items, making only the calls that are worth their price.

        A source that raises an error or gives no class has failed: the failure is counted, and the
        next best source is asked. After an interruption, the same call reuses the replies so far.

        Args:
            items: A list, an array or a frame, as for `collect_votes`.
            sources: By name, functions of an item that return a class or an open answer, or None
                to abstain. They may be asynchronous.
                A source that is left out is never asked.
            log: A file to which each reply is added at once, and from which earlier replies are
                reused. Without it they are kept in this router only, until a call finishes.
            workers: How many calls run at a time. With 1 they run in the caller's thread.
            available: Gives the names of the sources that can be asked about an item.
            abstain: Other replies that mean no vote.
            equivalent: For a loaded router of open answers, the function that `route` was given.
        """
        if not isinstance(workers, Integral) or workers < 1:
            raise InputError(f"`workers` is {workers!r}. Give a whole number, 1 or more.")
        model, named = self.fitted, named_sources(sources)
        for name, source in named.items():
            if not callable(source):
                raise InputError(f"Give the source {quoted(name)} as a function of one item.")
        places, notes = match_sources(objects(named), model.sources)
        functions = dict(zip(places.tolist(), named.values(), strict=True))
        blank, each = described_items(items)
        request = Request(
            None, loss=model.loss, equivalent=equivalent, options={"abstain": abstain}
        )
        buyer = (AnswerBuyer if isinstance(model, Cascade) else ClassBuyer)(model, request)
        inputs = each()
        caller = Caller(blank.items, inputs, model.sources, functions, buyer.read, self._replies)
        is_given = np.isin(np.arange(len(model.sources)), places)

        def route_batch(rows: Ints) -> None:
            askable = np.tile(is_given, (len(rows), 1))
            if available is not None:
                askable &= self._mask([list(available(inputs[row])) for row in rows])
            buyer.buy(rows, askable, lambda some, asked: caller.ask(some, asked, workers))

        size = min(_BATCH_CELLS // len(is_given) + 1, _BATCH_ITEMS)
        with nullcontext() if log is None else self._replies.logged(log):
            for rows in np.split(np.arange(len(inputs)), range(size, len(inputs), size)):
                route_batch(rows)
        notes += caller.notes()
        self._replies = Replies()
        blank = replace(blank, sources=model.sources, shown=shown_columns(blank.details, {}))
        task = buyer.task(blank)
        if not task.n_votes:
            raise InputError(" ".join(["No source gave a vote. Check the `sources`.", *notes]))
        if n_silent := int(np.count_nonzero(~task.covered)):
            notes.append(f"{counted(n_silent, 'item')} got no vote, and so no real label.")
        votes: Any = task.votes
        votes = replace(votes, notes=(*votes.notes, *notes), paths=paths_in(log))
        return RoutedLabels(replace(task, votes=votes), model, self.policy.prices, caller)

    def _mask(self, names: list[list[Any]]) -> Mask:
        """Items × sources, from the names of the sources for each item."""
        places = find_ids(objects(name for some in names for name in some), self.fitted.sources)
        rows = np.repeat(np.arange(len(names)), list(map(len, names)))
        mask = np.zeros((len(names), len(self.fitted.sources)), dtype=bool)
        mask[rows[places >= 0], places[places >= 0]] = True
        return mask

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the router to a file that `adjudge.load` opens, but never over an input.

        Args:
            path: The file, which holds only arrays and JSON.
            overwrite: Replace a file that is not an earlier model.
        """
        storage.save(self.fitted, path, inputs=self._inputs, overwrite=overwrite)

    def __str__(self) -> str:
        risk, routed = self.policy.full_risk, self.policy.full_risk + self.extra_loss
        if isinstance(self.fitted.loss, ZeroOne | Mismatch):
            loss = f"{routed:.1%} of its labels are wrong, against {risk:.1%}"
        else:
            loss = f"its mean loss is {routed:.3g}, against {risk:.3g}"
        return (
            f"The router spends about {self.price:,.3g} on an item, where all the votes cost "
            f"{self.policy.full_price:,.3g}. By estimate, {loss}."
        )

    def __repr__(self) -> str:
        return "\n".join(fill(line, 88) for line in (str(self), *self.notes))


def policy_of(model: Model) -> Policy | Cascade | None:
    """The part of a model that chooses the votes, if it is a router's."""
    part = model.predictor if isinstance(model, ClassModel) else model
    return part if isinstance(part, Policy | Cascade) else None


@prints_remedies
def route(
    votes: Any,
    gold: Any = None,
    *,
    prices: Mapping[Any, float] | float | None = None,
    budget: float | None = None,
    tolerance: float | None = None,
    loss: Any = None,
    classes: Iterable[Any] | None = None,
    equivalent: Equivalence = None,
    seed: int = 0,
    **options: Unpack[ReadOptions],
) -> Router:
    """Learn which source to ask next about an item, and when to stop.

    Args:
        votes: The votes of all the sources on a few hundred random items, in any form that `label`
            takes. For a crowd, several votes on each item will do.
        gold: Any known answers. The router learns from all of them.
        prices: What a vote from each source costs; by default 1. A source at inf is never asked.
        budget: The mean price to spend on an item.
        tolerance: Instead of a budget, the share by which the estimated loss may exceed that of
            a router that spares no expense. By default 0.02.
        loss: What mistakes cost, as for `label`.
        classes: The classes in order, or "open" if each item has its own answers.
        equivalent: For open answers, which of them are the same, as for `label`.
        seed: Fixes which items it learns from.
        options: How to read the votes; see `ReadOptions`.

    Examples:
        >>> truth = np.arange(300) % 2
        >>> router = route(np.column_stack([truth] * 3), prices={0: 5, 1: 1, 2: 5})
        >>> router.label([4, 7], dict.fromkeys(range(3), lambda number: number % 2))
        Labelled 2 items with 2 calls, at a price of 2.
    """
    if budget is not None and tolerance is not None:
        raise InputError("`budget` and `tolerance` cannot go together. Leave one out.")
    tolerance = _TOLERANCE if tolerance is None else tolerance
    _check_amount("tolerance", tolerance)
    _check_amount("budget", budget or 0)
    task = read_task(Request(votes, gold, loss, classes, options=options, equivalent=equivalent))
    task.require("router")
    task, model, sample, rows = _fit(task, seed)
    each = checked_prices(prices, model.sources)
    if isinstance(model, OpenModel):
        cascade = fit_cascade(model, sample.evidence.take(rows), each, budget, tolerance)
        return Router(cascade, task.votes)
    table = sample.evidence.table.take(rows)
    policy, routed = fit_policy(table, model.predictor, model.loss, each, budget, tolerance, seed)
    return Router(replace(model, predictor=policy, drift_reference=routed.sparse()), task.votes)


@prints_remedies
def next_votes(
    votes: Any,
    gold: Any = None,
    *,
    budget: float,
    prices: Mapping[Any, float] | float | None = None,
    per_source: int | None = None,
    loss: Any = None,
    classes: Iterable[Any] | None = None,
    features: Any = None,
    seed: int = 0,
    out: PathLike | None = None,
    overwrite: bool = False,
    **options: Unpack[ReadOptions],
) -> Any:
    """Pick the items that most need another vote, and the source to ask for each.

    Args:
        votes: The votes so far, in any form that `label` takes.
        gold: Any known answers. Only those whose purpose is "learn" are used, so that the others
            can still audit the labels.
        budget: The most to spend in all; without `prices`, the number of votes.
        prices: What a vote from each source costs; by default 1. A source at inf is never asked.
        per_source: The most votes to ask of any one source.
        loss: What mistakes cost, as for `label`.
        classes: The classes, in order.
        features: Numbers that describe each item, as for `label`.
        seed: Give `label` the same one.
        out: Where to write the votes as a sheet, with a blank for each label.
        overwrite: Replace a sheet that exists, with any votes in it.
        options: How to read the votes; see `ReadOptions`.

    Returns:
        A frame with an `item` and a `source` for each vote, the most valuable first.

    Examples:
        >>> votes = [[0, 0, 0]] * 50 + [[1, 1, 1]] * 50 + [[0, 1, -1]]
        >>> next_votes(votes, budget=1).to_numpy().tolist()
        [[100, 2]]
    """
    request = Request(votes, gold, loss, classes, features, options)
    queue = plan_batch(request, budget, prices, per_source, seed)
    if out is not None:
        queue.write(out, overwrite=overwrite)
    assert queue.sources is not None
    assert isinstance(queue.whole, Task)
    return to_frame({"item": queue.items, "source": queue.sources}, queue.whole.votes.library)


def plan_batch(
    request: Request, budget: Any, prices: Any, per_source: int | None, seed: int
) -> ReviewQueue:
    _check_amount("budget", budget)
    if per_source is not None and (not isinstance(per_source, Integral) or per_source < 1):
        raise InputError(f"`per_source` is {per_source!r}. Give a whole number, 1 or more.")
    task = read_task(replace(request, in_parts=False))
    task.require("routing")
    assert isinstance(task.votes, Votes)
    # An audit is valid only if its items got their votes as any other item would have.
    gold, notes = task.votes.gold, task.votes.notes
    learning = gold.take(gold.purposes == Purpose.LEARN)
    if len(learning) < len(gold):
        held = counted(len(gold) - len(learning), "known answer")
        notes += (f"Kept {held} for the audit; only gold with the purpose 'learn' guides votes.",)
    task = replace(task, votes=replace(task.votes, gold=learning, notes=notes))
    task, model, sample, rows = _fit(task, seed)
    evidence, each = sample.evidence, checked_prices(prices, model.sources)
    proba = model.predict_proba(evidence)
    value = VoteValue(fit_mixture(evidence.table.take(rows), proba[rows], seed), model.loss, each)
    pool = np.delete(np.arange(len(evidence)), sample.gold.rows)
    if not len(pool):
        raise InputError("Every item has a known answer already, so none needs a vote.")
    table, proba = evidence.table.take(pool), proba[pool]
    chosen, asked = plan_votes(value, table, proba, budget, per_source=per_source, seed=seed)
    if not len(chosen):
        raise InputError(
            "No vote is left to ask for: every source that the `budget` can pay has voted on every "
            "item that is in doubt. Add a source, or check items yourself with `adjudge next`."
        )
    queue = ReviewQueue.of(task, task, pool[chosen], "vote")
    return replace(queue, fixed={}, sources=model.sources[asked])


def _fit(whole: Task, seed: int) -> tuple[Task, Any, FitSample, Ints]:
    """The label model, its sample, and in random order some rows of that which have a vote."""
    fit = pipeline.fit_and_audit(whole, Settings(certify=False, seed=seed))
    silent = np.flatnonzero(~fit.task.covered)
    rows = fit.sample.random_rows(_FIT_CELLS // (len(fit.model.classes) or 1), without=silent)
    if len(rows) < _LEAST_ITEMS or len(fit.model.classes) == 1:
        raise InputError(
            f"To learn what a vote is worth takes votes for two or more classes on at least "
            f"{_LEAST_ITEMS} items. Ask all the sources about a few hundred random items first."
        )
    return fit.task, fit.model, fit.sample, rows


def _check_amount(name: str, amount: Any) -> None:
    if not isinstance(amount, Real) or not 0 <= float(amount) < np.inf:
        raise InputError(f"`{name}` is {amount!r}. Give a number, 0 or more.")
