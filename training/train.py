"""Train the default model's network on simulated tables. It needs PyTorch, and one core.

Run: python training/train.py src/adjudge/aggregate/network.npz [--steps N] [--checkpoint FILE]

The run is seeded. With a checkpoint it can be stopped and started again, and `--start` begins from
weights that were trained before.
"""

import argparse
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from simulator import log_uniform, pick, simulate

from adjudge.aggregate import network, statistics
from adjudge.aggregate.arrays import softmax
from adjudge.aggregate.default import MOST_NETWORK_GOLD
from adjudge.aggregate.sample import Sample
from adjudge.aggregate.unrolled import Problem

WIDTH, HIDDEN = 32, 48
BATCH = 12
FRESH_EVERY = 6  # steps; simulating costs more than a step, so batches return with other gold
REMEMBERED = 1_200  # batches
LEARNING_RATE = 2e-3
AVERAGED_STEPS = 500
CLASSES = {2: 0.38, 3: 0.17, 4: 0.15, 5: 0.12, 6: 0.05, 7: 0.04, 10: 0.05, 16: 0.02, 30: 0.01}
SOURCES = {
    1: 1,
    2: 3,
    3: 8,
    4: 8,
    5: 9,
    6: 10,
    8: 12,
    11: 11,
    16: 10,
    24: 9,
    36: 7,
    60: 7,
    110: 6,
}


class Stacked:
    """The rows of a batch of tables, dense and padded: what `Sample` is for one table."""

    def __init__(self, hot, counts, n_classes):
        self.hot, self.counts, self.n_classes = hot, counts, n_classes

    def score(self, tables):
        flat = tables.reshape(len(tables), -1, tables.shape[-1]).mT
        if torch.is_tensor(flat):
            return flat @ torch.from_numpy(self.hot).mT
        return flat.astype(np.float32) @ self.hot.mT

    def count(self, belief):
        totals = (belief * self.counts[:, None]).astype(np.float32, copy=False) @ self.hot
        return np.ascontiguousarray(totals.mT).reshape(
            len(belief), -1, self.n_classes, len(belief[0])
        )


def stack(parts):
    """Arrays, or named tuples of them, along a new first axis and padded with zeros."""
    first = parts[0]
    if isinstance(first, tuple):
        return type(first)(*map(stack, zip(*parts, strict=True)))
    shape = np.max([part.shape for part in parts], axis=0)
    joined = np.zeros((len(parts), *shape), np.float32 if first.dtype.kind == "f" else first.dtype)
    for place, part in enumerate(parts):
        joined[(place, *map(slice, part.shape))] = part
    return joined


