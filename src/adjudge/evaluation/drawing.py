"""The design of an audit, as users declare it and as sheets record it."""

import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.audit.design import AuditDesign, AuditSample, Codes, Mask
from adjudge.errors import InputError
from adjudge.evaluation.scores import JudgeVotes, Scoring, check_group_count, detail, joint_codes
from adjudge.io import ReadOptions, load_raw
from adjudge.losses.base import Floats
from adjudge.votes import Purpose, RawVotes, hash_ids
from adjudge.votes.column import Column, as_values, typed
from adjudge.votes.gold import RawGold
from adjudge.votes.names import OF_REVIEW, WEIGHT, name_key
from adjudge.votes.options import as_list
from adjudge.votes.schema import ITEMS, SCORES
from adjudge.votes.spelling import SPECIAL, as_number, class_key
from adjudge.votes.wording import listing, quoted

UNSURE = "unsure"
NOT_RANDOM = 1e-3  # the most that a random sample may risk of being refused
_LEAST_UNIFORM = 10  # fewer answers may be the start of the uniform order by chance
_STRATA = ("stratum", "strata")
_NEW_AUDIT = "Give these answers the purpose 'learn', and draw an audit with `adjudge next`."


@dataclass(frozen=True)
class Plan:
    """How an audit is drawn, by the names of columns. With none, it is drawn uniformly.

    Attributes:
        by: So many items are drawn for each combination of these columns.
        paired_on: Values of this column are drawn, with all their items.
        chances: Items are drawn with chances in proportion to this column, or, given "unsure",
            to how unsure the judges are.
        seed: Fixes the draw.
    """

    by: tuple[str, ...] = ()
    paired_on: str | None = None
    chances: str | None = None
    seed: int = 0

    @classmethod
    def of(cls, by: Any, paired_on: Any, chances: Any, seed: int) -> "Plan":
        if chances is not None and (by is not None or paired_on is not None):
            raise InputError("An audit with `chances` has no strata or pairs. Leave one out.")
        # Whole prompts are balanced between the systems already.
        columns = tuple(map(str, as_list(by))) if paired_on is None else ()
        return cls(columns, _name(paired_on), _name(chances), int(seed))

    @classmethod
    def from_text(cls, text: Any) -> "Plan":
        try:
            plan = cls(**json.loads(text))
            return cls.of(plan.by or None, plan.paired_on, plan.chances, plan.seed)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"The gold's 'audit_design' is {quoted(text)}, which `adjudge next` did not write. "
                "Restore that column from the sheet."
            ) from error

    @property
    def is_uniform(self) -> bool:
        return self == Plan(seed=self.seed)

    @property
    def text(self) -> str:
        """What a sheet holds in its column 'audit_design'."""
        given = {key: value for key, value in asdict(self).items() if value or key == "seed"}
        return json.dumps(given)

    @property
    def phrase(self) -> str:
        if self.paired_on is not None:
            return f"those of randomly drawn values of {quoted(self.paired_on)}"
        if self.chances == UNSURE:
            return "drawn at random, with larger chances where the judges are unsure"
        if self.chances is not None:
            return f"drawn at random, with the chances in {quoted(self.chances)}"
        return f"a random sample within each {listing(self.by)}" if self.by else "a random sample"

    def design(self, raw: RawVotes) -> AuditDesign:
        items, details = raw.items, raw.details
        if self.paired_on is not None:
            prompts = detail(details, items, self.paired_on, "paired_on")
            # A prompt may have the same id as an item, and must not share its lot.
            lots = lots_of(prompts.distinct, self.seed + 2**33)
            return AuditDesign(lots, units=prompts.codes.astype(np.intp), seed=self.seed)
        # Each design has lots of its own. With shared ones, the items that one audit has taken
        # would bias the next: a small stratum would have no low lots left for a uniform draw.
        columns = [*map(name_key, self.by), self.chances and name_key(self.chances)]
        salt = 0 if self.is_uniform else 2**34 + zlib.crc32(json.dumps(columns).encode())
        design = AuditDesign(lots_of(items, self.seed + salt), seed=self.seed)
        if self.chances == UNSURE:
            return replace(design, weights=_unsure(raw))
        if self.chances is not None:
            return replace(design, weights=_positive_numbers(raw, self.chances))
        if not self.by:
            return design
        strata = joint_codes([detail(details, items, name, "by") for name in self.by], len(items))
        check_group_count(strata.max() + 1, "by")
        return replace(design, strata=strata)


