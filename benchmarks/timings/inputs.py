"""Simulated votes, in the forms that users bring."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Panel:
    """The votes as codes, with a row for each item and a column for each of its votes."""

    voters: np.ndarray
    said: np.ndarray
    truth: np.ndarray
    checked: np.ndarray
    n_sources: int
    n_classes: int

    @property
    def array(self):
        votes = np.full((len(self.truth), self.n_sources), -1)
        np.put_along_axis(votes, self.voters, self.said, axis=1)
        return votes

    @property
    def gold(self):
        gold = np.full_like(self.truth, -1)
        gold[self.checked] = self.truth[self.checked]
        return gold

    @property
    def soft(self):
        """Probabilities that lean towards each vote, some sources far more sharply than others."""
        rng = np.random.default_rng(1)
        leaning = np.eye(self.n_classes)[self.array] * np.linspace(1, 6, self.n_sources)[:, None]
        odds = np.exp(leaning + rng.normal(size=leaning.shape))
        return odds / odds.sum(axis=2, keepdims=True)

    @property
    def shares(self):
        return np.eye(self.n_classes)[self.said].mean(axis=1)

    @property
    def ids(self):
        """Text, in no order."""
        numbers = np.arange(len(self.truth)) * 2654435761 % 2**32
        return np.array([f"doc-{number:08x}" for number in numbers.tolist()], object)

    @property
    def names(self):
        """The classes as words, and None for the code -1."""
        return np.array([*(f"topic {code}" for code in range(self.n_classes)), None], object)

    @property
    def wide(self):
        names, columns = self.names, enumerate(self.array.T)
        return pd.DataFrame({"item": self.ids} | {f"judge {j}": names[c] for j, c in columns})

    @property
    def long(self):
        """Shuffled, and under the column names that crowd-kit needs."""
        order = np.random.default_rng(1).permutation(self.said.size)
        workers = np.array([f"worker-{j}" for j in range(self.n_sources)], object)
        return pd.DataFrame(
            {
                "task": self.ids[order // self.said.shape[1]],
                "worker": workers[self.voters.ravel()[order]],
                "label": self.names[self.said.ravel()[order]],
            }
        )

    @property
    def answers(self):
        """The gold by id, in words."""
        items = pd.Index(self.ids[self.checked], name="item")
        return pd.Series(self.names[self.truth[self.checked]], items, name="label")

    def features(self, width):
        rng = np.random.default_rng(2)
        centres = 2 / np.sqrt(width) * rng.normal(size=(self.n_classes, width))
        return (centres[self.truth] + rng.normal(size=(len(self.truth), width))).astype(np.float32)


def panel(n, *, sources=7, classes=3, per_item=None, gold=150):
    """Uneven classes and sources, and hard items on which the sources err alike."""
    rng = np.random.default_rng(0)
    shares = np.arange(1, classes + 1) ** -0.5
    truth, lure = rng.choice(classes, (2, n, 1), p=shares / shares.sum())
    per_item = per_item or sources
    step = rng.integers(1, sources // per_item + 1, (n, 1))
    voters = (rng.integers(sources, size=(n, 1)) + step * np.arange(per_item)) % sources
    skill = rng.uniform(0.55, 0.95, sources)[voters] * rng.beta(6, 1, (n, 1))
    guess = np.where(rng.random(skill.shape) < 0.4, lure, rng.integers(classes, size=skill.shape))
    said = np.where(rng.random(skill.shape) < skill, truth, guess)
    checked = rng.choice(n, min(gold, n // 2), replace=False)
    return Panel(voters, said, truth[:, 0], checked, sources, classes)
