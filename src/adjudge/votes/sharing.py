"""Which columns plainly share one set of labels, as the columns of a wide table's sources do."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from statistics import median_low
from typing import Any

from adjudge.votes import names
from adjudge.votes.column import GLIMPSE, Column, as_values
from adjudge.votes.raw_table import RawTable
from adjudge.votes.replies import ReplyParser
from adjudge.votes.schema import A_NUMBER, CLASSES, AnswerFormat
from adjudge.votes.spelling import SPECIAL, as_number, class_keys, is_prose

LabelCounts = Counter[Hashable]
_MOST_WITHOUT_A_REPEAT = 20  # more cells than this, nearly all different, are no classes


def is_free_text(column: Column, *, prose_only: bool = False) -> bool:
    """Whether it holds prose, ids or measurements: values that hardly repeat."""
    sample = column.sample()
    values, n_filled = as_values(sample.distinct), int(sample.counts.sum())
    if 2 * len(values) <= n_filled or not values:
        return False
    if 2 * sample.counts[list(map(is_prose, values))].sum() > n_filled:
        return True
    if prose_only:
        return False
    numbers = filter(None, map(as_number, values[:50]))
    hardly_repeats = n_filled > _MOST_WITHOUT_A_REPEAT and 4 * len(values) > 3 * n_filled
    return hardly_repeats or any(map(_is_measurement, numbers))


@dataclass(frozen=True)
class SourceColumns:
    """What the values show. Where `doubtful` is not empty, they do not show enough.

    Attributes:
        plain: The columns that plainly hold votes.
        doubtful: Columns that may or may not.
        reason: Why those are in doubt.
    """

    plain: list[Any]
    doubtful: list[Any] = field(default_factory=list)
    reason: str = ""


@dataclass(frozen=True, eq=False)
class TableLabels:
    """The labels in the columns of a table, counted when first asked for.

    Attributes:
        classes: The keys of the declared classes.
        answers: The keys of the labels in the gold.
        abstain: The keys of the values that were declared to mean no vote.
    """

    table: RawTable
    form: AnswerFormat = CLASSES
    parse: ReplyParser | None = None
    classes: Collection[Hashable] = ()
    answers: Collection[Hashable] = ()
    abstain: Collection[Hashable] = ()
    _counts: dict[Any, LabelCounts | None] = field(default_factory=dict)

    def of(self, name: Any) -> LabelCounts | None:
        """How often a column names each label, or None where it holds no labels."""
        if name not in self._counts:
            self._counts[name] = self._count(self.table[name])
        return self._counts[name]

    def _count(self, column: Column) -> LabelCounts | None:
        # A rule may fire too seldom to show in a sample, so few values are counted in full.
        sample = column.sample()
        column = (
            sample
            if 4 * len(sample.distinct) > GLIMPSE or self.parse or sample.is_nested
            else column
        )
        is_blank = not len(column.distinct)
        column = self.parse.column(column) if self.parse else column
        if not self.form.spans_rows and is_free_text(column, prose_only=True):
            return None
        labels: LabelCounts = Counter()
        for cell, count in zip(as_values(column.distinct), column.counts.tolist(), strict=True):
            for key in self.form.keys_in(cell):
                labels[key] += count
        for key in {*SPECIAL, *self.abstain}.difference(self.classes):
            del labels[key]
        free = [key for key in labels if is_prose(key) or isinstance(key, float)]
        is_text = len(free) > _MOST_WITHOUT_A_REPEAT and 2 * len(free) > len(labels)
        return None if is_text or (self.parse and not labels and not is_blank) else labels

    def shares_with(self, name: Any, others: Collection[Hashable]) -> bool:
        """Whether most of a column's labels are among the others."""
        labels = self.of(name) or Counter()
        return 2 * _count_in(labels, others) > labels.total()

    def sources(self, candidates: Iterable[Any]) -> SourceColumns:
        """The candidates that vote. A column that shares no label with them is metadata."""
        found = {
            name: labels
            for name in candidates
            if not names.never_votes(name) and (labels := self.of(name)) is not None
        }
        reserved = {name for name in found if names.is_metadata(name) and not self._is_reply(name)}
        voting = {name: labels for name, labels in found.items() if labels and name not in reserved}
        chosen = self._panel(voting)
        in_use = {key for name in chosen.plain for key in found[name]} | {*self.classes}

        def votes_too(name: Any) -> bool:
            """A blank column, or a judge whose name ends like metadata but who says classes."""
            if name not in reserved:
                return not found[name]
            words = [key for key in found[name] if isinstance(key, str) and key in in_use]
            return 0 < len(words) == len(found[name]) and A_NUMBER not in words

        plain = [n for n in found if n in chosen.plain or (chosen.plain and votes_too(n))]
        # Among rules, each may have a class to itself, whatever its name ends in.
        are_rules = len(plain) > 1 and not any(map(self._varies, plain))
        rules = [n for n in found if n in reserved and n not in plain and self._is_rule(n)]
        if are_rules and rules and not chosen.doubtful and not self.classes:
            return SourceColumns(plain, rules, "is named as metadata, but is filled in like")
        return SourceColumns(plain, chosen.doubtful, chosen.reason)

    def _is_reply(self, name: Any) -> bool:
        """Whether `parse` applies to it: it holds text, and not bare numbers."""
        values = as_values(self.table[name].sample().distinct[:20])
        return self.parse is not None and None in map(as_number, values)

    def _panel(self, found: Mapping[Any, LabelCounts]) -> SourceColumns:
        known = {*self.classes, *self.answers}
        users = Counter(key for labels in found.values() for key in labels)
        shared = {key for key, count in users.items() if count > 1} | known
        members = {
            name: labels
            for name, labels in found.items()
            if self.shares_with(name, shared) or len(labels.keys() - shared) == 1 < len(labels)
        }
        panels = [g for g in _groups(members) if any(map(self._varies, g))]
        # One column of numbers says too little to contest a panel.
        panels = [g for g in panels if g[1:] or not self._holds_scores(g[0])] or panels
        panels = [g for g in panels if not all(is_free_text(self.table[n]) for n in g)] or panels
        answered = [g for g in panels if any(not known.isdisjoint(found[name]) for name in g)]
        if answered and (
            self.classes or len(answered) == len(panels) or any(g[1:] for g in answered)
        ):
            panels = [[name for group in answered for name in group]]
        if len(panels) > 1:
            panels.sort(key=len, reverse=True)
            return SourceColumns(panels[0], panels[1], "has nothing in common with")
        rules = list(filter(self._is_rule, found))
        if not panels:
            return self._without_panel(found, rules)

        in_use = {key for name in panels[0] for key in found[name]} | known
        panel = [n for n in found if n in panels[0] or found[n].keys() <= in_use]
        outside = [name for name in found if name not in panel]
        panel += [name for name in outside if name in rules and names.is_rule_name(name)]
        doubtful = [
            name
            for name in outside
            if name not in panel
            and (_count_in(found[name], in_use) or (name in rules and not self.classes))
            and not is_free_text(self.table[name])
        ]
        if doubtful:
            return SourceColumns(panel, doubtful, "has values that no other column has, unlike")
        # A source that seldom votes may know only some of the classes, so it sets no scale.
        busy = {n: found[n] for n in panel if 2 * found[n].total() > min(len(self.table), GLIMPSE)}
        wider = [] if self.classes else on_other_scales(busy, known)
        return SourceColumns(
            [n for n in panel if n not in wider], wider, "is on another scale than"
        )

    def _without_panel(self, found: Mapping[Any, LabelCounts], rules: list[Any]) -> SourceColumns:
        """No two columns choose among the same labels: there are only rules, or one source."""
        others = [name for name in found if name not in rules]
        varied = [n for n in others if len(found[n]) > 1 and not is_free_text(self.table[n])]
        varied = varied or list(filter(self._holds_scores, others))
        if len(rules) > 1:
            silent_too = [name for name in varied if self._abstains(name)]
            return SourceColumns(rules, silent_too, "has nothing in common with")
        single = [*varied, *rules] or [name for name in others if len(found[name]) == 1]
        named = self.table.named((*names.LABEL, *names.LABEL_OR_TEXT))
        single = [name for name in single if name in named] or single
        if len(single) > 1 and varied:
            return SourceColumns(single[:1], single[1:], "has nothing in common with")
        return SourceColumns(single)

    def _is_rule(self, name: Any) -> bool:
        return bool(self.of(name)) and not self._varies(name) and self._abstains(name)

    def _varies(self, name: Any) -> bool:
        return len(self.of(name) or ()) > 1 or self._holds_scores(name)

    def _holds_scores(self, name: Any) -> bool:
        """Whether it has different numbers, which count as one label."""
        return self.shares_with(name, [A_NUMBER]) and len(self.table[name].sample().distinct) > 1

    def _abstains(self, name: Any) -> bool:
        column, silent = self.table[name], {*SPECIAL, *self.abstain}
        return column.codes.min() < 0 or not silent.isdisjoint(class_keys(column.distinct[:100]))


