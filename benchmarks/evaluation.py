"""How close `evaluate` comes to the humans' means, and whether its intervals cover them.

Run: python benchmarks/evaluation.py peers FOLDER | simulated | designs | plans

FOLDER holds tables named systems-*.csv.gz or pairs-*.csv.gz, with the columns of graded.py and a
human answer on every row. ppi-python, glide-py, cje-eval and evalica are compared where they are
installed. Every confidence level is 95%.
"""

import logging
import sys
import time
import warnings
from collections import defaultdict
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from graded import KINDS, simulate
from panels import geometric_mean, print_table
from scipy.stats import kendalltau

import adjudge
from adjudge.audit.design import AuditSample, Control
from adjudge.evaluation.drawing import Plan
from adjudge.io import load_raw

N_GOLD, DRAWS = 200, 20
WORTH = {"a": 1, "tie": 0.5, "b": 0}


def leaderboard(table, gold, seed):
    roles = {"versus": ("system_a", "system_b")}
    if "system" in table:
        scale = table["gold"].min(), table["gold"].max()
        roles = {"by": "system", "paired_on": "prompt", "scale": scale}
    votes, judges = table.drop(columns="gold"), list(table.filter(like="vote:"))
    return adjudge.evaluate(votes, gold, sources=judges, seed=seed, **roles)


def outputs(table):
    """A row for each system in each item, with the human answer and the judges' mean in [0, 1]."""
    votes = table.filter(like="vote:")
    if "system" in table:
        guess = ((votes - votes.mean()) / votes.std()).mean(axis=1)
        both = pd.DataFrame({"truth": table["gold"], "guess": guess})
        both = (both - both.min()) / (both.max() - both.min())
        rows = both.assign(system=table["system"], prompt=table["prompt"])
    else:
        both = pd.DataFrame(
            {"truth": table["gold"].map(WORTH), "guess": votes.map(WORTH.get).mean(axis=1)}
        )
        sides = both.assign(system=table["system_a"]), (1 - both).assign(system=table["system_b"])
        rows = pd.concat(sides).assign(prompt=lambda rows: rows.index)
    return rows.fillna({"guess": rows["guess"].mean()})


def system_by_system(estimator, rows):
    """A peer's estimate and interval for each system on which it runs."""
    found = {}
    for system, part in rows.groupby("system"):
        if part["known"].count() > 2:
            with suppress(ValueError, ZeroDivisionError):
                found[system] = np.ravel(
                    estimator(part["known"].to_numpy(), part["guess"].to_numpy())
                )
    return pd.DataFrame.from_dict(found, "index", columns=["estimate", "low", "high"])


def humans_alone(known, guess):
    answers = known[~np.isnan(known)]
    return answers.mean() + np.array([0, -1.96, 1.96]) * answers.std(ddof=1) / len(answers) ** 0.5


def ppi_python(known, guess):
    from ppi_py import ppi_mean_ci, ppi_mean_pointestimate

    has = ~np.isnan(known)
    parts = known[has], guess[has], guess[~has]
    return [ppi_mean_pointestimate(*parts), *ppi_mean_ci(*parts, alpha=0.05)]


def glide_py(known, guess):
    from glide.estimators import PPIMeanEstimator

    found = PPIMeanEstimator().estimate(known, guess)
    return found.mean, found.confidence_interval.lower_bound, found.confidence_interval.upper_bound


def cje_eval(rows):
    from cje import analyze_dataset

    names = {"prompt": "prompt_id", "guess": "judge_score", "known": "oracle_label"}
    records = rows.rename(columns=names).astype({"prompt_id": str})
    records["row_id"] = np.arange(len(records)).astype(str)
    fields = [*names.values(), "row_id"]
    draws = {name: part[fields].to_dict("records") for name, part in records.groupby("system")}
    found = analyze_dataset(fresh_draws_data=draws)
    low, high = found.confidence_interval()
    figures = {"estimate": found.estimates, "low": low, "high": high}
    return pd.DataFrame(figures, found.metadata["target_policies"])


