"""Plain classes: each item's answer is one of a list."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.active_learning import most_instructive
from adjudge.aggregate.geometry import MAX_REFERENCES
from adjudge.aggregate.methods import find_method
from adjudge.aggregate.protocol import Evidence, FitResult, Predictor
from adjudge.aggregate.sample import rows_needed
from adjudge.aggregate.tally import majority
from adjudge.audit import ClassBounds, Randomness, class_bounds, randomness
from adjudge.errors import InputError
from adjudge.io import load_labels, load_parts, load_votes, open_parts, paths_in
from adjudge.io.features import Features, FeatureSpec, Matrix, Text, open_features
from adjudge.losses import Absolute, ClassLoss, Costs, ZeroOne
from adjudge.losses.base import Floats, Ints
from adjudge.tasks import costs
from adjudge.tasks.balance import class_shares
from adjudge.tasks.base import EXTRAS, Choices, Request, Task, Trainer, method_name
from adjudge.tasks.class_model import ClassModel
from adjudge.tasks.parsing.hints import forgotten_loss
from adjudge.tasks.sample import FitSample
from adjudge.tasks.settings import Settings
from adjudge.tasks.triples import VoteTriples, class_votes, without
from adjudge.votes import Codebook, DenseTable, Gold, Table, Votes, align
from adjudge.votes.align import require_all_sources
from adjudge.votes.column import CodedColumn, Column, objects
from adjudge.votes.frames import is_frame
from adjudge.votes.gold import RawGold
from adjudge.votes.matching import encode_gold, locate
from adjudge.votes.partitioned import PartitionedVotes
from adjudge.votes.wording import NO_CLASSES, counted, listing

_DRIFT_ROWS, _MANY_CLASSES = 1_000, 100


@dataclass(frozen=True, eq=False)
class ClassTask(Task[Evidence, Ints]):
    """Its codes number the classes, and then any extra actions of the loss.

    Attributes:
        classes_given: Whether the user listed the classes, or they were read from the data.
        feature_source: Where the items have features, what gives them.
        features: Items × features, if they have been read already.
        places: For some of the items of a table in parts, where they stand in the whole.
        voted_for: In that case, which classes get a vote anywhere in the whole.
        by_source: And how many votes each source casts there.
    """

    votes: Votes
    loss: ClassLoss
    classes_given: bool = True
    feature_source: Features | None = None
    n_features: int = 0
    features: Matrix | None = None
    places: Ints | None = None
    voted_for: NDArray[np.bool_] | None = None
    by_source: Ints | None = None
    model_type = ClassModel

    @classmethod
    def read(cls, request: Request) -> Self:
        classes, features = costs.listed_classes(request.loss, request.classes), request.features
        votes, parts = _load(request, classes)
        if not (parts or votes).n_items:
            raise InputError("The votes have no items. Give a row for each item to label.")
        votes, loss = costs.with_loss(votes, request.loss, request.options)
        if classes is None:
            costs.require_order(loss)
            if parts is None and not isinstance(request.votes, Votes):
                _refuse_own_answers(votes)
        paths = paths_in(request.gold, request.loss, features)
        votes = replace(votes, paths=(*votes.paths, *paths))
        classes_given = classes is not None or isinstance(loss, Costs)
        task = cls(votes, loss, classes_given)._in_parts(parts)
        return task if features is None else task._with_features(features, None)

    @classmethod
    def read_labels(cls, request: Request) -> Self:
        """The labels may hold extra actions, and need not show every class."""
        classes = costs.listed_classes(request.loss, request.classes)
        votes = load_labels(request.votes, request.gold, classes=classes, **request.options)
        loss = costs.loss_for_labels(votes.classes, request.loss, classes, request.options)
        codes = Codebook(list(loss.decisions)).lookup(votes.classes.tolist())
        if (codes < 0).any() or (codes[votes.gold.answers] >= len(loss.classes)).any():
            strangers = votes.classes[codes < 0].tolist() or loss.actions
            raise InputError(
                f"The labels or gold hold {listing(strangers)}, but the classes are "
                f"{listing(loss.classes, 10)}. Give each class its row of costs, or list it."
            )
        if classes is None:
            costs.require_order(loss)
        given, labels = class_votes(votes.table), np.full((votes.n_items, 1), -1)
        labels[given.row, 0] = codes[given.vote]
        votes = replace(
            votes,
            sources=objects(["'label'"]),
            classes=objects(loss.decisions),
            table=DenseTable(labels, len(loss.decisions)),
            gold=replace(votes.gold, answers=codes[votes.gold.answers]),
        )
        return cls(votes, loss, classes_given=classes is not None)

    @classmethod
    def read_for(cls, model: ClassModel, request: Request) -> tuple[Self, ClassModel]:
        with_gold, spec = request.gold is not None, model.feature_spec
        embeds = request.features is None and spec is not None and spec.text is not None
        request = replace(request, in_parts=not embeds)
        votes, parts = _load(request, model.classes, model.sources.tolist())
        has_names = is_frame(request.votes) or isinstance(request.votes, Votes)
        if not has_names and votes.sources.tolist() == list(range(votes.n_sources)):
            require_all_sources(votes.n_sources, len(model.sources))
            votes = replace(votes, sources=model.sources)
        votes = replace(votes, gold=votes.gold if with_gold else Gold())
        votes = align(votes, model.sources, model.classes)
        task = cls(votes, model.loss)._in_parts(parts)
        if embeds or request.features is not None:
            task = task._with_features(request.features, spec)
        if task.n_features != model.n_features:
            raise InputError(
                f"The model was fitted with {counted(model.n_features, 'feature')} for each item, "
                f"and got {task.n_features}. Give the same `features`."
            )
        return task, model.without(votes.unasked)

    def _in_parts(self, parts: PartitionedVotes | None) -> Self:
        if parts is None:
            return self
        parts = parts.like(self.votes)
        return replace(self, partitions=parts, voted_for=parts.voted_for, by_source=parts.by_source)

    def _with_features(self, given: Any, expected: FeatureSpec | None) -> Self:
        parts, some = self.partitions, self.votes
        if parts:
            some = next(part for part in parts.parts.each("Reading") if part.n_items)
        source = open_features(given, some, n_items=(parts or some).n_items, expected=expected)
        matrix = source.of(some, slice(some.n_items))
        return replace(
            self,
            votes=replace(self.votes, notes=(*self.votes.notes, *source.notes)),
            feature_source=source,
            n_features=matrix.shape[1],
            features=None if parts else matrix,
        )

    def on(self, votes: Votes, places: Ints) -> Self:
        votes = replace(votes, notes=self.votes.notes)
        return replace(self, votes=votes, partitions=None, places=places)

    def with_answers(self, more: RawGold) -> Self:
        votes = self.votes
        found = locate(more.without_cannot_tell(), votes.items)[0]
        gold = votes.gold.plus(encode_gold([found], Codebook(votes.classes), votes.items))
        return replace(self, votes=replace(votes, gold=gold))

    @property
    def kind(self) -> str:
        return "classes"

    @property
    def extras(self) -> frozenset[str]:
        return frozenset(EXTRAS)

    @cached_property
    def evidence(self) -> Evidence:
        if self.features is not None or self.feature_source is None:
            return Evidence(self._table, self.features)
        return Evidence(self._table, self.feature_source.of(self.votes, self.places))

    @cached_property
    def _table(self) -> Table:
        """Where hardly any cell holds a vote, every step would scan the abstentions again."""
        table = self.votes.table
        head = table.take(slice(200))
        return table.sparse() if 50 * head.n_votes < len(head) * table.n_sources else table

    def each_vote(self, evidence: Evidence) -> VoteTriples[Ints]:
        return class_votes(evidence.table)

    def without_each_vote(self, evidence: Evidence) -> Evidence:
        return without(evidence, class_votes(evidence.table))

    def compare(self, first: Evidence, second: Evidence) -> Randomness:
        votes = self.votes
        return randomness(first.table, second.table, sources=votes.sources, classes=votes.classes)

    @property
    def n_votes(self) -> int:
        return self._table.n_votes

    @cached_property
    def covered(self) -> NDArray[np.bool_]:
        table = self._table
        if isinstance(table, DenseTable):
            return np.einsum("ij->i", table.codes >= 0)  # `any` is slow along short rows
        return np.diff(table.hot.indptr) > 0

    def trainer(self, sample: FitSample[Evidence], settings: Settings) -> "ClassTrainer":
        return ClassTrainer(self, sample, settings)

    def sample_size(self, n_items: int, n_votes: int) -> int:
        wanted = rows_needed(n_items, n_votes, self.votes.n_sources, len(self.votes.classes))
        return max(wanted, MAX_REFERENCES) if self.n_features else wanted

    def model(
        self, predictor: Predictor, method: Any, sample: FitSample[Evidence], learning: Gold
    ) -> ClassModel:
        """The model may not predict a class that only the audit has brought into the list."""
        votes, source = self.votes, self.feature_source
        is_known = np.full(len(votes.classes), self.classes_given or len(learning) == votes.n_gold)
        is_known[learning.answers] = True
        if not is_known.all():
            is_known |= self._table.voted_for() if self.voted_for is None else self.voted_for
        return ClassModel(
            votes.sources,
            votes.classes,
            self.loss,
            predictor,
            drift_reference=sample.random_evidence(_DRIFT_ROWS).table,
            excluded_classes=np.flatnonzero(~is_known & is_known.any()),
            method=method_name(method),
            n_features=self.n_features,
            feature_spec=None if source is None else source.spec,
        )

    def majority(self, sample: FitSample[Evidence]) -> ClassModel:
        """The commonest vote, whatever mistakes cost."""
        sources, classes = self.votes.sources, self.votes.classes
        tally, nothing = majority(len(sources), len(classes)), np.empty(0, np.intp)
        table = self._table.take(nothing)
        return ClassModel(
            sources, classes, ZeroOne().over(classes), tally, table, nothing, "majority"
        )

    def most_instructive(
        self, model: ClassModel, sample: FitSample[Evidence], learning: Gold, pool: Ints, n: int
    ) -> Ints:
        rows = np.concatenate([learning.rows, pool])
        evidence, n_unknown = sample.evidence.take(rows), sample.n_items - len(sample.gold)
        proba = model.proba_in_chunks(evidence)
        return rows[most_instructive(evidence, proba, self.loss, len(learning), n, n_unknown)]

    def answers(self, gold: Gold) -> Ints:
        return gold.answers

    def losses(self, codes: Ints, answers: Ints) -> Floats:
        return self.loss(codes, answers)

    def scores(self, codes: Ints, answers: Ints) -> Floats:
        return (codes == answers).astype(float)

    @cached_property
    def is_two_valued(self) -> bool:
        return self.loss.is_two_valued

    @property
    def why_unbounded(self) -> str | None:
        if self.classes_given or not isinstance(self.loss, Absolute):
            return None
        return (
            "A bound on the absolute loss needs the ends of the scale, since unchecked answers "
            "may lie beyond those seen. List the whole scale in `classes`."
        )

    def count_labels(self, codes: Ints) -> Ints:
        return np.bincount(codes, minlength=len(self.label_names))

    def class_bounds(
        self,
        codes: Ints,
        answers: Ints,
        counts: Ints,
        n: int,
        which: Ints,
        confidence: float,
        n_later: int,
    ) -> ClassBounds:
        # All the other classes count as one, which changes none of these bounds.
        place = np.full(len(counts), len(which))
        place[which] = np.arange(len(which))
        merged = np.bincount(place, counts, len(which) + 1).astype(np.intp)
        return class_bounds(place[codes], place[answers], merged, confidence, n_later)

    def ratings(self) -> tuple[Ints, Ints, Ints, NDArray[Any]]:
        votes = class_votes(self._table)
        return votes.row, votes.source, votes.vote, self.votes.classes

    def texts(self, codes: Ints) -> NDArray[Any]:
        return self.label_names.take(codes)

    @property
    def instructions(self) -> str:
        return listing(self.votes.classes, 10, last="or")

    @property
    def choices(self) -> Choices:
        return Choices(tuple(map(str, self.votes.classes.tolist())))

    def label_columns(self, codes: Ints, *, for_file: bool) -> dict[str, NDArray[Any] | Column]:
        return {"label": CodedColumn(codes, self.label_names)}

    def proba(self, model: ClassModel, codes: Ints) -> Floats:
        proba, gold = model.predict_proba(self.evidence), self.votes.gold
        proba[gold.rows] = 0
        proba[gold.rows, gold.answers] = 1
        return proba

    def notes(
        self, model: ClassModel, sample: FitSample[Evidence], is_certified: bool
    ) -> list[str]:
        notes = [*costs.cost_notes(self.loss), *forgotten_loss(model.classes.tolist())]
        covered = self.covered[sample.sampled]
        if n_silent := int(np.count_nonzero(~covered)):
            about = f"About {n_silent / len(covered):.1%} of the items"
            some = counted(n_silent, "item") if len(covered) == sample.n_items else about
            basis = "features" if model.n_features else "what such items tend to be"
            notes.append(f"{some} had no vote; their labels rest on {basis}.")
        if len(model.excluded_classes):
            notes.append(
                f"No source names {listing(model.classes[model.excluded_classes], last='or')} and "
                "only the audit holds it, so it is never predicted. More gold would let the model "
                "learn it."
            )
        return notes

    @cached_property
    def label_names(self) -> NDArray[Any]:
        return objects(self.loss.decisions) if self.loss.actions else self.votes.classes


class ClassTrainer(Trainer):
    def __init__(self, task: ClassTask, sample: FitSample[Evidence], settings: Settings) -> None:
        self.task, self.sample, self.method = task, sample, settings.method
        # Features are studied on the first rows of the sample, so those must come in random order.
        seen = sample.random_evidence(len(sample.evidence) if task.n_features else None)
        balance = class_shares(settings.class_balance, task.votes.classes)
        self.learner = find_method(settings.method)(replace(seen, class_balance=balance))
        self.uses_gold, self.planning_loss = self.learner.uses_gold, task.loss

    def learn(self, gold: Gold) -> FitResult:
        return self.learner.learn(self.sample.evidence.take(gold.rows), gold.answers)

    def model(self, fit_result: FitResult, gold: Gold) -> ClassModel:
        return self.task.model(fit_result.predictor, self.method, self.sample, gold)


def _refuse_own_answers(votes: Votes) -> None:
    """A model learns nothing of a class that a single item has, and is far too sure of it."""
    n_classes = len(votes.classes)
    if n_classes <= max(votes.n_items, _MANY_CLASSES):
        return
    cast = class_votes(votes.table)
    n_items = np.bincount(np.unique(cast.row * n_classes + cast.vote) % n_classes)
    if 2 * np.count_nonzero(n_items == 1) > n_classes:
        raise InputError(
            f"The votes on {counted(votes.n_items, 'item')} hold {n_classes:,} different answers, "
            "and most are given for one item only. Give 'open' as `classes`, or for amounts give "
            "'absolute' as the `loss`. If they are classes after all, list them.",
            NO_CLASSES,
        )


def _load(
    request: Request, classes: Any, model_sources: Collection[Any] = ()
) -> tuple[Votes, PartitionedVotes | None]:
    """The votes; or for a large table, their outline and their parts."""
    # Each pass over the parts would embed their text again.
    in_parts = request.in_parts and not isinstance(request.features, Text)
    large = open_parts(request.votes) if in_parts else None
    if large is None:
        votes = load_votes(
            request.votes,
            request.gold,
            classes=classes,
            model_sources=model_sources,
            **request.options,
        )
        return votes, None
    with_gold = not len(model_sources) or request.gold is not None
    parts = load_parts(
        large,
        request.gold,
        classes,
        request.options,
        with_gold=with_gold,
        model_sources=model_sources,
    )
    return parts.outline, parts
