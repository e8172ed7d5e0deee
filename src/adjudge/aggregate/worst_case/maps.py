"""Sources that were built for another task: their outputs become votes on our classes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import block_diag, csr_array

from adjudge.aggregate.worst_case.intervals import find_source
from adjudge.errors import InputError, prints_remedies
from adjudge.io import ReadOptions, load_votes
from adjudge.losses.base import Floats
from adjudge.votes import Codebook, Gold, Purpose, SparseTable, Votes, hash_ids
from adjudge.votes.recast import mapped, opens_vote, rescale
from adjudge.votes.spelling import class_key
from adjudge.votes.wording import counted, listing, quoted

_LEARNED = ("learn", "learn-soft")


@dataclass(frozen=True, eq=False)
class Translation:
    """Votes on the task's own classes.

    Attributes:
        votes: They are ready for `label`, and hold the gold.
        maps: Every map, the learned ones too, in the form that `translate` takes.
    """

    votes: Votes
    maps: dict[Any, dict[Any, dict[Any, float]]]


@prints_remedies
def translate(
    votes: Any,
    gold: Any = None,
    *,
    classes: Iterable[Any],
    maps: Mapping[Any, Any],
    learn_share: float = 0.3,
    seed: int = 0,
    **options: Unpack[ReadOptions],
) -> Translation:
    """Turn some sources' outputs into votes on `classes`.

    Gold that a map is learned from gets the purpose "learn", so it sets no interval or bound.

    Args:
        votes: As for `label`, but mapped sources may give any values.
        gold: As for `label`.
        classes: The classes of the task at hand.
        maps: For each such source, {output: class}, {output: {class: probability}} or
            {output: None} to abstain. Or "learn", which takes each output to the class that it
            most often meets in the gold, or "learn-soft", to the shares of the classes there.
        learn_share: The share of the gold to learn from, unless some is already marked to learn.
        seed: Decides which gold that is.
        options: See `ReadOptions`. A table with a column for each source needs `sources`, since
            another task's outputs do not look like votes.

    Returns:
        The votes for `label`, and the maps for later items.

    Examples:
        >>> seen = [["stripes", "zebra"], ["plain", "horse"]]
        >>> maps = {0: {"stripes": "zebra", "plain": {"horse": 0.9, "zebra": 0.1}}}
        >>> translate(seen, classes=["horse", "zebra"], maps=maps).votes.table.hot.toarray()
        array([[0. , 1. , 0. , 1. ],
               [0.9, 0.1, 1. , 0. ]])
    """
    read, wanted = load_votes(votes, gold, **options), Codebook(classes).classes
    codes = {class_key(value): code for code, value in enumerate(wanted.tolist())}
    outputs, names = read.classes.tolist(), read.sources.tolist()
    same = np.array([codes.get(class_key(value), -1) for value in outputs])
    if len(stray := read.gold.answers[same[read.gold.answers] < 0]):
        raise InputError(f"The gold has {quoted(outputs[stray[0]])}. Add it to `classes`.")
    answers, notes = replace(read.gold, answers=same[read.gold.answers]), read.notes
    if unread := [name for name in maps if name in read.details]:
        raise InputError(
            f"{listing(unread)} did not look like votes. Name every column of votes in `sources`."
        )
    by_source = {find_source(name, names): way for name, way in maps.items()}
    if any(isinstance(way, str) for way in by_source.values()):
        answers = _with_learning_gold(answers, read.items, learn_share, seed)
        n_learning = int(np.sum(answers.purposes == Purpose.LEARN))
        notes += (f"The maps were learned from {counted(n_learning, 'gold item')}.",)
    learning = answers.take(answers.purposes == Purpose.LEARN)
    met = read.table.take(learning.rows).hot.T @ np.eye(len(wanted))[learning.answers]
    used = read.table.hot.sum(axis=0).reshape(len(names), -1) > 0

    blocks, found = [], {}
    for source, name in enumerate(names):
        way = by_source.get(source, {outputs[i]: outputs[i] for i in np.flatnonzero(same >= 0)})
        if isinstance(way, str) and way in _LEARNED:
            block = _learned(met[source * len(outputs) :][: len(outputs)], soft=way != "learn")
        else:
            block = _given(name, way, outputs, used[source], codes)
        blocks.append(csr_array(block))
        if isinstance(way, str):
            found[name] = {
                output: {wanted.tolist()[c]: float(row[c]) for c in np.flatnonzero(row)}
                for output, row, seen in zip(outputs, block, used[source], strict=True)
                if seen
            }
        elif source in by_source:
            found[name] = dict(way)
    hot = mapped(read.table.hot, block_diag(blocks))
    rescale(hot, opens_vote(hot, len(wanted)))  # part of a soft vote may be mapped to nothing
    table = SparseTable(hot, len(wanted))
    return Translation(replace(read, classes=wanted, table=table, gold=answers, notes=notes), found)


def _with_learning_gold(gold: Gold, items: NDArray[Any], share: float, seed: int) -> Gold:
    """The gold, with some of it marked to learn from. The choice sees no answer and no vote."""
    if not 0 < share <= 1:
        raise InputError(f"`learn_share` is {quoted(share)}. Give a fraction, such as 0.3.")
    if (gold.purposes == Purpose.LEARN).any():
        return gold
    free = np.flatnonzero(gold.purposes == Purpose.EITHER)
    if not len(free):
        raise InputError("A map can only be learned from gold that is not kept for the audit.")
    order = np.argsort(hash_ids(items[gold.rows[free]], seed), kind="stable")
    purposes = gold.purposes.copy()
    purposes[free[order[: max(1, round(share * len(free)))]]] = Purpose.LEARN
    return replace(gold, purposes=purposes)


def _learned(counts: Floats, soft: bool) -> Floats:
    """Outputs × classes. An output that the gold never met abstains."""
    met = counts.sum(axis=1, keepdims=True)
    if soft:
        return (met > 0) * (counts + 1 / counts.shape[1]) / (met + 1)
    return (met > 0) * np.eye(counts.shape[1])[counts.argmax(axis=1)]


def _given(
    name: Any, way: Any, outputs: list[Any], used: NDArray[np.bool_], codes: Mapping[Any, int]
) -> Floats:
    if not isinstance(way, Mapping):
        raise InputError(
            f"The map for {quoted(name)} is {quoted(way)}. Give {{output: class}}, or one of "
            f"{listing(_LEARNED)}."
        )
    targets = {class_key(output): target for output, target in way.items()}
    block = np.zeros((len(outputs), len(codes)))
    for row in np.flatnonzero(used):
        where = f"{quoted(name)} gives {quoted(outputs[row])}"
        if (key := class_key(outputs[row])) not in targets:
            raise InputError(f"{where}, which is no class. Map it to one, or to None to abstain.")
        target = {} if targets[key] is None else targets[key]
        for value, share in (target if isinstance(target, Mapping) else {target: 1}).items():
            if class_key(value) not in codes:
                raise InputError(f"{where}, mapped to {quoted(value)}. Add that to `classes`.")
            block[row, codes[class_key(value)]] = share if isinstance(share, int | float) else -1
        if target != {} and not (block[row].min() >= 0 and abs(block[row].sum() - 1) < 1e-6):
            raise InputError(f"{where}, mapped to {quoted(target)}. Give shares that sum to 1.")
    return block
