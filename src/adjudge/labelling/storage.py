"""The model file: an uncompressed NumPy archive of plain arrays, with a versioned JSON header.

The header is a tree of the model's parts, each named from the list below, with arrays referred to
by name. A released format must open for ever: renaming a part or a field needs a new format number
and a migration here.
"""

import json
import os
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from adjudge.aggregate.blend import Blend
from adjudge.aggregate.experts import Expert
from adjudge.aggregate.features import Errors, FeatureModel
from adjudge.aggregate.field import Field
from adjudge.aggregate.geometry import Space
from adjudge.aggregate.sharpening import Sharpener
from adjudge.aggregate.soft import SoftModel
from adjudge.aggregate.tally import Tally
from adjudge.aggregate.worst_case.rules import Mixture, Softmax, WeightedVote
from adjudge.errors import InputError
from adjudge.io import atomic_write
from adjudge.io.atomic import PathLike
from adjudge.io.features import Text
from adjudge.labelling.fitted import Fitted
from adjudge.labelling.outputs.fitted import STORED, OutputFitted
from adjudge.losses import Absolute, ClassLoss, Costs, ZeroOne
from adjudge.votes import DenseTable, SparseTable
from adjudge.votes.column import objects

FORMAT = 1
_PARTS: dict[str, type] = {
    "model": Fitted,
    "blend": Blend,
    "expert": Expert,
    "tally": Tally,
    "soft model": SoftModel,
    "sharpener": Sharpener,
    "feature model": FeatureModel,
    "space": Space,
    "field": Field,
    "errors": Errors,
    "weighted vote": WeightedVote,
    "mixture": Mixture,
    "softmax": Softmax,
    "text": Text,
    "dense table": DenseTable,
    "sparse table": SparseTable,
    "zero-one": ZeroOne,
    "absolute": Absolute,
    **STORED,
}
_NAMES = {kind: name for name, kind in _PARTS.items()}
_DAMAGE = (ArithmeticError, AssertionError, AttributeError, EOFError, LookupError, MemoryError)
_DAMAGE_TOO = (RuntimeError, TypeError, ValueError, zipfile.BadZipFile)


def save(model: Fitted | OutputFitted, path: PathLike, *, inputs: Iterable[Any] = ()) -> None:
    """Write the file whole or not at all."""
    arrays: dict[str, Any] = {}
    header = {"kind": "adjudge model", "format": FORMAT, "model": _describe(model, arrays)}
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with atomic_write(path, inputs=inputs) as draft, draft.open("wb") as file:
        np.savez(file, **arrays)


def load(path: PathLike) -> Fitted | OutputFitted:
    shown = repr(os.fspath(path))
    try:
        with zipfile.ZipFile(path) as archive:
            if any(entry.compress_type != zipfile.ZIP_STORED for entry in archive.infolist()):
                raise ValueError("A small file could unpack to any size.")
        with np.load(path, allow_pickle=False) as arrays:
            header = json.loads(arrays["header"].tobytes())
            if header["format"] > FORMAT:
                raise InputError(
                    f"{shown} has format {header['format']}, and this adjudge reads up to format "
                    f"{FORMAT}. Upgrade adjudge."
                )
            model = _build(header["model"], arrays)
        model.rehearse()
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{shown} cannot be read: {error.strerror}. Check the path.") from error
    except (*_DAMAGE, *_DAMAGE_TOO) as error:
        raise InputError(
            f"{shown} is no adjudge model, or is damaged. Save the model again with `save`."
        ) from error
    return model


def _describe(value: Any, arrays: dict[str, NDArray[Any]]) -> Any:
    """The value as JSON, with its arrays added to `arrays`."""

    def each(values: Iterable[Any]) -> list[Any]:
        return [_describe(one, arrays) for one in values]

    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, tuple):
        return each(value)
    if isinstance(value, np.ndarray) and value.dtype == object:
        return {"values": each(value)}
    if isinstance(value, np.ndarray):
        arrays[name := f"array {len(arrays)}"] = value
        return {"array": name}
    if isinstance(value, csr_array):
        return {"sparse": each([value.data, value.indices, value.indptr, value.shape])}
    if type(value) in _NAMES:
        names = [field.name for field in fields(value)]
        described = each(getattr(value, name) for name in names)
        return {"part": _NAMES[type(value)], "fields": dict(zip(names, described, strict=True))}
    if isinstance(value, ClassLoss):
        return {
            "costs": each([value.risks(np.eye(len(value.classes))), value.classes, value.actions])
        }
    raise InputError(
        f"The model holds a {type(value).__name__}, which its file cannot. Use text or numbers for "
        "the names of classes and sources, and one of adjudge's own methods."
    )


def _build(node: Any, arrays: Mapping[str, NDArray[Any]]) -> Any:
    match node:
        case list():
            return tuple(_build(one, arrays) for one in node)
        case {"values": values}:
            return objects(_build(values, arrays))
        case {"array": name}:
            return arrays[name]
        case {"sparse": parts}:
            *columns, shape = _build(parts, arrays)
            matrix = csr_array(tuple(columns), shape=shape)
            matrix.check_format(full_check=True)
            return matrix
        case {"costs": parts}:
            matrix, classes, actions = _build(parts, arrays)
            return Costs(matrix, classes=classes, actions=actions)
        case {"part": name, "fields": values}:
            part = _PARTS[name](**{key: _build(value, arrays) for key, value in values.items()})
            if isinstance(part, DenseTable) and part.codes.max(initial=0) >= part.n_classes:
                raise ValueError("A vote names no class.")
            return part
    return node
