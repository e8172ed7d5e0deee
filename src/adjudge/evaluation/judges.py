"""How each judge does against the humans, and the groups and items on which they disagree."""

import math

import numpy as np
from scipy.special import ndtri

from adjudge.evaluation.agreement import Humans, correlation
from adjudge.evaluation.engine import Engine
from adjudge.evaluation.scores import MAX_JUDGES_APART, Columns, find_detail
from adjudge.evaluation.table import Graded, Scale
from adjudge.losses.base import Floats
from adjudge.votes.wording import counted

LEAST_TO_PART = 5  # answers of a group's own, before they can be said to contradict its votes


def figures(graded: Graded, humans: Humans, scale: Scale) -> Columns:
    """A row for each judge, or for those of a crowd with the most votes."""
    panel, on_scale = graded.panel, graded.on_scale(scale)
    answers = humans.row_means(panel.n_rows)
    counts = np.bincount(panel.judges, minlength=len(panel.names))
    listed = np.sort(np.argsort(-counts, kind="stable")[: min(MAX_JUDGES_APART, sum(counts > 0))])
    rows = []
    for judge in listed:
        votes = panel.of_judge(judge)
        row = {"mean": np.nanmean(votes), "correlation": correlation(votes, answers)}
        if humans.n_shared:
            shares = (votes - scale.low) / scale.span
            row["against_others"] = humans.against_others(votes)
            row["stands_in"] = humans.stand_in(shares) if on_scale[judge] else math.nan
        if graded.scoring.sides:
            bias = _position_bias(graded, judge, answers) if on_scale[judge] else (math.nan,) * 2
            row["position_bias"], row["consistency"] = bias
        rows.append(row)
    columns = {name: np.array([row[name] for row in rows]) for name in (rows[0] if rows else ())}
    return {"judge": panel.names[listed], "n_votes": counts[listed], **columns}


def partings(graded: Graded, engine: Engine, scale: Scale, gaps: Floats) -> list[str]:
    """A sentence for each group whose own answers contradict the judges.

    `gaps` are the groups' estimates less the judges' uncorrected figures.
    """
    groups = graded.groups
    if len(groups) < 2 or not len(graded.panel.values):
        return []
    members, errors = groups.members[:, engine.answered], engine.errors
    counts = np.maximum(abs(members).sum(axis=1), 1)
    if not (has_enough := counts >= LEAST_TO_PART).any():
        return []
    excess = members @ errors / counts
    variance = np.maximum(abs(members) @ errors**2 / counts - excess**2, engine.noise)
    # One group that fools the judges shifts the fit for all, so the typical group is the norm.
    excess -= np.median(excess[has_enough]) if has_enough.sum() > 2 else errors.mean()
    is_clear = has_enough & (abs(excess) > -ndtri(0.025 / len(groups)) * np.sqrt(variance / counts))
    # Noisy judges understate every difference, which is no bias against one group.
    is_clear &= excess * (gaps - np.nanmedian(gaps)) > 0
    return [
        f"Judges and humans disagree about {groups.name(g)}: "
        f"its {counted(int(counts[g]), 'answer')} are {scale.gap(abs(excess[g]) * scale.span)} "
        f"{'higher' if excess[g] > 0 else 'lower'} than the votes predict."
        for g in np.flatnonzero(is_clear).tolist()
    ]


def disagreements(graded: Graded, engine: Engine, scale: Scale, n: int) -> Columns:
    """The `n` answered items that are furthest from what their votes predict."""
    raw = graded.raw
    errors = abs(engine.errors) if len(engine.answered) else np.zeros(0)
    worst = np.argsort(-errors, kind="stable")[:n]
    rows = engine.answered[worst[errors[worst] > 0.25]]
    shown = {name: find_detail(raw.details, name) for name in (*graded.roles, *raw.shown)}
    return {
        "item": raw.items[rows],
        "humans": scale.value(engine.sample.answers[rows]),
        "judges": scale.value(engine.judged[rows]),
        **{name: cells[rows] for name, cells in shown.items() if cells is not None},
    }


def _position_bias(graded: Graded, judge: int, answers: Floats) -> tuple[float, float]:
    """A judge's lean to the output that it saw first, and how often its two orders agree.

    The mean of both orders has no such lean. With one order, the humans stand in for it.
    """
    swapped, twins = graded.swapped, {b: a for a, b in graded.swapped.items()}
    sign, twin = (-1, swapped[judge]) if judge in swapped else (1, twins.get(judge))
    other = answers if twin is None else graded.panel.of_judge(twin)
    gaps = graded.panel.of_judge(judge) - other
    gaps = gaps[~np.isnan(gaps)]
    if not len(gaps):
        return math.nan, math.nan
    if twin is None:
        return sign * gaps.mean(), math.nan
    return sign * gaps.mean() / 2, float(np.mean(abs(gaps) < 0.25))