@dataclass(frozen=True, eq=False)
class Drawn:
    """The answers as a sample, the plan that drew them, and notes on any that do not fit it.

    Attributes:
        shuffled: The rows are in random order, so the answers' places say nothing.
    """

    sample: AuditSample
    plan: Plan
    notes: tuple[str, ...] = ()
    shuffled: bool = False


def without_placeholders(gold: Any) -> Any:
    """In whole numbers that are aligned with the items, -1 is an unknown answer, as in `label`."""
    if not isinstance(gold, np.ndarray | list | tuple) or not len(gold):
        return gold
    cells = gold if isinstance(gold, np.ndarray) else typed(gold)
    is_coded = cells.dtype.kind == "i" and cells.min() == -1
    return np.where(cells == -1, np.nan, cells) if is_coded else gold


def draw(
    votes: Any, gold: Any, plan: Plan, n: int, options: ReadOptions, groups: Any = None
) -> tuple[RawVotes, Codes]:
    """The items, and the rows of the next `n` without gold that a plan draws.

    `groups` are the columns of the systems, which may be part of each id, as in `evaluate`.
    """
    form = SCORES if plan.chances == UNSURE else ITEMS
    of_item = [*as_list(groups), *columns_of(plan.by, plan.paired_on, plan.chances)]
    raw = load_raw(votes, without_placeholders(gold), options, form=form, of_item=of_item)
    answered = np.zeros(len(raw.items), dtype=bool)
    for part in map(_answered, raw.answers):
        answered[part.rows] = answered[part.unanswerable] = True
    return raw, plan.design(raw).upcoming(n, answered)


def columns_of(*options: Any) -> list[Any]:
    """The columns that some options of a design name."""
    return [name for option in options for name in as_list(option) if name != UNSURE]


def as_drawn(
    raw: RawVotes,
    answers: Floats,
    *,
    groups: Sequence[Any] = (),
    paired_on: Any = None,
    strata: Any = None,
    chances: Any = None,
    seed: int = 0,
    anytime: bool = False,
) -> Drawn:
    """Read back how the gold was drawn: from its sheet, from the options, or from its columns.

    Gold that says nothing is taken for a random sample within each of the `groups`, which a
    uniform sample is too, or for a sample of prompts if it consists of whole ones.
    """
    known, n = ~np.isnan(answers), len(answers)
    learns, unmarked, on_sheet = np.zeros((3, n), dtype=bool)
    texts, audits = set(), []
    anytime = anytime or any(part.is_growing for part in raw.answers)
    for part in map(_answered, raw.answers):
        assert part.rows is not None
        purposes = (
            np.full(len(part.rows), Purpose.EITHER) if part.purposes is None else part.purposes
        )
        learns[part.rows[purposes == Purpose.LEARN]] = True
        unmarked[part.rows[purposes == Purpose.EITHER]] = True
        audit = part.take(purposes != Purpose.LEARN)
        if (recorded := audit.design.get("auditdesign")) is not None and audit.rows is not None:
            texts |= set(as_values(recorded.distinct)) - {""}
            on_sheet[audit.rows[recorded.where(t != "" for t in as_values(recorded.distinct))]] = (
                True
            )
        elif len(audit.labels):
            audits.append(audit)
    plans = {Plan.from_text(text) for text in texts}
    if len({replace(plan, seed=0) if plan.by else plan for plan in plans}) > 1:
        raise InputError(
            f"The gold was drawn in different ways: {listing(sorted(texts))}. Give all but the "
            "last audit the purpose 'learn'."
        )
    plan = Plan.of(strata, None, chances, seed)
    if plans:
        plan = min(plans, key=lambda plan: plan.seed)
        # Answers from before a draw of prompts, or of unequal chances, are no part of it.
        learns |= known & ~on_sheet & (plan.paired_on is not None or plan.chances is not None)
    elif strata is None and chances is None:
        plan = _undeclared(raw, audits, known & ~learns, groups, paired_on, seed)
    design = plan.design(raw)
    stuck = np.concatenate([np.empty(0, np.intp), *(part.unanswerable for part in raw.answers)])
    if plan.by:
        is_drawn = (known | np.isin(np.arange(n), stuck)) & ~on_sheet
        design = _after_uniform_draw(design, lots_of(raw.items, seed), is_drawn, learns)
    for audit in audits:
        _check_design_columns(audit.take(~learns[audit.rows]), design)
    if not plans and design.weights is not None:
        design, certain = _independent_draws(design, known & ~learns, plan)
        # How many items such a draw takes is not fixed beforehand.
        learns, anytime = learns | (certain & known), True
    maybe_later = bool(learns.any() and (unmarked & ~learns).any())
    sample = AuditSample(design, answers, learns, maybe_later, anytime=anytime, unanswerable=stuck)
    return Drawn(sample, plan)


