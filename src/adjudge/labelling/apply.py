"""A fitted model on new items."""

from dataclasses import replace
from typing import Any

from adjudge.aggregate.arrays import Floats
from adjudge.aggregate.protocol import Evidence
from adjudge.audit import randomness
from adjudge.errors import InputError
from adjudge.io import ReadOptions, load_parts, load_votes, open_parts
from adjudge.io.features import open_features
from adjudge.labelling.fitted import Fitted
from adjudge.labelling.outputs import apply as outputs
from adjudge.labelling.outputs.fitted import OutputFitted
from adjudge.labelling.outputs.labels import OutputLabels
from adjudge.labelling.parted import PartedLabels, excerpt_of
from adjudge.labelling.result import Labels
from adjudge.votes import Gold, Votes, align
from adjudge.votes.align import require_all_sources
from adjudge.votes.wording import counted

_NO_TRANSFER = (
    "No certificate covers these labels: one made for other items does not carry over. "
    "For a new one, check a random sample of these items and run `adjudge certify`."
)


def label_new(
    fitted: Fitted | OutputFitted, votes: Any, features: Any, options: ReadOptions
) -> Labels:
    """Labels for new votes, with sources matched by name. Any gold is left out."""
    if features is not None and not fitted.n_features:
        raise InputError("The model was fitted without `features`. Leave them out.")
    if isinstance(fitted, OutputFitted):
        said = outputs.admit(fitted, votes, None, options)
        return OutputLabels(said, said.panel, fitted)
    if not fitted.n_features and (large := open_parts(votes)) is not None:
        parted = load_parts(large, None, fitted.classes, options, with_gold=False)
        parted = parted.like(align(parted.outline, fitted.sources, fitted.classes))
        return PartedLabels(parted, fitted.without(parted.outline.unasked))
    table = _aligned(fitted, votes, options)
    table, matrix = _features(fitted, table, features) if fitted.n_features else (table, None)
    return Labels(table, Evidence(table.table, matrix), fitted.without(table.unasked))


def _aligned(fitted: Fitted, votes: Any, options: ReadOptions) -> Votes:
    table = load_votes(votes, classes=fitted.classes, **options)
    has_names = hasattr(votes, "columns") or isinstance(votes, Votes)
    if not has_names and table.sources.tolist() == list(range(table.n_sources)):
        require_all_sources(table.n_sources, len(fitted.sources))
        table = replace(table, sources=fitted.sources)
    return align(replace(table, gold=Gold()), fitted.sources, fitted.classes)


def _features(fitted: Fitted, table: Votes, features: Any) -> tuple[Votes, Floats]:
    spec, matrix = fitted.feature_spec, None
    if features is not None or (spec is not None and spec.text is not None):
        source = open_features(features, table, expected=spec)
        matrix = source.of(table)
        table = replace(table, notes=(*table.notes, *source.notes))
    if matrix is None or matrix.shape[1] != fitted.n_features:
        raise InputError(
            f"The model was fitted with {counted(fitted.n_features, 'feature')} for each item, and "
            f"got {0 if matrix is None else matrix.shape[1]}. Give the same `features`."
        )
    return table, matrix


def all_notes(labels: Labels) -> list[str]:
    """What should be said of the labels for new items."""
    return [*labels.notes, *filter(None, [drift(labels)]), _NO_TRANSFER]


def drift(labels: Labels) -> str | None:
    """A sentence on how the new votes differ from the old, if a test at the 1% level says so."""
    if isinstance(labels, OutputLabels):
        test = outputs.against_witness(labels.fitted, labels.votes)
    else:
        old = labels.fitted
        new = excerpt_of(labels.parted, 1)[0] if isinstance(labels, PartedLabels) else labels
        test = randomness(
            new.votes.table, old.drift_reference, sources=old.sources, classes=old.classes
        )
    if test.passed:
        return None
    difference = test.between("the new items", "the old")
    return f"The votes have drifted since the model was fitted: {difference}. Consider a new fit."
