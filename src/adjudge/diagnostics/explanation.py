"""Why one item got its label."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from adjudge.diagnostics.summary import Diagnostics
from adjudge.diagnostics.suspects import learning_gold
from adjudge.losses.base import Floats, Ints
from adjudge.report.notebook import Displayed, Preview
from adjudge.tasks.base import Task, scaled_confidence
from adjudge.tasks.class_model import ClassModel
from adjudge.tasks.sample import gold_among
from adjudge.votes import find_ids
from adjudge.votes.column import as_values, objects
from adjudge.votes.wording import counted, joined, quoted

_CLASSES_SHOWN, VOTES_SHOWN = 4, 12
_AUDITED = (
    "Do not correct this answer just because the model disagrees: that would bias the certificate."
)


@dataclass(frozen=True)
class ExplainedVote:
    """One source's vote on the item.

    Attributes:
        source: Its name.
        vote: What it said; for a soft vote, the likeliest answer.
        accuracy: The source's estimated accuracy on all the items. Where the labels are not plain
            classes, its mean loss on a scale from 1, for the least possible, to 0.
        pull: How much the vote adds to the probability of the model's likeliest class. Where the
            labels are not plain classes, how much it adds to the model's confidence.
        without: What the model would decide if this source had abstained.
    """

    source: Any
    vote: Any
    accuracy: float
    pull: float
    without: Any


@dataclass(frozen=True)
class Explanation(Displayed):
    """Why an item got its label. The probabilities are the model's estimates.

    Attributes:
        item: Its id.
        label: The label as written: the known answer, or else the model's decision.
        origin: "model" or "gold".
        decision: The model's decision, even if the item has gold.
        confidence: The model's confidence in that decision.
        chances: For plain classes, the likeliest ones with their probabilities.
        votes: The votes on it, those that matter most first.
        details: The item's columns that may be shown, such as its text.
        notes: Plain sentences on anything else that matters.
    """

    item: Any
    label: Any
    origin: str
    decision: Any
    confidence: float
    chances: tuple[tuple[Any, float], ...]
    votes: tuple[ExplainedVote, ...]
    details: dict[str, Any]
    notes: tuple[str, ...]

    @property
    def statement(self) -> str:
        why = ", its known answer" if self.origin == "gold" else ""
        belief = f"has a confidence of {self.confidence:.1%} in its own answer"
        if self.chances:
            chances = [f"{quoted(name)} ({share:.1%})" for name, share in self.chances]
            belief = f"estimates {joined(chances)}"
        return (
            f"Item {quoted(self.item)} is labelled {quoted(self.label)}{why}. From "
            f"{counted(len(self.votes), 'vote')}, the model {belief}."
        )

    def _preview(self) -> Preview:
        names = [field.name for field in fields(ExplainedVote)]
        columns = {name: objects([getattr(vote, name) for vote in self.votes]) for name in names}
        return Preview("\n".join([self.statement, *self.notes]), columns)

    def __repr__(self) -> str:
        lines = [
            f"  {quoted(one.source)} votes {quoted(one.vote)}: {100 * one.pull:+.0f} points"
            + (f", and without it {quoted(one.without)}" if one.without != self.decision else "")
            for one in self.votes[:VOTES_SHOWN]
        ]
        if n_more := len(self.votes) - len(lines):
            lines.append(f"  and {n_more:,} more")
        return "\n".join([self.statement, *lines, *self.notes])


def explain(diagnostics: Diagnostics, task: Task, rows: Ints) -> Explanation:
    """Take each vote away in turn, and see what the model then decides.

    `task` holds the item, in the only one of the `rows`.
    """
    fit, model, evidence = diagnostics.fit, diagnostics.fit.model, task.evidence.take(rows)
    votes, made = task.each_vote(evidence), model.decide(evidence)
    gold, ids = gold_among(task.votes.gold, rows), task.votes.items[rows]
    (decision,), (label,) = (
        task.texts(c).tolist() for c in (made.codes, task.with_gold(made.codes, gold))
    )

    silenced = task.without_each_vote(evidence) if len(votes) else evidence
    instead = model.decide(silenced)
    chances: tuple[tuple[Any, float], ...] = ()
    pull, notes = made.confidence - instead.confidence, []
    if isinstance(model, ClassModel):
        proba = model.predict_proba(evidence)[0]
        likeliest = _likeliest(proba, made.codes[0])
        chances = tuple(
            zip(model.classes[likeliest].tolist(), proba[likeliest].tolist(), strict=True)
        )
        pull = proba[likeliest[0]] - model.predict_proba(silenced)[:, likeliest[0]]
        if not len(gold) and made.codes[0] != likeliest[0]:
            notes.append("That is not the likeliest class, but it has the least expected cost.")
    if label != decision:
        notes.append(f"The model would have said {quoted(decision)}.")
        learned = fit.task.votes.items[learning_gold(fit).rows]
        if not len(learned) or find_ids(ids, learned)[0] < 0:
            notes.append(_AUDITED)
    if model.n_features:
        notes.append("The item's features count as well as its votes.")
    elif not len(votes):
        notes.append("No source voted, so the model goes by what such items tend to be.")

    order = np.argsort(-np.abs(pull[: len(votes)]), kind="stable")
    columns = (
        model.sources[votes.source],
        task.texts(votes.vote),
        _accuracy(diagnostics)[votes.source],
        pull,
        task.texts(instead.codes),
    )
    return Explanation(
        item=ids.tolist()[0],
        label=label,
        origin="gold" if len(gold) else "model",
        decision=decision,
        confidence=float(made.confidence[0]),
        chances=chances,
        votes=tuple(map(ExplainedVote, *(column[order].tolist() for column in columns))),
        details=shown_details(task, int(rows[0])),
        notes=tuple(notes),
    )


def shown_details(task: Task, row: int) -> dict[str, Any]:
    """What may be shown of an item, without blanks. The cells of several rows are joined."""
    details = {}
    for name, cells in task.shown_cells(np.array([row])).items():
        if values := [cell for cell in as_values(cells) if cell == cell and cell not in (None, "")]:
            details[name] = values[0] if len(cells) == 1 else " ".join(map(str, values))
    return details


def _likeliest(proba: Floats, decided: int) -> Ints:
    """The few likeliest classes. Among equals, the decided one comes first."""
    likeliest = np.argsort(-proba, kind="stable")[:_CLASSES_SHOWN]
    likeliest = likeliest[proba[likeliest] >= min(0.005, proba.max())]
    if decided < len(proba) and np.isclose(proba[decided], proba.max()):
        return np.append(decided, likeliest[likeliest != decided])[: len(likeliest)]
    return likeliest


def _accuracy(diagnostics: Diagnostics) -> Floats:
    if diagnostics.has_classes:
        return diagnostics.sources["accuracy"]
    return scaled_confidence(diagnostics.sources["loss"], diagnostics.fit.task.loss)
