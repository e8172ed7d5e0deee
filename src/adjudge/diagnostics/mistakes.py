"""Which classes each source confuses, and which sources err together. All are estimates."""

import numpy as np
from scipy.sparse import csr_array

from adjudge.aggregate.arrays import Floats, normalised
from adjudge.aggregate.dependence import Agreement
from adjudge.aggregate.sample import Sample
from adjudge.diagnostics.ablation import SourceAblation
from adjudge.losses.base import Ints
from adjudge.tasks.base import Columns
from adjudge.tasks.triples import class_votes, only
from adjudge.votes import SparseTable

_NEGLIGIBLE = 0.005  # beliefs below this are left out, which keeps many classes sparse
_FEWEST_MISTAKES = 2.0  # a confusion that is expected less often than this is not listed
_PAIRED_SOURCES, _PAIRED_CLASSES = 250, 64
_ALIKE = 0.2  # the least correlation worth a mention
_FEWEST_SHARED = 20
_SHARPENING_GOLD = 30  # known answers that halve the model's hedging


def confusions(ablation: SourceAblation, per_source: int) -> Columns:
    """Each source's commonest mistakes, as a share of its votes and of those on the true class."""
    items, model = ablation.all_items, ablation.fit.model
    k, votes = len(model.classes), class_votes(items.table)
    belief = csr_array(np.where(items.belief > _NEGLIGIBLE, items.belief, 0))
    cells, cell_of_vote = np.unique(votes.source * k + votes.vote, return_inverse=True)
    shape = len(cells), len(items.belief)
    counts = (csr_array((np.ones(len(votes)), (cell_of_vote, votes.row)), shape) @ belief).tocoo()
    (source, vote), truth, found = np.divmod(cells[counts.row], k), counts.col, counts.data
    group = np.unique(source * k + truth, return_inverse=True)[1]
    on_class = np.bincount(group, found)[group]

    kept = np.flatnonzero((vote != truth) & (found >= _FEWEST_MISTAKES))
    kept = kept[np.lexsort((-found[kept], source[kept]))]
    kept = kept[np.arange(len(kept)) - np.searchsorted(source[kept], source[kept]) < per_source]
    return {
        "source": model.sources[source[kept]],
        "true": model.classes[truth[kept]],
        "vote": model.classes[vote[kept]],
        "share": found[kept] / votes.by_source()[source[kept]],
        "rate": found[kept] / on_class[kept],
    }


def look_alikes(ablation: SourceAblation) -> Columns:
    """The pairs, among the busiest sources, whose mistakes go together by more than chance."""
    items, fit = ablation.all_items, ablation.fit
    # Without gold the model is underconfident, which makes independent sources seem to err alike.
    sharpness = 1 + _SHARPENING_GOLD / (_SHARPENING_GOLD + fit.task.votes.n_gold)
    model, belief = fit.model, normalised(items.belief**sharpness, axis=1)
    busy = np.sort(
        np.argsort(-class_votes(items.table).by_source(), kind="stable")[:_PAIRED_SOURCES]
    )
    table = only(items.table, busy)
    votes = class_votes(table)
    right = votes.by_source(belief[votes.row, votes.vote]) / np.maximum(votes.by_source(), 1)
    agreement, correlation = _correlations(table, belief, right)
    sources, cast = busy[agreement.sources], agreement.sample.cast[agreement.sources]
    first, second = np.nonzero(np.triu(agreement.pairs.both >= _FEWEST_SHARED - 0.5, 1))
    both = agreement.pairs.both[first, second]
    # Those correlations are diluted by the items on which only one of the two voted.
    dilution = both / np.sqrt(cast[first] * cast[second])
    are_rules = agreement.sample.is_rule[agreement.sources]
    dilution[are_rules[first] & are_rules[second]] = 1  # what rules share is when they fire
    strength = np.minimum(correlation[first, second] / dilution, 1)
    # The most that chance gives among so many pairs. Mistakes are rare, hence the term for skew.
    z, wrong = (
        np.sqrt(2 * np.log(10 * len(both) + 1)),
        np.maximum(1 - right[agreement.sources], 0.02),
    )
    noise = z / np.sqrt(both) + z**2 / (6 * both * np.sqrt(wrong[first] * wrong[second]))
    kept = np.flatnonzero(strength > np.maximum(noise, _ALIKE))
    kept = kept[np.argsort(-strength[kept], kind="stable")]
    return {
        "source": model.sources[sources[first[kept]]],
        "other": model.sources[sources[second[kept]]],
        "correlation": strength[kept],
        "agreement": agreement.pairs.same[first, second][kept] / both[kept],
    }


def _correlations(table: SparseTable, belief: Floats, right: Floats) -> tuple[Agreement, Floats]:
    sample = Sample(table)
    agreement = Agreement(sample)
    if table.n_classes <= _PAIRED_CLASSES:
        return agreement, agreement.shared_mistakes(_merged(belief, table.distinct()[1]))
    # Among so many classes, independent sources agree only where both are right.
    excess = agreement.pairs.same - agreement.pairs.both * np.outer(*[right[agreement.sources]] * 2)
    spread = np.sqrt(np.maximum(excess.diagonal(), 0) + 1)
    return agreement, excess / np.outer(spread, spread)


def _merged(belief: Floats, row_of_item: Ints) -> Floats:
    """Classes × distinct rows: the mean belief about the items that have each row."""
    return np.array([np.bincount(row_of_item, one) for one in belief.T]) / np.bincount(row_of_item)
