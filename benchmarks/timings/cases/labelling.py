"""The main job, through each interface in memory, and on tables of each shape."""

from functools import partial

import numpy as np
import pandas as pd
from case import case
from inputs import panel

import adjudge


def snorkel(make, n):
    from snorkel.labeling.model import LabelModel

    made = make(n)
    votes = made.array

    def job():
        model = LabelModel(made.n_classes, verbose=False)
        model.fit(votes, progress_bar=False, seed=0)
        return model.predict_proba(votes).argmax(axis=1)  # many times faster than predict

    return job


def crowd_kit(make, n, text=False, method="DawidSkene"):
    from crowdkit import aggregation

    made = make(n)
    if text:
        votes, gold = made.long, made.answers
    else:
        tasks = np.arange(len(made.truth)).repeat(made.said.shape[1])
        columns = {"task": tasks, "worker": made.voters.ravel(), "label": made.said.ravel()}
        votes, gold = pd.DataFrame(columns), pd.Series(made.truth)[made.checked]
    given = (votes, gold) if method == "DawidSkene" else (votes,)
    return lambda: getattr(aggregation, method)().fit_predict(*given)


def cleanlab(make, n):
    """CROWDLAB, which needs a classifier's probabilities: it gets the vote shares for free."""
    from cleanlab.multiannotator import get_label_quality_multiannotator

    made = make(n)
    votes = np.where(made.array < 0, np.nan, made.array)
    shares = made.shares
    return lambda: get_label_quality_multiannotator(
        votes, shares, return_detailed_quality=False, return_annotator_stats=False, verbose=False
    )


def on_arrays(make, n, **options):
    made = make(n)
    votes, gold = made.array, made.gold
    return lambda: adjudge.label(votes, gold, **options).labels


def array_peers(make):
    peers = {"Snorkel": snorkel, "crowd-kit": crowd_kit}
    return {name: partial(peer, make) for name, peer in peers.items()}


case(
    "array, 7 sources",
    ["label", "Result", "Certificate", "InputError"],
    5_000,
    peers=array_peers(panel) | {"cleanlab": partial(cleanlab, panel)},
)(partial(on_arrays, panel))

