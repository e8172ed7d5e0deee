"""Which columns of a table hold votes, judged by their values more than by their names."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping
from statistics import median_low
from typing import Any

import numpy as np

from adjudge.errors import InputError
from adjudge.votes import names
from adjudge.votes.column import Codes, Column, as_values
from adjudge.votes.limits import MAX_CLASSES
from adjudge.votes.raw_table import RawTable
from adjudge.votes.several import stand_in
from adjudge.votes.spelling import SPECIAL, class_key, is_prose
from adjudge.votes.wording import listing

Vocabulary = Counter[Hashable]
_SAMPLE = 2_000
_FEWEST_SHARED = 6  # votes on the same items, to tell agreement from chance
_TOO_MANY_FOR_CHANCE = 20  # so many votes without one repeat are no votes


def vocabulary(
    column: Column, silent: Collection[Hashable] = SPECIAL, classes: Collection[Hashable] = ()
) -> Vocabulary | None:
    """How often the column names each class, or None where it holds ids, text or measurements."""
    if len(column) > 2 * _SAMPLE:  # spares coding a million sentences
        sample = column.take(slice(None, None, len(column) // _SAMPLE))
        if len(sample.distinct) > 0.99 * len(sample):
            return None
    if len(column.distinct) > MAX_CLASSES:
        return None
    values = [stand_in(value, classes) for value in as_values(column.distinct)]
    if not all(isinstance(value, str | bytes | int | float | np.number) for value in values):
        return None
    words: Vocabulary = Counter()
    n_prose = 0
    for value, count in zip(values, column.counts.tolist(), strict=True):
        if (key := class_key(value)) not in silent:
            words[key] += count
            n_prose += count * is_prose(value)
    filled, fractions = words.total(), [key for key in words if isinstance(key, float)]
    varied = 2 * len(words) > filled
    if len(words) == filled == len(column) > _TOO_MANY_FOR_CHANCE:
        return None
    if 2 * n_prose > filled and (varied or len(words) > 200):
        return None
    if len(fractions) > 25 or (varied and any(key * 4 % 1 for key in fractions)):
        return None
    return words


def choose_sources(
    sheet: RawTable,
    candidates: Iterable[Any],
    *,
    classes: Collection[Hashable] = (),
    answers: Collection[Hashable] = (),
    abstain: Collection[Hashable] = (),
) -> list[Any]:
    """The candidates that vote on one question: those whose values have classes in common.

    `classes`, `answers` and `abstain` hold the keys of the given classes, of the gold and of
    the values that mean no vote.
    """
    silent = (SPECIAL | set(abstain)) - set(classes)
    found = {
        name: words
        for name in candidates
        if names.may_vote(name)
        and (words := vocabulary(sheet[name], silent, classes)) is not None
        and not (names.is_run_fact(name) and all(map(_is_count_or_flag, words)))
    }
    plain = {name: words for name, words in found.items() if words and not names.is_aside(name)}
    plain = _without_measures(plain, {*classes, *answers}, sheet)
    if classes:
        chosen = {name for name, words in plain.items() if not words.keys().isdisjoint(classes)}
        # A column that speaks of other things stays out, unless it can only be a rule's.
        chosen |= {name for name, words in plain.items() if _is_one_sided(words, len(sheet))}
        chosen = chosen or set(_one_question(plain, answers, sheet))
    else:
        chosen = set(_one_question(plain, answers, sheet))
    spoken = {key for name in chosen for key in found[name]} | {*classes, *answers}
    return [
        name
        for name, words in found.items()
        if name in chosen or (words.keys() <= spoken and (words or not names.is_aside(name)))
    ]


def _is_count_or_flag(key: Hashable) -> bool:
    return isinstance(key, int) or key in ("yes", "no")


def _is_one_sided(words: Vocabulary, n_rows: int) -> bool:
    return len(words) == 1 and words.total() < n_rows and not is_prose(next(iter(words)))


def _without_measures(
    found: dict[Any, Vocabulary], certain: set[Hashable], sheet: RawTable
) -> dict[Any, Vocabulary]:
    """Drop columns, such as a count of words, that only brush against the classes."""
    sizes = [len(words) for words in found.values() if len(words) > 1]
    if not sizes:
        return found
    typical = median_low(sizes)
    usual = certain.union(*(words for words in found.values() if len(words) <= typical))

    def strays(words: Vocabulary) -> bool:
        inside = sum(count for key, count in words.items() if key in usual)
        return len(words) > 2 * len(usual) + 2 and 2 * inside < words.total()

    # Ids of items and workers look the same, so one narrow column does not overrule the rest.
    kept = {name: words for name, words in found.items() if not strays(words)}
    if len(kept) == len(found) or not (len(kept) > 1 or certain):
        return found
    # Beside rules that each know a few classes, a judge that knows them all strays too.
    codes = _sampled_codes(sheet, found)
    narrow = np.array([codes[name] for name in kept if len(kept[name]) > 1])
    return {
        name: words for name, words in found.items() if name in kept or _agrees(codes[name], narrow)
    }


def _sampled_codes(sheet: RawTable, found: Mapping[Any, Vocabulary]) -> dict[Any, Codes]:
    """Some rows of each column, in codes that all the columns share. -1 is no vote."""
    keys = {key: code for code, key in enumerate(set().union(*found.values()))}
    rows = slice(None, None, len(sheet) // (10 * _SAMPLE) + 1)
    columns = {name: sheet[name].take(rows) for name in found}
    return {
        name: column.recoded([keys.get(class_key(v), -1) for v in as_values(column.distinct)])
        for name, column in columns.items()
    }


def _agrees(codes: Codes, others: Codes) -> bool:
    """Whether a column mostly says what the others do, where both speak."""
    both = (others >= 0) & (codes >= 0)
    return bool(2 * np.count_nonzero(both & (others == codes)) > max(both.sum(), _FEWEST_SHARED))


def _groups(found: Mapping[Any, Vocabulary]) -> list[list[Any]]:
    """Columns joined by the values that they share."""
    groups: list[tuple[set[Hashable], list[Any]]] = []
    for name, words in found.items():
        touching = [group for group in groups if not group[0].isdisjoint(words)]
        if not touching:
            groups.append((set(words), [name]))
            continue
        keys, members = touching[0]
        keys.update(words)
        members.append(name)
        for other in touching[1:]:
            keys.update(other[0])
            members.extend(other[1])
            groups.remove(other)
    return [members for _, members in groups]


def _one_question(
    found: Mapping[Any, Vocabulary], answers: Collection[Hashable], sheet: RawTable
) -> list[Any]:
    rules, questions, constants = [], [], []
    for group in _groups(found):
        if any(len(found[name]) > 1 for name in group):
            questions.append(group)
        elif any(_is_one_sided(found[name], len(sheet)) for name in group):
            rules += group
        else:
            constants += group
    answered = [g for g in questions if any(not found[n].keys().isdisjoint(answers) for n in g)]
    panels = [group for group in questions if len(group) > 1]
    if answered and (not panels or any(len(group) > 1 for group in answered)):
        questions = [[name for group in answered for name in group]]
    elif panels:
        questions = panels
    elif len(rules) > 1:
        # Beside rules, a column that never abstains and shares nothing describes the items.
        questions = [group for group in questions if found[group[0]].total() < len(sheet)]
    if len(questions) > 1:
        first, second = (listing(group, 3) for group in questions[:2])
        raise InputError(
            f"It is unclear which columns of {sheet.origin} hold the votes: the values of {first} "
            f"have nothing in common with those of {second}. With a column per source, name them "
            "in `sources`. With a row per vote, name the `item`, `source` and `label` columns."
        )
    return [*rules, *(name for group in questions for name in group)] or constants
