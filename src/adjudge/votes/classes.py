"""From the distinct values of votes and gold to a list of classes."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any

from adjudge.errors import InputError
from adjudge.votes.codebook import Codebook, check_class_count
from adjudge.votes.column import Column, as_values
from adjudge.votes.limits import MAX_LABEL_LENGTH
from adjudge.votes.options import as_list
from adjudge.votes.several import without_sets
from adjudge.votes.spelling import (
    DOUBTFUL,
    FAILURES,
    NULLS,
    as_number,
    class_key,
    class_keys,
    is_excuse,
    is_prose,
    scales,
)
from adjudge.votes.wording import SETS_HINT, counted, listing, quoted


def tally(columns: Iterable[Column]) -> Counter[Any]:
    """How often each value occurs. Tallies of the parts of a table add up."""
    counts: Counter[Any] = Counter()
    for column in columns:
        check_class_count(len(column.distinct))
        values = as_values(column.distinct)
        # Counts only settle spellings and expose stray text, so numbers are spared the pass.
        numeric = column.distinct.dtype.kind in "biuf"
        weights = [1] * len(values) if numeric else column.counts.tolist()
        add_tally(counts, zip(values, weights, strict=True))
    return counts


def add_tally(counts: Counter[Any], more: Iterable[tuple[Any, int]]) -> None:
    for value, weight in more:
        if type(value) is int and value in counts:
            weight += counts.pop(value)  # an integer is the better name for 1.0
        counts[value] += weight


def find_classes(
    votes: Mapping[Any, int],
    gold: Mapping[Any, int] | None = None,
    *,
    abstain: Any = None,
    known: Sequence[Any] = (),
    vouched: Collection[Hashable] = (),
    textual: bool = False,
) -> tuple[Codebook, list[str]]:
    """The classes that the tallied values name, in sorted order, with notes.

    Args:
        votes: How often each value occurs in the votes.
        gold: The same for the gold.
        abstain: Values that are no class.
        known: Classes that stand whether or not they occur, in their order.
        vouched: Keys of doubtful values, such as "none", that the gold shows to be classes.
        textual: The votes come from text, where numbers have no type.

    >>> find_classes({"10": 3, "9.0": 1, "9": 4}, textual=True)[0].classes
    array([ 9, 10])
    """
    gold, settled = gold or {}, Codebook(known)
    votes, on_sets = without_sets(votes, [*gold, *known])
    silent = NULLS | FAILURES | class_keys(as_list(abstain))
    voted, answered = (_by_key(counts, silent, settled) for counts in (votes, gold))
    found = answered | voted
    check_class_count(len(found) + len(known))
    notes = on_sets + _settle_doubts(found, vouched, [*found, *map(class_key, known)])
    _refuse_excuses([_commonest(voted[k]) for k in voted if is_excuse(k) and k not in answered])
    _refuse_non_labels(found, voted.keys() & answered.keys())
    _refuse_false_twins(voted)
    names = {key: _commonest(spellings) for key, spellings in found.items()}
    n_voted = len(voted) + len(known)
    if min(n_voted, len(answered)) > 1 and len(found) == len(voted) + len(answered):
        _refuse_foreign_gold([*known, *(names[key] for key in voted)], gold, settled, silent)
    if respelt := [names[key] for key, spellings in voted.items() if _respelt(spellings)]:
        notes.append(f"Merged the spellings of {listing(respelt)} that differ only in form.")
    if rare := _rare(voted, answered):
        notes.append(
            f"Only one vote says {listing(names[key] for key in rare)}. If that is no class, "
            "correct it or give it as `abstain`."
        )
    if voted and (extra := [names[key] for key in answered if key not in voted]):
        notes.append(f"Only the gold, and no source, names {listing(extra)}.")
    values = [names[key] for key in voted]
    values = _as_numbers(values) if textual else values
    values = [*values, *_like([*known, *values], [names[k] for k in answered if k not in voted])]
    in_order = list(known) == _sorted(known)
    classes = _sorted([*known, *values]) if in_order else [*known, *_sorted(values)]
    kept = class_keys(classes)
    return Codebook(classes, [v for v in as_list(abstain) if class_key(v) not in kept]), notes


def _by_key(
    counts: Mapping[Any, int], silent: Collection[Hashable], settled: Codebook
) -> dict[Hashable, Counter[Any]]:
    groups: dict[Hashable, Counter[Any]] = defaultdict(Counter)
    for (value, count), code in zip(counts.items(), settled.lookup(counts), strict=True):
        if code < 0 and (key := class_key(value)) not in silent:
            groups[key][value.strip() if isinstance(value, str) else value] += count
    return dict(groups)


def _commonest(spellings: Counter[Any]) -> Any:
    return spellings.most_common(1)[0][0]


def _rare(voted: Mapping[Hashable, Counter[Any]], answered: Collection[Hashable]) -> list[Hashable]:
    """Words that stand once where the usual class has many votes, and may be slips."""
    totals = {key: counts.total() for key, counts in voted.items() if isinstance(key, str)}
    if sum(totals.values()) < 10 * len(totals):
        return []
    return [key for key, total in totals.items() if total == 1 and key not in answered]


def _respelt(spellings: Counter[Any]) -> bool:
    return len(spellings) > 1 and as_number(_commonest(spellings)) is None


def _settle_doubts(
    found: Mapping[Hashable, Counter[Any]], vouched: Collection[Hashable], keys: list[Hashable]
) -> list[str]:
    notes = []
    for key in (key for key in found if key in DOUBTFUL):
        shown = quoted(_commonest(found[key]))
        other_negatives = any(isinstance(k, int | float) and k < 0 and k != -1 for k in keys)
        if key in vouched:
            notes.append(f"{shown} was read as a class, because the gold uses it.")
        elif key == "-" and "+" in keys:
            continue
        elif key == -1 and (other_negatives or set(keys) == {-1, 1}):
            notes.append(f"{shown} was read as a class. If it means no vote, give it as `abstain`.")
        else:
            values = _sorted([_commonest(spellings) for spellings in found.values()])
            raise InputError(
                f"{shown} could be a class or could mean no answer; the values are "
                f"{listing(values, 10)}. If it means no answer, give it as `abstain`. "
                "If it is a class, list all the classes in `classes`."
                + f" {SETS_HINT}"
                * any(";" in str(value) for value in values)
            )
    return notes


def _refuse_excuses(excuses: list[Any]) -> None:
    if excuses:
        raise InputError(
            f"Some votes look like refusals or errors: {listing(excuses, 3)}. To leave them out, "
            "list the `classes` and set `unlisted` to 'abstain'. If they are classes, list them."
        )


def _refuse_false_twins(voted: Mapping[Hashable, Counter[Any]]) -> None:
    """Values that are equal as numbers, but may not mean the same."""
    numbers = {key: said for key, said in voted.items() if isinstance(key, int | float)}
    if len(scales(value for said in numbers.values() for value in said)) > 1:
        raise InputError(
            "Some ratings are out of 5, and others out of 10. Put them on one scale; or, if they "
            "are fractions, list the `classes`."
        )
    has_fractions = any(re.fullmatch(r"-?\d+ ?/ ?\d+", str(key)) for key in voted)
    for key, said in numbers.items():
        texts = [value for value in said if isinstance(value, str)]
        if has_fractions and 0 < len(rated := [t for t in texts if scales([t])]) < len(said):
            raise InputError(
                f"{quoted(rated[0])} could be a rating or a fraction. List the `classes`: with it, "
                f"to keep it apart from {key}, or without it."
            )
        if key * 2 % 1 and (short := next((t for t in texts if f"{t}0" in texts), None)):
            raise InputError(
                f"{quoted(short)} and {quoted(short + '0')} could be one number or two codes. List "
                "the `classes`, with one of them or with both."
            )


def _refuse_non_labels(found: Mapping[Hashable, Counter[Any]], confirmed: set[Hashable]) -> None:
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
            raise InputError(f"{quoted(value)} is free text, not a class. {remedy}")
    words = [key for key in found if isinstance(key, str)]
    odd = [key for key in words if found[key].total() == 1 and key not in confirmed | DOUBTFUL]
    if odd and odd == words and len(found) - len(words) > max(len(words), 1):
        raise InputError(
            f"{quoted(_commonest(found[odd[0]]))} stands once among labels that are numbers. "
            "Correct it, give it as `abstain`, or list it in `classes`."
        )
    fractions = sum(isinstance(key, float) for key in found)
    if fractions > 100 or (fractions > 2 and any(_is_fine(key) for key in found)):
        raise InputError(
            f"The votes hold {counted(fractions, 'different fraction')}, so they are scores, not "
            "classes. Round them, list the `classes`, or give probabilities as an array of "
            "items × sources × classes."
        )


def _is_fine(key: Hashable) -> bool:
    return isinstance(key, float) and abs(key - round(key, 2)) > 1e-6


def _refuse_foreign_gold(
    voted: list[Any], gold: Mapping[Any, int], settled: Codebook, silent: Collection[Hashable]
) -> None:
    if (settled.lookup(gold) < 0).all():
        answers = [value for value in gold if class_key(value) not in silent]
        raise InputError(
            f"The gold says {listing(answers)}, but the votes say {listing(voted)}. Use the same "
            "names in both; if all of them are classes, list them in `classes`."
            + " If some are garbled, name the `encoding` of their file."
            * (not f"{answers}{voted}".isascii())
        )


def _as_numbers(values: list[Any]) -> list[Any]:
    numbers: list[Any] = [class_key(value) for value in values]
    are_truths = not any(sign.isdigit() for value in values for sign in str(value))
    if are_truths or not all(isinstance(number, int | float) for number in numbers):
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


def _sorted(values: Iterable[Any]) -> list[Any]:
    def order(value: Any) -> tuple[bool, float, str]:
        number = as_number(value)
        if isinstance(value, str) and value.isdecimal():
            number = float(value)
        return number is None, number or 0, str(value)

    return sorted(values, key=order)
