"""Read the digits 5 to 9 with detectors that have only seen 0 to 4, and foresee the confusions.

The attributes are the segments of a calculator's display. The table says how often each detector
fires on each new digit, and is measured on other images than those that are then classified.
"""

import numpy as np
import pandas as pd
from scipy.stats import spearmanr
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

from adjudge.zeroshot import DirectAttributePrediction, MinimaxClassifier, lower_bound

LIT_IN = {
    "top": [0, 2, 3, 5, 6, 7, 8, 9],
    "upper left": [0, 4, 5, 6, 8, 9],
    "upper right": [0, 1, 2, 3, 4, 7, 8, 9],
    "middle": [2, 3, 4, 5, 6, 8, 9],
    "lower left": [0, 2, 6, 8],
    "lower right": [0, 1, 3, 4, 5, 6, 7, 8, 9],
    "bottom": [0, 2, 3, 5, 6, 8, 9],
}


def experiment(seen):
    """The limit, each classifier's error, and each pair's foreseen and real confusion."""
    images, digits = load_digits(return_X_y=True)
    old, fired = np.isin(digits, seen), {}
    for segment, lit in LIT_IN.items():
        if 0 < np.isin(seen, lit).mean() < 1:
            detector = LogisticRegression(max_iter=500)
            detector.fit(images[old] / 16, np.isin(digits[old], lit))
            fired[segment] = detector.predict(images[~old] / 16)
    described, test, their_digits, truth = train_test_split(
        pd.DataFrame(fired), digits[~old], test_size=0.5, stratify=digits[~old], random_state=0
    )
    table = described.groupby(their_digits).mean()

    limit = lower_bound(table)
    guesses = DirectAttributePrediction(table).fit().predict(test)
    minimax = MinimaxClassifier(table).fit()
    errors = {
        "direct attribute prediction": np.mean(guesses != truth),
        "minimax, likeliest class": 1 - minimax.score(test, truth),
        "minimax, sampled": np.mean(minimax.sample(test, seed=0) != truth),
    }
    pairs = pd.DataFrame(limit.confusable)
    pairs["confused"] = [
        np.mean((guesses + truth == one + other)[np.isin(truth, [one, other])])
        for one, other in zip(pairs["first"], pairs["second"], strict=True)
    ]
    return limit, errors, pairs


if __name__ == "__main__":
    limit, errors, pairs = experiment(seen=[0, 1, 2, 3, 4])
    print(limit)
    for name, error in errors.items():
        print(f"Error of {name}: {error:.1%}")
    print(pairs.round(3).to_string(index=False))
    print(f"Rank correlation: {spearmanr(pairs.error, pairs.confused).statistic:.2f}")
    limit.plot("zero_shot_digits.png")
