"""What mistakes cost, and the best decision for a belief."""

from adjudge.losses.base import Loss
from adjudge.losses.classes import Absolute, ClassLoss, Costs, ZeroOne, as_loss

__all__ = ["Absolute", "ClassLoss", "Costs", "Loss", "ZeroOne", "as_loss"]
