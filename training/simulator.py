"""Simulated tables of votes with known answers, on which the default model is trained and tested.

Each function tells one story of how votes come about. Where the model fails on some kind of table,
the remedy is to describe that kind here and to train again. Below, n counts the items, m the
sources and k the classes.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, ndtri, softmax

from adjudge.aggregate.sharpening import Sharpener
from adjudge.votes import DenseTable, SparseTable


@dataclass(frozen=True)
class Simulated:
    table: DenseTable | SparseTable
    truth: np.ndarray
    story: str


def log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def pick(rng, chances, size=None):
    """Indices drawn in proportion to the chances."""
    ends = np.cumsum(chances)
    return np.searchsorted(ends, rng.random(size) * ends[-1])


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def class_balance(rng, k, is_search):
    """Even as in a benchmark, uneven as in the wild, or with one class rare or dominant.

    Rules are often written to search for something rare.
    """
    shape = pick(rng, [0.33, 0.44, 0.45 if is_search and k == 2 else 0.14, 0.09])
    evenness = log_uniform(rng, 40, 2000) if shape == 0 else log_uniform(rng, 1.5, 15)
    balance = rng.dirichlet(np.full(k, evenness))
    if shape == 2:
        balance[rng.integers(k)] = log_uniform(rng, 0.007, 0.17) / (k - 1)
    elif shape == 3:
        balance[rng.integers(k)] = log_uniform(rng, 1, 12)
    balance += 0.01 / k
    return balance / balance.sum()


def families(rng, m, most=8):
    """Each source's family, such as the prompts of one model, and how many there are."""
    count = rng.integers(1, min(m, most) + 1) if rng.random() < 0.6 else m
    return pick(rng, rng.dirichlet(np.full(count, 2)), m), count


def skills(rng, m, family, count, is_crowd):
    """Multipliers around 1. Some sources are much better, some useless, and a few reversed."""
    log_skill = log_uniform(rng, 0.08, 0.5) * normal(rng, m)
    log_skill += rng.uniform(0, 0.3) * normal(rng, count)[family]
    skill = np.exp(log_skill)
    if rng.random() < 0.15:
        skill[rng.integers(m)] *= rng.uniform(1.3, 2.5)
    useless = rng.random(m) < rng.choice([0, 0.1, 0.25, 0.45] if is_crowd else [0, 0, 0, 0.1, 0.2])
    skill[useless] *= rng.uniform(0, 0.3, useless.sum())
    if rng.random() < 0.05:
        skill[rng.random(m) < max(0.08, 0.7 / m)] *= -rng.uniform(0.3, 1.5)
    return skill.astype(np.float32)


