"""Whether some gold can audit labels, and what it then certifies. Every job comes through here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.audit import Acceptance, Certificate, Randomness, accept, certify_losses
from adjudge.audit.sampling import joint_test, random_places
from adjudge.diagnostics.fit import Audit, AuditedFit
from adjudge.errors import InputError
from adjudge.losses.base import Floats, Ints
from adjudge.tasks.base import Task
from adjudge.tasks.sample import FitSample, sample_keys
from adjudge.tasks.settings import Settings
from adjudge.votes import Gold, Purpose, find_ids, hash_ids
from adjudge.votes.wording import counted, listing, quoted

_PLACES_SHARE = 0.2  # of the level of the randomness test; the rest is for the votes


@dataclass(frozen=True, eq=False)
class Draw:
    """The seeded order in which `next` draws an audit, and tests of whether gold was drawn so.

    Attributes:
        task: The task on the rows of the `sample`.
        find_next: Gives an array with the id of the first unchecked item in that order, if any.
    """

    task: Task
    sample: FitSample
    settings: Settings
    find_next: Callable[[], NDArray[Any]]

    def test(self, audit: Gold, left_out: Sequence[Ints], level: float) -> Randomness | None:
        """The test that the audit fails at this level as a random sample, or None if it passes.

        Each entry of `left_out` lists the rows outside one population that the audit may have been
        drawn from. It has to pass for only one of them.
        """
        tests = []
        for rows in left_out:
            tests.append(self._test(audit, np.setdiff1d(rows, audit.rows)))
            if tests[-1].p_value > level:
                return None
        # The start of the seeded order is a random sample, however unusual it looks.
        return None if self._come_before_next(self.task.votes.items[audit.rows]).all() else tests[0]

    def without_gaps(self, audit: Gold) -> tuple[Gold, list[str]]:
        """The audit up to the first item without an answer, and a note if that cuts it short.

        A bound that may be looked at repeatedly needs each look to continue the last, in one order.
        """
        kept = audit.take(self._come_before_next(self.task.votes.items[audit.rows]))
        stuck = audit.unanswerable[self._come_before_next(audit.unanswerable)]
        kept = replace(kept, unanswerable=stuck)
        if len(kept) == len(audit):
            return kept, []
        return kept, [
            "With `anytime`, the audit must follow the order of `adjudge next --purpose audit`. "
            f"Item {quoted(self._next[0])} comes next and has no answer, so only {len(kept):,} of "
            f"the {len(audit):,} audited answers count."
        ]

    def order(self, audit: Gold) -> Ints:
        """The order of the draw, of the audit's gold followed by its unanswerable items."""
        if not len(audit.unanswerable):
            return np.arange(len(audit))
        ids = self.task.votes.items[audit.rows], audit.unanswerable
        return np.argsort(np.concatenate([hash_ids(some, self.settings.seed) for some in ids]))

    def _test(self, audit: Gold, left_out: Ints) -> Randomness:
        sample, n = self.sample, len(audit)
        # The smaller group limits what the test can see, so a large audit needs few more.
        rest = sample.random_rows(min(max(1_000, 15 * n), 20_000 + n), without=left_out)
        rest = rest[~np.isin(rest, audit.rows)]
        by_votes = self.task.compare(sample.evidence.take(audit.rows), sample.evidence.take(rest))
        if self.settings.shuffled:
            return by_votes
        places = sample.in_table(audit.rows)
        ranks = places - sample.in_table(left_out).searchsorted(places)
        by_places = random_places(ranks, sample.n_items - len(left_out))
        return joint_test([(by_votes, 1 - _PLACES_SHARE), (by_places, _PLACES_SHARE)])

    def _come_before_next(self, ids: NDArray[Any]) -> NDArray[np.bool_]:
        hashes = hash_ids(ids, self.settings.seed)
        return hashes < hash_ids(self._next, self.settings.seed).min(initial=2**64 - 1)

    @cached_property
    def _next(self) -> NDArray[Any]:
        return self.find_next()


