"""What every loss is: two embeddings whose inner product is the loss, and a decoder."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Loss(ABC):
    """The cost of a decision z when the truth is y, written as c(z) + ⟨ψ(z), φ(y)⟩.

    The expected loss then depends on the truth only through the belief E[φ(y)], so any model
    that estimates a belief can decide under any loss with the same φ. Every method takes a
    batch, with a row per item, and works on integer codes.
    """

    @abstractmethod
    def embed(self, truth: NDArray[Any]) -> Floats:
        """φ(y): the belief of someone who knows the truth."""

    @abstractmethod
    def decode(self, belief: Floats) -> NDArray[Any]:
        """The decision with the least expected loss. Ties go to the lowest index."""

    @abstractmethod
    def expected(self, decisions: NDArray[Any], belief: Floats) -> Floats:
        """c(z) + ⟨ψ(z), belief⟩: what each decision is expected to cost."""

    @property
    @abstractmethod
    def span(self) -> tuple[float, float]:
        """The least and the most that one decision can cost."""

    def __call__(self, decisions: NDArray[Any], truth: NDArray[Any]) -> Floats:
        """What each decision did cost."""
        return self.expected(decisions, self.embed(truth))
