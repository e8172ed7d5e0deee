"""A sample of the items on which to see what other sets of sources would do."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from adjudge.aggregate.arrays import Floats
from adjudge.aggregate.methods import find_method
from adjudge.aggregate.protocol import Evidence
from adjudge.diagnostics.reference import answers_at, reference_model, rows_within, taught
from adjudge.diagnostics.triples import Places, only, silenced
from adjudge.labelling.findings import Findings
from adjudge.labelling.fitted import Fitted
from adjudge.votes import Table

_MAX_VOTES, _MAX_CELLS = 160_000, 4_000_000
_MAX_GOLD = 500  # for each refit
_SEARCHED_ROWS, _ROWS_PER_SOURCE = 4_000, 40
_REFITTED_AS_THEY_ARE = ("majority", "dawid-skene")  # the default model stands in for the others


@dataclass(frozen=True, eq=False)
class Items:
    """Some items, and the best belief about them as items × classes."""

    evidence: Evidence
    belief: Floats

    @property
    def table(self) -> Table:
        return self.evidence.table


@dataclass(frozen=True, eq=False)
class Panel:
    """A model for some of the sources, and what turns a table of all the votes into theirs."""

    model: Fitted
    view: Callable[[Table], Table]

    def predict_proba(self, items: Items) -> Floats:
        return self.model.predict_proba(Evidence(self.view(items.table)))

    def decide(self, items: Items) -> Places:
        return self.model.decide(Evidence(self.view(items.table))).codes


@dataclass(frozen=True, eq=False)
class SourceAblation:
    """Models are fitted to some items and judged on others, unless those are the whole table.

    The belief that judges them has learned from all the gold, the audit's included.
    """

    findings: Findings

    @cached_property
    def fitting(self) -> Items:
        return self._items(self._rows if self._is_whole else self._rows[::2])

    @cached_property
    def judging(self) -> Items:
        return self.fitting if self._is_whole else self._items(self._rows[1::2])

    @cached_property
    def everything(self) -> Items:
        return self.fitting if self._is_whole else self._items(self._rows)

    @cached_property
    def with_all(self) -> Places:
        """The decisions on the items for judging, when every source is kept."""
        return self._everyone.decide(self.judging)

    @property
    def is_faithful(self) -> bool:
        """Whether a refit is the method that made the labels, and no stand-in for it."""
        model = self.findings.verdict.model
        return model.method in ("auto", *_REFITTED_AS_THEY_ARE) and not model.n_features

    def refit(self, sources: Places) -> Panel:
        """The model that the votes of these sources, in rising order, would give."""
        excerpt, model = self.findings.excerpt, self.findings.verdict.model
        gold = excerpt.votes.gold
        gold = gold.take(slice(None, None, len(gold) // (_MAX_GOLD + 1) + 1))
        method = model.method if model.method in _REFITTED_AS_THEY_ARE else "auto"
        view = partial(only, sources=sources)
        learner = find_method(method)(Evidence(view(self.fitting.table)))
        known = Evidence(view(excerpt.evidence.table.take(gold.rows)))
        return Panel(taught(learner, model, known, gold.answers, method), view)

    def silence(self, sources: Places) -> Panel:
        """The model of all the sources, when only these speak: a quick guess at `refit`."""
        model = self._everyone.model
        unasked = np.setdiff1d(np.arange(len(model.sources)), sources)
        return Panel(model.without(tuple(unasked)), partial(silenced, speaking=sources))

    def smaller(self) -> "SourceAblation":
        """The same models on fewer items, for a search whose outcome is then confirmed."""
        n_rows = max(_SEARCHED_ROWS, _ROWS_PER_SOURCE * self.findings.excerpt.votes.n_sources)
        ablation = SourceAblation(self.findings)
        shared = {"_best_model": self._best_model, "_everyone": self._everyone}
        vars(ablation).update(shared, _rows=self._rows[:n_rows])
        return ablation

    def risk(self, decisions: Places) -> float:
        """The estimated mean loss of decisions on the items for judging."""
        return float(self._risks[np.arange(len(decisions)), decisions].mean())

    @cached_property
    def risk_without_votes(self) -> float:
        return float(self._risks.mean(axis=0).min())

    @cached_property
    def _everyone(self) -> Panel:
        votes, model = self.findings.excerpt.votes, self.findings.verdict.model
        is_default = model.method == "auto" and self.is_faithful
        if is_default and self._is_whole and votes.n_gold <= _MAX_GOLD:
            return Panel(self._best_model, lambda table: table)  # which a refit would only repeat
        return self.refit(np.arange(votes.n_sources))

    @cached_property
    def _risks(self) -> Floats:
        return self.findings.verdict.model.loss.risks(self.judging.belief)

    @cached_property
    def _rows(self) -> Places:
        excerpt = self.findings.excerpt
        return excerpt.sample_rows(rows_within(excerpt, _MAX_VOTES, _MAX_CELLS))

    @property
    def _is_whole(self) -> bool:
        return len(self._rows) == self.findings.excerpt.n_items

    @cached_property
    def _best_model(self) -> Fitted:
        findings = self.findings
        return reference_model(
            findings.excerpt, findings.verdict, n_votes=2 * _MAX_VOTES, refit=True
        )

    def _items(self, rows: Places) -> Items:
        excerpt = self.findings.excerpt
        evidence = excerpt.evidence.take(rows)
        evidence = replace(evidence, table=evidence.table.sparse())
        belief, answers = (
            self._best_model.predict_proba(evidence),
            answers_at(excerpt.votes.gold, rows),
        )
        known = np.flatnonzero(answers >= 0)
        belief[known] = 0
        belief[known, answers[known]] = 1
        return Items(evidence, belief)
