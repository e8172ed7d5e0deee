"""The surrogates as a PyTorch loss, for the last layer of a network. Needs `adjudge[torch]`."""

from typing import Any

import numpy as np
import torch

from adjudge.errors import InputError
from adjudge.learners.targets import require_choice
from adjudge.losses import Absolute, Alignment, ClassLoss, Loss
from adjudge.losses.base import Batch, Floats
from adjudge.losses.chains import SequenceLoss
from adjudge.losses.checks import codes_of, require
from adjudge.losses.names import any_loss
from adjudge.structured.inputs import IN_PARTS
from adjudge.structured.layout import Layout, Point
from adjudge.structured.surrogates import surrogate_for


class SurrogateLoss(torch.nn.Module):
    """A convex stand-in for a loss, in place of a network's cross-entropy.

    Scores are shaped like the loss's embedding: batch × d, batch × positions × tags for chains,
    batch × rows × columns for alignments. With `lengths` (each item's positions, edges, or rows
    and columns), whatever lies beyond is padding and gets no gradient. The solvers run on the
    CPU in double precision; results have the scores' own type and device.

    For a chain under "crf", "svm" or "max-min" the module learns `transitions`, so give its
    parameters to the optimiser. The loss must list its tags. Classes and tags are given as codes.

    Args:
        loss: A loss from `adjudge.losses`, the name of one, or a matrix of costs.
        surrogate: "quadratic", "projection", "logistic", "crf", "svm" or "max-min".
        reduction: "mean", "sum", or "none" for a value for each item.
    """

    def __init__(
        self, loss: Any = None, surrogate: str = "crf", *, reduction: str = "mean"
    ) -> None:
        super().__init__()
        require_choice("reduction", reduction, ["mean", "sum", "none"])
        self.loss, self.surrogate, self.reduction = any_loss(loss), surrogate, reduction
        self.register_parameter("transitions", None)
        if isinstance(self.loss, SequenceLoss):
            if not (n_tags := len(self.loss.tags)):
                raise InputError("The module must know the tags. List them: Chain(range(n_tags)).")
            if surrogate_for(self.loss, surrogate).n_links:
                self.transitions = torch.nn.Parameter(torch.zeros(n_tags, n_tags))

    def forward(self, scores: torch.Tensor, targets: Any, lengths: Any = None) -> torch.Tensor:
        """The surrogate loss of the scores, given the true outputs."""
        batch = _Padded(self.loss, scores, self.transitions, lengths)
        surrogate = surrogate_for(batch.loss, self.surrogate)
        truth = surrogate.truth(batch.embed(targets), batch.layout)
        values, point = surrogate(batch.scores, truth)
        slopes = batch.pad(point.table - truth.table), point.pairs - truth.pairs
        losses = _WithGradient.apply(scores, self.transitions, values, *slopes)
        return losses if self.reduction == "none" else getattr(losses, self.reduction)()

    def predict(self, scores: torch.Tensor, lengths: Any = None) -> Batch:
        """The decision for each item, as the loss's `decode` gives it."""
        batch = _Padded(self.loss, scores, self.transitions, lengths)
        surrogate = surrogate_for(batch.loss, self.surrogate)
        best = surrogate.belief(batch.scores, batch.layout)
        return batch.loss.decode(batch.layout.batch(best, ragged=lengths is not None))


class _WithGradient(torch.autograd.Function):
    """Values whose gradients are already known, so that nothing differentiates a solver."""

    @staticmethod
    def forward(
        ctx: Any, scores: Any, transitions: Any, values: Floats, slopes: Floats, pairs: Floats
    ) -> torch.Tensor:
        ctx.slopes, ctx.pairs = scores.new_tensor(slopes), None
        if transitions is not None:
            ctx.pairs = transitions.new_tensor(pairs).reshape(-1, *transitions.shape)
        return scores.new_tensor(values)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, incoming: torch.Tensor) -> tuple[Any, ...]:
        slopes = ctx.slopes * incoming.reshape(-1, *[1] * (ctx.slopes.ndim - 1))
        pairs = None if ctx.pairs is None else torch.tensordot(incoming.to(ctx.pairs), ctx.pairs, 1)
        return slopes, pairs, None, None, None


class _Padded:
    """A padded tensor of scores as a table without the padding, and back."""

    def __init__(self, loss: Loss, scores: torch.Tensor, transitions: Any, lengths: Any) -> None:
        values = _array(scores.double())
        if isinstance(loss, ClassLoss) and not loss.classes:
            loss = loss.over(range(values.shape[-1] + isinstance(loss, Absolute)))
        self.loss, self._shape = loss, values.shape
        n_axes = 2 if isinstance(loss, Alignment) else 1 if isinstance(loss, IN_PARTS) else 0
        room = np.array(values.shape[1 : 1 + n_axes], dtype=np.intp)
        self._grids = np.tile(room, (len(values), 1))
        if lengths is not None:
            if not n_axes or np.size(_array(lengths)) != self._grids.size:
                raise InputError(
                    "Give `lengths` for each chain, tree or alignment, and only those."
                )
            self._grids = np.reshape(_array(lengths), self._grids.shape)
            fits = (self._grids >= 0) & (self._grids <= room)
            require(fits, "is longer than its scores", "scores padded to the longest item")
        places = np.indices(room.tolist())[None]
        limits = self._grids.reshape(*self._grids.shape, *[1] * n_axes)
        self._real = (places < limits).all(axis=1)
        per_part = values.shape[1 + n_axes :]
        shapes = np.column_stack([self._grids, np.tile(per_part, (len(values), 1))]).astype(np.intp)
        self.layout = Layout(self._grids.prod(axis=1), shapes)
        table = values[self._real].reshape(-1, int(np.prod(per_part)))
        links = np.zeros(0) if transitions is None else _array(transitions.double())
        self.scores = Point(table, links.reshape(1, -1))

    def embed(self, targets: Any) -> Floats:
        loss, outputs = self.loss, _array(targets)
        if isinstance(loss, IN_PARTS):
            pairs = zip(outputs, self._grids.tolist(), strict=True)
            outputs = [np.asarray(_array(output))[*map(slice, grid)] for output, grid in pairs]
        if isinstance(loss, SequenceLoss):
            loss = loss.over(range(len(loss.tags)))
        elif isinstance(loss, ClassLoss):
            outputs = codes_of(outputs, range(len(loss.classes)), "classes")
        table = np.concatenate([np.zeros(0), *loss.embed(outputs)], axis=None)
        if table.size != self.scores.table.size:
            raise InputError(
                f"The scores have the shape {self._shape}, which does not fit the targets. Give "
                "them the shape of `loss.embed(targets)`."
            )
        return table.reshape(self.scores.table.shape)

    def pad(self, table: Floats) -> Floats:
        padded = np.zeros(self._shape)
        padded[self._real] = table.reshape(-1, *self._shape[self._real.ndim :])
        return padded


def _array(values: Any) -> Any:
    return values.detach().cpu().numpy() if isinstance(values, torch.Tensor) else values
