"""Which of an item's own candidate answers is right, if any.

A candidate with the share s of the weight on its item has the odds (s / even)^sharpness against the
case that no candidate is right: a conditional logit with an outside option (McFadden, 1974).
A vote's weight is a power of its source's odds of being right. Sources that give the same wrong
answers, as the samples of one model do, form a family, and a family's equal votes count for less.
"""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import logit

from adjudge.losses.base import Floats, Ints
from adjudge.losses.batches import numbered
from adjudge.tasks.values.panel import ValuePanel

# Equivalent answers have the same key. The spelling is a place among the values that were read.
ANSWER = np.dtype([("key", np.int32), ("spelling", np.int32)])

_ROUNDS, _MOST_COMPARED = 4, 300
_POWER = 1.5  # of a source's odds, until gold shows a better one
_PRIOR_VOTES = 20  # what the usual accuracy counts for beside a source's own
_MISJUDGED = 0.1  # about how far off the votes alone are about a source's accuracy
_FAMILY_GAP = 0.07  # how much closer than to any outsider the members of a family are
_ABLER = 1.05  # agreement this many times the usual is no accident
_STRAY = 0.002  # the chance of a known answer that no model could foresee
_SILENT = 0.5  # a weight that goes to no candidate, so that few votes are less sure than many


class Candidates:
    """The different answers that each item got, in order of item.

    Attributes:
        item, keys: The item and the answer of each candidate.
        of_vote: The candidate of each vote.
    """

    def __init__(self, panel: ValuePanel) -> None:
        width = int(panel.values["key"].max(initial=0)) + 1
        found, self.of_vote = numbered(panel.item * width + panel.values["key"])
        self.panel, (self.item, self.keys) = panel, np.divmod(found, width)

    def shares(self, weights: Floats) -> tuple[Floats, Floats]:
        """Given each vote's weight, each candidate's share, and the total weight on each item."""
        totals = self.panel.by_item(weights) + _SILENT
        return np.bincount(self.of_vote, weights) / totals[self.item], totals

    def by_item(self, terms: Floats | NDArray[np.bool_]) -> Floats:
        return np.bincount(self.item, terms, len(self.panel)).astype(float, copy=False)

    def blocs(self, families: Ints) -> Ints:
        """A number for each vote, which it shares with its family's votes for the same answer."""
        return numbered(self.of_vote * len(families) + families[self.panel.voters])[1]


@dataclass(frozen=True, eq=False)
class Weighing:
    """What turns votes into probabilities.

    Attributes:
        weights: Each source's weight, which is 1 on average.
        families: A number for each source, which it shares with its family.
        discount: A vote's weight is divided by this power of the size of its bloc.
    """

    weights: Floats
    families: Ints
    discount: float = 0.5
    sharpness: float = 3.0
    even: float = 0.27

    def chances(self, candidates: Candidates) -> Floats:
        """The probability that each candidate is right."""
        odds = (candidates.shares(self._of_votes(candidates)[0])[0] / self.even) ** self.sharpness
        return odds / (1 + candidates.by_item(odds))[candidates.item]

    def leads(self, candidates: Candidates) -> Floats:
        """For each item, the weight of its best candidate less that of the second best, if any."""
        weights = np.bincount(candidates.of_vote, self._of_votes(candidates)[0])
        order = np.lexsort((-weights, candidates.item))
        ranks = order.argsort() - candidates.item.searchsorted(candidates.item)
        return candidates.by_item(weights * np.select([ranks == 0, ranks == 1], [1, -1]))

    def support(self, candidates: Candidates) -> Floats:
        """For each vote, the probability of its answer without the votes of its bloc."""
        (weights, blocs), item = self._of_votes(candidates), candidates.panel.item
        shares, totals = candidates.shares(weights)
        share, own = shares[candidates.of_vote], np.bincount(blocs, weights)[blocs] / totals[item]
        others = np.maximum(share - own, 0) ** self.sharpness
        rivals = candidates.by_item(shares**self.sharpness)[item] - share**self.sharpness
        return others / (others + np.maximum(rivals, 0) + (self.even * (1 - own)) ** self.sharpness)

    def _of_votes(self, candidates: Candidates) -> tuple[Floats, Ints]:
        """Each vote's weight, and its bloc."""
        blocs = candidates.blocs(self.families)
        discounts = np.bincount(blocs) ** -float(self.discount)
        return self.weights[candidates.panel.voters] * discounts[blocs], blocs


