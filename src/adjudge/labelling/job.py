"""The main job."""

from collections.abc import Iterable
from typing import Any, Unpack

from adjudge.errors import prints_remedies
from adjudge.io import ReadOptions
from adjudge.labelling import pipeline
from adjudge.labelling.result import Result
from adjudge.tasks.balance import ClassBalance
from adjudge.tasks.base import Equivalence, Request
from adjudge.tasks.settings import Settings


@prints_remedies
def label(
    votes: Any,
    gold: Any = None,
    *,
    loss: Any = None,
    classes: Iterable[Any] | None = None,
    class_balance: ClassBalance | None = None,
    scale: tuple[float, float] | None = None,
    equivalent: Equivalence = None,
    features: Any = None,
    method: Any = "auto",
    certify: bool = True,
    confidence: float = 0.95,
    max_error: float | None = None,
    anytime: bool = False,
    shuffled: bool = False,
    seed: int = 0,
    **options: Unpack[ReadOptions],
) -> Result:
    """Give each item the label with the least expected loss, and bound how many are wrong.

    The model learns from a part of the gold, and the rest is held out to compute the certificate.
    The certificate is valid if the gold is a random sample of the items and its answers are right.

    Args:
        votes: A matrix of items × sources, probabilities as items × sources × classes, a wide or
            long frame, a path, or `Votes`. In an integer array, -1 means no vote. A folder of
            Parquet files or a Dask frame may be larger than memory.
        gold: The known answers: an array aligned with the items (-1, None or NaN where unknown),
            a mapping or Series by item, a frame, a path, or the name of a column.
        loss: What mistakes cost; by default 1 each. A mapping such as `{"harmful": 10}` gives the
            cost of missing a class. You can also give a matrix indexed [true, decided], a file of
            costs, a `Loss`, or "absolute" or "squared" for numbers. Other names choose another
            kind of answer: "f1" or "hamming" for sets, "kendall" or "spearman" for rankings,
            "chain" for token tags, and "span-f1" for the entities in a text.
        classes: The classes, in the order of `proba` and of a cost matrix. By default, sorted.
            "open" says that each item has its own answers.
        class_balance: Roughly how common each class is among all the items, such as
            `{"spam": 0.02, "ham": 0.98}`. It helps most with rules, rare classes and little gold.
        scale: For numbers, the lowest and the highest possible answer, which a certificate needs.
        equivalent: For open answers, a function that gives equivalent texts the same normal form,
            or "exact". By default case, spacing and the format of a number are ignored.
        features: Numbers that describe each item, such as embeddings: an array, frame or path,
            or `adjudge.Text` to embed a column of text.
        method: "auto", "majority", "dawid-skene", the worst-case methods "pgmv", "minimax" and
            "amcl", or a scikit-learn classifier to fit to the gold.
        certify: Hold out some gold for the certificate. If False, the model learns from all of it.
        confidence: The confidence level of the certificate.
        max_error: Accept as many labels as can be certified at this error, or mean cost.
        anytime: Use a wider bound that stays valid if you add answers and look again.
        shuffled: State that the rows are in random order, so the first rows may be the gold.
        seed: Fixes how the gold is split and which items the model is fitted on.
        options: How to read the votes; see `ReadOptions`.

    Returns:
        The labels, their certificate and the estimated quality of each source.

    Raises:
        InputError: If the input cannot be read, or can be read in two ways.

    Examples:
        >>> votes = [["cat", "cat", "dog"], ["dog", "dog", None], [None, "cat", "cat"]]
        >>> label(votes).labels.tolist()
        ['cat', 'dog', 'cat']
    """
    if not isinstance(method, str):
        from adjudge.labelling.estimator import LabelModel  # scikit-learn loads slowly

        if isinstance(method, LabelModel):
            loss = method.loss if loss is None else loss
            class_balance = method.class_balance if class_balance is None else class_balance
            scale, equivalent = scale or method.scale, equivalent or method.equivalent
            classes, method = method.classes if classes is None else classes, method.method
    settings = Settings(
        method,
        certify,
        confidence,
        max_error,
        anytime,
        seed,
        shuffled=shuffled,
        class_balance=class_balance,
    )
    request = Request(votes, gold, loss, classes, features, options, scale, equivalent)
    task = pipeline.read(request, settings)
    return Result(task, pipeline.fit_and_audit(task, settings))