def evalica_strengths(table):
    from evalica import Winner, bradley_terry

    winners = table["gold"].map({"a": Winner.X, "b": Winner.Y, "tie": Winner.Draw})
    return bradley_terry(table["system_a"], table["system_b"], winners.tolist()).scores


def compare(table, draws, with_peers):
    """For each method: its mean squared error, coverage, width and seconds."""
    rows, figures = outputs(table), defaultdict(list)
    true = rows.groupby("system")["truth"].mean()
    low, high = (table["gold"].min(), table["gold"].max()) if "system" in table else (0, 1)
    methods = {"humans alone": lambda: system_by_system(humans_alone, rows)}
    peers = {
        ("ppi-python", "ppi_py"): lambda: system_by_system(ppi_python, rows),
        ("glide-py", "glide"): lambda: system_by_system(glide_py, rows),
        ("cje-eval", "cje"): lambda: cje_eval(rows),
    }
    methods |= {
        name: run for (name, module), run in peers.items() if with_peers and find_spec(module)
    }

    def record(name, found, seconds):
        # Where a method gives nothing, it gets the mean of all the answers, and no interval.
        found = found.reindex(true.index)
        error = (found["estimate"].fillna(rows["known"].mean()) - true) ** 2
        given = found.dropna(subset=["low", "high"])
        covered = true[given.index].between(given["low"] - 1e-9, given["high"] + 1e-9)
        figures[name].append(
            [error.mean(), covered.mean(), (given["high"] - given["low"]).mean(), seconds]
        )

    for draw in draws:
        gold = table["gold"].sample(N_GOLD, random_state=draw)
        rows["known"] = rows["truth"].where(rows.index.isin(gold.index))
        for name, method in methods.items():
            start = time.process_time()
            record(name, method(), time.process_time() - start)
        start = time.process_time()
        board = leaderboard(table, gold, draw).to_frame().set_index("system")
        seconds = time.process_time() - start
        for name, kind in ("adjudge, likely", "likely_"), ("adjudge, certified", ""):
            found = (board[["estimate", f"{kind}low", f"{kind}high"]] - low) / (high - low)
            record(name, found.set_axis(["estimate", "low", "high"], axis=1), seconds)
        if "strength" in board and with_peers and find_spec("evalica"):
            everyone, few = evalica_strengths(table), evalica_strengths(table.loc[gold.index])
            for name, scores in ("evalica", few), ("adjudge", board["strength"]):
                scores = scores.reindex(everyone.index).fillna(scores.median())
                figures[f"order, {name}"].append([kendalltau(scores, everyone)[0]] * 4)
    found = pd.DataFrame({name: np.nanmean(runs, axis=0) for name, runs in figures.items()}).T
    return found.set_axis(["error", "covered", "width", "seconds"], axis=1)


def peers(folder):
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    results = {}
    for path in sorted(Path(folder).glob("[sp]*s-*.csv.gz")):
        table = pd.read_csv(path, index_col="item")
        if len(table) >= 2 * N_GOLD:
            results[path.name.removesuffix(".csv.gz")] = compare(table, range(DRAWS), True)
    found = pd.concat(results).unstack(0, sort=False)
    is_order = found.index.str.startswith("order")
    means, gains = found[~is_order], found["error"].loc["humans alone"] / found["error"][~is_order]
    lines = [
        [name, *(f"{gains[name][m]:.2f} ({means['covered'][name][m]:.2f})" for m in means.index)]
        for name in results
    ]
    lines.append(
        [
            "all",
            *(
                f"{geometric_mean(gains.loc[m]):.2f} ({means['covered'].loc[m].mean():.3f})"
                for m in means.index
            ),
        ]
    )
    lines += [[f"mean {what}", *means[what].mean(axis=1)] for what in ("width", "seconds")]
    print_table(["gain (share covered)", *means.index], lines)
    taus = found["error"][is_order].dropna(axis=1).T
    print_table(["Kendall's tau of the strengths", *taus], taus.itertuples())


