"""Train a small network to tag sequences, with a conditional random field as its loss.

    python examples/structured_torch.py

An entity is a run of tokens whose first feature is high; only its neighbours tell whether a token
begins the entity or continues it. The network sees one token at a time, so the field has to help.
"""

import numpy as np
import torch

from adjudge.losses import Chain
from adjudge.structured.nn import SurrogateLoss

TAGS = ["O", "B-NAME", "I-NAME"]


def sentences(n_sentences, rng):
    """Padded features, tag codes and lengths."""
    inside = rng.random((n_sentences, 12)) < 0.5
    codes = inside * (1 + np.pad(inside, ((0, 0), (1, 0)))[:, :-1])
    features = rng.normal(scale=0.2, size=(*inside.shape, 4))
    features[..., 0] += inside
    return torch.tensor(features).float(), torch.tensor(codes), rng.integers(4, 13, n_sentences)


def tag_error(surrogate):
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    network = torch.nn.Sequential(torch.nn.Linear(4, 16), torch.nn.Tanh(), torch.nn.Linear(16, 3))
    criterion = SurrogateLoss(Chain(TAGS, bio=False), surrogate)
    optimiser = torch.optim.Adam([*network.parameters(), *criterion.parameters()], lr=0.05)
    for _ in range(100):
        features, codes, lengths = sentences(32, rng)
        optimiser.zero_grad()
        criterion(network(features), codes, lengths).backward()
        optimiser.step()

    features, codes, lengths = sentences(500, rng)
    truth = [np.take(TAGS, row[:n]) for row, n in zip(codes.numpy(), lengths, strict=True)]
    return Chain()(criterion.predict(network(features), lengths), truth).mean()


if __name__ == "__main__":
    print(f"Wrong tags with cross-entropy:  {tag_error('logistic'):.1%}")
    print(f"Wrong tags with a random field: {tag_error('crf'):.1%}")
