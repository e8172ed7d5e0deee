"""The main job."""

from collections.abc import Iterable
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.arrays import Floats
from adjudge.audit import Acceptance
from adjudge.errors import prints_remedies
from adjudge.io import ReadOptions
from adjudge.labelling.acceptance import accept_unchecked, none_accepted
from adjudge.labelling.auditing import chosen_later
from adjudge.labelling.costs import is_two_valued
from adjudge.labelling.excerpt import draw_sample_keys, whole
from adjudge.labelling.findings import Findings
from adjudge.labelling.fitted import Fitted
from adjudge.labelling.inputs import Inputs, gather
from adjudge.labelling.parted import PartedLabels, PartedResult, excerpt_of, risks_and_lots
from adjudge.labelling.result import Result
from adjudge.labelling.settings import Settings
from adjudge.labelling.verdict import fit_and_audit
from adjudge.losses.names import structured_loss
from adjudge.votes.partitioned import PartitionedVotes


@prints_remedies
def label(
    votes: Any,
    gold: Any = None,
    *,
    loss: Any = None,
    classes: Iterable[Any] | None = None,
    features: Any = None,
    method: Any = "auto",
    certify: bool = True,
    confidence: float = 0.95,
    max_error: float | None = None,
    anytime: bool = False,
    seed: int = 0,
    **options: Unpack[ReadOptions],
) -> Result:
    """Give each item the label with the least expected loss, and bound how many are wrong.

    Args:
        votes: A matrix of items × sources (in an integer array -1 abstains), probabilities as
            items × sources × classes, a wide or long frame, a path, or `Votes`. A folder of
            Parquet files or a Dask frame may be larger than memory.
        gold: The known answers: an array aligned with the items (-1, None or NaN where unknown),
            a mapping or Series by item, a frame, a path, or the name of a column.
        loss: What mistakes cost; by default 1 each. A mapping such as `{"harmful": 10}` gives the
            cost of missing a class. Also a matrix indexed [true, decided], a file of costs,
            "absolute" for ratings, or a `Loss`. With a loss on sets, rankings or sequences, such
            as "f1" or "chain", each vote and label is one of those.
        classes: The classes, in the order of `proba` and of a cost matrix. By default, sorted.
        features: Numbers that describe each item, such as embeddings: an array, frame or path,
            or `adjudge.Text` to embed a column of text.
        method: "auto", "majority", "dawid-skene", the worst-case methods "pgmv", "minimax" and
            "amcl", or a scikit-learn classifier to fit to the gold.
        certify: Whether to keep some gold back for the certificate, or learn from all of it.
        confidence: The chance with which the certificate must hold.
        max_error: Accept as many labels as can be certified at this error, or mean cost.
        anytime: Keep the certificate valid however often the audit is enlarged and looked at.
        seed: Fixes how the gold is split and which items the model is fitted on.
        options: How to read the votes; see `ReadOptions`.

    Returns:
        The labels, their certificate and what is known of the sources.

    Examples:
        >>> votes = [["cat", "cat", "dog"], ["dog", "dog", None], [None, "cat", "cat"]]
        >>> label(votes).labels.tolist()
        ['cat', 'dog', 'cat']
    """
    if hasattr(method, "holding"):  # a LabelModel, whose import would cost half a second
        loss = method.loss if loss is None else loss
        classes, method = method.classes if classes is None else classes, method.method
    settings = Settings(method, certify, confidence, max_error, anytime, seed)
    if structured := structured_loss(loss):
        from adjudge.labelling.outputs.job import label_outputs

        return label_outputs(votes, gold, structured, classes, features, settings, options)
    inputs = gather(votes, gold, loss, classes, features, options, method=method)
    settings.check_against(inputs.loss)
    if inputs.parted:
        return _label_parts(inputs.parted, inputs, settings)
    excerpt = whole(inputs.votes, inputs.features, seed)
    verdict = fit_and_audit(excerpt, inputs, settings)
    decisions = verdict.model.decide(excerpt.evidence)
    findings, acceptance = Findings(excerpt, settings, verdict), None
    if max_error is not None:
        sample_keys = draw_sample_keys(inputs.votes.items, seed)
        acceptance = _accept(findings, np.arange(len(sample_keys)), decisions.risk, sample_keys)
    return Result(
        inputs.votes, excerpt.evidence, verdict.model, findings, acceptance, decided=decisions
    )


def fit(
    votes: Any,
    gold: Any,
    *,
    loss: Any,
    classes: Iterable[Any] | None,
    features: Any,
    method: Any,
    seed: int,
    options: ReadOptions,
) -> Fitted:
    """The model alone, learned from all the gold."""
    settings = Settings(method, certify=False, seed=seed)
    if structured := structured_loss(loss):
        from adjudge.labelling.outputs.job import label_outputs

        return label_outputs(votes, gold, structured, classes, features, settings, options).fitted
    inputs = gather(votes, gold, loss, classes, features, options, method=method)
    if inputs.parted:
        return fit_and_audit(excerpt_of(inputs.parted, seed)[0], inputs, settings).model
    return fit_and_audit(whole(inputs.votes, inputs.features, seed), inputs, settings).model


def _label_parts(votes: PartitionedVotes, inputs: Inputs, settings: Settings) -> Result:
    excerpt, places = excerpt_of(votes, settings.seed, anytime=settings.anytime)
    findings, acceptance = (
        Findings(excerpt, settings, fit_and_audit(excerpt, inputs, settings)),
        None,
    )
    if settings.max_error is not None:
        risk, sample_keys = risks_and_lots(
            PartedLabels(votes, findings.verdict.model), settings.seed
        )
        acceptance = _accept(findings, places, risk, sample_keys)
    return PartedResult(votes, findings, acceptance)


def _accept(
    findings: Findings, places: NDArray[np.intp], risk: Floats, sample_keys: NDArray[np.uint64]
) -> Acceptance:
    """`risk` and `sample_keys` cover all the items, and `places` says where the excerpt's stand."""
    verdict, loss = findings.verdict, findings.verdict.model.loss
    if (audit := verdict.audit) is None:
        return none_accepted(len(risk))
    return accept_unchecked(
        places[verdict.learning.rows],
        places[audit.gold.rows],
        audit.losses,
        risk,
        sample_keys,
        loss.span,
        findings.settings,
        chosen=places[chosen_later(findings.excerpt.votes.gold, audit.gold)],
        two_valued=is_two_valued(loss),
    )
