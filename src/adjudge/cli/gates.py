"""Conditions that a command can be asked to check, so that a build fails where they do not hold."""

from dataclasses import asdict, dataclass
from typing import Any

import typer

from adjudge.cli import show

EXIT_FAILED = 3  # 1 is a failure of the machine, and 2 is bad input


@dataclass(frozen=True)
class Gate:
    """Whether a condition was shown to hold, and a sentence that says why."""

    passed: bool
    statement: str


def fields(gate: Gate | None) -> dict[str, Any]:
    """What a gate adds to a command's JSON."""
    return {} if gate is None else {"gate": asdict(gate)}


def close(gate: Gate | None, as_json: bool) -> None:
    """Say whether the gate was passed, and end the command with its exit code if not."""
    if gate is not None and not as_json:
        show.sections([("Passed" if gate.passed else "Failed", gate.statement)])
    if gate is not None and not gate.passed:
        raise typer.Exit(EXIT_FAILED)