for name, size, unit, make in [
    ("120 rules that seldom fire", 2_000, "items", partial(panel, sources=120, per_item=3)),
    ("gold on a third of the items", 2_000, "items", lambda n: panel(n, gold=n // 3)),
    ("more classes, 20,000 items", 5, "classes", lambda n: panel(20_000, classes=n)),
    ("more sources, all on 2,000 items", 5, "sources", lambda n: panel(2_000, sources=n)),
]:
    case(name, "label", size, unit=unit, peers=array_peers(make))(partial(on_arrays, make))

for method, peer in ("majority", "MajorityVote"), ("dawid-skene", "DawidSkene"):
    peers = {"crowd-kit": partial(crowd_kit, panel, method=peer)}
    job = partial(on_arrays, panel, method=method)
    case(f'`method="{method}"`', "label", 3_000, peers=peers)(job)


@case("soft votes, 10 classes", "label", 1_000)
def soft_votes(n):
    made = panel(n, classes=10)
    votes, gold = made.soft, made.gold
    return lambda: adjudge.label(votes, gold).labels


@case("costs and `max_error`", ["label", "losses.Costs"], 5_000)
def costs(n):
    loss = adjudge.losses.Costs([[0, 1, 1, 0.3], [9, 0, 2, 0.3], [4, 1, 0, 0.3]], actions=["ask"])
    return on_arrays(partial(panel, gold=1_000), n, loss=loss, max_error=0.2)


def many_classes(loss, k):
    return on_arrays(partial(panel, classes=k), 100_000, classes=range(k), loss=loss(k))


for name, loss in {
    "absolute loss": lambda k: "absolute",
    "costs of misses": lambda k: {0: 10, 1: 3},
    "a matrix of costs": lambda k: np.random.default_rng(0).uniform(1, 5, (k, k)) * (1 - np.eye(k)),
}.items():
    case(f"{name}, 100,000 items", "label", 20, unit="classes")(partial(many_classes, loss))


def snorkel_then_classifier(n):
    from sklearn.linear_model import LogisticRegression

    labels, features = snorkel(panel, n), panel(n).features(96)
    return lambda: LogisticRegression().fit(features, labels()).predict(features)


@case("96 features", ["label", "Text"], 500, peers={"Snorkel": snorkel_then_classifier})
def features(n):
    """`Text` adds only the time of the embedding model."""
    return on_arrays(panel, n, features=panel(n).features(96))


def crowd(n):
    return panel(n, sources=n // 20, classes=5, per_item=5)


def on_frames(make, layout, library, n):
    made = make(n)
    votes, gold = getattr(made, layout), made.answers
    if library == "Polars":
        import polars

        votes = polars.from_pandas(votes)
    if library == "Dask":
        import dask.dataframe

        votes = dask.dataframe.from_pandas(votes, npartitions=4)
        return lambda: adjudge.label(votes, gold).to_frame().compute()
    return lambda: adjudge.label(votes, gold).to_frame()


for library, layout, make, note in [
    ("pandas", "wide", panel, ""),
    ("Polars", "wide", panel, ""),
    ("Dask", "wide", panel, ""),
    ("pandas", "long", crowd, ", a worker to 20 items"),
    ("Polars", "long", crowd, ", a worker to 20 items"),
]:
    peers = {"crowd-kit": partial(crowd_kit, make, text=True)} if library == "pandas" else {}
    job = partial(on_frames, make, layout, library)
    case(f"{layout} {library} frame of text{note}", "label", 1_000, peers=peers)(job)


def snorkel_predicts(n):
    from snorkel.labeling.model import LabelModel

    votes, model = panel(n).array, LabelModel(3, verbose=False)
    model.fit(votes, progress_bar=False, seed=0)
    return lambda: model.predict_proba(votes)


@case("`LabelModel.predict_proba`", "LabelModel", 5_000, peers={"Snorkel": snorkel_predicts})
def predicts(n):
    made = panel(n)
    votes = made.array
    model = adjudge.LabelModel().fit(votes, made.gold)
    return lambda: model.predict_proba(votes)


@case("`LabelModel.fit_transform`, features among the columns", "LabelModel", 500)
def transforms(n):
    made = panel(n)
    X, model = np.c_[made.features(16), made.array], adjudge.LabelModel(features=range(16))
    return partial(model.fit_transform, X, made.gold)


@case("a result in a notebook", "Result", 5_000)
def displayed(n):
    return adjudge.label(panel(n).wide)._repr_html_


@case("`save`, `load` and `drift`", ["LabelModel", "load"], 2_000)
def saved(n):
    votes = panel(n).array
    model = adjudge.LabelModel().fit(votes)

    def job():
        model.save("model.adjudge")
        return adjudge.load("model.adjudge").drift(votes)

    return job


def keyword_rules(n):
    words = np.random.default_rng(0).choice([f"w{j}." for j in range(60)], (n, 12)).tolist()
    rules = {
        f"has w{j}": lambda text, w=f"w{j}.", c=j % 3: c if w in text else -1 for j in range(9)
    }
    return [" ".join(row) for row in words], rules


def snorkel_applies(n):
    from snorkel.labeling import LabelingFunction, LFApplier

    texts, rules = keyword_rules(n)
    applier = LFApplier([LabelingFunction(name, rule) for name, rule in rules.items()])
    return lambda: applier.apply(texts, progress_bar=False)


@case("`collect_votes`, 9 rules", "collect_votes", 1_000, peers={"Snorkel": snorkel_applies})
def collects(n):
    return partial(adjudge.collect_votes, *keyword_rules(n))
