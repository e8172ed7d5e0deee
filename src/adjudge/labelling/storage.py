"""The model file: an uncompressed NumPy archive of plain arrays, with a versioned JSON header.

The header is a tree of the model's parts, with arrays referred to by name. `_PARTS` fixes what the
file calls each part and field, so classes and attributes can be renamed freely. A released format
must open for ever: never change a name in the file, or what it means.
"""

import json
import os
import zipfile
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from adjudge import losses
from adjudge.aggregate.blend import Blend, Expert
from adjudge.aggregate.features import Errors, FeatureModel
from adjudge.aggregate.geometry import Space
from adjudge.aggregate.sharpening import Sharpener
from adjudge.aggregate.smoothing import FeatureSmoother
from adjudge.aggregate.soft import SoftModel
from adjudge.aggregate.tally import Tally
from adjudge.aggregate.worst_case.rules import Mixture, Softmax, WeightedVote
from adjudge.errors import InputError
from adjudge.io import atomic_write
from adjudge.io.atomic import PathLike
from adjudge.io.features import FeatureSpec, Text
from adjudge.losses import ClassLoss, Costs
from adjudge.losses.classes import MissCosts
from adjudge.losses.values import Distance, Mismatch
from adjudge.routing.cascade import Cascade
from adjudge.routing.mixture import VoteMixture
from adjudge.routing.policy import Policy
from adjudge.tasks.base import Model
from adjudge.tasks.class_model import ClassModel
from adjudge.tasks.outputs.context import TagHMM
from adjudge.tasks.outputs.panel import Outputs, Panel
from adjudge.tasks.outputs.rankings import RankingDecider
from adjudge.tasks.outputs.reach import Reach
from adjudge.tasks.outputs.sequences import SequenceDecider
from adjudge.tasks.outputs.sets import SetDecider
from adjudge.tasks.outputs.sizes import Sizes
from adjudge.tasks.outputs.space import PooledPredictor
from adjudge.tasks.outputs.spans import SpanDecider
from adjudge.tasks.structured_model import StructuredModel
from adjudge.tasks.values.consensus import Consensus
from adjudge.tasks.values.correction import NumberCorrection
from adjudge.tasks.values.number_model import ErrorSizes, NumberModel
from adjudge.tasks.values.open_answers import OpenModel
from adjudge.tasks.values.panel import ValuePanel
from adjudge.tasks.values.scales import Equating
from adjudge.tasks.values.weighing import Weighing
from adjudge.votes import DenseTable, SparseTable
from adjudge.votes.column import objects

FORMAT = 2


class _Part:
    """How one class stands in a file.

    Args:
        kind: The class, whose constructor takes its attributes as keywords.
        fields: The names of its fields in the file, separated by spaces.
        added: Further fields that format 1 lacks, each with the value that it had there.
        attributes: The attribute for each field whose name differs from it.
    """

    def __init__(
        self,
        kind: Callable[..., Any],
        fields: str,
        added: Mapping[str, Any] | None = None,
        **attributes: str,
    ) -> None:
        self.kind, self.added = kind, added or {}
        self.attributes = {f: attributes.get(f, f) for f in (*fields.split(), *self.added)}


def _spec_of_format_1(column: str, model: str) -> FeatureSpec:
    return FeatureSpec(text=Text(column, model))


