"""Simulated features and classes."""

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer


def clouds(n, *, features=50, classes=5, apart=2.5):
    """Overlapping classes, in correlated features of unit variance."""
    rng = np.random.default_rng(0)
    centres = apart / np.sqrt(features) * rng.normal(size=(classes, features))
    mixing = rng.normal(size=(features, features)) / np.sqrt(np.arange(1, features + 1))[:, None]
    y = rng.permutation(n) % classes
    X = (centres[y] + rng.normal(size=(n, features))) @ mixing
    return X / X.std(axis=0), y


def words(n, *, vocabulary=20_000, classes=5):
    """The TF-IDF of 60 words from a Zipf law, some of them from their class's own."""
    rng = np.random.default_rng(0)
    y = rng.permutation(n) % classes
    drawn = (vocabulary ** rng.random((n, 60))).astype(int) - 1
    drawn = np.where(rng.random((n, 60)) < 0.1, (7 * drawn + 131 * y[:, None]) % vocabulary, drawn)
    places = np.arange(n, dtype=np.int32).repeat(60), drawn.ravel().astype(np.int32)
    counts = sparse.csr_array((np.ones(drawn.size), places), (n, vocabulary))
    return TfidfTransformer().fit_transform(counts), y
