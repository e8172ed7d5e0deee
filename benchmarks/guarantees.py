"""Coverage and tightness of each guarantee on real panels, and what chosen gold is worth.

Run: python benchmarks/guarantees.py FOLDER [certificate|growing|accept|prevalence|next ...]

FOLDER holds panels (see panels.py), of which only the items with known answers are used. MAPIE and
ppi-python are compared where they are installed. Every confidence level is 95%.
"""

import sys
import warnings
from collections import defaultdict
from importlib.util import find_spec

import numpy as np
import pandas as pd
from panels import geometric_mean, print_table, read_panels
from scipy.stats import beta

import adjudge

N_GOLD, MAX_ERROR, DRAWS = 300, 0.1, 20


def runs(folder, n_gold=N_GOLD):
    for panel in read_panels(folder, least_known=2000):
        panel = panel.known()
        for draw in range(DRAWS):
            yield panel, panel.gold(n_gold, draw), {"classes": panel.classes, "seed": draw}


def sheet(panel, rows, purpose):
    return pd.DataFrame({"item": rows, "label": panel.truth[rows], "purpose": purpose})


def audited_majority(panel, gold):
    """Majority vote, ties drawn at random, with a Clopper-Pearson bound from all the gold."""
    tallies = (panel.votes[gold >= 0, :, None] == panel.classes).sum(axis=1)
    labels = (tallies + np.random.RandomState(0).rand(*tallies.shape) / 2).argmax(axis=1)
    n_wrong = np.sum(labels != gold[gold >= 0])
    return beta.ppf(0.95, n_wrong + 1, len(labels) - n_wrong)


def certificate(folder):
    held, ratios, given, class_held = [], [], [], []
    for panel, gold, options in runs(folder):
        result = adjudge.label(panel.votes, gold, **options)
        said, truth = result.labels[gold < 0], panel.truth[gold < 0]
        bound = result.certificate.bound if result.certificate else 1.0
        held.append(np.mean(said != truth) <= bound)
        ratios.append(bound / audited_majority(panel, gold))
        given.append(result.certificate is not None)
        for code, row in result.class_bounds().iterrows() if given[-1] else ():
            right = np.sum((said == code) & (truth == code))
            class_held += [
                row.precision_low * np.sum(said == code) <= right + 1e-9,
                row.recall_low * np.sum(truth == code) <= right + 1e-9,
            ]
    print_table(
        ["certificate", ""],
        [
            ["runs", len(held)],
            ["bound held", np.mean(held)],
            ["given", np.mean(given)],
            ["ratio to audited majority, a refusal counting as 1", geometric_mean(ratios)],
            ["the same where given", geometric_mean(np.array(ratios)[given])],
            ["limits on precision and recall held", np.mean(class_held)],
        ],
    )


def growing(folder, looks=(50, 100, 200, 400)):
    held, ratios = [], []
    for panel, gold, options in runs(folder, n_gold=100):
        learning = sheet(panel, np.flatnonzero(gold >= 0), "learn")
        order = adjudge.next_items(panel.votes, learning, n=looks[-1], purpose="audit", **options)
        held.append(True)
        for n in looks:
            known = pd.concat([learning, sheet(panel, order[:n], "audit")])
            result = adjudge.label(panel.votes, known, anytime=True, **options)
            error = np.mean((result.labels != panel.truth)[~result.is_gold])
            held[-1] &= result.certificate is None or error <= result.certificate.bound
        if result.certificate:
            once = adjudge.label(panel.votes, known, **options).certificate
            ratios.append(result.certificate.bound / once.bound)
    rows = [["held at every look", np.mean(held)], ["ratio to one look", geometric_mean(ratios)]]
    print_table([f"growing audit, looks at {looks}", ""], rows)


def by_mapie(result, right, method):
    """MAPIE's control of precision, with the same model, confidences and audit."""
    from mapie.risk_control import BinaryClassificationController

    rows = result.fit.audit.gold.rows
    confidence = result.fitted.decide(result.task.evidence).confidence
    controller = BinaryClassificationController(
        lambda items: np.c_[1 - confidence[items], confidence[items]],
        risk="precision",
        target_level=1 - MAX_ERROR,
        confidence_level=0.95,
        fwer_method=method,
    )
    with warnings.catch_warnings(action="ignore"):
        controller.calibrate(rows, right[rows].astype(int))
    found = controller.best_predict_param
    return confidence >= (np.inf if found is None else found)


