"""Numbers against the median vote, and open answers against the commonest one.

    python benchmarks/values.py [FOLDER] [--route]

Without a folder the tables are simulated. A folder holds `numbers-*.csv.gz` and `answers-*.csv.gz`,
each with a column `gold` and a column `vote:NAME` for each source. A figure is the loss on the
items without gold over that of the baseline, so lower is better.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean

import adjudge
from adjudge.tasks.values.open_answers import as_text, plain_form

N_ITEMS, BUDGETS, N_DRAWS = 500, (0, 30, 100), 5


def sparse(rng, votes, per_item):
    return np.where(rng.random(votes.shape).argsort(axis=1) < per_item, votes, np.nan)


def simulated_numbers(rng):
    def noise(*scales):
        return rng.normal(0, scales, (N_ITEMS, len(scales)))

    truth = rng.uniform(15, 85, (N_ITEMS, 1))
    yield "equal sources", truth + noise(*[8] * 5), truth
    yield "unequal sources", truth + noise(2, 4, 8, 8, 16, 25) + rng.normal(0, 4, 6), truth
    yield "very heavy tails", truth + 3 * rng.standard_t(1.5, (N_ITEMS, 7)), truth
    yield "a shared error", truth + 1 + noise(6) + noise(*[2] * 8), truth
    copies = truth + noise(10) + noise(1, 1, 1)
    yield "three near copies", np.hstack([copies, truth + noise(*[8] * 4)]), truth
    yield "three scales", (truth + noise(*[7] * 5)) / [20, 10, 1, 1, 1], truth
    crowd = truth + noise(*rng.lognormal(1.8, 0.5, 40)) + rng.normal(0, 5, 40)
    crowd[:, :8] = rng.uniform(0, 100, (N_ITEMS, 8))
    yield "a crowd with spammers", sparse(rng, crowd, 6), truth
    felt = rng.random((N_ITEMS, 10)) < truth / 80
    yield "many zeros", (felt * (1.5 * truth + noise(*[20] * 10))).clip(0, 100), truth
    truth = rng.lognormal(5, 2, (N_ITEMS, 1))
    yield "sizes far apart", truth * np.exp(noise(*rng.uniform(0.2, 0.5, 9))), truth


def simulated_answers(rng):
    def ask(abilities, models=None, own_lures=1.0):
        """Answer 0 is right. The others attract all the sources, and each model in its own way."""
        models = np.arange(len(abilities)) if models is None else models
        appeal = rng.normal(0, own_lures, (N_ITEMS, models.max() + 1, 8))[:, models]
        appeal += rng.normal(0, 1.5, (N_ITEMS, 1, 8))
        appeal[:, :, 0] += abilities - rng.normal(0, 1.5, (N_ITEMS, 1))
        votes = (appeal + rng.gumbel(size=appeal.shape)).argmax(axis=2)
        return votes.astype(float), 9 * (rng.random(N_ITEMS) < 0.03)

    yield "five models", *ask(rng.normal(3.5, 1, 5))
    yield "forty models", *ask(rng.normal(3, 1.3, 40))
    yield "three strong among weak", *ask(np.r_[[2] * 8, 5, 6, 11], own_lures=2.5)
    yield "ten samples of one model", *ask(np.full(10, 3.5))
    models = np.repeat(np.arange(5), [16, 1, 1, 1, 1])
    yield "16 samples beside four models", *ask(np.array([4, 5, 5, 5, 5])[models], models, 2.5)
    models = np.repeat(np.arange(5), [8, 4, 4, 2, 1])
    yield "unequal numbers of samples", *ask(rng.normal(5, 1, 5)[models], models, 2.5)
    votes, truth = ask(rng.normal(3.5, 1.5, 80))
    yield "a crowd", sparse(rng, votes, 5), truth


def stored(folder, kind):
    options = {"dtype": str, "keep_default_na": False} if kind == "answers" else {}
    for path in sorted(folder.glob(f"{kind}-*.csv.gz")):
        table = pd.read_csv(path, **options)
        name = path.name.removeprefix(f"{kind}-").removesuffix(".csv.gz")
        yield name, table.filter(like="vote:"), table["gold"]


def distances(result, truth):
    """Each label's loss, and whether its interval holds the truth."""
    frame = result.to_frame()
    return (frame["label"] - truth).abs(), truth.between(frame["low"], frame["high"])


