"""Which kind of output a loss is about."""

from enum import Enum

from adjudge.losses import (
    F1,
    Chain,
    ChainPairs,
    Hamming,
    Kendall,
    Loss,
    Matching,
    PrecisionAtK,
    SpanF1,
    Spearman,
)


class Kind(Enum):
    SET = "set"
    RANKING = "ranking"
    SEQUENCE = "sequence"
    SPANS = "span list"
    OTHER = "output"


# A subclass may charge anything, so it goes by its own methods, as any other loss does.
_KINDS: dict[type, Kind] = {
    **dict.fromkeys([F1, Hamming, PrecisionAtK], Kind.SET),
    **dict.fromkeys([Kendall, Spearman, Matching], Kind.RANKING),
    **dict.fromkeys([Chain, ChainPairs], Kind.SEQUENCE),
    SpanF1: Kind.SPANS,
}


def kind_of(loss: Loss) -> Kind:
    return _KINDS.get(type(loss), Kind.OTHER)