def chosen_later(gold: Gold, audit: Gold) -> Ints:
    """The rows of the gold to learn from that may have been picked after the audit was drawn.

    An audit that is marked as one was drawn last. Unmarked gold may be a sample of all the items,
    these among them, so every guarantee has to allow for them.
    """
    is_unmarked = (audit.purposes == Purpose.EITHER).any()
    return gold.rows[(gold.purposes == Purpose.LEARN) & is_unmarked]


def certify_audit(
    task: Task,
    losses: NDArray[Any],
    n_unchecked: int,
    n_later: int,
    n_unanswerable: int,
    settings: Settings,
) -> Certificate:
    """Bound the mean loss of the items without gold, from the losses of all that were drawn.

    The total loss of the items that were not drawn limits that of the unchecked among them, though
    `n_later` were taken out since. The unanswerable ones are in both `losses` and `n_unchecked`.
    """
    n_undrawn = n_unchecked - n_unanswerable + n_later if n_unchecked else 0
    low, high = task.loss.span
    found = certify_losses(
        losses,
        n_undrawn,
        (low, high),
        settings.bound_confidence,
        two_valued=task.is_two_valued,
        anytime=settings.anytime,
    )
    if n_unchecked and (n_later or n_unanswerable):
        excess = (found.bound - low) * n_undrawn + (high - low) * n_unanswerable
        found = replace(found, bound=min(low + excess / n_unchecked, high), n_covered=n_unchecked)
    return replace(found, confidence=float(settings.confidence))


def require_answers(audit: Gold, what: str) -> None:
    """Refuse unanswerable items, for what cannot count them at their worst."""
    if len(audit.unanswerable):
        raise InputError(
            f"{what} needs an answer to every audited item, and nobody could tell "
            f"{listing(audit.unanswerable, 3)}. Answer those: a random audit skips none."
        )


def unanswerable_notes(audit: Gold) -> list[str]:
    if not len(audit.unanswerable):
        return []
    items = counted(len(audit.unanswerable), "audited item")
    return [f"Nobody could tell the answer to {items}. The bound counts such labels as wrong."]


def audited(fit: AuditedFit, audit: Gold, draw: Draw) -> AuditedFit:
    """The fit with the certificate that this gold, which it never saw, gives it."""
    task, sample, settings, notes = fit.task, fit.sample, fit.settings, list[str]()
    later = chosen_later(sample.gold, audit)
    if settings.anytime:  # answers beyond a gap are still among the items that were not drawn
        given, (audit, notes) = audit, draw.without_gaps(audit)
        later = np.setdiff1d(given.rows, audit.rows)
    if not len(audit):
        return replace(fit, notes=(*fit.notes, *notes))
    decisions = fit.model.decide(sample.evidence.take(audit.rows))
    losses = task.losses(decisions.codes, task.answers(audit))
    found = Audit(audit, decisions, losses, audit.unanswerable, draw.order(audit), later)
    fit = replace(fit, audit=found, notes=(*fit.notes, *notes, *unanswerable_notes(audit)))
    if task.weights(decisions.codes, losses) is None:
        counts = fit.n_unchecked, len(later), len(audit.unanswerable)
        return replace(fit, certificate=certify_audit(task, fit.drawn_losses, *counts, settings))
    made = fit.model.decide(sample.evidence)
    weights = np.asarray(task.weights(made.codes, np.zeros(sample.n_items)))
    drawn = drawn_rows(task, audit)[found.order]
    unchecked = np.delete(np.arange(sample.n_items), sample.gold.rows)
    certificate = certify_weighted(
        task, weights > 0, drawn, fit.drawn_losses, unchecked, later, settings
    )
    return replace(fit, certificate=certificate, decisions=made)


def drawn_rows(task: Task, audit: Gold) -> Ints:
    """The rows with an answer, and then the unanswerable ones."""
    if not len(audit.unanswerable):
        return audit.rows
    return np.append(audit.rows, find_ids(audit.unanswerable, task.votes.items))