def mistakes(result, truth):
    """Each label's loss, and how far its confidence lies above its being right."""
    said, true = (pd.Series(side).map(as_text).map(plain_form) for side in (result.labels, truth))
    return said != true, result.confidence - (said == true)


def measure(votes, truth, score, **options):
    """The ratio at each budget, and the mean of the second score at the largest one."""
    votes, truth = pd.DataFrame(votes), pd.Series(np.ravel(truth))
    options |= {"sources": list(votes), "certify": False}
    baseline, row = score(adjudge.label(votes, method="majority", **options), truth)[0], {}
    for budget in (budget for budget in BUDGETS if 2 * budget <= len(truth)):
        runs = []
        for draw in range(N_DRAWS if budget else 1):
            gold = truth.sample(budget, random_state=draw) if budget else None
            result = adjudge.label(votes, gold, **options)
            losses, second = (one[~result.is_gold] for one in score(result, truth))
            runs.append([losses.mean() / baseline[~result.is_gold].mean(), abs(second.mean())])
        row[f"{budget} answers"], row[f"second at {budget}"] = np.mean(runs, axis=0)
    return row


def routed(votes, truth, n_gold):
    """A router learns from half of the items, with some gold, and labels the other half."""
    votes, truth = pd.DataFrame(votes).rename(columns=str), pd.Series(np.ravel(truth))
    sources, runs = {name: votes[name].to_numpy().__getitem__ for name in votes}, []
    for draw in range(N_DRAWS):
        pilot = votes.sample(frac=0.5, random_state=draw)
        new, gold = votes.index.difference(pilot.index), truth[pilot.index[:n_gold]]
        known = pilot, gold if n_gold else None
        router = adjudge.route(*known, classes="open", sources=list(votes))
        result = router.label(new.tolist(), sources, workers=1)
        model = adjudge.LabelModel(classes="open").fit(*known, sources=list(votes))
        # The best few sources, asked about every item, for at least as many calls.
        best = votes.columns[router.policy.order[: -(-result.n_calls // len(new))]]
        fixed = model.apply(votes.loc[new, best], sources=list(best))
        full, answers = model.apply(votes.loc[new], sources=list(votes)), truth[new].to_numpy()
        wrong = [mistakes(labels, answers)[0].mean() for labels in (result, fixed, full)]
        gap = abs(mistakes(result, answers)[1].mean())
        runs.append([result.n_calls / len(new), *wrong, gap])
    calls, *wrong, gap = np.mean(runs, axis=0)
    ratios = {"errors": wrong[0] / wrong[2], "fixed few": wrong[1] / wrong[2]}
    return {"sources": len(sources), "calls": calls, **ratios, "gap": gap}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--route", action="store_true", help="measure the router of open answers")
    arguments, rng = parser.parse_args(), np.random.default_rng(2027)
    folder = arguments.folder
    if arguments.route:
        tables = stored(folder, "answers") if folder else simulated_answers(rng)
        tables = [table for table in tables if table[0] != "a crowd"]  # most votes are missing
        rows = {(name, n): routed(*table, n) for name, *table in tables for n in (0, 100)}
        print(pd.DataFrame(rows).T.round(2).to_string())
        return
    for kind, simulate, score, second, options in (
        ("numbers", simulated_numbers, distances, "coverage", {"loss": "absolute"}),
        ("answers", simulated_answers, mistakes, "gap", {"classes": "open"}),
    ):
        tables = stored(folder, kind) if folder else simulate(rng)
        rows = {name: measure(votes, truth, score, **options) for name, votes, truth in tables}
        table = pd.DataFrame(rows).T.sort_index(axis=1, key=lambda at: at.str.startswith("second"))
        ratios = table.filter(like="answers")
        table.loc["geometric mean"] = ratios.apply(lambda column: gmean(column.dropna()))
        table.columns = table.columns.str.replace("second", second)
        print(kind, table.round(2).to_string(na_rep=""), sep="\n", end="\n\n")


if __name__ == "__main__":
    main()
