"""Simulated evaluations: systems answer prompts, and humans and biased judges grade the outputs."""

import numpy as np
import pandas as pd

KINDS = ("pass", "rare", "rating", "penalty", "pairs")


def simulate(kind, seed, n_systems=None, n_prompts=None):
    """A table with `system` (or `system_a` and `system_b`), `prompt`, votes and `gold`.

    The numbers of systems and judges, and every variance, are drawn anew for each seed. In one
    table of four, one system fools all the judges.
    """
    rng = np.random.default_rng([seed, KINDS.index(kind)])

    def between(low, high):
        return np.exp(rng.uniform(np.log(low), np.log(high)))

    k, m = n_systems or round(between(3, 30)), round(between(1, 7))
    n_prompts = n_prompts or round(between(1000, 5000) / k)
    system, prompt = np.tile(np.arange(k), n_prompts), np.repeat(np.arange(n_prompts), k)
    spread = between(0.15, 0.8)
    quality = spread * rng.standard_t(6, k)[system] + rng.normal(size=len(system))
    quality += between(0.2, 1) * rng.normal(size=n_prompts)[prompt]
    style = between(0.03, 0.3) * rng.standard_t(4, k)
    style[0] += rng.random() < 0.25
    seen = quality + style[system] + between(0.2, 1.2) * rng.normal(size=len(system))
    seen += between(0.1, 0.6) * rng.normal(size=n_prompts)[prompt]
    judged = seen[:, None] + between(0.03, 0.3) * rng.normal(size=(k, m))[system]
    judged += np.exp(rng.uniform(-1.2, 0.9, m)) * rng.normal(size=judged.shape)
    human = quality + between(0.1, 1) * rng.normal(size=len(system))
    names = np.array([f"s{j}" for j in range(k)])
    table = {"system": names[system], "prompt": prompt}
    if kind == "pairs":
        rival = prompt * k + (system + rng.integers(1, k, len(system))) % k
        gold = np.digitize(human - human[rival], [-0.4, 0.4])
        votes = np.digitize(judged - judged[rival] + rng.normal(0.2, 0.3, m), [-0.3, 0.3])
        gold, votes = (np.array(["b", "tie", "a"])[codes] for codes in (gold, votes))
        table = {"system_a": names[system], "system_b": names[system[rival]], "prompt": prompt}
    else:
        human, judged = (human - human.mean()) / human.std(), judged / judged.std(axis=0)
        cut = {"rare": -1.7}.get(kind, rng.normal(-0.3, 0.4))
        gold, votes = 1 * (human > cut), 1 * (judged > cut + rng.normal(0, 0.3, m))
        if kind == "rating":
            gold = np.clip(np.rint(3 * (3 - cut + 1.1 * human)) / 3, 1, 5)
            votes = np.clip(np.rint(3.5 + judged + rng.normal(0, 0.4, m)), 1, 5)
        elif kind == "penalty":
            gold, votes = -np.minimum(np.floor(2 * np.exp(-human)), 50), np.tanh(judged / 2 + 0.5)
    votes = {f"vote:{j}": votes[:, j] for j in range(m)}
    return pd.DataFrame(table | votes | {"gold": gold}).rename_axis("item")
