"""From the distinct values of votes and gold to a list of classes, or to a refusal."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from adjudge.errors import InputError
from adjudge.votes.codebook import Codebook, check_class_count
from adjudge.votes.column import Column, as_values
from adjudge.votes.limits import MAX_LABEL_LENGTH
from adjudge.votes.options import as_list
from adjudge.votes.raw import RawVotes
from adjudge.votes.several import without_sets
from adjudge.votes.spelling import (
    DOUBTFUL,
    FAILURES,
    class_key,
    class_keys,
    in_order,
    is_excuse,
    is_prose,
    scales,
    spelling_of,
)
from adjudge.votes.wording import NO_CLASSES, SETS_HINT, counted, listing, quoted

Spellings = dict[Hashable, Counter[Any]]  # for each class key, how often each value has it
# A source uses a spelling often if it does so this many times, and for this share of the class.
_OFTEN, _OFTEN_SHARE = 3, 0.1
_MOST_LISTED = 60  # classes that a printed call spells out


@dataclass(eq=False)
class ValueCounts:
    """How often each value occurs. The counts of a table's partitions add up.

    Attributes:
        by_source: For the classes with several spellings, the counts by (source, value).
    """

    values: Counter[Any] = field(default_factory=Counter)
    by_source: Counter[tuple[Any, Any]] = field(default_factory=Counter)

    @classmethod
    def of(cls, raw: RawVotes) -> "ValueCounts":
        counts = cls()
        for column in raw.columns:
            counts.add(cls(count_values(column)))
        respelt = {v for group in _respelt(counts.values) for v in group}
        for place, column in enumerate(raw.columns if respelt else ()):
            values = as_values(column.distinct)
            cells = column.where(value in respelt for value in values)
            pairs = (
                raw.cast_by(place, cells)[1].astype(np.int64) * len(values) + column.codes[cells]
            )
            for pair, count in zip(*np.unique(pairs, return_counts=True), strict=True):
                source, code = divmod(int(pair), len(values))
                counts.by_source[raw.sources[source], values[code]] += int(count)
        return counts

    def add(self, other: "ValueCounts") -> None:
        for value, count in other.values.items():
            if type(value) is int and value in self.values:
                count += self.values.pop(value)  # an integer is the better name for 1.0
            self.values[value] += count
        self.by_source.update(other.by_source)
        check_class_count(len(self.values))


def count_values(column: Column) -> Counter[Any]:
    check_class_count(len(column.distinct))
    values = as_values(column.distinct)
    # Counts only settle spellings and expose stray text, so numbers are spared the pass.
    counts = [1] * len(values) if column.distinct.dtype.kind in "biuf" else column.counts.tolist()
    return Counter(dict(zip(values, counts, strict=True)))


def resolve_classes(
    votes: ValueCounts,
    gold: Mapping[Any, int] | None = None,
    *,
    abstain: Any = None,
    known: Sequence[Any] = (),
    vouched: Collection[Hashable] = (),
    textual: bool = False,
) -> tuple[Codebook, list[str]]:
    """The classes that the counted values name, in sorted order, with notes.

    Args:
        votes: How often each value occurs in the votes.
        gold: The same for the gold.
        abstain: Values that are no class.
        known: Classes that stand whether or not they occur, in their order.
        vouched: Keys of doubtful values, such as "none", that the gold shows to be classes.
        textual: The votes come from text, where numbers have no type.

    >>> counts = ValueCounts(Counter({"10": 3, "9.0": 1, "9": 4}))
    >>> resolve_classes(counts, textual=True)[0].classes
    array([ 9, 10])
    """
    gold, settled, abstain = gold or {}, Codebook(known), as_list(abstain)
    counts, notes = without_sets(votes.values, [*gold, *known])
    silent = class_keys(["", *abstain])
    voted, answered = _by_key(counts, silent | FAILURES, settled), _by_key(gold, silent, settled)
    found = answered | voted
    check_class_count(len(found) + len(known))
    values = _named(voted, textual)
    values += _like(
        [*known, *values], [_commonest(answered[k]) for k in answered if k not in voted]
    )
    is_sorted = list(known) == in_order(known)
    classes = in_order([*known, *values]) if is_sorted else [*known, *in_order(values)]

    notes += _settle_doubts(found, vouched, classes, abstain)
    _refuse_failures(voted, answered, classes)
    _refuse_non_labels(found, voted.keys() & answered.keys())
    _refuse_false_twins(voted)
    in_gold = {(None, value): count for value, count in gold.items()}
    refuse_kept_apart({**votes.by_source, **in_gold}, classes)
    if min(len(voted) + len(known), len(answered)) > 1 and voted.keys().isdisjoint(answered):
        _refuse_foreign_gold([*known, *map(_commonest, voted.values())], gold, settled, silent)
    if rare := [_commonest(voted[key]) for key in _rare(voted, answered)]:
        notes.append(
            f"Only one vote says {listing(rare)}. If that is no class, correct it or give it as "
            "`abstain`."
        )
    if voted and (extra := [_commonest(answered[key]) for key in answered if key not in voted]):
        notes.append(f"Only the gold, and no source, names {listing(extra)}.")
    kept = class_keys(classes)
    return Codebook(classes, [value for value in abstain if class_key(value) not in kept]), notes


def refuse_kept_apart(by_source: Mapping[tuple[Any, Any], int], classes: list[Any]) -> None:
    """Two spellings are one class only where no source, nor the gold (None), keeps them apart.

    One does if it uses both often. So do two or more that each use both, where no other source
    names the class at all.
    """
    used: dict[Hashable, dict[Any, Counter[Any]]] = defaultdict(lambda: defaultdict(Counter))
    for (source, value), count in by_source.items():
        used[class_key(value)][source][spelling_of(value)] += count
    for key, by_user in used.items():
        both = {user: counts for user, counts in by_user.items() if len(counts) > 1}
        for user, counts in both.items():
            (first, _), (second, fewer) = counts.most_common(2)
            is_often = fewer >= max(_OFTEN, _OFTEN_SHARE * counts.total())
            by_all = len(both) == len(by_user) > 1 and all(c[second] > 1 for c in both.values())
            if is_often or by_all:
                others = [name for name in classes if class_key(name) != key]
                apart = dict.fromkeys(s for counts in both.values() for s in counts)
                raise InputError(
                    f"{'The gold' if user is None else f'The source {quoted(user)}'} says both "
                    f"{quoted(first)} and {quoted(second)}, which could be one class or two. List "
                    "the `classes`, with one of them or with both.",
                    _listing_classes(
                        {"If they are one": classes, "If they are two": [*others, *apart]}
                    ),
                )


def _listing_classes(cases: Mapping[str, list[Any]], **more: Any) -> dict[str, dict[str, Any]]:
    """Remedies that list the classes, where those are few enough to print."""
    short = {case: names for case, names in cases.items() if len(names) <= _MOST_LISTED}
    return {case: {"classes": in_order(names), **more} for case, names in short.items()}


def _by_key(
    counts: Mapping[Any, int], silent: Collection[Hashable], settled: Codebook
) -> Spellings:
    groups: dict[Hashable, Counter[Any]] = defaultdict(Counter)
    for (value, count), code in zip(counts.items(), settled.lookup(counts), strict=True):
        if code < 0 and (key := class_key(value)) not in silent:
            groups[key][value.strip() if isinstance(value, str) else value] += count
    return dict(groups)


def _commonest(spellings: Counter[Any]) -> Any:
    return spellings.most_common(1)[0][0]


def _respelt(values: Iterable[Any]) -> list[list[str]]:
    """The groups of texts that have one key and several spellings."""
    groups = defaultdict(list)
    for value in (value for value in values if isinstance(value, str)):
        groups[class_key(value)].append(value)
    return [texts for texts in groups.values() if texts[1:] and len({*map(spelling_of, texts)}) > 1]


def _rare(voted: Spellings, answered: Collection[Hashable]) -> list[Hashable]:
    """Words that stand once where the usual class has many votes, and may be slips."""
    totals = {key: counts.total() for key, counts in voted.items() if isinstance(key, str)}
    if sum(totals.values()) < 10 * len(totals):
        return []
    return [key for key, total in totals.items() if total == 1 and key not in answered]


def _settle_doubts(
    found: Spellings, vouched: Collection[Hashable], classes: list[Any], abstain: list[Any]
) -> list[str]:
    """A value that may mean "no answer" is a class only if the gold shows it, or if -2 is one."""
    in_scale = {-1} if -2 in found else set()
    doubtful = [_commonest(found[k]) for k in found if k in DOUBTFUL - {*vouched, *in_scale}]
    doubtful += [_commonest(found[key]) for key in found if key in FAILURES]  # in the gold
    if doubtful:
        are_sets = any(";" in str(name) for name in classes)
        raise InputError(
            f"{listing(doubtful)} could be a class or could mean no answer; the values are "
            f"{listing(classes, 10)}. If it means no answer, give it as `abstain`. If it is a "
            f"class, list all the classes in `classes`.{f' {SETS_HINT}' if are_sets else ''}",
            {"If it means no answer": {"abstain": [*abstain, *doubtful]}}
            | _listing_classes({"If it is a class": classes}),
        )
    shown = (quoted(_commonest(found[key])) for key in found if key in vouched and key in DOUBTFUL)
    return [f"{value} was read as a class, because the gold uses it." for value in shown]


def _refuse_failures(voted: Spellings, answered: Collection[Hashable], classes: list[Any]) -> None:
    """Votes that only the gold or `classes` can make a class: excuses, and words among numbers."""
    words = [key for key in voted if isinstance(key, str) and key != "tie"]
    are_numbers = len(voted) - len(words) > max(len(words), 1)
    odd = [
        key
        for key in words
        if key not in answered
        and (is_excuse(key) or (are_numbers and not re.match(r"\S*\d$", key)))
    ]
    if odd:
        rest = [name for name in classes if class_key(name) not in odd]
        shown = listing((_commonest(voted[key]) for key in odd), 3)
        raise InputError(
            f"Some votes look like refusals or errors: {shown}. To leave them out, list the "
            "`classes` and set `unlisted` to 'abstain'. If they are classes, list them.",
            _listing_classes({"To leave them out": rest}, unlisted="abstain")
            | _listing_classes({"If they are classes": classes}),
        )


def _refuse_false_twins(voted: Spellings) -> None:
    """Values that are equal as numbers, but may not mean the same."""
    numbers = {key: spellings for key, spellings in voted.items() if isinstance(key, int | float)}
    if len(scales(value for spellings in numbers.values() for value in spellings)) > 1:
        raise InputError(
            "Some ratings are out of 5, and others out of 10. Put them on one scale; or, if they "
            "are fractions, list the `classes`."
        )
    has_fractions = any(re.fullmatch(r"-?\d+ ?/ ?\d+", str(key)) for key in voted)
    for key, spellings in numbers.items():
        texts = [value for value in spellings if isinstance(value, str)]
        if has_fractions and 0 < len(rated := [t for t in texts if scales([t])]) < len(spellings):
            raise InputError(
                f"{quoted(rated[0])} could be a rating or a fraction. List the `classes`: with it, "
                f"to keep it apart from {key}, or without it."
            )
        if key * 2 % 1 and (short := next((t for t in texts if f"{t}0" in texts), None)):
            raise InputError(
                f"{quoted(short)} and {quoted(short + '0')} could be one number or two codes. List "
                "the `classes`, with one of them or with both."
            )


def _refuse_non_labels(found: Spellings, confirmed: set[Hashable]) -> None:
    remedy = (
        "Name the columns of votes with `sources` or `label`; or, to leave such votes out, list "
        "the `classes` and set `unlisted` to 'abstain'."
    )
    for key, spellings in found.items():
        value = _commonest(spellings)
        if isinstance(value, tuple | frozenset):
            raise InputError(
                f"A label holds several choices: {quoted(value)}. If items have several labels, "
                f"give 'f1' as the `loss`; if a vote means any one of them, list the `classes`. "
                f"{remedy}"
            )
        once = spellings.total() == 1 and key not in confirmed
        if is_prose(value) and (once or len(value) > MAX_LABEL_LENGTH):
            raise InputError(
                f"{quoted(value)} is free text, not a class. If it is a reply with a verdict in "
                f"it, give `parse`. {remedy}"
            )
    fractions = sum(isinstance(key, float) for key in found)
    if fractions > 100 or (fractions > 2 and any(_is_fine(key) for key in found)):
        raise InputError(
            f"The votes hold {counted(fractions, 'different fraction')}, so they are scores, not "
            "classes. Give 'absolute' as the `loss`, list the `classes`, or give probabilities as "
            "an array of items × sources × classes.",
            NO_CLASSES,
        )


def _is_fine(key: Hashable) -> bool:
    return isinstance(key, float) and abs(key - round(key, 2)) > 1e-6


def _refuse_foreign_gold(
    voted: list[Any], gold: Mapping[Any, int], settled: Codebook, silent: Collection[Hashable]
) -> None:
    if (settled.lookup(gold) < 0).all():
        answers = [value for value in gold if class_key(value) not in silent]
        is_ascii = f"{answers}{voted}".isascii()
        hint = "" if is_ascii else " If some are garbled, name the `encoding` of their file."
        raise InputError(
            f"The gold says {listing(answers)}, but the votes say {listing(voted)}. Use the same "
            f"names in both; if all of them are classes, list them in `classes`.{hint}"
        )


def _named(voted: Spellings, textual: bool) -> list[Any]:
    """Each class in its commonest spelling. In a text file they are numbers, if all of them are."""
    values = list(map(_commonest, voted.values()))
    if not textual:
        return values
    # pandas writes whole numbers as 1.0 where some are missing; beside 7, though, 250.0 is a code.
    forms = [{str(value).endswith(".0") for value in spellings} for spellings in voted.values()]
    are_codes = {True} in forms and {False} in forms and all(type(key) is int for key in voted)
    return values if are_codes else _as_numbers(values)


def _as_numbers(values: list[Any]) -> list[Any]:
    """The values as numbers, unless one is none, or would be written otherwise, as 3.10 would."""
    numbers: list[Any] = [class_key(value) for value in values]
    are_truths = not any(sign.isdigit() for value in values for sign in str(value))
    if are_truths or not all(isinstance(number, int | float) for number in numbers):
        return values
    if any(re.search(r"\.\d+0$|\d[eE]", value) for value in values if isinstance(value, str)):
        return values
    return [float(n or 0) for n in numbers] if float in map(type, numbers) else numbers


def _like(classes: list[Any], extra: list[Any]) -> list[Any]:
    """Classes from the gold alone, in the type of the others where they can take it."""
    kinds = set(map(type, classes))
    if kinds == {bool} and all(class_key(value) in (0, 1) for value in extra):
        return [bool(class_key(value)) for value in extra]
    if kinds and kinds <= {int, float}:
        numbers = _as_numbers(extra)
        return [float(n) if kinds == {float} and type(n) is int else n for n in numbers]
    return [str(value) for value in extra] if kinds == {str} else extra
