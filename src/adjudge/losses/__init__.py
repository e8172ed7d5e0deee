"""What mistakes cost, and the best decision for a belief."""

from adjudge.losses.alignments import Alignment
from adjudge.losses.base import Factored, Loss
from adjudge.losses.chains import Chain, ChainPairs
from adjudge.losses.classes import Absolute, ClassLoss, Costs, ZeroOne, as_loss
from adjudge.losses.custom import Custom
from adjudge.losses.rankings import NDCG, Kendall, Matching, Spearman
from adjudge.losses.sets import F1, Hamming, PrecisionAtK, SetLoss, SpanF1
from adjudge.losses.sharing import transfer
from adjudge.losses.trees import SpanningTree

__all__ = [
    "F1",
    "NDCG",
    "Absolute",
    "Alignment",
    "Chain",
    "ChainPairs",
    "ClassLoss",
    "Costs",
    "Custom",
    "Factored",
    "Hamming",
    "Kendall",
    "Loss",
    "Matching",
    "PrecisionAtK",
    "SetLoss",
    "SpanF1",
    "SpanningTree",
    "Spearman",
    "ZeroOne",
    "as_loss",
    "transfer",
]
