"""How many errors routing makes for the votes that it saves, on real panels.

    python benchmarks/routing.py FOLDER judges    # adjudge.route, on items that it has not seen
    python benchmarks/routing.py FOLDER workers   # the same for crowds
    python benchmarks/routing.py FOLDER batches   # adjudge.next_votes for crowds; needs cleanlab

Each vote that is asked for is looked up in the panel, so only those who really voted on an item
can be asked about it.
"""

import argparse
import warnings
from contextlib import redirect_stdout
from functools import partial

import numpy as np
from panels import geometric_mean, print_table, read_panels

import adjudge
from adjudge.routing.batch import plan_votes
from adjudge.routing.mixture import fit_mixture
from adjudge.routing.value import VoteValue

MOST_ITEMS = 2_000
SHARE, ROUNDS = 0.6, 4


def shuffled(panel, seed):
    """The votes and answers in random order. Of a large panel, first the items with answers."""
    rng = np.random.default_rng(seed)
    rows = rng.permutation(len(panel.truth))
    rows = rng.permutation(rows[np.argsort(panel.truth[rows] < 0, kind="stable")][:MOST_ITEMS])
    return panel.votes[rows], panel.truth[rows]


def error(labels, truth):
    return float((np.asarray(labels) != truth)[truth >= 0].mean())


def routed(router, votes):
    """The labels, and the mean number of calls."""
    sources = {s: lambda row, s=s: votes[row, s] for s in range(votes.shape[1])}
    cast = (lambda row: np.flatnonzero(votes[row] >= 0)) if (votes < 0).mean() > 0.1 else None
    result = router.label(range(len(votes)), sources, workers=1, available=cast)
    return result.labels, result.n_calls / len(votes)


def fixed_order(model, pilot, votes, calls):
    """Ask the sources that agree most with the model first, until it is confident enough.

    The threshold is set on the new items, so that it makes as many calls as the router.
    """
    agreement = (pilot == model.predict(pilot)[:, None]).mean(axis=0)
    shown, steps = np.full_like(votes, -1), []
    for source in np.argsort(-agreement):
        shown[:, source] = votes[:, source]
        steps.append(model.predict_proba(shown))
    proba = np.stack(steps, axis=1)
    noise = 1e-9 * np.random.default_rng(0).random((len(votes), 1))
    surest = np.maximum.accumulate(proba.max(axis=2) + noise, axis=1)[:, :-1]
    threshold = np.sort(surest, axis=None)[max(round((calls - 1) * len(votes)), 0)]
    return proba[np.arange(len(votes)), (surest < threshold).sum(axis=1)].argmax(axis=1)


def router_run(panel, n_gold, seed, share, baseline):
    """Learn from half of the items, and route the others."""
    votes, truth = shuffled(panel, seed)
    (pilot, new), (answers, truth) = np.array_split(votes, 2), np.array_split(truth, 2)
    gold = np.where((answers >= 0).cumsum() <= n_gold, answers, -1)
    full = (new >= 0).sum(axis=1).mean()
    model = adjudge.LabelModel(classes=panel.classes).fit(pilot, gold)
    route = partial(adjudge.route, pilot, gold, classes=panel.classes)
    default, calls = routed(route(), new)
    limited, spent = routed(route(budget=max(share * full, 1)), new)
    labels = model.predict(new), default, limited, baseline(model, pilot, new, spent)
    return *(error(some, truth) for some in labels), calls / full, spent / full


def routers(panels, draws, golds, share, baseline):
    rows = {}
    for panel in panels:
        runs = [
            (n, 10 * n + draw) for n in golds if 2 * n <= panel.n_known for draw in range(draws)
        ]
        rows[panel.name] = np.mean([router_run(panel, *run, share, baseline) for run in runs], 0)
    errors = "all votes", "default", "budget", baseline.__name__.replace("_", " ")
    report((*errors, "calls, default", "calls, budget"), rows, n_errors=4)


def even_spread(model, pilot, votes, calls):
    turns = spread(votes, np.random.default_rng(0))
    return model.predict(earliest(votes, turns, round(calls * len(votes))))


