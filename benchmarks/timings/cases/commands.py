"""The command line, from a cold start to the written file."""

from functools import partial
from pathlib import Path

import pandas as pd
from case import Command, case
from inputs import panel

import adjudge

GOLD = ("--gold", "gold.csv")


def on_files(words, n):
    made = panel(n)
    made.wide.to_csv("votes.csv", index=False)
    made.answers.to_csv("gold.csv")
    return Command(words[0], "votes.csv", *words[1:])


case("`adjudge --help`", (), None)(lambda _: Command("--help"))
case("`adjudge demo`", "adjudge demo", None)(lambda _: Command("demo"))
case("`adjudge demo judges`", "adjudge demo", None)(lambda _: Command("demo", "judges"))

for name, words in {
    "`label`, wide CSV": ["label", *GOLD, "--out", "labels.csv"],
    "`label --report`": ["label", *GOLD, "--report", "report.html"],
    "`sources`": ["sources", *GOLD],
    "`explain`": ["explain", "doc-00000000", *GOLD],
    "`next`": ["next", *GOLD, "-n", 25, "--out", "sheet.csv"],
    "`prevalence`": ["prevalence", *GOLD],
}.items():
    case(name, f"adjudge {words[0]}", 2_000)(partial(on_files, words))


@case("`label`, a folder of long Parquet", "adjudge label", 2_000)
def folder(n):
    made = panel(n, sources=500, per_item=5)
    votes = made.long
    Path("votes").mkdir()
    for part in range(4):
        votes[part::4].to_parquet(f"votes/{part}.parquet", index=False)
    made.answers.to_csv("gold.csv")
    return Command("label", "votes", *GOLD, "--out", "labels.parquet")


@case("`certify`", "adjudge certify", 2_000)
def certifies(n):
    made = panel(n)
    labels = pd.DataFrame({"item": made.ids, "label": made.names[made.said[:, 0]]})
    labels.to_csv("labels.csv", index=False)
    made.answers.to_csv("gold.csv")
    return Command("certify", "labels.csv", *GOLD)


@case("`apply`", "adjudge apply", 2_000)
def applies(n):
    panel(n).wide.to_csv("votes.csv", index=False)
    adjudge.LabelModel().fit(panel(1_000).wide).save("model.adjudge")
    return Command("apply", "model.adjudge", "votes.csv", "--out", "labels.csv")
