"""A sample of the items on which to see what other sets of sources would do."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from adjudge.aggregate.arrays import Floats
from adjudge.aggregate.methods import find_method
from adjudge.aggregate.protocol import Evidence
from adjudge.diagnostics.fit import ClassFit
from adjudge.diagnostics.reference import answers_at, reference_model, refitted, rows_within
from adjudge.losses.base import Ints
from adjudge.tasks.balance import class_shares
from adjudge.tasks.class_model import ClassModel
from adjudge.tasks.triples import only, silenced
from adjudge.votes import Table

_MAX_VOTES, _MAX_CELLS = 160_000, 4_000_000
_MAX_GOLD = 500  # for each refit
_SEARCHED_ROWS, _ROWS_PER_SOURCE = 4_000, 40
_REFITTED_AS_THEY_ARE = ("majority", "dawid-skene")  # the default model stands in for the others


@dataclass(frozen=True, eq=False)
class ScoredItems:
    """Some items, and the best belief about them as items × classes."""

    evidence: Evidence
    belief: Floats

    @property
    def table(self) -> Table:
        return self.evidence.table


@dataclass(frozen=True, eq=False)
class SubsetModel:
    """A model for some of the sources, and what turns a table of all the votes into theirs."""

    model: ClassModel
    view: Callable[[Table], Table]

    def predict_proba(self, items: ScoredItems) -> Floats:
        return self.model.predict_proba(Evidence(self.view(items.table)))

    def decide(self, items: ScoredItems) -> Ints:
        return self.model.decide(Evidence(self.view(items.table))).codes


@dataclass(frozen=True, eq=False)
class SourceAblation:
    """Models are fitted to some items and scored on others, unless those are the whole table.

    The reference model that scores them has learned from all the gold, the audit's included.
    """

    fit: ClassFit
    parent: "SourceAblation | None" = None  # a larger one, whose models it shares

    @cached_property
    def fitting(self) -> ScoredItems:
        return self._items(self._rows if self._is_whole else self._rows[::2])

    @cached_property
    def held_out(self) -> ScoredItems:
        return self.fitting if self._is_whole else self._items(self._rows[1::2])

    @cached_property
    def all_items(self) -> ScoredItems:
        return self.fitting if self._is_whole else self._items(self._rows)

    @cached_property
    def full_decisions(self) -> Ints:
        """The decisions on the held-out items, when every source is kept."""
        return self._full_model.decide(self.held_out)

    @property
    def refits_same_method(self) -> bool:
        """Whether a refit is by the method that made the labels, and not by the default."""
        model = self.fit.model
        return model.method in ("auto", *_REFITTED_AS_THEY_ARE) and not model.n_features

    def refit(self, sources: Ints) -> SubsetModel:
        """The model that the votes of these sources, in rising order, would give."""
        sample, model, gold = self.fit.sample, self.fit.model, self.fit.sample.gold
        gold = gold.take(slice(None, None, len(gold) // (_MAX_GOLD + 1) + 1))
        method = model.method if model.method in _REFITTED_AS_THEY_ARE else "auto"
        view = partial(only, sources=sources)
        balance = class_shares(self.fit.settings.class_balance, model.classes)
        learner = find_method(method)(Evidence(view(self.fitting.table), class_balance=balance))
        known = Evidence(view(sample.evidence.table.take(gold.rows)))
        return SubsetModel(refitted(learner, model, known, gold.answers, method), view)

    def silence(self, sources: Ints) -> SubsetModel:
        """The model of all the sources, when only these speak: a quick approximation of `refit`."""
        model = self._full_model.model
        unasked = np.setdiff1d(np.arange(len(model.sources)), sources)
        return SubsetModel(model.without(tuple(unasked)), partial(silenced, speaking=sources))

    def smaller(self) -> "SourceAblation":
        """The same models on fewer items, for a search whose outcome is then confirmed."""
        return SourceAblation(self.fit, parent=self)

    def risk(self, decisions: Ints) -> float:
        """The estimated mean loss of decisions on the held-out items."""
        return float(self._risks[np.arange(len(decisions)), decisions].mean())

    @cached_property
    def risk_without_votes(self) -> float:
        return float(self._risks.mean(axis=0).min())

    @cached_property
    def _full_model(self) -> SubsetModel:
        if self.parent is not None:
            return self.parent._full_model
        votes, model = self.fit.task.votes, self.fit.model
        is_default = model.method == "auto" and self.refits_same_method
        if is_default and self._is_whole and votes.n_gold <= _MAX_GOLD:
            return SubsetModel(
                self._reference_model, lambda table: table
            )  # which a refit would only repeat
        return self.refit(np.arange(votes.n_sources))

    @cached_property
    def _risks(self) -> Floats:
        return self.fit.model.loss.risks(self.held_out.belief)

    @cached_property
    def _rows(self) -> Ints:
        if self.parent is not None:
            n_rows = max(_SEARCHED_ROWS, _ROWS_PER_SOURCE * len(self.fit.model.sources))
            return self.parent._rows[:n_rows]
        sample = self.fit.sample
        return sample.random_rows(rows_within(sample, _MAX_VOTES, _MAX_CELLS))

    @property
    def _is_whole(self) -> bool:
        return len(self._rows) == self.fit.sample.n_items

    @cached_property
    def _reference_model(self) -> ClassModel:
        if self.parent is not None:
            return self.parent._reference_model
        return reference_model(self.fit, n_votes=2 * _MAX_VOTES, refit=True)

    def _items(self, rows: Ints) -> ScoredItems:
        sample = self.fit.sample
        evidence = sample.evidence.take(rows)
        evidence = replace(evidence, table=evidence.table.sparse())
        belief, answers = (
            self._reference_model.predict_proba(evidence),
            answers_at(sample.gold, rows),
        )
        known = np.flatnonzero(answers >= 0)
        belief[known] = 0
        belief[known, answers[known]] = 1
        return ScoredItems(evidence, belief)
