"""A fitted model on new items."""

from dataclasses import replace
from typing import Any, Unpack

from adjudge.aggregate.protocol import Evidence
from adjudge.audit import randomness
from adjudge.errors import InputError
from adjudge.io import ReadOptions, load_parts, load_votes, open_parts
from adjudge.io.features import load_features
from adjudge.labelling.fitted import Fitted
from adjudge.labelling.outputs import apply as outputs
from adjudge.labelling.outputs.fitted import OutputFitted
from adjudge.labelling.outputs.labels import OutputLabels
from adjudge.labelling.parted import PartedLabels, excerpt_of
from adjudge.labelling.result import Labels
from adjudge.votes import Gold, Votes, align
from adjudge.votes.parted import PartedVotes
from adjudge.votes.wording import counted

_NO_TRANSFER = (
    "No certificate covers these labels: one made for other items does not carry over. "
    "For a new one, check a random sample of these items and run `adjudge certify`."
)


def admit_new(
    fitted: Fitted | OutputFitted, votes: Any, features: Any, options: ReadOptions
) -> tuple[Any, Any]:
    """New votes in the model's terms, with sources matched by name. Any gold is left out."""
    if features is not None and not fitted.n_features:
        raise InputError("The model was fitted without `features`. Leave them out.")
    if isinstance(fitted, OutputFitted):
        said = outputs.admit(fitted, votes, None, options)
        return said, said.panel
    table = load_votes(votes, classes=fitted.classes, **options)
    unnamed = table.sources.tolist() == list(range(table.n_sources)) and not hasattr(
        votes, "columns"
    )
    if unnamed and not isinstance(votes, Votes):
        if table.n_sources != len(fitted.sources):
            raise InputError(
                f"The votes have {counted(table.n_sources, 'unnamed column')}, but the model has "
                f"{counted(len(fitted.sources), 'source')}. Give a column for each, or name them."
            )
        table = replace(table, sources=fitted.sources)
    table = align(replace(table, gold=Gold()), fitted.sources, fitted.classes)
    if not fitted.n_features:
        return table, Evidence(table.table)
    features = fitted.text if features is None else features
    matrix = None if features is None else load_features(features, table)
    if matrix is None or matrix.shape[1] != fitted.n_features:
        raise InputError(
            f"The model was fitted with {counted(fitted.n_features, 'feature')} for each item, and "
            f"got {0 if matrix is None else matrix.shape[1]}. Give the same `features`."
        )
    return table, Evidence(table.table, matrix)


def admit_large(
    fitted: Fitted | OutputFitted, votes: Any, features: Any, options: ReadOptions
) -> PartedVotes | None:
    """As `admit_new`, for a table that is to stay in parts; None for any other."""
    if isinstance(fitted, OutputFitted):
        return None
    if fitted.n_features or features is not None or (large := open_parts(votes)) is None:
        return None
    parted = load_parts(large, None, fitted.classes, options, with_gold=False)
    return parted.like(align(parted.outline, fitted.sources, fitted.classes))


def label_new(
    fitted: Fitted | OutputFitted, votes: Any, features: Any, options: ReadOptions
) -> Labels:
    if isinstance(fitted, OutputFitted):
        return OutputLabels(*admit_new(fitted, votes, features, options), fitted)
    if parted := admit_large(fitted, votes, features, options):
        return PartedLabels(parted, fitted.without(parted.outline.unasked))
    table, evidence = admit_new(fitted, votes, features, options)
    return Labels(table, evidence, fitted.without(table.unasked))


def apply(
    fitted: Fitted | OutputFitted, votes: Any, features: Any = None, **options: Unpack[ReadOptions]
) -> tuple[Labels, list[str]]:
    """Labels for new items, and the notes that should go with them."""
    labels = label_new(fitted, votes, features, options)
    seen = shown_votes(labels.parted if isinstance(labels, PartedLabels) else labels.votes)
    return labels, [*seen.notes, *filter(None, [drift(fitted, seen)]), _NO_TRANSFER]


def shown_votes(votes: Votes | PartedVotes) -> Votes:
    """All the votes, or a random sample of those in parts."""
    return excerpt_of(votes, seed=1)[0].votes if isinstance(votes, PartedVotes) else votes


def drift(fitted: Fitted | OutputFitted, votes: Any) -> str | None:
    """A sentence on how the new votes differ from the old, if a test at the 1% level says so."""
    if isinstance(fitted, OutputFitted):
        test = outputs.against_witness(fitted, votes)
    else:
        test = randomness(
            votes.table, fitted.witness, sources=fitted.sources, classes=fitted.classes
        )
    if test.passed:
        return None
    difference = test.between("the new items", "the old")
    return f"The votes have drifted since the model was fitted: {difference}. Consider a new fit."
