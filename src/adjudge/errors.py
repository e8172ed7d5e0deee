"""The one error that users are meant to see, and the call that it offers as a remedy."""

import inspect
import os
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, ParamSpec, TypeVar

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")
_OF_SOME_JOBS = {"gold", "classes", "loss"}  # every other remedy is an option of the reader
_LONGEST_LITERAL = 50  # members of a list or mapping that a printed call spells out


class InputError(ValueError):
    """The input cannot be used as given. The message names the cause, the place and the remedy.

    Attributes:
        message: The message, without the calls that follow it.
        remedies: Where the input can be read in several ways, a description of each way and the
            options that choose it.
    """

    def __init__(
        self, message: str, remedies: Mapping[str, Mapping[str, Any]] | None = None
    ) -> None:
        super().__init__(message)
        self.message, self.remedies = message, dict(remedies or {})
        self._function = ""
        self._arguments: dict[str, str] = {}

    def __str__(self) -> str:
        calls = (f"{case}:\n    {self._call(options)}" for case, options in self.remedies.items())
        return "\n".join([self.message, *calls])

    def _call(self, options: Mapping[str, Any]) -> str:
        arguments = self._arguments | {name: f"{name}={value!r}" for name, value in options.items()}
        listed = ", ".join(arguments.values())
        return f"{self._function}({listed})" if self._function else listed


def prints_remedies(function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """Let the refusals of a public function, or of a model's method, show the whole call."""

    @wraps(function)
    def call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Returned:
        try:
            return function(*args, **kwargs)
        except InputError as error:
            parameters = inspect.signature(function).parameters
            lacking = _OF_SOME_JOBS - parameters.keys()
            remedies = error.remedies.items()
            error.remedies = {case: fix for case, fix in remedies if lacking.isdisjoint(fix)}
            given = dict(zip(parameters, args, strict=False)) | kwargs
            owner = "adjudge" if given.pop("self", None) is None else "model"
            error._function = f"{owner}.{function.__name__}"
            error._arguments = {
                name: (f"{name}=" if place else "") + (_literal(value) or name)
                for place, (name, value) in enumerate(given.items())
            }
            raise

    return call


def _literal(value: Any) -> str | None:
    """The value as Python source, if it is short. A frame goes by the name of its parameter."""
    if isinstance(value, os.PathLike):
        return repr(os.fspath(value))
    if value is None or type(value) in (str, bool, int, float, range):
        return repr(value)
    if type(value) not in (list, tuple, dict) or len(value) > _LONGEST_LITERAL:
        return None
    if isinstance(value, dict):
        members = [_literal(pair) and f"{pair[0]!r}: {_literal(pair[1])}" for pair in value.items()]
    else:
        members = list(map(_literal, value))
    if None in members:
        return None
    text = ", ".join(map(str, members))
    if isinstance(value, tuple) and len(value) > 1:
        return f"({text})"
    return f"{{{text}}}" if isinstance(value, dict) else f"[{text}]"
