"""What every loss is: two embeddings whose inner product is the loss, and a decoder."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from adjudge.errors import InputError

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Batch = Any  # an entry per item: an array, or a list where the items differ in size


class Loss(ABC):
    """The cost of a decision z when the truth is y, written as c(z) + ⟨ψ(z), φ(y)⟩.

    The expected loss then depends on the truth only through the belief E[φ(y)], so any model
    that estimates a belief can decide under any loss with the same φ. Every method takes a
    batch, with an entry per item. Losses over classes work on integer codes; the others take
    outputs as users hold them, and check them.
    """

    @abstractmethod
    def embed(self, truth: Batch) -> Batch:
        """φ(y): the belief of someone who knows the truth."""

    @abstractmethod
    def decode(self, belief: Batch) -> Batch:
        """The decision with the least expected loss. Ties go to the lowest index."""

    @abstractmethod
    def expected(self, decisions: Batch, belief: Batch) -> Floats:
        """c(z) + ⟨ψ(z), belief⟩: what each decision is expected to cost."""

    @property
    @abstractmethod
    def span(self) -> tuple[float, float]:
        """The least and the most that one decision can cost."""

    def __call__(self, decisions: Batch, truth: Batch) -> Floats:
        """What each decision did cost."""
        return self.expected(decisions, self.embed(truth))

    def for_truth(self, truth: Batch) -> Self:
        """This loss, with what it leaves open (tags, label names) taken from known outputs."""
        return self

    def shares_embedding(self, other: "Loss") -> bool:
        """Whether this loss can decode the other's beliefs as they are. Override it to say so."""
        return self == other


class Factored(Loss):
    """A loss on outputs of one size, defined by `embed`, `factor`, `decode` and `span`."""

    @abstractmethod
    def factor(self, decisions: Batch) -> tuple[Floats | float, Floats]:
        """c(z) and ψ(z), the second with a row per decision."""

    def expected(self, decisions: Batch, belief: Floats) -> Floats:
        constant, weights = self.factor(decisions)
        belief = np.asarray(belief, dtype=float)
        if weights.shape != belief.shape:
            raise InputError(
                f"The decisions embed with the shape {weights.shape}, but the truth or belief "
                f"with {belief.shape}. Give both for the same items and the same labels."
            )
        return constant + np.einsum("id,id->i", weights, belief)


class Share(Loss):
    """A loss between 0 and 1."""

    @property
    def span(self) -> tuple[float, float]:
        return 0.0, 1.0

    def __call__(self, decisions: Batch, truth: Batch) -> Floats:
        # Rounding must not carry a cost outside the span that certificates rely on.
        return super().__call__(decisions, truth).clip(0, 1)
