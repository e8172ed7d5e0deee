"""Conditions that a command can be asked to check, so that a build fails where they do not hold."""

import math
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import typer

from adjudge.cli import show
from adjudge.errors import InputError

if TYPE_CHECKING:
    from adjudge.audit import Certificate

EXIT_FAILED = 3  # 1 is a failure of the machine, and 2 is bad input


@dataclass(frozen=True)
class Gate:
    """Whether a condition was shown to hold, and a sentence that says why."""

    passed: bool
    statement: str


def check_limit(limit: float | None) -> None:
    if limit is not None and not 0 <= limit < math.inf:
        raise InputError(
            f"`fail_above` is {limit!r}. Give the largest bound to allow, such as 0.05."
        )


def on_bound(certificate: "Certificate | None", limit: float | None) -> Gate | None:
    """Whether the certified bound is within a limit. Without a certificate, it is not."""
    if limit is None:
        return None
    if certificate is None:
        return Gate(False, f"There is no certificate, so no bound of {limit:g} has been shown.")
    if certificate.counts_errors and limit > 1:
        raise InputError(f"`fail_above` is {limit:g}. Give a share, such as 0.05 for 5%.")
    passed = certificate.bound <= limit
    wanted = f"{100 * limit:g}%" if certificate.counts_errors else f"{limit:g}"
    relation = "within" if passed else "above"
    return Gate(
        passed, f"The bound of {certificate.bound_text} is {relation} the limit of {wanted}."
    )


def fields(gate: Gate | None) -> dict[str, Any]:
    """What a gate adds to a command's JSON."""
    return {} if gate is None else {"gate": asdict(gate)}


def close(gate: Gate | None, as_json: bool) -> None:
    """Say whether the gate was passed, and end the command with its exit code if not."""
    if gate is not None and not as_json:
        show.sections([("Passed" if gate.passed else "Failed", gate.statement)])
    if gate is not None and not gate.passed:
        raise typer.Exit(EXIT_FAILED)
