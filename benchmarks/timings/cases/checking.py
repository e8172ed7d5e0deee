"""Certificates, the choice of gold, and what a result says of its sources."""

from functools import partial

import numpy as np
import pandas as pd
from case import case
from inputs import panel

import adjudge


def certifies(n, **options):
    made = panel(n, classes=5, gold=n // 10)
    labels, gold = made.said[:, 0], made.gold
    return lambda: adjudge.certify(labels, gold, **options)


case("`certify`, a tenth gold", "certify", 5_000)(certifies)
case("`certify`, absolute loss", "certify", 5_000)(
    partial(certifies, loss="absolute", classes=range(5))
)


@case("`certify`, a Series of text", "certify", 5_000)
def certifies_text(n):
    made = panel(n)
    return partial(adjudge.certify, pd.Series(made.names[made.said[:, 0]], made.ids), made.answers)


def much_gold(n):
    return panel(n, classes=2, gold=n // 10)


def mapie(n):
    from mapie.risk_control import BinaryClassificationController

    made = much_gold(n)
    votes = made.array

    def job():
        share = votes.mean(axis=1)
        sure, right = np.maximum(share, 1 - share), (share > 0.5) == made.truth
        controller = BinaryClassificationController(
            lambda rows: np.c_[1 - sure[rows], sure[rows]], "precision", 0.85, 0.95
        )
        controller.calibrate(made.checked, right[made.checked].astype(int))
        return controller.predict(np.arange(n))

    return job


@case("`max_error` on majority vote, a tenth gold", "label", 3_000, peers={"MAPIE": mapie})
def accepts(n):
    made = much_gold(n)
    votes, gold = made.array, made.gold
    return lambda: adjudge.label(votes, gold, method="majority", max_error=0.15).accepted


def ppi(n):
    from ppi_py import ppi_mean_ci

    made = much_gold(n)
    gold, votes = made.gold, made.array

    def job():
        guess = votes.mean(axis=1)
        return ppi_mean_ci(gold[gold >= 0], guess[gold >= 0], guess[gold < 0], alpha=0.05)

    return job


def counts(make, n):
    made = make(n)
    return partial(adjudge.prevalence, made.array, made.gold)


case("`prevalence`, a tenth gold", "prevalence", 3_000, peers={"ppi-python": ppi})(
    partial(counts, much_gold)
)
case("`prevalence`, 40 classes", "prevalence", 1_000)(
    partial(counts, partial(panel, classes=40, gold=500))
)


def cleanlab_chooses(n):
    from cleanlab.multiannotator import get_active_learning_scores

    made = panel(n)
    votes, belief = made.array.astype(float), made.shares
    return lambda: np.argsort(get_active_learning_scores(votes, belief)[0])[:25]


def chooses(n_items, n_chosen=25, n_classes=3, **options):
    made = panel(n_items, classes=n_classes)
    return partial(adjudge.next_items, made.array, made.gold, n=n_chosen, **options)


case("`next_items`, 25 to learn from", "next_items", 2_000, peers={"cleanlab": cleanlab_chooses})(
    chooses
)
case("`next_items`, more of 50,000", "next_items", 10, unit="picks")(partial(chooses, 50_000))
case("`next_items`, 100,000 items", "next_items", 20, unit="classes")(partial(chooses, 100_000, 25))
case("`next_items`, an audit", "next_items", 5_000)(partial(chooses, purpose="audit"))


def asks(make, question, n):
    made = make(n)
    result = adjudge.label(made.array, made.gold)
    return lambda: question(result)


def snorkel_summary(n):
    from snorkel.labeling import LFAnalysis

    made = panel(n)
    votes = made.array
    return lambda: LFAnalysis(votes).lf_summary(made.truth)


def report(result):
    result.report("report.html")


case("`sources`", "Result", 2_000, peers={"Snorkel": snorkel_summary})(
    partial(asks, panel, lambda result: result.sources)
)
for name, question in {
    "`confusions` and `look_alikes`": lambda result: (result.confusions(), result.look_alikes()),
    "`drop_each`": lambda result: result.drop_each(),
    "`fewest_sources`": lambda result: result.fewest_sources(),
    "`suspect_gold`": lambda result: result.suspect_gold(),
    "`explain`": lambda result: result.explain(7),
    "`proba` and `class_bounds`": lambda result: (result.proba, result.class_bounds()),
    "`report`": report,
}.items():
    case(name, "Result", 2_000)(partial(asks, partial(panel, sources=11, classes=4), question))

case("`report`, more classes, 10,000 items", "Result", 3, unit="classes")(
    partial(asks, lambda n: panel(10_000, classes=n), report)
)
case("`report`, more workers, 10,000 items", "Result", 10, unit="sources")(
    partial(asks, lambda n: panel(10_000, sources=n, per_item=5), report)
)