@dataclass(frozen=True, eq=False)
class Sources:
    """What the votes alone show: each source's accuracy and share of the votes, and a weighing."""

    accuracy: Floats
    coverage: Floats
    weighing: Weighing


def fit_sources(panel: ValuePanel) -> Sources:
    """Alternate between the chances of the answers, and the sources' families and accuracy."""
    candidates, counts = Candidates(panel), np.bincount(panel.voters, minlength=panel.n_sources)
    busiest, coverage = panel.busiest(_MOST_COMPARED), counts / counts.sum()
    weighing = Weighing(np.ones(len(counts)), np.arange(len(counts)))
    ones = np.ones(len(panel.voters))
    pairs = np.array(
        [_together(panel, busiest, at, ones) for at in (candidates.of_vote, panel.item)]
    )
    pairs *= 1 - np.eye(len(busiest))
    for _ in range(_ROUNDS):
        families = _families(candidates, 1 - weighing.chances(candidates), busiest, pairs)
        weighing = replace(weighing, families=families)
        support = weighing.support(candidates)
        excess = panel.by_source(_above_item(panel, support)) / (counts + _PRIOR_VOTES)
        accuracy = support.mean() + excess
        odds = np.exp(_POWER * _log_odds(accuracy))
        weighing = replace(weighing, weights=odds / (coverage @ odds))
    return Sources(accuracy, coverage, weighing)


def _above_item(panel: ValuePanel, terms: Floats) -> Floats:
    """A source is compared with the others on its own items, which may be the hard ones."""
    return terms - panel.by_item(terms)[panel.item] / panel.sizes[panel.item]


def _log_odds(accuracy: Floats) -> Floats:
    return logit(accuracy.clip(0.03, 0.97))


def _families(candidates: Candidates, wrong: Floats, sources: Ints, pairs: Floats) -> Ints:
    """Cluster the sources by the cosine of their wrong answers, and keep the clusters set apart.

    Able sources agree with each other too, but by degrees, which leaves no gap around them.
    `pairs` counts, for each two sources, the items that they agree on and those that they share.
    """
    from scipy.cluster.hierarchy import linkage, to_tree  # it loads slowly

    panel, families = candidates.panel, np.arange(candidates.panel.n_sources)
    if len(sources) < 3:
        return families
    shared = _together(panel, sources, candidates.of_vote, np.sqrt(wrong)[candidates.of_vote])
    n_wrong = shared.diagonal() + 3  # a few mistakes show nothing
    distances = 1 - shared / np.sqrt(np.outer(n_wrong, n_wrong))
    parents = [to_tree(linkage(distances[np.triu_indices(len(sources), 1)], "average"))]
    for parent in parents:
        for node in (child for child in (parent.left, parent.right) if not child.is_leaf()):
            members = node.pre_order()
            noise = np.sqrt(max(1 - node.dist, 0) / n_wrong[members].mean() / (node.count - 1))
            is_apart = parent.dist - node.dist > _FAMILY_GAP * parent.dist + 2 * noise
            if is_apart and not _are_abler(members, pairs):
                families[sources[members]] = sources[members[0]]
            else:
                parents.append(node)
    return families


def _are_abler(members: list[int], pairs: Floats) -> bool:
    """Whether outsiders agree clearly more with these sources than with each other.

    What such sources share against the rest is more likely right than wrong.
    """
    outsiders = np.delete(pairs, members, axis=1)
    agreed, met = outsiders[:, :, members].sum(axis=(1, 2))
    agreed_outside, met_outside = np.delete(outsiders, members, axis=2).sum(axis=(1, 2))
    return bool(agreed * met_outside > _ABLER * agreed_outside * met)


def _together(panel: ValuePanel, sources: Ints, groups: Ints, terms: Floats) -> Floats:
    """For each two sources, the sum of the products of their votes' terms within each group."""
    shape = int(groups.max()) + 1, panel.n_sources
    table = csr_array((terms, (groups, panel.voters)), shape)[:, sources]
    return (table.T @ table).toarray()