_PARTS = {
    "model": _Part(
        ClassModel,
        "sources classes loss believer witness barred method n_features text",
        text="feature_spec",
        believer="predictor",
        witness="drift_reference",
        barred="excluded_classes",
    ),
    "text": _Part(_spec_of_format_1, "column model"),
    "features": _Part(FeatureSpec, "names text fingerprint from_folder"),
    "embedder": _Part(Text, "column model revision"),
    "dense table": _Part(DenseTable, "codes n_classes"),
    "sparse table": _Part(SparseTable, "hot n_classes"),
    # Predictors of classes
    "blend": _Part(Blend, "experts weights correction balance", {"doubt": 0.03}),
    "expert": _Part(Expert, "tables offset log_odds"),
    "tally": _Part(Tally, "weights base log_odds"),
    "soft model": _Part(SoftModel, "sharpener model weights"),
    "sharpener": _Part(Sharpener, "powers usual product_power", {"certainty": 1.0}),
    "feature model": _Part(
        FeatureModel,
        "votes space field field_weights errors",
        field="smoother",
        field_weights="smoother_weights",
    ),
    "space": _Part(Space, "centre axes"),
    "field": _Part(
        FeatureSmoother,
        "references landmarks usual coefficients belief neighbour_scale from_others",
        {"n_neighbours": 10},
    ),
    "errors": _Part(Errors, "points roots coefficients"),
    "weighted vote": _Part(WeightedVote, "weights trust costs anchors", trust="entropy_weights"),
    "mixture": _Part(Mixture, "weights"),
    "softmax": _Part(Softmax, "coefficients centre scale radius"),
    "routing policy": _Part(
        Policy, "mixture model model_share prices threshold curve full_price full_risk"
    ),
    "vote mixture": _Part(VoteMixture, "weights proba emissions"),
    # Sets, rankings and sequences
    "output model": _Part(
        StructuredModel, "sources classes decider witness method", witness="drift_reference"
    ),
    "panel": _Part(Panel, "votes voters sizes n_sources"),
    "outputs": _Part(Outputs, "codes values lengths"),
    "pooled": _Part(PooledPredictor, "first second share"),
    "set decider": _Part(
        SetDecider,
        "loss believer common own popularity sizes by_majority",
        {"own_share": 0.3},
        believer="predictor",
    ),
    "set sizes": _Part(Sizes, "weights missed"),
    "ranking decider": _Part(RankingDecider, "loss believer", believer="predictor"),
    "sequence decider": _Part(
        SequenceDecider,
        "loss believer reach gold_share context context_share",
        believer="predictor",
    ),
    "span decider": _Part(SpanDecider, "loss tagger threshold"),
    "reach": _Part(Reach, "outside kinds weights by_type"),
    "context": _Part(TagHMM, "kinds evidence first links"),
    # Numbers and open answers
    "value panel": _Part(ValuePanel, "values voters sizes n_sources"),
    "number model": _Part(
        NumberModel,
        "sources loss consensus correction errors limits is_whole drift_reference method silent "
        "width",
    ),
    "consensus": _Part(
        Consensus,
        "equating unbiasing variances levels spreads common_values shared tail prior_votes crowd",
    ),
    "equating": _Part(Equating, "offsets gains"),
    "number correction": _Part(NumberCorrection, "coefficients middle knots curve pulls"),
    "error sizes": _Part(ErrorSizes, "factor floor exponent mean_cost margin n_audit"),
    "open model": _Part(OpenModel, "sources loss weighing drift_reference method"),
    "cascade": _Part(
        Cascade,
        "sources loss weighing drift_reference method order prices threshold curve full_price "
        "full_risk",
    ),
    "weighing": _Part(Weighing, "weights families discount sharpness even"),
    # Losses
    "distance": _Part(Distance, "power scale"),
    "mismatch": _Part(Mismatch, "rule"),
    "zero-one": _Part(losses.ZeroOne, "classes"),
    "absolute": _Part(losses.Absolute, "classes"),
    "miss costs": _Part(MissCosts, "classes costs"),
    "f1": _Part(losses.F1, "labels beta sizes"),
    "span f1": _Part(losses.SpanF1, "labels beta sizes"),
    "hamming": _Part(losses.Hamming, "labels"),
    "precision at k": _Part(losses.PrecisionAtK, "labels k"),
    "kendall": _Part(losses.Kendall, ""),
    "spearman": _Part(losses.Spearman, ""),
    "matching": _Part(losses.Matching, "distances"),
    "chain": _Part(losses.Chain, "tags forbidden bio"),
    "chain pairs": _Part(losses.ChainPairs, "tags forbidden bio"),
}
_NAMES = {part.kind: name for name, part in _PARTS.items()}
_DAMAGE = (ArithmeticError, AssertionError, AttributeError, EOFError, LookupError, MemoryError)
_DAMAGE_TOO = (RuntimeError, TypeError, ValueError, zipfile.BadZipFile)


def save(
    model: Model, path: PathLike, *, inputs: Iterable[Any] = (), overwrite: bool = False
) -> None:
    """Write the file whole or not at all."""
    arrays: dict[str, Any] = {}
    header = {"kind": "adjudge model", "format": FORMAT, "model": _describe(model, arrays)}
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with (
        atomic_write(path, inputs=inputs, kind="model", overwrite=overwrite) as draft,
        draft.open("wb") as file,
    ):
        np.savez(file, **arrays)


def load(path: PathLike) -> Model:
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
        model.validate()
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
        name = _NAMES[type(value)]
        attributes = _PARTS[name].attributes
        described = each(getattr(value, attribute) for attribute in attributes.values())
        return {"part": name, "fields": dict(zip(attributes, described, strict=True))}
    if isinstance(value, ClassLoss):
        return {"costs": each([value.cost_matrix(), value.classes, value.actions])}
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
            table = _PARTS[name]
            found = {**table.added, **{key: _build(one, arrays) for key, one in values.items()}}
            part = table.kind(**{table.attributes[key]: one for key, one in found.items()})
            if isinstance(part, DenseTable) and part.codes.max(initial=0) >= part.n_classes:
                raise ValueError("A vote names no class.")
            return part
    return node