def simulated(n_tables=40):
    lines = []
    for kind in KINDS:
        runs = [compare(simulate(kind, 1_000 + seed), [seed], False) for seed in range(n_tables)]
        errors = pd.DataFrame([run["error"] for run in runs])
        gain = errors["humans alone"].sum() / errors["adjudge, likely"].sum()
        covered = pd.DataFrame([run["covered"] for run in runs]).mean()
        lines.append([kind, gain, *covered])
    print_table(["simulated", "gain", *(f"covered: {name}" for name in covered.index)], lines)


def designs(n_runs=300):
    """Certified intervals on the difference between two systems, from 200 answers."""
    rng, n = np.random.default_rng(0), 2_000
    system, prompt = np.arange(n) % 2, np.arange(n) // 2
    quality = 1.5 * rng.normal(size=n // 2)[prompt] + rng.normal(size=n)
    seen = quality[:, None] + rng.normal(0, 0.7, (n, 3))
    cases = {
        "ordinary": (quality > 0, seen > 0),
        "2% pass": (quality > 3.7, seen > 3.7),
        "one fools the judges": (quality > 0, seen + 3 * system[:, None] > 0),
    }
    plans = {
        "uniform": {},
        "by system": {"by": ("system",)},
        "paired": {"paired_on": "prompt"},
        "unsure": {"chances": "unsure"},
    }
    rows, weights, nobody = np.arange(n), (2 * system - 1) / (n // 2), np.zeros(n, dtype=bool)
    lines = []
    for name, plan in plans.items():
        lines.append([name])
        for truth, votes in cases.values():
            table = pd.DataFrame(1 * votes, columns=list("abc")).assign(
                system=system, prompt=prompt
            )
            raw, guess = load_raw(table, None, {"sources": list("abc")}), votes.mean(axis=1)
            control, found = Control(guess, np.c_[np.ones(n), 2 * system - 1, 2 * guess - 1]), []
            for seed in range(n_runs):
                design, answers = Plan(**plan, seed=seed).design(raw), np.full(n, np.nan)
                drawn = design.upcoming(N_GOLD, nobody)
                answers[drawn] = truth[drawn]
                low, high = AuditSample(design, answers, nobody).interval(
                    rows, weights, 0.05, control
                )
                found.append([low - 1e-9 <= weights @ truth <= high + 1e-9, high - low])
            lines[-1].append("{:.3f}, {:.3f}".format(*np.mean(found, axis=0)))
    print_table(["covered, width", *cases], lines)


def plans(n_tables=40):
    """How often as many more answers as a verdict asks for settle it, if its leader is the best."""
    lines = []
    for kind in KINDS:
        runs = []
        for seed in range(n_tables):
            table = simulate(kind, 2_000 + seed)
            board = leaderboard(table, table["gold"].sample(N_GOLD, random_state=seed), seed)
            verdict, best = board.verdict, outputs(table).groupby("system")["truth"].mean().idxmax()
            if verdict.more_answers and verdict.leader == best:
                items = board.next_items(verdict.more_answers, verdict.contenders)
                later = board.with_answers(table["gold"][items].to_dict())
                runs.append((later.verdict.settled, len(items)))
        settled, answers = np.transpose(runs)
        lines.append([kind, len(runs), int(settled.sum()), int(np.median(answers))])
    print_table(["simulated", "plans", "settled", "median answers"], lines)


if __name__ == "__main__":
    measures = {"peers": peers, "simulated": simulated, "designs": designs, "plans": plans}
    if len(sys.argv) < 2 or sys.argv[1] not in measures:
        raise SystemExit(__doc__)
    measures[sys.argv[1]](*sys.argv[2:])