def fit_weighing(sources: Sources, known: ValuePanel, truth: Ints) -> Weighing:
    """The most probable weighing, given the gold and a prior centred on the one without gold."""
    from scipy.optimize import minimize  # it loads slowly

    start, candidates, voters = sources.weighing, Candidates(known), known.voters
    is_right, blocs = candidates.keys == truth[candidates.item], candidates.blocs(start.families)
    has_none, repetition = 1 - candidates.by_item(is_right), np.log(np.bincount(blocs))[blocs]
    by_source, by_vote = _abilities(sources, candidates, is_right)
    seen, place = np.unique(voters, return_inverse=True)
    prior = [  # the mean and the standard deviation of each parameter
        (np.log(start.sharpness), 0.5),
        (np.log(start.even), 0.7),
        (start.discount, 0.4),
        (_POWER, 0.7),  # of the odds that the votes show
        (1, 1),  # of what the gold adds to those
        *[(0, 0.2)] * len(seen),  # each source's own log weight
    ]
    means, widths = np.transpose(prior)

    def source_weights(parameters: Floats) -> tuple[Floats, float]:
        weights = np.exp(by_source @ parameters[3:5])
        weights[seen] *= np.exp(parameters[5:])
        return weights / (mean := float(sources.coverage @ weights)), mean

    def cost(standard: Floats) -> tuple[float, Floats]:
        parameters = means + widths * standard
        sharpness, (relative, mean) = np.exp(parameters[0]), source_weights(parameters)
        logs = by_vote @ parameters[3:5] + parameters[5:][place] - parameters[2] * repetition
        shares, totals = candidates.shares(weights := np.exp(logs) / mean)
        scores = sharpness * (np.log(shares) - parameters[1])
        sums = 1 + candidates.by_item(odds := np.exp(scores))
        chances = odds / sums[candidates.item]
        likelihood = candidates.by_item(chances * is_right) + has_none / sums

        slopes = (chances - is_right) * (likelihood / (likelihood + _STRAY))[candidates.item]
        by_share = (slopes / shares)[candidates.of_vote] - candidates.by_item(slopes)[known.item]
        by_log = sharpness * by_share * weights / totals[known.item]
        by_mean = by_log.sum() * sources.coverage * relative
        gradient = np.r_[
            slopes @ scores,
            -sharpness * slopes.sum(),
            -by_log @ repetition,
            by_log @ by_vote - by_mean @ by_source,
            np.bincount(place, by_log) - by_mean[seen],
        ]
        value = standard @ standard / 2 - np.log(likelihood + _STRAY).sum()
        return value, standard + widths * gradient

    bounds, options = [(-4, 4)] * len(means), {"ftol": 1e-6}
    found = minimize(cost, 0 * means, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    if not found.success:  # its last point is still better than the start
        warnings.warn(f"The sources' weights did not converge: {found.message}", stacklevel=2)
    parameters = means + widths * found.x
    weights, shape = source_weights(parameters)[0], np.exp(parameters[:2]).tolist()
    return Weighing(weights, start.families, float(parameters[2]), *shape)


def _abilities(
    sources: Sources, known: Candidates, is_right: NDArray[np.bool_]
) -> tuple[Floats, Floats]:
    """Each source's log odds of being right as the votes show them, and what the gold adds.

    The same two columns follow for each known vote, where the gold on its own item is left out.
    """
    panel, voters = known.panel, known.panel.voters
    surprise = is_right[known.of_vote] - sources.weighing.support(known)
    base = sources.accuracy + surprise.mean() * len(panel) / (len(panel) + 10)
    own = _above_item(panel, surprise)
    n = np.bincount(voters, minlength=len(base)) + 1 + np.mean(own**2) / _MISJUDGED**2
    sums, shown = panel.by_source(own), _log_odds(sources.accuracy)
    added = _log_odds(base + sums / n) - _log_odds(base)
    without = (sums[voters] - own) / (n[voters] - 1 + 1e-9)
    added_without = _log_odds(base[voters] + without) - _log_odds(base[voters])
    return np.column_stack([shown, added]), np.column_stack([shown[voters], added_without])