@dataclass
class Batch:
    """Tables of one shape. `truth` is tables × classes × rows, and counts items."""

    hot: torch.Tensor  # tables × rows × (sources × classes), in half precision to save memory
    truth: np.ndarray
    summary: statistics.Summary

    @classmethod
    def simulate(cls, rng):
        k, m = (list(sizes)[pick(rng, list(sizes.values()))] for sizes in (CLASSES, SOURCES))
        m = min(m, max(4_000 // k**2, 8), 700 // k)
        # Where few rows are possible, many items cost little.
        most = 15_000 if k**m < 800 else int(np.clip(120_000 / (m * k), 500, 2_500))
        most *= 4 if m > 40 and rng.random() < 0.2 else 1
        n = int(log_uniform(rng, 150, most))
        if rng.random() < 0.5:
            n = int(np.sqrt(n * most))
        size = BATCH if m < 36 and k < 10 else BATCH // 2
        return cls.of([simulate(rng, n, m, k) for _ in range(size)])

    @classmethod
    def of(cls, tables):
        hots, truths, summaries = [], [], []
        for drawn in tables:
            sample, row_of_item = Sample(drawn.table), drawn.table.distinct()[1]
            shape = sample.n_classes, len(sample.counts)
            truths.append(np.zeros(shape))
            np.add.at(truths[-1], (drawn.truth, row_of_item), 1)
            hots.append(sample.hot.toarray())
            summaries.append(statistics.summarise(sample))
        summary = stack(summaries)
        margins = summary.margins._replace(busy=np.arange(sample.n_sources))
        hot = torch.from_numpy(stack(hots)).half()
        return cls(hot, stack(truths), summary._replace(margins=margins))

    def rows(self):
        return Stacked(self.hot.float().numpy(), self.truth.sum(axis=1), self.truth.shape[1])


def draw_gold(rng, rows, truth, belief):
    """The gold's rows, its answers and the truth that is left. Some gold is the hard items."""
    n_tables, k, n_rows = truth.shape
    size = int(min(log_uniform(rng, 4, MOST_NETWORK_GOLD), rows.counts.sum(axis=1).min() / 2))
    cells, left = np.empty((n_tables, size), np.intp), truth.copy()
    for table in range(n_tables):
        items = np.repeat(np.arange(k * n_rows), truth[table].ravel().astype(np.intp))
        lots = rng.standard_exponential(len(items))
        if rng.random() < 0.12:
            doubt = 1.001 - belief[table].max(axis=0)
            lots /= (doubt ** rng.uniform(0.5, 3))[items % n_rows]
        cells[table] = items[np.argpartition(lots, size)[:size]]
        np.subtract.at(left[table].reshape(-1), cells[table], 1)
    answers, chosen = np.divmod(cells, n_rows)
    hot = rows.hot[np.arange(n_tables)[:, None], chosen]
    gold = Stacked(hot, np.ones(cells.shape, np.float32), k)
    return gold, np.eye(k, dtype=np.float32)[answers].mT, left


def stated_balance(rng, truth):
    """For some tables, class shares as roughly as a user might know them; for others, zeros."""
    sizes = truth.sum(axis=2) + 0.5
    rough = sizes * np.exp(rng.uniform(0, 0.3, (len(sizes), 1)) * rng.normal(size=sizes.shape))
    is_stated = rng.random((len(sizes), 1)) < 0.2
    return (is_stated * rough / rough.sum(axis=1, keepdims=True)).astype(np.float32)


def loss_of(log_belief, truth, by_majority):
    """Log loss and a smoothed error, both in logs, and a penalty for losing to majority vote."""
    shares = torch.from_numpy(truth / truth.sum(axis=(1, 2), keepdims=True))
    surprise = -(shares * log_belief).sum(dim=(1, 2))
    ours, theirs = (
        (1.02 - (shares * chosen).sum(dim=(1, 2))).log()
        for chosen in ((4 * log_belief).softmax(dim=1), torch.from_numpy(by_majority))
    )
    return ((surprise + 0.08).log() + 0.7 * ours + 0.7 * (ours - theirs).relu()).mean()


def losses(rng, weights, batch):
    """The loss after each step, first without gold and then with it."""
    rows = batch.rows()
    balance = stated_balance(rng, batch.truth)
    problem = Problem(rows, batch.summary, balance, weights, torch, lambda x: x.detach().numpy())
    alone = list(problem.start().without_gold())
    gold, answers, left = draw_gold(rng, rows, batch.truth, alone[-1].belief)
    taught = alone[-1].with_gold(gold, answers)
    k, (n_tables, m) = rows.n_classes, batch.summary.margins.is_rule.shape
    tallies = rows.score(np.broadcast_to(np.eye(k), (n_tables, m, k, k)))
    by_majority = softmax(20 * tallies, axis=1)
    return (
        [loss_of(at.log_belief, batch.truth, by_majority) for at in alone],
        [loss_of(at.log_belief, left, by_majority) for at in taught],
    )


def first_weights(rng):
    """Random weights whose gates are near zero, so that training starts from majority vote."""
    batch = Batch.simulate(rng)
    rows = batch.rows()
    belief = np.full_like(batch.truth, 1 / rows.n_classes)
    known = batch.summary, rows, belief, stated_balance(rng, batch.truth)
    examples = {
        "votes": statistics.describe(*known),
        "gold": statistics.describe_with_gold(*known, rows, belief, np.stack([belief - 1] * 5, 1)),
    }
    shapes = {"summary": (batch.summary.features.shape[-1], WIDTH)}
    for stage, inputs in examples.items():
        n_gates = 4 + 2 * inputs.tables.shape[-2]
        layers = {
            "read": (inputs.features.shape[-1], WIDTH),
            "read bias": (WIDTH,),
            "vote gates": (WIDTH, n_gates),
            "vote bias": (n_gates,),
            "source gates": (2 * WIDTH, 2),
            "class gates": (2 * WIDTH, 6),
            "table gates": (WIDTH, 7 + 2 * inputs.offsets.shape[-2]),
        }
        for block in range(network.N_BLOCKS):
            sizes = {"own": WIDTH, "source": 2 * WIDTH, "class": 2 * WIDTH, "whole": WIDTH}
            layers |= {f"{name} {block}": (size, HIDDEN) for name, size in sizes.items()}
            layers |= {f"bias {block}": (HIDDEN,), f"out {block}": (HIDDEN, WIDTH)}
        shapes |= {f"{stage}.{name}": shape for name, shape in layers.items()}
    return {
        name: rng.normal(size=shape) / np.sqrt(shape[0]) * (0.02 if "gates" in name else 0.5)
        if len(shape) == 2
        else np.zeros(shape)
        for name, shape in shapes.items()
    }


def save(weights, path):
    np.savez(path, **{name: x.detach().numpy().astype(np.float16) for name, x in weights.items()})


def train(out, n_steps, seed, checkpoint=None, start=None):
    first = first_weights(np.random.default_rng(seed)) if start is None else np.load(start)
    weights = {name: torch.tensor(first[name], dtype=torch.float32) for name in first}
    average = {name: x.clone() for name, x in weights.items()}
    gates = [x.requires_grad_() for name, x in weights.items() if "gates" in name]
    others = [x.requires_grad_() for name, x in weights.items() if "gates" not in name]
    groups = [{"params": gates, "scale": 0.2}, {"params": others, "scale": 1.0}]
    optimiser = torch.optim.AdamW(groups, betas=(0.93, 0.99), weight_decay=0.02, fused=True)
    done, batches, recent = 0, {}, []
    if checkpoint and checkpoint.exists():
        done, stored, average, state = torch.load(checkpoint)
        optimiser.load_state_dict(state)
        for name, x in weights.items():
            x.data.copy_(stored[name])

    for step in range(done, n_steps):
        rng, newest = np.random.default_rng([seed, 0, step]), step // FRESH_EVERY
        number = rng.integers(max(newest - REMEMBERED, 0), newest + 1)
        number = newest if step % FRESH_EVERY == 0 else number
        if number not in batches:
            batches[number] = Batch.simulate(np.random.default_rng([seed, 1, number]))
        batches.pop(newest - REMEMBERED - 1, None)

        rate = LEARNING_RATE * min((step + 1) / 100, 1, 1.4 * (1 - step / n_steps) + 0.01)
        for group in optimiser.param_groups:
            group["lr"] = rate * group["scale"]
        stages = losses(rng, weights, batches[number])
        optimiser.zero_grad()
        sum(stage[-1] + 0.2 * sum(stage[:-1]) for stage in stages).backward()
        if torch.nn.utils.clip_grad_norm_(gates + others, 2.0, foreach=True).isfinite():
            optimiser.step()
        for name, x in weights.items():
            average[name].lerp_(x.detach(), max(1 / AVERAGED_STEPS, 5 / (step + 5)))

        recent.append([stages[0][0].item(), *(stage[-1].item() for stage in stages)])
        if (step + 1) % 500 == 0 or step + 1 == n_steps:
            means, recent = np.mean(recent, axis=0), []
            print(step + 1, f"{time.process_time():.0f} s", means.round(3), flush=True)
            save(average, out)
            if checkpoint:
                torch.save((step + 1, weights, average, optimiser.state_dict()), checkpoint)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--checkpoint", type=Path)
    parser.add_argument("--start", type=Path)
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    train(options.out, options.steps, options.seed, options.checkpoint, options.start)
