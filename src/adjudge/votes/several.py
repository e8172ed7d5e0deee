"""A vote for several classes at once: {"cat", "dog"}, "cat or dog", "cat|dog" or "not owl"."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

from adjudge.votes.spelling import class_key
from adjudge.votes.wording import listing, quoted

_NOT = re.compile(r"\s*not\s+(.+)", re.IGNORECASE | re.DOTALL)
_OR = re.compile(r"\||\sor\s", re.IGNORECASE)
_LONGEST = 2_000


def choices(value: Any) -> tuple[list[Any], bool] | None:
    """What a value would name if it were such a vote, and whether it means all but those."""
    if isinstance(value, frozenset | tuple):
        return list(value), False
    if not isinstance(value, str) or len(value) > _LONGEST:
        return None
    negated = _NOT.fullmatch(value)
    text = (negated[1] if negated else value).strip()
    braced = text[:1] + text[-1:] == "{}"
    names = text[1:-1].split(",") if braced else _OR.split(text)
    return (names, bool(negated)) if negated or braced or len(names) > 1 else None


def without_sets(votes: Mapping[Any, int], gold: Collection[Any]) -> tuple[Counter[Any], list[str]]:
    """The tally of single classes, with notes, where the user has not listed the classes.

    "not relevant" is more often a class than a vote against one, so it stays a class.
    """
    found = {value: named for value in votes if (named := choices(value))}
    if not found:
        return Counter(votes), []
    answers = set(map(class_key, gold))
    plain = {class_key(value) for value in votes if value not in found} | answers
    counts, sets, denials = Counter(votes), [], []
    for value, (names, negated) in found.items():
        known = isinstance(value, str) and all(class_key(name) in plain for name in names)
        if isinstance(value, frozenset):
            counts.update(dict.fromkeys(names, counts.pop(value)))
        elif known and class_key(value) not in answers and not negated:
            sets.append(value)
            del counts[value]
        elif known and class_key(value) not in answers and len(plain) > 1:
            denials.append(value)
    notes = [
        f"Read {quoted(value)} as a class. If it is a vote for any other class, list the `classes`."
        for value in denials[:1]
    ]
    on_sets = (
        f"Read {listing(sets, 3)} as a vote for any one of those classes. If an item can have "
        "several labels, give 'f1' as the `loss`."
    )
    return counts, [on_sets, *notes] if sets else notes