def perceived_scores(rng, truth, balance, m, is_crowd):
    """n × m × k: each source's score for each class, after Thurstone (1927).

    An item shows its class more or less plainly and may mislead everyone. A source adds its
    family's noise and its own, and leans towards some classes.
    """
    n, k = len(truth), len(balance)
    likeness = rng.random((k, k)) ** log_uniform(rng, 1.5, 12)
    likeness = rng.uniform(0, 0.9) * (0.75 * np.maximum(likeness, likeness.T) + 0.25 * likeness)
    signal = np.maximum(np.eye(k), likeness * (k > 2)).astype(np.float32)
    signal -= signal.mean(axis=1, keepdims=True)
    plain = rng.uniform(0, 0.6) * normal(rng, n) + rng.uniform(0, 0.35) * normal(rng, k)[truth]
    strength = log_uniform(rng, 1.2, 5) * (1 + 0.15 * np.log(k / 2))
    shared = rng.uniform(0.1, 1.3) if is_crowd else rng.uniform(0.3, 2.8)
    strength *= (0.6 + 0.4 * shared**2) ** 0.35
    misleading = shared * normal(rng, n, k)
    shown = signal[truth] * (strength * np.exp(plain)).astype(np.float32)[:, None]

    family, count = families(rng, m)
    skill = skills(rng, m, family, count, is_crowd)
    if rng.random() < 0.3:  # some items are traps, which look like one wrong class
        traps = np.flatnonzero(rng.random(n) < log_uniform(rng, 0.02, 0.4))
        misleading[traps, pick(rng, balance, len(traps))] += strength * rng.uniform(0.6, 1.6)
    # Either the better sources read all of an item better, or they see through what misleads.
    exposure = np.abs(skill) ** rng.uniform(0, 1.1) * np.exp(rng.uniform(0, 0.25) * normal(rng, m))
    exposure = np.minimum(exposure, 2.5 * np.abs(skill) ** 0.5).astype(np.float32)
    scores = shown[:, None] * skill[:, None] + misleading[:, None] * exposure[:, None]
    own = np.exp(rng.uniform(0, 0.35) * normal(rng, m, 1))
    scores += own * normal(rng, n, m, k)
    if count < m and rng.random() < (0.15 if is_crowd else 0.85):
        bond = (rng.uniform(0.2, 2) * rng.random((count, 1))).astype(np.float32)
        scores += (bond * normal(rng, n, count, k))[:, family]

    lean = normal(rng, m, k) * log_uniform(rng, 0.4, 2, (m, 1))
    lean += rng.uniform(0, 1) * normal(rng, k) + rng.uniform(0, 0.7) * normal(rng, count, k)[family]
    lean *= log_uniform(rng, 0.06, 0.8) if is_crowd else log_uniform(rng, 0.12, 1.7)
    lean += rng.uniform(-0.15, 0.8) * np.log(balance)
    if k > 2 and rng.random() < 0.12:  # specialists, which never name some classes
        lean -= 30 * (rng.random((m, k)) < rng.uniform(0.05, 0.4)) * (rng.random((m, 1)) < 0.6)
    scores += lean.astype(np.float32)
    # A class has kinds of items. A kind may look like another class, to all sources or to some.
    n_kinds = rng.choice([1, 2, 4, 8])
    quirks = rng.uniform(0, 0.35 if is_crowd else 0.9) * normal(rng, k, n_kinds, m, k)
    if n_kinds > 1:
        lure = np.eye(k, dtype=np.float32)[rng.integers(k, size=(k, n_kinds, 1))]
        pull = strength * rng.uniform(0, 0.8) * rng.random((k, n_kinds, 1, 1)) ** 2
        quirks += lure * pull * (1 + 0.6 * normal(rng, k, n_kinds, count, 1)[:, :, family])
    return scores + quirks[truth, pick(rng, rng.dirichlet(np.full(n_kinds, 2)), n)]


def perceivers(rng, truth, balance, m, is_crowd):
    return perceived_scores(rng, truth, balance, m, is_crowd).argmax(axis=2), truth


def raters(rng, truth, balance, m, is_crowd):
    """Sources cut one hidden quality at their own thresholds, and so does the gold."""
    n, k = len(truth), len(balance)
    if k > 3 and rng.random() < 0.6:
        balance = np.sort(balance)[np.argsort(np.argsort(-np.abs(np.arange(k) - k * rng.random())))]
    cuts, quality = ndtri(np.cumsum(balance)[:-1]), normal(rng, n)
    truth = np.searchsorted(cuts, quality)
    if rng.random() < 0.35:  # the grades are real, and the items of one grade much alike
        middles = ndtri(np.cumsum(balance) - balance / 2).astype(np.float32)
        quality += rng.uniform(0.5, 1) * (middles[truth] - quality)
    family, count = families(rng, m)
    skill = skills(rng, m, family, count, is_crowd)
    noise = log_uniform(rng, 0.2, 0.9)
    shared = rng.uniform(0, 0.7 if is_crowd else 1.3) * normal(rng, n, 1)
    exposure = np.abs(skill) ** rng.uniform(0.2, 1.1)
    seen = quality[:, None] * skill + shared * exposure + noise * normal(rng, n, m)
    if count < m and not is_crowd:
        seen += (noise * rng.uniform(0, 1.6) * rng.random(count) * normal(rng, n, count))[:, family]
    seen /= seen.std(axis=0)
    bias = log_uniform(rng, 0.1, 0.5 if is_crowd else 0.8)
    common = rng.uniform(0, 1.2)
    shift = common * rng.normal() + normal(rng, m, 1) + 0.6 * normal(rng, count, 1)[family]
    stretch = np.exp(0.5 * bias * (common * rng.normal() + normal(rng, m, 1)))
    even = ndtri(np.arange(1, k) / k)  # sources know the scale, and not how the items fall on it
    own = cuts + rng.uniform(0, 0.7) ** 2 * (even - cuts)
    own = own * stretch + bias * (shift + 0.5 * (normal(rng, m, k - 1) + normal(rng, k - 1)))
    return (seen[:, :, None] > own.astype(np.float32)).sum(axis=2), truth


