"""What a case is, and which public names have none."""

import re
import runpy
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import adjudge
from adjudge.cli import app

# Each peer, and the module to import before anything is timed.
PEERS = {
    "krippendorff": "krippendorff",
    "Snorkel": "snorkel.labeling.model",
    "crowd-kit": "crowdkit.aggregation",
    "cleanlab": "cleanlab.multiannotator",
    "MAPIE": "mapie.risk_control",
    "ppi-python": "ppi_py",
    "scikit-learn": "sklearn",
    "SciPy": "scipy.stats",
    "pandas": "pandas",
    "cvxpy": "cvxpy",
    "CRFsuite": "pycrfsuite",
    "PyTorch": "torch",
}


@dataclass(frozen=True)
class Case:
    name: str
    prepare: Callable
    covers: tuple[str, ...]
    size: int | None
    unit: str
    power: float
    peers: dict[str, Callable]


class Command:
    """A job that is a run of `adjudge`, timed from a cold start."""

    def __init__(self, *words):
        self.words = [str(word) for word in words]


CASES = []


def case(name, covers, size, *, unit="items", power=1, peers=None):
    """Register `prepare(n)`, which builds an input of size n and returns the job to time.

    The job is a `Command` or a function without arguments. Both it and `prepare` run in an
    empty working folder. `n` is `size`, then 10 and 100 times that, and the job may need
    time and memory that grow as `n ** power`. A job without an input has the size None. `covers`
    lists the public names that it exercises, and `peers` maps names in `PEERS` to their `prepare`.
    """

    def register(prepare):
        assert set(peers or ()) <= set(PEERS), f"{name}: add its peers to PEERS"
        names = (covers,) if isinstance(covers, str) else tuple(covers)
        CASES.append(Case(name, prepare, names, size, unit, power, peers or {}))
        return prepare

    return register


def find_cases(pattern=""):
    """The cases of each file in cases/, where `pattern` is found in "file: name"."""
    found = {}
    for path in sorted(Path(__file__).parent.glob("cases/*.py")):
        CASES.clear()
        runpy.run_path(str(path))
        wanted = [one for one in CASES if re.search(pattern, f"{path.stem}: {one.name}")]
        if wanted:
            found[path.stem] = wanted
    return found


def public_names():
    """As `covers` spells them: "label", "losses.F1", "adjudge label"."""
    names = {f"adjudge {command.name}" for command in app.registered_commands}
    for name in set(adjudge.__all__) - {"typing"}:  # those types do no work of their own
        member = getattr(adjudge, name)
        if isinstance(member, ModuleType):
            names |= {f"{name}.{inner}" for inner in member.__all__}
        else:
            names.add(name)
    return names


def without_a_case():
    covered = {name for cases in find_cases().values() for one in cases for name in one.covers}
    return sorted(public_names() - covered)
