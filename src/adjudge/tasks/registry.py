"""Which task a request is for."""

from adjudge.errors import InputError
from adjudge.tasks.base import Model, Request, Task
from adjudge.tasks.classes import ClassTask
from adjudge.tasks.spans import SpanTask
from adjudge.tasks.structured import StructuredTask
from adjudge.tasks.values.numbers import NumberTask
from adjudge.tasks.values.open_answers import OpenTask

# They are asked in this order. Plain classes take whatever is left.
TASKS: tuple[type[Task], ...] = (OpenTask, NumberTask, SpanTask, StructuredTask, ClassTask)


def read_task(request: Request) -> Task:
    """Read votes and gold."""
    if "costs" in request.options:
        raise InputError("No option is named 'costs'. Give them as `loss`.")
    task = next(task for kind in TASKS if (task := kind.read(request)) is not None)
    if request.features is not None:
        task.require("features")
    return task


def read_labels(request: Request) -> Task:
    """Read finished labels and gold."""
    return next(task for kind in TASKS if (task := kind.read_labels(request)) is not None)


def read_for(model: Model, request: Request) -> tuple[Task, Model]:
    """Read new votes for a fitted model. Their gold is left out unless the request gives some."""
    if request.features is not None and not model.n_features:
        raise InputError("The model was fitted without `features`. Leave them out.")
    kind = next(
        kind for kind in TASKS if isinstance(model, kind.model_type) and kind.takes(model.loss)
    )
    return kind.read_for(model, request)
