"""Class probabilities from binary classifiers."""

from adjudge.multiclass.classifier import CodeClassifier
from adjudge.multiclass.codes import least_distance, make_code
from adjudge.multiclass.coupling import bradley_terry, wmap_weights
from adjudge.multiclass.discrepancy import hard_decode, loss_based
from adjudge.multiclass.learned import LearnedDecoder, learn_decoder, park_choi_weights

__all__ = [
    "CodeClassifier",
    "LearnedDecoder",
    "bradley_terry",
    "hard_decode",
    "learn_decoder",
    "least_distance",
    "loss_based",
    "make_code",
    "park_choi_weights",
    "wmap_weights",
]
