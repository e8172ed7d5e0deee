"""Labels you can trust from sources you can't."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from adjudge.errors import InputError as InputError

if TYPE_CHECKING:
    from adjudge import losses as losses
    from adjudge.io import read as read
    from adjudge.votes import Votes as Votes
    from adjudge.votes import collect_votes as collect_votes

# Public names load on first use, so that `import adjudge` and `adjudge --help` stay instant.
_HOMES = {
    "Votes": "adjudge.votes",
    "collect_votes": "adjudge.votes",
    "read": "adjudge.io",
}
_PACKAGES = ("losses",)

__all__ = ["InputError", *_HOMES, *_PACKAGES]


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"adjudge.{name}")
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'adjudge' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
