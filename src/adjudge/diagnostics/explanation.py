"""One label, from its votes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from adjudge.aggregate.protocol import Evidence
from adjudge.diagnostics.reference import answers_at
from adjudge.diagnostics.suspects import learning_gold
from adjudge.diagnostics.triples import VoteTriples, without
from adjudge.errors import InputError
from adjudge.labelling.findings import Findings
from adjudge.votes import Votes, find_ids
from adjudge.votes.column import as_values, objects
from adjudge.votes.wording import counted, joined, quoted

_CLASSES_SHOWN, VOTES_SHOWN = 4, 12
_AUDITED = (
    "Do not correct this answer just because the model disagrees: that would bias the certificate."
)


@dataclass(frozen=True)
class Voice:
    """One source's vote on the item.

    Attributes:
        source: Its name.
        vote: The class that it gave; for a soft vote, the likeliest.
        accuracy: The source's estimated accuracy on all the items.
        pull: How much the vote adds to the probability of the model's likeliest class.
        without: What the model would decide had this source stayed silent.
    """

    source: Any
    vote: Any
    accuracy: float
    pull: float
    without: Any


@dataclass(frozen=True)
class Explanation:
    """Why an item got its label. The probabilities are the model's estimates.

    Attributes:
        item: Its id.
        label: The label as written: the known answer, or else the model's decision.
        origin: "model" or "gold".
        decision: What the model makes of the item.
        chances: The likeliest classes, with their probabilities.
        votes: The votes on it, those that matter most first.
        details: The item's other columns, such as its text.
        notes: Plain sentences on anything else that matters.
    """

    item: Any
    label: Any
    origin: str
    decision: Any
    chances: tuple[tuple[Any, float], ...]
    votes: tuple[Voice, ...]
    details: dict[str, Any]
    notes: tuple[str, ...]

    @property
    def statement(self) -> str:
        chances = joined([f"{quoted(name)} ({share:.1%})" for name, share in self.chances])
        why = ", its known answer" if self.origin == "gold" else ""
        return (
            f"Item {quoted(self.item)} is labelled {quoted(self.label)}{why}. From "
            f"{counted(len(self.votes), 'vote')}, the model estimates {chances}."
        )

    def __repr__(self) -> str:
        lines = [
            f"  {quoted(one.source)} votes {quoted(one.vote)}: {100 * one.pull:+.0f} points"
            + (f", and without it {quoted(one.without)}" if one.without != self.decision else "")
            for one in self.votes[:VOTES_SHOWN]
        ]
        more = [f"  and {len(self.votes) - len(lines):,} more"] * (len(self.votes) > len(lines))
        return "\n".join([self.statement, *lines, *more, *self.notes])


def explain(findings: Findings, item: Any, search: Callable[[Any], Votes | None]) -> Explanation:
    """Take each vote away in turn, and see what the model then believes.

    `search` looks for an item beyond the excerpt, and gives a table that holds it.
    """
    excerpt, model = findings.excerpt, findings.verdict.model
    table, wanted = excerpt.votes, objects([item])
    if (row := find_ids(wanted, table.items))[0] >= 0:
        evidence = excerpt.evidence.take(row)
    elif (part := search(item)) is not None:
        table, row = part, find_ids(wanted, part.items)
        evidence = Evidence(part.table.take(row))
    else:
        raise InputError(
            f"There is no item {quoted(item)}. Give one item's id, such as "
            f"{quoted(table.items[0])}."
        )
    belief, votes = model.predict_proba(evidence)[0], VoteTriples.of(evidence.table)
    codes = model.decide(evidence).codes
    decision = int(codes[0])
    likeliest = np.argsort(-belief, kind="stable")[:_CLASSES_SHOWN]
    likeliest = likeliest[belief[likeliest] >= min(0.005, belief.max())]
    if decision < len(belief) and np.isclose(belief[decision], belief.max()):
        likeliest = np.append(decision, likeliest[likeliest != decision])[: len(likeliest)]

    silenced = without(evidence, votes)
    pull = belief[likeliest[0]] - model.predict_proba(silenced)[:, likeliest[0]]
    columns = (
        model.sources[votes.source],
        model.classes[votes.vote],
        findings.sources["accuracy"][votes.source],
        pull,
        model.names[model.decide(silenced).codes],
    )
    order = np.argsort(-np.abs(pull), kind="stable")
    answer, names = int(answers_at(table.gold, row)[0]), model.names.tolist()

    notes = []
    if answer >= 0 and answer != decision:
        notes.append(f"The model would have said {quoted(names[decision])}.")
        notes += [] if row[0] in learning_gold(findings).rows else [_AUDITED]
    elif answer < 0 and decision != likeliest[0]:
        notes.append("That is not the likeliest class, but it has the least expected cost.")
    if model.n_features:
        notes.append("The item's features count as well as its votes.")
    elif not len(votes):
        notes.append("No source voted, so the model goes by what such items tend to be.")
    return Explanation(
        item=table.items[row].tolist()[0],
        label=names[decision if answer < 0 else answer],
        origin="model" if answer < 0 else "gold",
        decision=names[decision],
        chances=tuple(
            zip(model.classes[likeliest].tolist(), belief[likeliest].tolist(), strict=True)
        ),
        votes=tuple(map(Voice, *(column[order].tolist() for column in columns))),
        details=details_of(table, int(row[0])),
        notes=tuple(notes),
    )


def details_of(votes: Votes, row: int) -> dict[str, Any]:
    """An item's other columns, such as its text, where they are not blank."""
    cells = {name: as_values(column[row : row + 1])[0] for name, column in votes.details.items()}
    return {name: cell for name, cell in cells.items() if str(cell) not in ("None", "nan", "")}


def holding(part: Votes, number: int, item: Any) -> Votes | None:
    """A part of a larger table, if the item is in it."""
    return part if find_ids(objects([item]), part.items)[0] >= 0 else None
