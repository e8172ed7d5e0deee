"""The worst-case methods. benchmarks/worst_case.py sets them beside their textbook forms."""

from functools import partial

from case import case
from inputs import panel

import adjudge


def labels(method, n, *, form="array", width=None, **shape):
    made = panel(n, gold=400, **shape)
    votes, gold, features = getattr(made, form), made.gold, width and made.features(width)
    return lambda: adjudge.label(votes, gold, method=method, features=features).labels


case("PGMV, 15 sources", "PGMV", 1_000)(partial(labels, adjudge.PGMV(), sources=15, classes=2))
case("minimax, 4 classes", "Minimax", 500)(partial(labels, adjudge.Minimax(), classes=4))
case("minimax, more sources on 2,000 items", "Minimax", 3, unit="sources")(
    lambda n: labels(adjudge.Minimax(), 2_000, sources=n)
)
case("AMCL, 16 features", "AMCL", 300)(partial(labels, adjudge.AMCL(), width=16))


@case("`worst_case`, AMCL on soft votes", "worst_case", 500)
def workings(n):
    made = panel(n, gold=400)
    return partial(adjudge.worst_case, made.soft, made.gold, method="amcl")


@case("`translate`", "translate", 2_000)
def translates(n):
    made = panel(n)
    votes = made.wide.assign(coat=made.said[:, 0] + 10)
    options = {"classes": made.names[:-1], "sources": list(votes)[1:], "maps": {"coat": "learn"}}
    return partial(adjudge.translate, votes, made.answers, **options)