def _after_uniform_draw(
    design: AuditDesign, uniform: Floats, is_drawn: Mask, learns: Mask
) -> AuditDesign:
    """The design, where any uniform audit that came before it gives its first draws."""
    is_first = ~learns & (uniform < uniform[~is_drawn & ~learns].min(initial=1))
    if is_first.sum() < _LEAST_UNIFORM:
        return design
    return replace(design, lots=np.where(is_first, uniform * design.lots.min(), design.lots))


def checked(drawn: Drawn, raw: RawVotes, traits: Mapping[str, Floats], shuffled: bool) -> Drawn:
    """Without an audit, if the gold differs from the other items in its `traits` or its places."""
    drawn = replace(drawn, notes=(), shuffled=shuffled)
    sample, n = drawn.sample, len(raw.items)
    if sample.chosen.any() and (np.isnan(sample.answers) | sample.chosen).all():
        note = (
            "Nothing is certified, because all the gold is for learning. Draw an audit with "
            "`adjudge next --purpose audit`."
        )
        return replace(drawn, notes=(note,))
    if (gap := sample.gap()) is None:
        return drawn
    if sample.anytime or sample.design.weights is not None:
        note = (
            f"Item {quoted(raw.items[gap])} was drawn but has no answer, so the certified "
            "intervals cannot count those drawn after it. Follow the order of `adjudge next`, "
            "with the same votes and `seed`."
        )
        return replace(drawn, notes=(note,))
    ranks = {name: _coarse_ranks(values) for name, values in traits.items()}
    ranks |= {} if shuffled else {"their places in the table": np.arange(n, dtype=float)}
    samples = [sample, sample.as_if_drawn_first()] if sample.maybe_later else [sample]
    p_values = [one.imbalance(list(ranks.values())) for one in samples]
    worst = max(p_values, key=lambda found: found.min(initial=1))
    if worst.min(initial=1) * len(ranks) > NOT_RANDOM:
        return drawn
    trait = list(ranks)[worst.argmin()]
    order = " If the rows are in random order, say so with `shuffled`." if "places" in trait else ""
    note = (
        f"Nothing is certified, because the gold is not {drawn.plan.phrase}: its items differ "
        f"from the others in {trait}. {_NEW_AUDIT}{order}"
    )
    return replace(drawn, sample=sample.without_audit(), notes=(note,))


def _undeclared(
    raw: RawVotes,
    audits: list[RawGold],
    audited: Mask,
    groups: Sequence[Any],
    paired_on: Any,
    seed: int,
) -> Plan:
    """The plan of gold that comes from no sheet of ours."""
    columns = {name_key(name): name for name in raw.details}
    for key in {key for audit in audits for key in audit.design} & columns.keys() - {*OF_REVIEW}:
        if key in _STRATA:
            return Plan.of(columns[key], None, None, seed)
        if key not in WEIGHT:
            return Plan.of(None, None, columns[key], seed)
    plan = Plan.of(groups, None, None, seed)
    if paired_on is None:
        return plan
    prompts = detail(raw.details, raw.items, paired_on, "paired_on").codes
    strata = plan.design(raw).strata
    # Systems that no human has seen do not make a prompt incomplete.
    counts = True if strata is None else np.isin(strata, strata[audited])
    answered, missing = (np.bincount(prompts, rows) for rows in (audited, counts & ~audited))
    n_whole, n_partial = np.sum((answered > 1) & (missing == 0)), np.sum(answered * missing > 0)
    is_paired = not audited.any() or (n_partial <= 1 and n_whole > n_partial)
    return Plan.of(None, paired_on, None, seed) if is_paired else plan