def _is_measurement(key: Hashable) -> bool:
    """Whether it is a number finer than the quarter steps of a rating."""
    return isinstance(key, float) and key * 4 % 1 != 0


def _count_in(labels: LabelCounts, keys: Collection[Hashable]) -> int:
    return sum(count for key, count in labels.items() if key in keys)


def _groups(found: Mapping[Any, LabelCounts]) -> list[list[Any]]:
    """Columns joined by the labels that they share."""
    groups: list[tuple[set[Hashable], list[Any]]] = []
    for name, labels in found.items():
        touching = [group for group in groups if not group[0].isdisjoint(labels)]
        keys, members = touching[0] if touching else (set(), [])
        for other in touching[1:]:
            keys.update(other[0])
            members.extend(other[1])
            groups.remove(other)
        keys.update(labels)
        members.append(name)
        groups += [] if touching else [(keys, members)]
    return [members for _, members in groups]


def on_other_scales(panel: Mapping[Any, LabelCounts], known: set[Hashable]) -> list[Any]:
    """Columns whose numbers often lie far above those of the narrower half, or between steps."""
    sizes = [len(labels) for labels in panel.values() if len(labels) > 1]
    typical = median_low(sizes or [0])
    narrow = known.union(*(labels for labels in panel.values() if len(labels) <= typical))
    top = max((key for key in narrow if isinstance(key, int | float)), default=None)
    has_steps = any(not any(map(_is_measurement, labels)) for labels in panel.values())

    def is_wider(labels: LabelCounts) -> bool:
        above = [k for k in labels if isinstance(k, int | float) and top is not None and k > top]
        is_far = len(above) > 1 and max(above) >= 2 * (top or 0)
        between = filter(_is_measurement, labels) if has_steps else ()
        return 4 * _count_in(labels, {*between, *(above if is_far else ())}) > labels.total()

    return [name for name, labels in panel.items() if is_wider(labels)]