def examinees(rng, truth, balance, m, is_crowd):
    """A source knows the answer or guesses, and guesses fall on the same lures (Rasch, 1960)."""
    n, k = len(truth), len(balance)
    family, count = families(rng, m)
    ability = rng.normal(0.7, 1.2) + log_uniform(rng, 0.25, 1.6) * normal(rng, m)
    ability += rng.uniform(0, 1) * normal(rng, count)[family]
    hardness = rng.uniform(0.7, 3.2) * normal(rng, n, 1)
    bond = 0 if is_crowd or count == m else rng.uniform(0, 1.5)
    knows = rng.random((n, m)) < expit(ability - hardness + bond * normal(rng, n, count)[:, family])
    lures = rng.uniform(0.3, 2 if is_crowd else 4) * normal(rng, n, 1, k) + normal(rng, n, m, k)
    lures += log_uniform(rng, 0.1, 1) * (normal(rng, m, k) + 0.5 * normal(rng, k))
    lures += rng.uniform(0, 0.8) * np.log(balance)
    if bond:
        lures += 0.6 * bond * normal(rng, n, count, k)[:, family]
    lures[np.arange(n), :, truth] -= rng.uniform(-0.3, 1.5)
    return np.where(knows, truth[:, None], lures.argmax(axis=2)), truth


def independent(rng, truth, balance, m, is_crowd):
    """The textbook case: mistakes are independent given the class (Dawid and Skene, 1979)."""
    n, k = len(truth), len(balance)
    mean = rng.uniform(0.25, 0.88)
    knows = expit(np.log(mean / (1 - mean)) + rng.choice([0, 0.4, 0.8, 1.5]) * normal(rng, m, 1))
    knows = expit(np.log(knows / (1 - knows)) + rng.choice([0, 0, 0.7]) * normal(rng, m, k))
    knows *= rng.random((m, 1)) >= rng.choice([0, 0, 0.15, 0.4 * is_crowd])
    habits = rng.dirichlet(np.full(k, rng.choice([1, 5, 500, 500])), (m, rng.choice([1, k])))
    tables = knows[:, :, None] * np.eye(k) + (1 - knows[:, :, None]) * habits
    if m > 2 and rng.random() < 0.12:  # a source that mixes up the names of the classes
        tables[0] = np.roll(tables[0], 1, axis=1) ** rng.uniform(1, 2)
    ends = np.cumsum(tables, axis=2, dtype=np.float32).transpose(1, 0, 2)[truth]
    return (ends < rng.random((n, m, 1), np.float32) * ends[:, :, -1:]).sum(axis=2), truth