def _check_design_columns(audit: RawGold, design: AuditDesign) -> None:
    """Strata, weights or chances in the gold must say no more than the design does."""
    assert audit.rows is not None
    strata = np.zeros_like(audit.rows) if design.strata is None else design.strata[audit.rows]
    columns = {key: column for key, column in audit.design.items() if key not in OF_REVIEW}
    for key, column in columns.items() if design.weights is None else ():
        if len(set(zip(strata.tolist(), column.codes.tolist(), strict=True))) > len(set(strata)):
            option = "strata" if key in (*_STRATA, *WEIGHT) else "chances"
            raise InputError(
                f"The column {quoted(key)} of {audit.origin} says that items had unequal chances "
                "of being checked, and a bound needs those of the unchecked items too. Put the "
                f"{option} of all the items in a column of the votes, and name it as `{option}`."
            )


def _independent_draws(design: AuditDesign, audited: Mask, plan: Plan) -> tuple[AuditDesign, Mask]:
    """A sample that took each item with its own chance, as the first draws of a weighted design.

    An item is taken if its lot falls below its chance, so lots are made up that agree with that.
    """
    chances = design.weights
    assert chances is not None
    expected, n = chances.sum(), audited.sum()
    if plan.chances == UNSURE or chances.max() > 1 or abs(n - expected) > 5 * expected**0.5 + 5:
        raise InputError(
            f"`chances` is {quoted(plan.chances)}, but the gold has no 'audit_design'. Use "
            "the sheet that `adjudge next` wrote, or name a column with the probability that each "
            f"item had of being checked, which must add up to about the {n:,} that were."
        )
    certain, chances = chances == 1, np.minimum(chances, 1 - 1e-9)
    lots = np.where(audited, design.lots * chances, chances + design.lots * (1 - chances))
    return replace(design, lots=np.minimum(lots, 1 - 1e-16), weights=-np.log1p(-chances)), certain


def _unsure(raw: RawVotes) -> Floats:
    """Half of an even chance, and half by the spread of the votes (Zrnic and Candès, 2024)."""
    keys = {class_key(value) for column in raw.columns for value in as_values(column.distinct)}
    if words := sorted(str(key) for key in keys - SPECIAL if not isinstance(key, int | float)):
        # With classes, the variance is the chance that two votes differ.
        panel = JudgeVotes.of(
            raw, Scoring({word: code - 1e6 for code, word in enumerate(words)}), None
        )
        same = joint_codes([Column(panel.rows), Column(panel.values)], len(panel.rows))
        share = np.bincount(same)[same] / np.bincount(panel.rows)[panel.rows]
        variance = 1 - panel.row_means(share)
    else:
        panel = JudgeVotes.of(raw, Scoring({}), None)
        mean = panel.row_means(panel.rescaled())
        variance = mean * (1 - mean)
    spread = np.sqrt(np.maximum(np.nan_to_num(variance, nan=0.25), 0))
    return np.round(0.5 + 0.5 * spread / (spread.mean() or 1), 6)


def _positive_numbers(raw: RawVotes, name: str) -> Floats:
    column = detail(raw.details, raw.items, name, "chances")
    numbers = np.array([as_number(value) for value in as_values(column.distinct)], float)
    if not (numbers > 0).all():
        raise InputError(
            f"The column {quoted(name)} has {quoted(column.distinct[(numbers > 0).argmin()])}. "
            "Give every item a chance above 0."
        )
    return numbers[column.codes]


def _coarse_ranks(values: Floats) -> Floats:
    """The mean rank of each value's band, of some 30 bands, which spares sorting them all."""
    marks = np.unique(np.sort(values[:: max(len(values) // 1000, 1)])[::30])
    bands = np.searchsorted(marks, values) + np.searchsorted(marks, values, "right")
    counts = np.bincount(bands)
    return (np.cumsum(counts) - counts / 2)[bands]


def _answered(part: RawGold) -> RawGold:
    return part.take(part.labels.codes >= 0)


def lots_of(ids: NDArray[Any], seed: int) -> Floats:
    """Uniform numbers on (0, 1), in the order in which every audit draws these ids."""
    return ((hash_ids(ids, seed) >> np.uint64(12)) + 0.5) / 2.0**52


def _name(column: Any) -> str | None:
    return None if column is None else str(column)
