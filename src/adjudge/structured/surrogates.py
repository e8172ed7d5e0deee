"""The surrogates by name."""

from collections.abc import Callable

from adjudge.learners.targets import require_choice
from adjudge.losses import Loss
from adjudge.structured.margin import MaxMin, StructuredSVM
from adjudge.structured.smooth import Projected, Surrogate, field_for, logistic_for, projection_for

SURROGATES: dict[str, Callable[[Loss], Surrogate]] = {
    "quadratic": lambda loss: Projected(lambda scores: scores),
    "projection": lambda loss: Projected(projection_for(loss)),
    "logistic": logistic_for,
    "crf": field_for,
    "svm": StructuredSVM,
    "max-min": MaxMin,
}


def surrogate_for(loss: Loss, name: str) -> Surrogate:
    require_choice("surrogate", name, SURROGATES)
    return SURROGATES[name](loss)
