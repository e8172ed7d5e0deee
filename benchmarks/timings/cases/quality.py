"""Agreement between sources, wrong labels, and spans."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from case import Command, case
from inputs import panel

import adjudge

N_SOURCES = 5
WORDS = np.array([f"word{number:04}" for number in range(5_000)])  # 9 characters with a space


def krippendorff(n):
    from krippendorff import alpha

    votes = panel(n).array.T
    return lambda: alpha(votes, level_of_measurement="nominal")


@case("`agreement`, alpha", "Result", 5_000, peers={"krippendorff": krippendorff})
def agreement(n):
    result = adjudge.label(panel(n).array, method="majority")
    return lambda: result.agreement().alpha


@case("`agreement`, by class and pair of 100 workers", "Result", 5_000)
def agreement_tables(n):
    result = adjudge.label(panel(n, sources=100, per_item=5).array, method="majority")
    return lambda: ((found := result.agreement()).by_class, found.by_pair)


def noisy(n):
    rng = np.random.default_rng(0)
    truth = rng.integers(5, size=n)
    features = rng.normal(size=(5, 32))[truth] + 2 * rng.normal(size=(n, 32))
    return features, np.where(rng.random(n) < 0.1, rng.integers(5, size=n), truth)


def cleanlab(n):
    from cleanlab.classification import CleanLearning

    features, given = noisy(n)
    return lambda: CleanLearning(find_label_issues_kwargs={"n_jobs": 1}).find_label_issues(
        features, given
    )


@case("`label` and `label_issues`, 32 features", "Result", 500, peers={"cleanlab": cleanlab})
def issues(n):
    features, given = noisy(n)
    return lambda: adjudge.label(given[:, None], features=features).label_issues().to_frame()


@case("`adjudge issues`, 7 sources", "adjudge issues", 2_000)
def issues_command(n):
    pd.DataFrame(panel(n).array).add_prefix("judge ").to_csv("votes.csv", index=False)
    return Command("issues", "votes.csv", "--out", "issues.csv")


def marked(n):
    """Sentences of 15 words, and for each source the type, or 0, of each three words."""
    rng = np.random.default_rng(0)
    truth = rng.choice(3, (n, 1, 5), p=[0.7, 0.15, 0.15])
    slips = rng.random((n, N_SOURCES, 5)) < 0.1
    return rng.choice(WORDS, (n, 15)), np.where(slips, rng.integers(3, size=slips.shape), truth)


def as_offsets(types):
    return [[27 * at, 27 * at + 17, "-PL"[kind]] for at, kind in enumerate(types) if kind]


def as_tags(types):
    tags = np.array([["O", "O", "O"], ["B-P", "I-P", "O"], ["B-L", "I-L", "O"]], object)
    return tags[types].ravel()


@case("spans as a table of tokens", ["label", "losses.SpanF1"], 134, unit="sentences")
def token_table(n):
    tags = {f"tagger {j}": as_tags(marked(n)[1][:, j]) for j in range(N_SOURCES)}
    votes = pd.DataFrame({"sentence": np.arange(n).repeat(15), **tags})
    return lambda: adjudge.label(votes, loss="span-f1").to_frame()


@case("spans as offsets in a frame", "label", 200, unit="sentences")
def offsets(n):
    words, types = marked(n)
    cells = {f"tagger {j}": list(map(as_offsets, types[:, j].tolist())) for j in range(N_SOURCES)}
    votes = pd.DataFrame({"text": map(" ".join, words), **cells})
    return lambda: adjudge.label(votes, loss="span-f1").labels


@case("`adjudge label`, a folder of CoNLL files", "adjudge label", 134, unit="sentences")
def conll(n):
    words, types = marked(n)
    Path("votes").mkdir()
    for j in range(N_SOURCES):
        lines = (words.astype(object) + " " + as_tags(types[:, j]).reshape(n, 15)).tolist()
        Path(f"votes/{j}.conll").write_text("\n\n".join(map("\n".join, lines)))
    return Command("label", "votes", "--loss", "span-f1", "--out", "labels.conll")


@case("`adjudge label`, spans from Prodigy", "adjudge label", 200, unit="sentences")
def prodigy(n):
    lines = (
        {"text": " ".join(words), "_input_hash": row, "_annotator_id": f"a{j}", "answer": "accept"}
        | {"spans": [{"start": a, "end": b, "label": kind} for a, b, kind in as_offsets(types)]}
        for row, (words, votes) in enumerate(zip(*marked(n), strict=True))
        for j, types in enumerate(votes.tolist())
    )
    Path("votes.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return Command("label", "votes.jsonl", "--loss", "span-f1", "--out", "labels.jsonl")
