"""From votes and gold to a worst-case rule, its labels and their certificate.

The methods follow Mazzetto and others: PGMV (AISTATS 2021) and AMCL (ICML 2021).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from adjudge.aggregate.worst_case import amcl, pgmv
from adjudge.aggregate.worst_case.adversary import Adversary, Reply
from adjudge.aggregate.worst_case.intervals import measure, refutation, with_stated
from adjudge.aggregate.worst_case.minimax import safest_weights
from adjudge.aggregate.worst_case.options import AMCL, NAMED, PGMV, WorstCase, as_worst_case
from adjudge.aggregate.worst_case.rules import Rule, Softmax, WeightedVote, admissible_decisions
from adjudge.aggregate.worst_case.smooth import max_entropy_weights
from adjudge.audit import Certificate, Randomness
from adjudge.audit.certificate import limit_text
from adjudge.audit.inputs import alpha_of
from adjudge.errors import InputError
from adjudge.losses import ClassLoss
from adjudge.losses.base import Floats, Ints
from adjudge.losses.games import is_zero_one
from adjudge.threads import one_thread
from adjudge.votes import Gold, Purpose, Table
from adjudge.votes.wording import counted, listing, quoted

MAX_SOURCES, MAX_CLASSES, MAX_CELLS = 2_000, 100, 50_000_000

_RANDOM_GOLD = (
    "the gold items are a random sample of all the items, their answers are right, and the "
    "sources were made without those answers"
)
_STATED = "the stated error intervals are true of the unchecked items"
_AMONG_CLASSES = "It also needs every answer to be one of the classes."


@dataclass(frozen=True, eq=False)
class WorstCaseFit:
    """A rule, and what is guaranteed of it however the sources' mistakes are correlated.

    Attributes:
        rule: The fitted rule.
        decisions: Its decision code for every item, those with gold included.
        loss: The loss, whose `decisions` name those codes.
        certificate: The bound on the decisions for the items without gold. None where the gold
            does not look like a random sample, or contradicts a stated interval.
        adversary: The feasible labellings of the items without gold, with their `intervals`.
        randomised: For minimax, the least worst-case expected loss of any rule, even a random one.
        score: For AMCL, the bound on its probabilities.
        notes: Plain sentences on what matters.
    """

    rule: Rule
    decisions: Ints
    loss: ClassLoss
    certificate: Certificate | None
    adversary: Adversary = field(repr=False)
    randomised: float | None = None
    score: amcl.ScoreBound | None = None
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return "\n".join([str(self.certificate or "There is no certificate."), *self.notes])


@one_thread()
def fit_worst_case(
    method: str | WorstCase,
    table: Table,
    gold: Gold,
    loss: ClassLoss,
    *,
    sources: Sequence[Any] | None = None,
    features: Floats | None = None,
    confidence: float = 0.95,
    failed_test: Randomness | None = None,
    why_unbounded: str | None = None,
) -> WorstCaseFit:
    """Fit `method` to all the items. The gold needs no split: the bound holds for every rule.

    Gold whose purpose is to learn was not drawn at random, so it sets no interval. There is no
    certificate if the other gold has a `failed_test` of randomness, or if the loss has no declared
    limit, for the reason `why_unbounded`.
    """
    options, alpha = as_worst_case(method), alpha_of(confidence)
    if options is None:
        raise InputError(f"`method` is {quoted(method)}. Use {listing(NAMED, last='or')}.")
    names = list(range(table.n_sources) if sources is None else sources)
    audit = gold.take(gold.purposes != Purpose.LEARN)
    rows = np.delete(np.arange(len(table)), gold.rows)
    audited, rest = table.take(audit.rows), table.take(rows)
    _check_fit_for(options, rest, len(audit))
    stated, is_unmarked = options.intervals or {}, (audit.purposes == Purpose.EITHER).any()
    later = table.take(gold.rows[(gold.purposes == Purpose.LEARN) & is_unmarked])
    shown = measure(audited, audit.answers, rest, alpha, chosen_later=later)
    intervals = with_stated(shown, stated, names)
    measured = len(audit) > 0 and len({str(name) for name in stated}) < len(names)
    adversary = Adversary(rest, intervals, sources=names)
    costs = loss.risks(np.eye(table.n_classes))
    replies = _ReplyCache(adversary, loss)

    rule: Rule
    randomised, score = None, None
    if isinstance(options, AMCL):
        described = None if features is None else np.asarray(features[rows], float)
        rule, score = amcl.fit(adversary, options, described, 1 - alpha if measured else 1, alpha)
    else:
        admissible, anchors = admissible_decisions(costs)
        vote = partial(
            WeightedVote,
            entropy_weights=max_entropy_weights(adversary),
            costs=admissible,
            anchors=anchors,
        )
        span = float(np.ptp(costs))
        if isinstance(options, PGMV):
            rule = vote(span * pgmv.choose(adversary)[0])
        else:
            game = adversary.minimax(costs)
            rule = vote(
                safest_weights(adversary, game, span, lambda w, least: replies(vote(w), least))
            )
            # With an action such as abstaining, taking it every time may be safer still.
            if (reply := replies(rule)) and reply.bound > admissible.max(
                axis=0
            ).min() + 1e-6 * span:
                rule = vote(np.zeros(table.n_sources))
            randomised = game.bound

    decisions = loss.decide(rule.predict_proba(table, features))
    paid = loss(decisions[audit.rows], audit.answers)
    bound = replies.reply(decisions[rows]).bound
    assumptions = [text for text, holds in ((_RANDOM_GOLD, measured), (_STATED, stated)) if holds]
    certificate = Certificate(
        bound=_rounded_share(bound, len(rows)) if is_zero_one(costs) else bound,
        estimate=float(paid.mean()) if len(paid) else None,
        confidence=float(confidence) if measured else 1.0,
        n_audit=len(audit) if measured else 0,
        method=options.name,
        n_covered=len(rows),
        counts_errors=is_zero_one(costs),
        assumption=f"This holds if {'; and if '.join(assumptions)}. {_AMONG_CLASSES}",
    )
    notes = _rule_notes(rule, names)
    obstacle = None
    if why_unbounded:
        obstacle = f"There is no certificate. {why_unbounded}"
    elif measured and failed_test:
        obstacle = (
            f"There is no certificate, as the gold is not a random sample: "
            f"{failed_test.difference}. "
            f"Draw the gold at random, or state the sources' intervals.{failed_test.hint}"
        )
    elif not failed_test and (refuted := refutation(shown, intervals, names)):
        obstacle = (
            f"There is no certificate, as {refuted}. Correct that interval or leave it out; if "
            "the gold was not drawn at random, give it the purpose 'learn'."
        )
    if obstacle:
        notes.append(obstacle)
        return WorstCaseFit(rule, decisions, loss, None, adversary, notes=tuple(notes))
    notes += _bound_notes(certificate, costs, randomised, score)
    return WorstCaseFit(
        rule, decisions, loss, certificate, adversary, randomised, score, tuple(notes)
    )


class _ReplyCache:
    """The adversary's reply to a rule's labels, worked out once for any labels."""

    def __init__(self, adversary: Adversary, loss: ClassLoss) -> None:
        self.adversary, self.loss = adversary, loss
        self._replies: dict[bytes, Reply] = {}

    def __call__(self, rule: Rule, to_beat: float = math.inf) -> Reply | None:
        """None where the reply to other labels already costs these more than `to_beat`."""
        decisions = self.loss.decide(rule.predict_proba(self.adversary.table))
        each = np.arange(len(decisions)), decisions
        paid = (self.loss.risks(reply.labelling)[each].mean() for reply in self._replies.values())
        return None if any(cost > to_beat for cost in paid) else self.reply(decisions)

    def reply(self, decisions: Ints) -> Reply:
        if (key := decisions.tobytes()) not in self._replies:
            costs = self.loss.risks(np.eye(self.adversary.shape[1]))
            self._replies[key] = self.adversary.worst(costs.T[decisions])
        return self._replies[key]


def _rounded_share(share: float, n_items: int) -> float:
    """The share without the solver's rounding noise. It stays valid, as errors are counted."""
    return max(round(share, 6), math.floor(share * n_items + 1e-6) / n_items)


