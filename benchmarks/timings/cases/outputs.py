"""Votes that are sets, rankings and sequences, and the losses themselves."""

import numpy as np
import pandas as pd
from case import Command, case
from inputs import panel

import adjudge
from adjudge import losses

N_SOURCES, N_GOLD = 5, 60
TAGS = np.array(["O", "B-PER", "I-PER", "B-ORG", "I-ORG"], object)


def sets(n, n_labels=30):
    """Items × (the truth, then each source) × labels."""
    rng = np.random.default_rng(0)
    truth = rng.random((n, 1, n_labels)) < 0.5 / np.arange(1, n_labels + 1)
    flips = rng.random((n, N_SOURCES, n_labels)) < np.where(truth, 0.25, 0.02)
    return np.concatenate([truth, truth ^ flips], axis=1).astype(int)


def rankings(n, n_labels=8):
    rng = np.random.default_rng(0)
    noise = np.linspace(0, 1.5, N_SOURCES + 1)[:, None] * rng.normal(size=(n, 6, n_labels))
    return (rng.normal(size=(n, 1, n_labels)) + noise).argsort().argsort()


def sentences(n):
    """A row for each token, in sentences of 4 to 26."""
    rng = np.random.default_rng(0)
    lengths = 2 * rng.integers(2, 14, n)
    truth = rng.choice(3, (lengths.sum() // 2, 1), p=[0.8, 0.1, 0.1])
    slips = rng.random((len(truth), N_SOURCES + 1)) < np.linspace(0, 0.25, N_SOURCES + 1)
    kinds = np.where(slips, rng.choice(3, slips.shape, p=[0.7, 0.15, 0.15]), truth)
    tags = TAGS[np.array([[0, 0], [1, 2], [3, 4]])[kinds].transpose(1, 0, 2).reshape(6, -1)]
    sentence = np.arange(n).repeat(lengths)
    gold = np.where(sentence < N_GOLD, tags[0], None)
    votes = {f"tagger {j}": column for j, column in enumerate(tags[1:])}
    return pd.DataFrame({"sentence": sentence, **votes, "gold": gold})


def as_numbers(outputs, loss):
    gold = dict(enumerate(outputs[:N_GOLD, 0].tolist()))
    return lambda: adjudge.label(outputs[:, 1:], gold, loss=loss, shuffled=True).labels


def as_text(outputs, spell):
    rows = [[spell(output) for output in row] for row in outputs]
    table = pd.DataFrame(rows, columns=["gold", *(f"judge {j}" for j in range(N_SOURCES))])
    return table.assign(gold=table["gold"][:N_GOLD])


def spell_set(output):
    return "; ".join(f"tag{j}" for j in output.nonzero()[0].tolist()) or "none"


def spell_ranking(output):
    return " > ".join(f"model{j}" for j in output.argsort().tolist())


def on_a_frame(votes, loss):
    return lambda: adjudge.label(votes, loss=loss).to_frame()


def crowd_kit_on_parts(parts):
    """Dawid–Skene on each label or token, as crowd-kit's users do."""
    from crowdkit.aggregation import DawidSkene

    votes = pd.DataFrame(parts).rename_axis("task").reset_index()
    votes = votes.melt("task", var_name="worker", value_name="label")
    return lambda: DawidSkene().fit_predict(votes)


def crowd_kit_sets(n):
    return crowd_kit_on_parts(sets(n)[:, 1:].transpose(0, 2, 1).reshape(-1, N_SOURCES))


def crowd_kit_tokens(n):
    return crowd_kit_on_parts(sentences(n).filter(like="tagger"))


case("sets of 30 labels, F1", ["label", "losses.F1"], 200, peers={"crowd-kit": crowd_kit_sets})(
    lambda n: as_numbers(sets(n), losses.F1())
)
case("sets as text, Hamming", ["label", "losses.Hamming", "losses.SetLoss"], 200)(
    lambda n: on_a_frame(as_text(sets(n), spell_set), losses.Hamming())
)
case("sets of more labels, 1,000 items", "label", 4, unit="labels")(
    lambda n: as_numbers(sets(1_000, n), losses.F1())
)
case("rankings of 8, Kendall", ["label", "losses.Kendall"], 200)(
    lambda n: as_numbers(rankings(n), losses.Kendall())
)
case("rankings as text, Spearman", ["label", "losses.Spearman"], 200)(
    lambda n: on_a_frame(as_text(rankings(n), spell_ranking), losses.Spearman())
)
case(
    "a table of tokens",
    ["label", "losses.Chain"],
    200,
    unit="sentences",
    peers={"crowd-kit": crowd_kit_tokens},
)(lambda n: on_a_frame(sentences(n), losses.Chain()))


@case("`adjudge label --loss chain`", "adjudge label", 200, unit="sentences")
def token_file(n):
    sentences(n).to_csv("tokens.csv", index=False)
    return Command("label", "tokens.csv", "--loss", "chain", "--out", "labels.csv")


def decides(jobs):
    """Decode each belief, and cost the decisions."""
    return lambda: [loss.expected(loss.decode(belief), belief) for loss, belief in jobs]


def believed(loss, outputs):
    """The mean embedding of three outputs for each item."""
    embedded = zip(*(loss.embed(outputs[:, j]) for j in range(1, 4)), strict=True)
    return loss, [sum(three) / 3 for three in embedded]


@case(
    "decoding 20 classes",
    [f"losses.{name}" for name in ("ZeroOne", "Absolute", "ClassLoss", "Loss", "as_loss")],
    2_000,
)
def classes(n):
    belief = panel(n, sources=1, classes=20).soft[:, 0]
    given = losses.ZeroOne(), losses.Absolute(), losses.as_loss(1 - np.eye(20))
    return decides([(loss.over(range(20)), belief) for loss in given])


@case("decoding sets of 30", ["losses.PrecisionAtK", "losses.transfer", "losses.Factored"], 200)
def set_decoders(n):
    loss, belief = believed(losses.F1(), sets(n))
    targets = loss, losses.Hamming(), losses.PrecisionAtK(3)
    belief = np.array(belief)
    return lambda: decides([losses.transfer(belief, loss, target) for target in targets])()


@case("decoding rankings of 8", ["losses.NDCG", "losses.Matching"], 200)
def ranking_decoders(n):
    given = losses.Kendall(), losses.Spearman(), losses.NDCG(), losses.Matching.footrule(8)
    pairs = [believed(loss, rankings(n)) for loss in given]
    return decides([(loss, np.array(belief)) for loss, belief in pairs])


@case("decoding sequences of 15", "losses.ChainPairs", 200)
def chain_decoders(n):
    outputs = TAGS[np.random.default_rng(0).integers(5, size=(n, 4, 15))]
    return decides([believed(kind(TAGS), outputs) for kind in (losses.Chain, losses.ChainPairs)])


@case("decoding alignments and trees of 12", ["losses.Alignment", "losses.SpanningTree"], 100)
def graph_decoders(n):
    rng = np.random.default_rng(0)
    cells, edges = rng.random((n, 12, 12)), rng.random((n, 12 * 11 // 2))
    return decides([(losses.Alignment(), cells), (losses.SpanningTree(), edges)])


@case("a `Custom` loss with 20 candidates", "losses.Custom", 500)
def custom(n):
    sold = np.random.default_rng(0).integers(20, size=n).tolist()

    def job():
        loss = losses.Custom(lambda made, sold: max(made - sold, 3 * (sold - made)), range(20))
        return loss.decode(loss.embed(sold))

    return job
