"""What is said of sources and gold, against the truth on real panels.

Run: python benchmarks/sources.py FOLDER [accuracy|without_gold|alike|fewest|suspects ...]

FOLDER holds .npz panels with the arrays item, source, vote and gold (-1 where unknown) and the
numbers n_sources and n_classes. Only the items with known answers are used, so that a random
sample of the gold is one of the items. Figures are means over the panels.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from panels import Panel, read_panels

import adjudge

DRAWS = 3
FLIPPED = 0.05


def panels(folder):
    for panel in map(Panel.known, read_panels(folder)):
        yield panel.votes, panel.truth, panel.classes


def runs(folder, budgets):
    for votes, truth, classes in panels(folder):
        for budget in (budget for budget in budgets if 2 * budget <= len(truth)):
            for draw in range(DRAWS):
                shown = np.random.default_rng([budget, draw]).permutation(len(truth))[:budget]
                gold = np.full_like(truth, -1)
                gold[shown] = truth[shown]
                yield budget, votes, truth, gold, classes


def show(header, figures):
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for key, rows in sorted(figures.items()):
        means = (mean_of(column) for column in np.array(rows, float).T)
        print(f"| {' | '.join([*map(str, key), *means])} |", flush=True)


def mean_of(values):
    return f"{np.nanmean(values):.1%}" if np.isfinite(values).any() else "–"


def accuracy(folder):
    """For the sources with ten votes or more."""
    figures = defaultdict(list)
    for budget, votes, truth, gold, classes in runs(folder, (0, 30, 100, 300)):
        cast = (votes >= 0).sum(axis=0)
        true = (votes == truth[:, None]).sum(axis=0) / np.maximum(cast, 1)
        for method in ("auto", "majority"):
            found = adjudge.label(votes, gold, classes=classes, method=method).sources
            found = found.assign(true=true)[cast >= 10]
            covers = (found.low <= found.true + 1e-9) & (found.true - 1e-9 <= found.high)
            exact = found.interval == "exact"
            figures[method, budget].append(
                [
                    (found.accuracy - found.true).abs().mean(),
                    (found.gold_accuracy - found.true).abs().mean(),
                    covers[exact].mean(),
                    covers[~exact].mean(),
                ]
            )
    header = ["method", "gold", "off by", "gold alone", "exact covers", "estimate covers"]
    show(header, figures)


def without_gold(folder):
    """Intervals by the number of votes, and the sources that are said to ignore the item."""
    figures, kappas = defaultdict(list), []
    for panel in map(Panel.known, read_panels(folder)):
        votes, truth, family = panel.votes, panel.truth, panel.name.partition("-")[0]
        found = adjudge.label(votes, classes=panel.classes).sources
        cast, shares = found.votes.clip(lower=1), np.bincount(truth, minlength=len(panel.classes))
        true = (votes == truth[:, None]).sum(axis=0) / cast
        chance = np.append(shares / len(truth), 0)[votes].sum(axis=0) / cast
        kappas.append(np.c_[(true - chance) / (1 - chance), found.ignores_item][cast >= 50])
        covers, width = (found.low <= true) & (true <= found.high), found.high - found.low
        groups = cast.between(10, 30), cast >= 300
        figures[family,].append([each[some].mean() for some in groups for each in (width, covers)])
    show(["panels", "width, 10 to 30 votes", "covers", "width, 300 or more", "covers"], figures)
    kappa, is_flagged = np.vstack(kappas).T
    for name, some in ("under 0.1", np.abs(kappa) < 0.1), ("over 0.2", kappa > 0.2):
        print(f"True kappa {name}: {is_flagged[some].sum():.0f} of {some.sum()} are flagged.")


def alike(folder):
    """The pairs that are listed, against those that are listed when every answer is known."""

    def pairs(votes, gold, classes):
        found = adjudge.label(votes, gold, classes=classes, certify=False).look_alikes()
        return set(zip(found.source, found.other, strict=True))

    figures, panel = defaultdict(list), None
    for budget, votes, truth, gold, classes in runs(folder, (0, 100)):
        if votes is not panel:
            panel, true = votes, pairs(votes, truth, classes)
        listed = pairs(votes, gold, classes)
        figures[budget,].append([len(true & listed) / (len(of) or np.nan) for of in (listed, true)])
    show(["gold", "listed pairs that are true", "true pairs that are listed"], figures)


def fewest(folder):
    """The chosen sources label again with the same gold, beside as many that are best on their own.

    Those have the most right votes beyond what guessing would give.
    """
    figures = defaultdict(list)
    for budget, votes, truth, gold, classes in runs(folder, (0, 100, 300)):
        result = adjudge.label(votes, gold, classes=classes)
        found = result.fewest_sources()
        merit = result.sources.coverage * (result.sources.accuracy - 1 / len(classes))
        best = np.argsort(-merit.to_numpy())[: len(found.sources)]
        errors = []
        for kept in (slice(None), list(found.sources), best):
            again = adjudge.label(votes[:, kept], gold, classes=classes, certify=False)
            errors.append(np.mean((again.labels != truth)[gold < 0]))
        rise, their_rise = np.subtract(errors[1:], errors[0])
        kept = len(found.sources) / found.n_all
        figures[budget,].append(
            [kept, found.share_of_votes, found.loss_change, rise, rise <= 0.02, their_rise]
        )
    header = ["sources kept", "votes kept", "foretold rise", "true rise", "within 2 points"]
    show(["gold", *header, "rise for the best on their own"], figures)


def suspects(folder):
    """Some answers are changed at random to another class."""
    totals = np.zeros(5)
    for _, votes, truth, gold, classes in runs(folder, (100,)):
        rng = np.random.default_rng(np.flatnonzero(gold >= 0))
        wrong = (gold >= 0) & (rng.random(len(gold)) < FLIPPED)
        gold[wrong] = (truth[wrong] + rng.integers(1, len(classes), wrong.sum())) % len(classes)
        result = adjudge.label(votes, gold, classes=classes, certify=False)
        listed = result.suspect_gold()["item"].to_numpy()
        belief = result.fitted.predict_proba(result.task.evidence)
        top, own = belief.max(axis=1), belief[np.arange(len(gold)), gold]
        in_sample = (top > 9 * own) & (top > 0.5)
        totals += wrong.sum(), wrong[listed].sum(), len(listed), in_sample[wrong].sum(), 100
    planted, caught, n_listed, caught_in_sample, n_gold = totals
    print(
        f"\nOf {planted:.0f} wrong answers in {n_gold:.0f}, {caught / planted:.0%} are listed "
        f"({caught_in_sample / planted:.0%} by the model that saw them), and they make up "
        f"{caught / n_listed:.0%} of the list."
    )


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (accuracy, without_gold, alike, fewest, suspects)}
    for name in sys.argv[2:] or jobs:
        jobs[name](Path(sys.argv[1]))