def accept(folder):
    figures = defaultdict(list)
    for panel, gold, options in runs(folder):
        result = adjudge.label(panel.votes, gold, max_error=MAX_ERROR, **options)
        right, chosen = (
            result.fitted.decide(result.task.evidence).codes == panel.truth,
            {"adjudge": result.accepted},
        )
        for method in ("bonferroni_holm", "fixed_sequence") if find_spec("mapie") else ():
            refused = np.zeros(len(gold), dtype=bool)
            chosen[f"MAPIE, {method}"] = (
                by_mapie(result, right, method) if result.certificate else refused
            )
        for name, accepted in chosen.items():
            wrong = ~right[accepted & (gold < 0)]
            figures[name].append(
                (len(wrong) / np.sum(gold < 0), wrong.sum() <= MAX_ERROR * len(wrong))
            )
    rows = [[name, *np.mean(found, axis=0)] for name, found in figures.items()]
    print_table([f"max_error={MAX_ERROR}", "share accepted", "held"], rows)


def prevalence(folder):
    figures = defaultdict(list)
    for n_gold in 100, 300:
        for panel, gold, options in runs(folder, n_gold):
            try:
                found = adjudge.prevalence(panel.votes, gold, **options)
            except adjudge.InputError:
                continue
            true = np.bincount(panel.truth, minlength=len(panel.classes)) / len(panel.truth)
            widths = (found.high - found.low) / (found.gold_only.high - found.gold_only.low)
            figures[f"real panels, {n_gold} gold", "adjudge"] += zip(
                (found.low <= true) & (true <= found.high), widths, strict=True
            )
    rng = np.random.default_rng(0)
    for seed in range(400):
        truth = (rng.random(10_000) < 0.01).astype(int)
        votes = truth[:, None] ^ (rng.random((10_000, 5)) < [0.02, 0.05, 0.05, 0.1, 0.1])
        votes[(truth == 1) & (rng.random(10_000) < 0.4)] = 0  # positives that every source misses
        gold = np.where(rng.permutation(10_000) < 100, truth, -1)
        try:
            found = adjudge.prevalence(votes, gold, seed=seed)
        except adjudge.InputError:
            continue
        intervals = {"adjudge": (found.low[1], found.high[1])}
        if find_spec("ppi_py"):
            from ppi_py import ppi_mean_ci

            guess = adjudge.label(votes).proba[:, 1]
            limits = ppi_mean_ci(gold[gold >= 0], guess[gold >= 0], guess[gold < 0], alpha=0.05)
            intervals["ppi-python"] = tuple(np.ravel(limits))
        plain = found.gold_only.high[1] - found.gold_only.low[1]
        for name, (low, high) in intervals.items():
            figures["1% positives, 100 gold", name].append(
                (low <= truth.mean() <= high, (high - low) / plain)
            )
    rows = [[*key, *np.mean(found, axis=0)] for key, found in figures.items()]
    print_table(["prevalence", "", "covered", "width against the exact gold-only interval"], rows)


def choose(folder, draws=5):
    """Wrong labels left after four rounds of chosen gold, against 300 random answers."""
    wrong = defaultdict(lambda: defaultdict(int))
    for panel in read_panels(folder, least_known=1500):
        panel = panel.known()
        for draw in range(draws):
            golds = {"300 random": panel.gold(300, draw), "100 random": panel.gold(100, draw)}
            for total in 100, 50:
                gold = golds[f"{total} chosen"] = np.full_like(panel.truth, -1)
                for part in np.array_split(range(total), 4):
                    known = sheet(panel, np.flatnonzero(gold >= 0), "learn")
                    items = adjudge.next_items(
                        panel.votes, known, n=len(part), classes=panel.classes, seed=draw
                    )
                    gold[items] = panel.truth[items]
            for name, gold in golds.items():
                result = adjudge.label(panel.votes, gold, classes=panel.classes, certify=False)
                wrong[panel.name][name] += np.sum(result.labels != panel.truth)
    table = pd.DataFrame(wrong).T
    base = table.pop("300 random")
    rows = [
        [name, geometric_mean(n / base), n.sum() / base.sum(), f"{sum(n < base)} of {len(n)}"]
        for name, n in table.items()
    ]
    print_table(["against 300 random", "geometric mean", "pooled", "panels with fewer"], rows)


MEASURES = {
    "certificate": certificate,
    "growing": growing,
    "accept": accept,
    "prevalence": prevalence,
    "next": choose,
}

if __name__ == "__main__":
    if len(sys.argv) < 2:
        raise SystemExit(__doc__)
    for name in sys.argv[2:] or MEASURES:
        MEASURES[name](sys.argv[1])
