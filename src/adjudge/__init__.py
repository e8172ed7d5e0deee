"""Labels you can trust from sources you can't."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from adjudge.errors import InputError as InputError

if TYPE_CHECKING:
    from adjudge import learners as learners
    from adjudge import losses as losses
    from adjudge import multiclass as multiclass
    from adjudge import structured as structured
    from adjudge import study as study
    from adjudge import zeroshot as zeroshot
    from adjudge.aggregate.worst_case.fit import worst_case as worst_case
    from adjudge.aggregate.worst_case.maps import translate as translate
    from adjudge.aggregate.worst_case.options import AMCL as AMCL
    from adjudge.aggregate.worst_case.options import PGMV as PGMV
    from adjudge.aggregate.worst_case.options import Minimax as Minimax
    from adjudge.audit import Certificate as Certificate
    from adjudge.io import read as read
    from adjudge.io.features import Text as Text
    from adjudge.labelling.certify import certify as certify
    from adjudge.labelling.estimator import LabelModel as LabelModel
    from adjudge.labelling.estimator import load as load
    from adjudge.labelling.job import label as label
    from adjudge.labelling.result import Result as Result
    from adjudge.labelling.shares import prevalence as prevalence
    from adjudge.labelling.todo import next_items as next_items
    from adjudge.votes import Votes as Votes
    from adjudge.votes import collect_votes as collect_votes

# Public names load on first use, so that `import adjudge` and `adjudge --help` stay instant.
_HOMES = {
    "AMCL": "adjudge.aggregate.worst_case.options",
    "Certificate": "adjudge.audit",
    "LabelModel": "adjudge.labelling.estimator",
    "Minimax": "adjudge.aggregate.worst_case.options",
    "PGMV": "adjudge.aggregate.worst_case.options",
    "Result": "adjudge.labelling.result",
    "Text": "adjudge.io.features",
    "Votes": "adjudge.votes",
    "certify": "adjudge.labelling.certify",
    "collect_votes": "adjudge.votes",
    "label": "adjudge.labelling.job",
    "load": "adjudge.labelling.estimator",
    "next_items": "adjudge.labelling.todo",
    "prevalence": "adjudge.labelling.shares",
    "read": "adjudge.io",
    "translate": "adjudge.aggregate.worst_case.maps",
    "worst_case": "adjudge.aggregate.worst_case.fit",
}
_PACKAGES = ("losses", "structured", "zeroshot", "learners", "multiclass", "study")

__all__ = ["InputError", *_HOMES, *_PACKAGES]


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"adjudge.{name}")
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'adjudge' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
