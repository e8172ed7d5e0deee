"""Reading a belief that was formed for one loss as a belief for another."""

from dataclasses import replace

import numpy as np

from adjudge.errors import InputError
from adjudge.losses.alignments import Alignment
from adjudge.losses.base import Batch, Loss
from adjudge.losses.chains import Chain, ChainPairs, SequenceLoss
from adjudge.losses.classes import Absolute, ClassLoss
from adjudge.losses.custom import Custom
from adjudge.losses.rankings import Kendall, Matching, Spearman
from adjudge.losses.sets import F1, SetLoss


def transfer(belief: Batch, source: Loss, target: Loss) -> tuple[Loss, Batch]:
    """The target loss, over the source's classes or labels, and the belief in its embedding.

    That is possible when the target's embedding is an affine function of the source's.

    Args:
        belief: A belief for each item, in the source's embedding.
        source: The loss that it was formed for.
        target: The loss to decide under.

    Returns:
        The target, and the belief for its `decode` and `expected`.

    Examples:
        >>> transfer(np.array([[1.0, 1.0, -1.0]]), Kendall(), Spearman())
        (Spearman(), array([[0., 2., 1.]]))
    """
    if target is source:
        return target, belief
    match source, target:
        case ClassLoss(), ClassLoss():
            masses = source.masses(belief) if isinstance(source, Absolute) else belief
            # A named scale keeps its own order; costs are matched to the classes by name.
            ordered = isinstance(target, Absolute) and set(target.classes) >= set(source.classes)
            target = target if ordered else target.over(source.classes)
            codes = np.array([target.classes.index(name) for name in source.classes])
            return target, masses @ target.embed(codes)
        case ClassLoss(), Custom():
            masses = source.masses(belief) if isinstance(source, Absolute) else belief
            return target, masses @ target.embed(source.classes)
        case F1(), F1():
            return replace(
                target, labels=source.labels or target.labels, sizes=source.sizes
            ), belief
        case SetLoss(), SetLoss() if not isinstance(target, F1):
            if isinstance(source, F1):
                belief = source.by_label_and_size(belief).sum(axis=2)
            return target.over(source.labels or target.labels), belief
        case Kendall(), Spearman():
            preferences = source.preferences(belief)
            return target, (preferences.shape[1] - 1 + preferences.sum(axis=1)) / 2
        case Matching(), Spearman():
            n_labels = len(source.distances)
            return target, belief.reshape(-1, n_labels, n_labels) @ np.arange(n_labels)
        case ChainPairs(), Chain():
            return over_same_tags(source, target), [pairs.sum(axis=1) for pairs in belief]
        case SequenceLoss(), SequenceLoss() if type(source) is type(target):
            return over_same_tags(source, target), belief
        case (Matching(), Matching()) | (Alignment(), Alignment()):
            return target, belief
        case _ if target.shares_embedding(source):
            return target, belief
    raise InputError(
        f"A belief formed for {source!r} does not determine the expected loss under {target!r}. "
        "Fit a model with that loss."
    )


def over_same_tags(source: SequenceLoss, target: SequenceLoss) -> SequenceLoss:
    """The target, with the source's tags and, unless it sets `bio` itself, the source's `bio`."""
    bio = source.bio if target.bio is None else target.bio
    return replace(target, tags=source.tags or target.tags, bio=bio)
