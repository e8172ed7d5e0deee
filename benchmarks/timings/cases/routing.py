"""Choosing votes. The sources answer at once, so that only our own work is timed."""

from functools import partial

import numpy as np
from case import Command, case
from inputs import panel

import adjudge


@case("`route`", "route", 500)
def learns(n):
    made = panel(n)
    return partial(adjudge.route, made.array, made.gold)


def labels(n, **options):
    votes = panel(n).array
    router = adjudge.route(panel(500).array)
    sources = dict(enumerate(column.tolist().__getitem__ for column in votes.T))
    return partial(router.label, range(n), sources, **options)


case("`Router.label`", "Router", 1_000)(labels)
case("`Router.label`, one thread", "Router", 1_000)(partial(labels, workers=1))


def crowd(n):
    return panel(n, sources=100, per_item=3)


def activelab(n):
    from cleanlab.multiannotator import get_active_learning_scores

    made = crowd(n)
    votes, proba = np.where(made.array < 0, np.nan, made.array), made.shares
    return lambda: np.argsort(get_active_learning_scores(votes, proba)[0])[: n // 5]


@case("`next_votes`, a crowd", "next_votes", 1_000, peers={"cleanlab": activelab})
def plans(n):
    return partial(adjudge.next_votes, crowd(n).array, budget=n // 5)


@case("`route`, CSV", "adjudge route", 500)
def learns_from_file(n):
    panel(n).wide.to_csv("votes.csv", index=False)
    return Command("route", "votes.csv", "--save", "router.adjudge")


@case("`next --purpose vote`, CSV", "adjudge next", 1_000)
def plans_from_file(n):
    crowd(n).long.to_csv("votes.csv", index=False)
    return Command("next", "votes.csv", "--purpose", "vote", "--budget", n // 5)