def assign_to_workers(rng, votes):
    """Each item goes to a few workers, of whom some do most of the work, often in batches."""
    n, m = votes.shape
    per_item = log_uniform(rng, 2, min(m, 16))
    uneven = np.exp(rng.uniform(0, 1.1) * normal(rng, n))
    wanted = round(per_item) if rng.random() < 0.45 else 1 + rng.poisson((per_item - 1) * uneven)
    if rng.random() < 0.25:  # some items are tests, which most workers see
        is_test = rng.random(n) < rng.uniform(0.03, 0.15)
        wanted = np.where(is_test, rng.integers(m // 3 + 1, m + 1, n), wanted)
    appetite = rng.uniform(0.2, 2.2) * normal(rng, m)
    n_batches = n if rng.random() < 0.6 else max(n // rng.integers(5, 30), 1)
    lots = (appetite + rng.gumbel(size=(n_batches, m)))[np.arange(n) % n_batches]
    cut = np.sort(lots, axis=1)[np.arange(n), m - np.minimum(wanted, m)]
    return np.where(lots >= cut[:, None], votes, -1)


def ask_while_in_doubt(rng, votes, k, is_crowd):
    """Votes are requested one by one, until a class leads by enough.

    A crowd's workers come in any order, and a panel's sources in a fixed one, such as by price.
    """
    n, m = votes.shape
    order = np.argsort(rng.random((n if is_crowd else 1, m)) + (votes < 0), axis=1)
    in_turn = np.take_along_axis(votes, order, axis=1)
    tallies = np.cumsum(in_turn[:, :, None] == np.arange(k), axis=1, dtype=np.int16)
    second, first = np.moveaxis(np.sort(tallies, axis=2)[:, :, -2:], 2, 0)
    is_settled = first - second >= rng.choice([2, 2, 3])
    if rng.random() < 0.4:  # any dissent among the first votes calls for all the others
        is_settled &= second == 0
    is_asked = np.cumsum(is_settled, axis=1) - is_settled == 0
    np.put_along_axis(votes, order, np.where(is_asked, in_turn, -1), axis=1)
    return votes


def rule_rates(rng, balance, m):
    """Each rule's class, and k × m: how often it fires on each class."""
    k = len(balance)
    wanted = balance ** rng.uniform(-0.2, 1) * rng.dirichlet(np.full(k, 5))
    is_by_default = rng.random() < 0.08  # nobody wrote a rule for the commonest class
    wanted[balance.argmax()] *= not is_by_default
    side = pick(rng, wanted, m)
    if not is_by_default:
        side[: min(m, k)] = rng.permutation(k)[:m]
    size, per_class = balance[side], np.bincount(side, minlength=k)[side]
    # People write rules until each class is about covered.
    effort = rng.random()
    breadth = log_uniform(rng, 0.4, 2.5) / (effort * per_class + (1 - effort) * m / k)
    recall = breadth * np.exp(rng.uniform(0.2, 1.4) * normal(rng, m) - 0.4)
    recall = np.where(recall > 0.9, rng.uniform(0.5, 0.95, m), recall)
    if rng.random() < 0.6:  # rules are kept for their precision, or else for their lift
        odds = log_uniform(rng, 1.5, 30) * np.exp(rng.uniform(0.3, 1.6) * normal(rng, m))
        gain = odds * ((1 - size) / size) ** rng.uniform(0.7, 1)
    else:
        gain = log_uniform(rng, 1.2, 60) * np.exp(rng.uniform(0.2, 1) * normal(rng, m))
    lift = 1 + gain * (recall / np.median(recall)) ** -rng.uniform(0, 0.7)
    if rng.random() < 0.45:  # catch-all rules, which say little
        broad = rng.permutation(m)[: rng.integers(1, min(m // 4, 2) + 2)]
        recall[broad] = rng.uniform(0.35, 0.97, len(broad))
        lift[broad] = log_uniform(rng, 1.1, 3.5, len(broad))
    confusion = np.exp(rng.uniform(0, 1.2) * (normal(rng, k, k)[:, side] + normal(rng, k, m)))
    alarms = np.minimum(recall / lift * confusion / confusion.mean(axis=0), recall)
    return side, np.where(np.arange(k)[:, None] == side, recall, alarms)


def rules(rng, truth, balance, m, are_independent):
    """Sources that name one class or stay silent: keywords, patterns and thresholds."""
    n, k = len(truth), len(balance)
    side, rates = rule_rates(rng, balance, m)
    if are_independent:
        return np.where(rng.random((n, m)) < rates[truth], side, -1)
    # Each class has topics, and a rule is written for one, so rules of one class avoid each other.
    n_topics = rng.integers(1, 2 * m // k + 3)
    home = np.arange(n_topics)[:, None] == (rng.integers(n_topics, size=m))
    if rng.random() < 0.5:
        home = np.arange(n_topics)[:, None] == np.argsort(np.argsort(side)) % n_topics
    focus = np.minimum(rng.uniform(0, 1.5), (1 / rates.max(axis=0) - 1) / max(n_topics - 1, 1))
    factors = 1 + np.minimum(focus, 1) * (n_topics * home - 1)
    cuts = ndtri((rates[:, None] * factors).clip(1e-5, 0.98))[truth, rng.integers(n_topics, size=n)]
    # Long items set off more rules, some items mislead, and rules share or exclude keywords.
    family, count = families(rng, m, most=max(m // 2, 2))
    length = rng.uniform(0, 0.6) * (rng.random() + normal(rng, m))
    if rng.random() < 0.25:  # every rule, or a group of rules of any class, fires on the same items
        length = rng.uniform(0.4, 1.5) * (rng.random(m) < rng.choice([0.35, 1]))
    bond = rng.uniform(0, 2) * rng.uniform(-0.3, 1, m) * (count < m)
    parts = (
        (length, normal(rng, n, 1)),
        (rng.uniform(0, 0.9) ** 2, normal(rng, n, k)[:, side]),
        (bond, normal(rng, n, count * k)[:, family * k + side]),
        (1, normal(rng, n, m)),
    )
    noise = sum(size * part for size, part in parts) / np.sqrt(sum(size**2 for size, _ in parts))
    return np.where(noise < cuts, side, -1)


def abstain(rng, votes, truth, k):
    """Sources fail at random, or keep quiet when they would be wrong, or on some classes."""
    m = votes.shape[1]
    rate = rng.random(m) ** log_uniform(rng, 1, 8) * rng.random()
    chance = rate * np.where(votes == truth[:, None], rng.choice([1, 1, 0.6]), 1)
    if rng.random() < 0.25:
        chance = chance ** np.exp(0.7 * (normal(rng, k, m) + normal(rng, k, 1)))[truth]
    return np.where(rng.random(votes.shape) < chance, -1, votes)


def with_copies(rng, votes, k):
    """Some sources are replaced by exact or noisy copies of another."""
    n, m = votes.shape
    count = rng.integers(1, max(min(m - 2, 10), 1) + 1)
    copies = np.repeat(votes[:, [rng.integers(m - count)]], count, axis=1)
    slips = (rng.random((n, count)) < rng.choice([0, 0.01, 0.04, 0.08])) & (copies >= 0)
    is_rule = len(np.unique(copies[copies >= 0, ...])) == 1
    votes[:, -count:] = np.where(slips, -1 if is_rule else rng.integers(k, size=(n, count)), copies)
    return votes


def with_set_votes(rng, votes, truth, k):
    """Some sources rule out a class, or name a group of classes."""
    n, m = votes.shape
    hot = (votes[:, :, None] == np.arange(k)).astype(np.float32)
    for j in rng.permutation(m)[: rng.integers(1, max(2 * m // 3, 1) + 1)]:
        is_wrong = rng.random(n) < rng.choice([0, 0.02, 0.1, 0.3])
        seen, form = np.where(is_wrong, rng.integers(k, size=n), truth), rng.random()
        if form < 0.45:
            barred = np.full(n, rng.integers(k))
            named = (np.arange(k) != barred[:, None]) & (seen != barred)[:, None]
        elif form < 0.6:
            named = np.arange(k) != ((seen + rng.integers(1, k, n)) % k)[:, None]
        else:
            group = rng.permutation(k) % rng.integers(2, max(k // 2, 2) + 1)
            named = group == group[seen][:, None]
        named &= rng.random((n, 1)) < rng.uniform(0.2, 1.3)
        hot[:, j] = named / np.maximum(named.sum(axis=1, keepdims=True), 1)
    return hot


def second_opinion(rng, truth, k, is_ordered):
    """The gold is itself a judgement, and departs from what all the sources could see."""
    rates = log_uniform(rng, 0.02, 0.3) * np.exp(0.5 * normal(rng, k))
    other = rng.permutation(truth)
    if is_ordered:
        other = truth + np.sign(other - truth)
    return np.where(rng.random(len(truth)) < rates[truth], other, truth)


def probabilities(rng, n, m, k):
    """Classifiers' probabilities as the model gets them: sharpened, with their product."""
    balance = class_balance(rng, k, is_search=False)
    truth = pick(rng, balance, n)
    scores = perceived_scores(rng, truth, balance, m - 1, is_crowd=False)
    scores *= log_uniform(rng, 0.3, 3, (m - 1, 1)) / scores.std(axis=(0, 2))[:, None]
    soft = np.maximum(softmax(scores, axis=2), 1e-6)
    table = SparseTable(csr_array(soft.reshape(n, -1)), k)
    return Simulated(Sharpener.for_table(table)(table), truth, "panel: probabilities")


STORIES = {"perceivers": perceivers, "raters": raters, "examinees": examinees}
STORIES |= {"independent": independent}


def simulate(rng, n, m, k):
    """A table of at most n items, on which majority vote is neither perfect nor useless."""
    if 2 < m <= 12 and rng.random() < 0.05:
        return probabilities(rng, n, m, k)
    while True:
        setting = pick(rng, [0.53, 0.17, 0.23, 0.07] if m <= 40 else [0.16, 0.59, 0.25, 0])
        setting = ("panel", "crowd", "rules", "mixed")[setting]
        is_crowd, balance = setting == "crowd", class_balance(rng, k, setting == "rules")
        truth = pick(rng, balance, n)
        if setting == "rules":
            story = "independent" if rng.random() < 0.4 else "topics"
            votes = rules(rng, truth, balance, m, story == "independent")
        else:
            story = list(STORIES)[
                pick(rng, [0.43, 0.17 + 0.13 * (k in (4, 5)), 0.17, 0.18 if is_crowd else 0.13])
            ]
            votes, truth = STORIES[story](rng, truth, balance, m, is_crowd)
        if is_crowd and m > 4 and (m > 40 or rng.random() < 0.8):
            votes = assign_to_workers(rng, votes)
        elif setting == "mixed":
            balance = np.bincount(truth, minlength=k) / n + 1e-3
            votes, count = abstain(rng, votes, truth, k), rng.integers(1, max(m, 2))
            votes[:, :count] = rules(rng, truth, balance / balance.sum(), count, rng.random() < 0.4)
        elif setting != "rules" and rng.random() < 0.3:
            votes = abstain(rng, votes, truth, k)
        if setting == "panel" and rng.random() < 0.2:  # on some items, few sources were asked
            missing = rng.random((n, 1)) * (rng.random((n, 1)) < rng.uniform(0.05, 0.4))
            votes[rng.random((n, m)) < missing] = -1
        if m > 2 and rng.random() < {"crowd": 0.18, "panel": 0.04}.get(setting, 0):
            votes = ask_while_in_doubt(rng, votes, k, is_crowd)
        if m > 2 and rng.random() < 0.1:
            votes = with_copies(rng, votes, k)
        if setting != "rules" and rng.random() < 0.04:  # items that nobody was asked about
            votes[rng.random(n) < rng.uniform(0, 0.5)] = -1
        if story != "independent" and rng.random() < (0.55 if setting == "panel" else 0.3):
            truth = second_opinion(rng, truth, k, is_ordered=story == "raters")

        covered = (votes >= 0).any(axis=1)
        cells = (np.arange(n)[:, None] * k + votes)[votes >= 0]
        tallies = np.bincount(cells, minlength=n * k).reshape(n, k) + rng.random((n, k)) / 2
        wrong = (tallies.argmax(axis=1) != truth)[covered]
        if covered.sum() >= 40 and 0.004 < wrong.mean() < 1.02 - 1 / k - 0.05 * (k > 2):
            break
    if len(np.unique(votes[votes >= 0])) == k and rng.random() < 0.5:
        votes, truth = votes[covered], truth[covered]  # items without votes are often left out
    if k > 2 and m <= 16 and rng.random() < 0.07:
        hot = with_set_votes(rng, votes, truth, k).reshape(len(votes), -1)
        return Simulated(SparseTable(csr_array(hot), k), truth, f"{setting}: sets")
    return Simulated(DenseTable(votes.astype(np.int8), k), truth, f"{setting}: {story}")