def certify_weighted(
    task: Task,
    is_sure: NDArray[np.bool_],
    drawn: Ints,
    losses: Floats,
    unchecked: Ints,
    later: Ints,
    settings: Settings,
) -> Certificate:
    """As `certify_audit`, for a task with `weights`, and given the rows of each group of items.

    The label of an item that `is_sure` counts whatever the truth, and the others count only if
    they are wrong. The mean loss rises with the total loss of either kind, so a bound on each total
    limits it.
    """
    each = replace(settings, confidence=(1 + settings.confidence) / 2)

    def bound(is_of_kind: NDArray[np.bool_], losses: NDArray[Any]) -> Certificate:
        groups = unchecked, later, drawn[np.isin(drawn, unchecked)]
        n_unchecked, n_later, n_stuck = (int(is_of_kind[rows].sum()) for rows in groups)
        return certify_audit(task, losses[is_of_kind[drawn]], n_unchecked, n_later, n_stuck, each)

    sure, rest = bound(is_sure, losses), bound(~is_sure, losses > 0)
    missed = rest.bound * rest.n_covered
    return replace(
        sure,
        bound=(sure.bound * sure.n_covered + missed) / (sure.n_covered + missed or 1),
        estimate=float(losses.sum() / (np.where(is_sure[drawn], 1, losses).sum() or 1)),
        confidence=settings.confidence,
        n_audit=len(losses),
        n_covered=len(unchecked),
        measure=task.measure,
    )


def accept_unchecked(fit: AuditedFit, risk: Floats, keys: NDArray[np.uint64]) -> Acceptance:
    """Which labels can go out under `max_error`, given every item's expected loss and sample key.

    The learned items that were chosen later stay in the population that the audit samples. They
    rank last, and the target is lowered so that it holds whatever they cost. A growing audit needs
    one ranking at every look, so there they keep their places and are only left out.
    """
    accepted, wanted, sample = np.zeros(len(risk), dtype=bool), fit.settings.max_error, fit.sample
    assert wanted is not None
    if fit.audit is None:
        return Acceptance(accepted, None, "That takes an audit, and there is none.")
    audit, anytime = fit.audit, fit.settings.anytime
    learned, chosen = sample.in_table(fit.learning.rows), sample.in_table(audit.later)
    stuck = [(keys == key).argmax() for key in sample_keys(audit.unanswerable, fit.settings.seed)]
    drawn = np.append(sample.in_table(audit.gold.rows), np.array(stuck, np.intp))[audit.order]
    in_population, target, (low, high) = np.ones(len(risk), dtype=bool), wanted, fit.task.loss.span
    in_population[learned], losses = False, fit.drawn_losses
    if fit.decisions is not None:
        # Charging the target for an item that does not count leaves the claim the same.
        risk, losses = (
            each + wanted * (1 - np.asarray(fit.task.weights(made.codes, each)))
            for made, each in ((fit.decisions, risk), (fit.decisions.take(drawn), losses))
        )
    if len(chosen) and fit.n_unchecked and wanted < high and not anytime:
        risk, target = risk.copy(), low + (wanted - low) / (1 + len(chosen) / fit.n_unchecked)
        risk[chosen], in_population[chosen] = high, True
    outside = np.flatnonzero(~in_population)
    found = accept(
        risk[in_population],
        drawn - outside.searchsorted(drawn),
        losses,
        target,
        (low, high),
        fit.settings.confidence,
        two_valued=fit.task.is_two_valued,
        tiebreak=keys[in_population],
        anytime=anytime,
        excluded=chosen - outside.searchsorted(chosen) if anytime else None,
    )
    accepted[in_population], accepted[learned] = found.accepted, False
    certificate = found.certificate and replace(
        found.certificate,
        bound=float(wanted),
        n_covered=int(accepted.sum()),
        measure=fit.task.measure,
    )
    return replace(found, accepted=accepted, certificate=certificate)
