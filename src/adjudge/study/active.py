"""Active learning: which rows to label next, and whether that beats choosing at random.

Settles (2009) surveys the strategies.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from adjudge.audit.inputs import alpha_of
from adjudge.errors import InputError
from adjudge.learners.targets import loss_over, require_choice, require_count
from adjudge.losses import ClassLoss, uncertainty
from adjudge.losses.base import Floats, Ints
from adjudge.study.curves import Curves
from adjudge.study.trials import Experiment, Trial

STRATEGIES = ("margin", "expected-loss", "entropy", "committee")
_COMMITTEE = 5


def query(
    model: Any,
    pool: Any,
    n: int = 1,
    *,
    strategy: str = "margin",
    loss: ClassLoss | str | ArrayLike | None = None,
    seed: int = 0,
) -> Ints:
    """The positions of the n unlabelled rows that a fitted model is least sure of, best first.

    The chosen rows are a biased sample: they can train a model, but cannot certify one.

    Args:
        model: A fitted classifier with probabilities, or a list of them, as "committee" requires.
        pool: The unlabelled rows.
        n: How many to pick.
        strategy: "margin", "expected-loss", "entropy" or "committee".
        loss: Costs, a name or a loss, which the first two strategies follow.
        seed: Breaks ties.
    """
    require_choice("strategy", strategy, STRATEGIES)
    members = model if isinstance(model, list | tuple) else [model]
    if not all(hasattr(member, "predict_proba") for member in members):
        raise InputError("The model has no probabilities. Wrap it in CalibratedClassifierCV.")
    if strategy == "committee" and len(members) < 2:
        raise InputError("A committee takes a list of at least two fitted models.")
    require_count("n", n)
    committee = np.array([member.predict_proba(pool) for member in members])
    if strategy == "committee":
        scores = uncertainty.disagreement(committee)
    elif strategy == "entropy":
        scores = uncertainty.entropy(committee.mean(axis=0))
    else:
        score = uncertainty.closeness if strategy == "margin" else uncertainty.expected_loss
        scores = score(committee.mean(axis=0), loss_over(loss, members[0].classes_))
    return np.lexsort([np.random.default_rng(seed).random(len(scores)), -scores])[:n]


def active_learning(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    *,
    strategies: str | Sequence[str] = "margin",
    start: int | None = None,
    budget: int | None = None,
    batch: int | None = None,
    repeats: int = 20,
    loss: ClassLoss | str | ArrayLike | None = None,
    confidence: float = 0.95,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Curves:
    """Replay active learning on labelled data, beside "random" sampling from the same start.

    Args:
        estimator: A classifier with probabilities.
        X: Anything that it accepts, with a row for each item.
        y: The classes, which are revealed as they are asked for.
        strategies: Any of "margin", "expected-loss", "entropy" and "committee".
        start: The size of the first, stratified sample; by default 10, or two for each class.
        budget: The most labels in all; by default ten times `start`, or half the pool if less.
        batch: The rows asked for between fits; by default a tenth of those to ask for.
        repeats: How many random splits to average over.
        loss: Costs, a name or a loss.
        confidence: For the intervals.
        seed: Fixes the splits, and the seeds that the classifier leaves open.
        n_jobs: How many repeats to run at once.
        progress: Whether to show a bar in a terminal or a notebook.

    Returns:
        A curve for each strategy, and one named "random".
    """
    alpha_of(confidence)
    names = [strategies] if isinstance(strategies, str) else list(strategies)
    for name in names:
        require_choice("strategy", name, [*STRATEGIES, "random"])
    experiment = Experiment(X, y, loss, repeats, seed)
    n_classes, n_pool = len(experiment.classes), experiment.n_pool
    start = max(10, 2 * n_classes) if start is None else start
    budget = min(10 * start, (start + n_pool) // 2) if budget is None else budget
    batch = -((start - budget) // 10) if batch is None else batch
    if not (n_classes <= start < budget <= n_pool and batch >= 1):
        raise InputError(
            f"start is {start}, budget {budget} and batch {batch}. Choose them so that "
            f"{n_classes} ≤ start < budget ≤ {n_pool} and batch ≥ 1."
        )
    sizes, names = (*range(start, budget, batch), budget), list(dict.fromkeys([*names, "random"]))

    def replay_all(trial: Trial) -> list[Floats]:
        return list(map(partial(_replay, experiment, estimator, sizes, trial), names))

    runs = np.array(experiment.run(replay_all, n_jobs, progress))
    losses = dict(zip(names, runs.transpose(1, 2, 0, 3), strict=True))
    return Curves(
        sizes, losses, experiment.noise(), experiment.quantity, confidence, baseline="random"
    )


def _replay(
    experiment: Experiment, estimator: Any, sizes: tuple[int, ...], trial: Trial, strategy: str
) -> Floats:
    rng = np.random.default_rng(trial.seed)
    # The pool's order is stratified, which random sampling could not be without the answers.
    known, pool = trial.pool[: sizes[0]], rng.permutation(trial.pool[sizes[0] :])
    losses = []
    for n_asked in (*np.diff(sizes), 0):
        model = experiment.fit(estimator, known, trial.seed)
        losses.append(experiment.losses(model, trial.test))
        asked = np.arange(n_asked)
        if n_asked and strategy != "random":
            if strategy == "committee":
                samples = [_bootstrap(known, experiment.codes, rng) for _ in range(_COMMITTEE)]
                model = [experiment.fit(estimator, rows, trial.seed) for rows in samples]
            rows, loss = experiment.rows(pool), experiment.loss
            assert isinstance(loss, ClassLoss)
            asked = query(model, rows, n_asked, strategy=strategy, loss=loss, seed=trial.seed)
        known, pool = np.r_[known, pool[asked]], np.delete(pool, asked)
    return np.array(losses)


def _bootstrap(rows: Ints, codes: Ints, rng: np.random.Generator) -> Ints:
    """Resample within each class, so that no member of the committee loses one."""
    by_class = [rows[codes[rows] == code] for code in np.unique(codes[rows])]
    return np.concatenate([rng.choice(members, len(members)) for members in by_class])