def _check_fit_for(options: WorstCase, rest: Table, n_audit: int) -> None:
    name, m, k = options.name, rest.n_sources, rest.n_classes
    if not len(rest):
        raise InputError(f"Every item has gold, so {name!r} has no label to bound. Use 'auto'.")
    if not n_audit and not options.intervals:
        raise InputError(
            f"{name!r} needs to know how often the sources err. Give gold that was drawn at "
            f"random, or state it: {type(options).__name__}(intervals={{source: (low, high)}}), "
            "or --intervals FILE on the command line."
        )
    if m > MAX_SOURCES or k > MAX_CLASSES or len(rest) * k > MAX_CELLS:
        raise InputError(
            f"{name!r} takes up to {MAX_SOURCES:,} sources, {MAX_CLASSES} classes and "
            f"{MAX_CELLS:,} items × classes, and here are {m:,}, {k:,} and {len(rest) * k:,}. "
            "Use method 'auto'."
        )
    if isinstance(options, PGMV) and (found := pgmv.obstacle(rest)):
        raise InputError(
            f"'pgmv' needs two classes and a hard vote from every source on every item, and these "
            f"votes have {found}. Use method 'minimax', which takes them."
        )


def _rule_notes(rule: Rule, names: Sequence[Any]) -> list[str]:
    if isinstance(rule, Softmax):  # which has no weight for each source
        return []
    weights, size = rule.weights, np.abs(rule.weights)
    used = [i for i in np.argsort(-size.round(6), kind="stable") if size[i] > 1e-4 * size.max()]
    if size.max() < 1e-6:
        return []
    notes = [
        f"The rule rests on {counted(len(used), 'source')}: {listing(names[i] for i in used)}."
    ]
    if reverse := [names[i] for i in used if weights[i] < 0]:
        notes.append(f"A vote by {listing(reverse, last='or')} counts against the class it names.")
    return notes


def _bound_notes(
    certificate: Certificate, costs: Floats, randomised: float | None, score: amcl.ScoreBound | None
) -> list[str]:
    notes, span = [], np.ptp(costs)
    if certificate.bound >= costs.mean(axis=0).min() - 1e-6 * span:
        notes.append(
            "The intervals are too wide, or the votes too few, to promise more than a guess. "
            "Method 'auto' audits the labels themselves, which usually needs less gold."
        )
    elif randomised is not None and randomised < certificate.bound - 1e-3 * span:
        limit = limit_text(randomised, certificate.counts_errors)
        notes.append(f"A rule that picked some labels at random could expect at most {limit}.")
    if score is not None:
        name = "halved Brier score" if score.score == "brier" else score.score
        notes.append(f"The probabilities' mean {name} is at most {limit_text(score.bound, False)}.")
    return notes