def spread(votes, rng):
    """For each vote, its turn when they are spread evenly over the items in random order."""
    turns = (rng.random(votes.shape) + (votes < 0)).argsort(axis=1).argsort(axis=1)
    return np.where(votes < 0, np.inf, turns + rng.random((len(votes), 1)))


def earliest(votes, turns, n):
    return np.where(turns <= np.partition(turns, n - 1, axis=None)[n - 1], votes, -1)


def by_value(votes, shown, turns, classes, n, *, choose_source):
    """What `next_votes` does, among those who voted. Without the choice, they come in turn."""
    result = adjudge.label(shown, classes=classes)
    table, left = result.votes.table, (votes >= 0) & (shown < 0)
    rows = np.flatnonzero(result.covered)
    mixture = fit_mixture(table.take(rows), result.proba[rows], seed=0)
    value = VoteValue(mixture, result.fitted.loss, np.ones(votes.shape[1]))
    rows, sources = plan_votes(value, table, result.proba, n, askable=left)
    if choose_source:
        shown[rows, sources] = votes[rows, sources]
    else:
        add_in_turn(votes, shown, turns, rows)


def add_in_turn(votes, shown, turns, rows):
    for row in rows:
        source = np.where(shown[row] < 0, turns[row], np.inf).argmin()
        shown[row, source] = votes[row, source]


def by_activelab(votes, shown, turns, classes, n):
    """ActiveLab needs a classifier's probabilities. With no features, it gets our label model's."""
    from cleanlab.multiannotator import get_active_learning_scores

    proba = adjudge.label(shown, classes=classes).proba
    given = np.where(shown < 0, np.nan, shown)[:, (shown >= 0).any(axis=0)]
    with warnings.catch_warnings(action="ignore"), redirect_stdout(None):
        scores = get_active_learning_scores(given, proba)[0]
    order = np.argsort(scores, kind="stable")
    add_in_turn(votes, shown, turns, order[((votes >= 0) & (shown < 0)).any(axis=1)[order]][:n])


def batch_run(panel, depth, seed):
    """Start from a vote on each item, and buy the rest of 60% of the even votes in rounds."""
    votes, truth = shuffled(panel, seed)
    votes = votes[:, (votes >= 0).any(axis=0)]
    turns = spread(votes, np.random.default_rng(seed))
    n_even, n_first = int((turns < depth).sum()), int((turns < 1).sum())
    n_votes = max(round(SHARE * n_even), n_first)
    tables = [earliest(votes, turns, n_even), earliest(votes, turns, n_votes)]
    for choose in (
        partial(by_value, choose_source=True),
        partial(by_value, choose_source=False),
        by_activelab,
    ):
        tables.append(shown := earliest(votes, turns, n_first))
        for left in range(ROUNDS, 0, -1):
            choose(votes, shown, turns, panel.classes, (n_votes - (shown >= 0).sum()) // left)
    return [error(adjudge.label(some, classes=panel.classes).labels, truth) for some in tables]


def batches(panels, draws, depth):
    rows = {
        panel.name: np.mean([batch_run(panel, depth, seed) for seed in range(draws)], axis=0)
        for panel in panels
    }
    report(("even", "even, 60%", "ours, 60%", "ours, any worker", "ActiveLab"), rows, n_errors=5)


def report(header, rows, n_errors):
    """The last row has geometric means: of the errors over the first column's, and of the rest."""
    table = np.array(list(rows.values()))
    table[:, :n_errors] /= table[:, :1]
    means = ["overall", *map(geometric_mean, table.T)]
    print_table(["panel", *header], [*([name, *row] for name, row in rows.items()), means])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder")
    parser.add_argument("job", choices=["judges", "workers", "batches"])
    parser.add_argument("--draws", type=int, default=1)
    parser.add_argument("--depth", type=int, default=5, help="even votes on an item, at most")
    given = parser.parse_args()
    family = "llm" if given.job == "judges" else "crowd"
    chosen = (panel for panel in read_panels(given.folder) if panel.name.startswith(family))
    if given.job == "judges":
        several = (panel for panel in chosen if panel.votes.shape[1] >= 6)
        routers(several, given.draws, (0, 30, 100, 300), 1 / 3, fixed_order)
    elif given.job == "workers":
        routers(chosen, given.draws, (0,), SHARE, even_spread)
    else:
        batches(chosen, given.draws, given.depth)
