import numpy as np
import pandas as pd
import pytest

from adjudge.evaluation import model


@pytest.fixture(autouse=True)
def short_chain(monkeypatch):
    monkeypatch.setattr(model, "SWEEPS", 25)


@pytest.fixture
def graded():
    """Systems s0, s1... that pass at rising rates, three judges, and every human answer."""

    def make(k=4, n_prompts=300, spread=1.0, fooled=0.0, seed=0):
        rng = np.random.default_rng(seed)
        system, prompt = np.tile(np.arange(k), n_prompts), np.repeat(np.arange(n_prompts), k)
        quality = np.linspace(-spread, spread, k)[system] + rng.normal(size=len(system))
        quality += 0.5 * rng.normal(size=n_prompts)[prompt]
        seen = quality + fooled * (system == 0) + rng.normal(0.3, 0.6, (3, len(system)))
        table = {"system": [f"s{s}" for s in system], "prompt": prompt, "topic": prompt % 2}
        votes = {f"judge{j}": np.where(seen[j] > 0, "pass", "fail") for j in range(3)}
        truth = pd.Series(np.where(quality > 0, "pass", "fail")).rename_axis("item")
        return pd.DataFrame(table | votes).rename_axis("item"), truth

    return make
