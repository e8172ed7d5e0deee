"""The result of `evaluate`: a leaderboard, and the questions that can be put to it."""

import math
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.stats import rankdata

from adjudge.audit.inputs import alpha_of
from adjudge.errors import InputError
from adjudge.evaluation import judges, pairs
from adjudge.evaluation.agreement import Humans
from adjudge.evaluation.comparison import Comparison, Difference, Verdict
from adjudge.evaluation.drawing import Drawn, checked
from adjudge.evaluation.engine import Engine, likely
from adjudge.evaluation.scores import Codes, Columns, Groups, group_text
from adjudge.evaluation.table import Graded, Scale
from adjudge.io import atomic_write, to_frame
from adjudge.io.atomic import PathLike
from adjudge.losses.base import Floats
from adjudge.report.notebook import Displayed, Preview
from adjudge.votes import find_ids
from adjudge.votes.column import Column, as_values, objects, typed
from adjudge.votes.gold import RawGold
from adjudge.votes.matching import locate
from adjudge.votes.wording import counted, listing, quoted


@dataclass(frozen=True, eq=False, repr=False)
class Leaderboard(Displayed):
    """The mean that humans would give each group, over all its rows.

    Each figure is worked out when it is first asked for.

    Attributes:
        scale: The humans' scale.
        confidence: The chance with which each certified interval holds on its own.
        lower_is_better: Whether the lowest mean ranks first.
        new_prompts: Whether the likely figures are for other prompts like these.
    """

    graded: Graded
    humans: Humans
    drawn: Drawn
    scale: Scale
    confidence: float = 0.95
    lower_is_better: bool = False
    new_prompts: bool = False

    def to_frame(self) -> Any:
        """A row for each group, the best first, in the votes' frame library or else in pandas.

        `estimate`, `likely_low` and `likely_high` come from the model, as do `best_rank` and
        `worst_rank`. `low` and `high` are certified. `judges` is the judges' uncorrected figure.
        Pairs add each system's Bradley–Terry `strength`, with a likely interval.
        """
        return to_frame(self.columns, self.graded.raw.library)

    def slices(self) -> Any:
        """A row for each group in each slice, with its ranks among the groups in that slice."""
        return to_frame(self.slice_columns, self.graded.raw.library)

    def judges(self) -> Any:
        """A row for each judge, with its `mean` vote and its `correlation` with the humans.

        With several answers for an item, `against_others` is its correlation in the place of one
        human, to compare with `human_agreement`, and `stands_in` is the share of the humans whom
        it can replace. For pairs, `position_bias` is how much more often than it should it prefers
        the output that it sees first, and `consistency` how often its two orders agree.
        """
        return to_frame(self.judge_columns, self.graded.raw.library)

    def difference(self, first: Any, second: Any) -> Difference:
        """The first group's mean minus the second's."""
        return self._comparison.difference(*self._two(first, second), self._judges_figures)

    def head_to_head(self, first: Any, second: Any) -> dict[str, float]:
        """For pairs: the first system's win rate where it met the second, as in `to_frame`."""
        (a, b), members = self._two(first, second), self.graded.groups.members
        met = sparse.csr_array(members[[a]] * abs(members[[b]]))
        if not met.nnz:
            raise InputError(f"{quoted(first)} and {quoted(second)} are in no pair together.")
        group = Groups({}, met)
        figures = self._figures(group, self._engine.draws(group))
        return {name: column.item() for name, column in figures.items()}

    @cached_property
    def verdict(self) -> Verdict:
        """Which group is the best. The claim allows for all the comparisons together."""
        groups, leader = self.graded.groups, self._order[0]
        if not self.n_gold:
            return self._without_answers
        if len(groups) == 1:
            row = {name: column[0] for name, column in self.columns.items()}
            kind, ends = ("certified", "") if self.is_certified else ("likely", "likely_")
            interval = self.scale.interval(row[f"{ends}low"], row[f"{ends}high"])
            mean = f"Humans would give about {self.scale.text(row['estimate'])}"
            return Verdict(f"{mean} ({kind}: {interval}).", settled=self.is_certified)
        rivals = self._order[1:]
        claim = f"the best of the {len(groups):,}"
        claim = f"better than {groups.name(rivals[0])}" if len(rivals) == 1 else claim
        # Whichever group is wrongly called the best, it has passed one test that it should not.
        return self._comparison.test(leader, rivals, 0.0, self._alpha / len(groups), claim)

    def no_worse(self, first: Any, second: Any, margin: float = 0.0) -> Verdict:
        """Whether the first group is no worse than the second, but for `margin` on the scale."""
        span = self.scale.span if self.scale.is_known else math.inf
        if not 0 <= margin < span:
            hint = ", such as 0.02 for two points" if self.scale.is_share else ""
            raise InputError(
                f"`margin` is {margin!r}. Give a number from 0 up to the length of the scale{hint}."
            )
        a, b = self._two(first, second)
        claim = f"at most {self.scale.gap(margin, 'up')} worse" if margin else "no worse"
        if not self.n_gold:
            return self._without_answers
        claim = f"{claim} than {self.graded.groups.name(b)}"
        return self._comparison.test(
            a, np.array([b]), margin + 1e-9 * self.scale.span, self._alpha, claim
        )

    def next_items(self, n: int = 100, groups: Iterable[Any] | None = None) -> NDArray[Any]:
        """The ids of the next `n` items that the audit's design draws, in the order to check them.

        A paired design may add a few to complete a prompt. With `groups`, such as a verdict's
        contenders, only their items are drawn. This fits nothing, so it is quick.
        """
        if not isinstance(n, int | np.integer) or n < 1:
            raise InputError(f"`n` is {n!r}. Give the number of items to check, 1 or more.")
        return self.graded.raw.items[self.next_rows(n, groups)]

    def next_rows(self, n: int, groups: Iterable[Any] | None = None) -> Codes:
        sample, everyone, among = self.drawn.sample, self.graded.groups, None
        if groups is not None:
            among = abs(everyone.members[[everyone.find(key) for key in groups]]).sum(axis=0) > 0
        return sample.design.upcoming(n, sample.is_drawn, among)

    def with_answers(self, answers: Mapping[Any, Any]) -> "Leaderboard":
        """The leaderboard with more answers to the items of `next_items`, without reading again.

        Looking at certified figures after each answer needs `anytime=True`.
        """
        raw, ids = self.graded.raw, typed(list(answers))
        if ((rows := find_ids(ids, raw.items)) < 0).any():
            raise InputError(f"The votes have no item {listing(ids[rows < 0], 3, 'or')}.")
        more = RawGold(Column(objects(answers.values())), "the new answers", rows=rows)
        board = self.with_gold(more)
        drawn = checked(board.drawn, board.graded.raw, board.graded.traits, self.drawn.shuffled)
        return replace(board, drawn=drawn)

    def with_gold(self, more: RawGold) -> "Leaderboard":
        """As `with_answers`, for rows that `next_rows` drew. That they are random is not tested."""
        raw = self.graded.raw
        more = locate(more.without_cannot_tell(), raw.items)[0]
        graded = replace(self.graded, raw=replace(raw, answers=(*raw.answers, more)))
        known = (self.scale.low, self.scale.high) if self.scale.is_known else None
        humans, scale = graded.humans(known)
        sample = replace(
            self.drawn.sample,
            answers=humans.row_means(len(raw.items)),
            two_valued=humans.two_valued and scale.is_share,
            unanswerable=np.append(self.drawn.sample.unanswerable, more.unanswerable),
        )
        drawn = replace(self.drawn, sample=sample)
        return replace(self, graded=graded, humans=humans, drawn=drawn, scale=scale)

    def report(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the leaderboard, the slices and the judges as one web page."""
        from adjudge.diagnostics.reporting import check_report_destination
        from adjudge.report.page import template  # Jinja2 loads slowly

        check_report_destination(path, overwrite=overwrite)
        page = template("leaderboard.html").render(board=self)
        with atomic_write(path, kind="report", overwrite=overwrite) as draft:
            draft.write_text(page, encoding="utf-8", errors="backslashreplace")

    @property
    def design(self) -> str:
        """What the column 'audit_design' of a sheet must hold for the items of `next_items`."""
        return self.drawn.plan.text

    @property
    def n_gold(self) -> int:
        """How many items have a human answer."""
        return len(self._engine.answered)

    @property
    def is_certified(self) -> bool:
        """Whether there are certified intervals, which need a known scale and a random audit."""
        return self.scale.is_known and bool(self.drawn.sample.is_audited.any())

    @property
    def human_agreement(self) -> float:
        """The correlation of one human with the others on the same items, or NaN."""
        return self.humans.ceiling

    @property
    def ceiling(self) -> str:
        """A sentence on `human_agreement`, or "" if no item has several answers."""
        if math.isnan(self.human_agreement):
            return ""
        return (
            f"On the {counted(self.humans.n_shared, 'item')} with several answers, one human has a "
            f"correlation of {self.human_agreement:.2f} with the others. A judge that reaches "
            "this in a human's place is as good as one."
        )

    @property
    def assumption(self) -> str:
        """What the intervals are about, and what the certified ones rest on."""
        rows = "other prompts like these" if self.new_prompts else "the rows of this table"
        likely = f"Likely intervals are a model's estimates, for {rows}."
        if not self.is_certified:
            return likely if self.n_gold else ""
        ends = self.scale.low, self.scale.high
        values = "is {:g} or {:g}" if self.drawn.sample.two_valued else "is from {:g} to {:g}"
        ever, once = ", however often you look", ""
        if not self.drawn.sample.anytime:
            ever = ""
            once = "" if self.verdict.settled else " To keep adding answers, use `anytime`."
        return (
            f"{likely} Each certified interval holds on its own, for the rows of this table, with "
            f"{100 * self.confidence:g}% confidence{ever}, if the audited items are "
            f"{self.drawn.plan.phrase}, and every item's answer {values.format(*ends)}.{once}"
        )

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What was left out, why anything is uncertified, and where judges and humans disagree."""
        graded = self.graded
        notes = [*graded.raw.notes, *graded.panel.notes, *self._judged[1], *self.drawn.notes]
        if len(others := graded.not_positive) > 1:
            notes.append(f"The human answers {listing(others, 8)} all count as 0.")
        if n_stuck := len(self.drawn.sample.unanswerable):
            notes.append(
                f"Nobody could tell the answer to {counted(n_stuck, 'audited item')}. Each "
                "certified figure takes the answers that are worst for it."
            )
        if not self.scale.is_known:
            notes.append(
                "Nothing is certified without the ends of the humans' scale. Give them as `scale`."
            )
        if graded.scoring.sides and (n_leagues := pairs.n_leagues(graded.groups)) > 1:
            notes.append(
                f"The systems fall into {n_leagues} sets that never meet, so there are no "
                "strengths, and win rates can be compared only within a set."
            )
        elif "strength" in self.columns and self.n_gold:
            strongest = self._order[(self._sign * self.columns["strength"]).argmax()]
            if strongest != self._order[0]:
                notes.append(
                    f"Allowing for whom each system met, {graded.groups.name(strongest)} is "
                    "likely the best. The verdict is about win rates."
                )
        return (*notes, *self.partings)

    @cached_property
    def partings(self) -> list[str]:
        """A sentence for each group whose own human answers contradict the judges."""
        if not self.n_gold:
            return []
        gaps = self.scale.value(self._draws.mean(axis=0)) - self._judges_figures
        return judges.partings(self.graded, self._engine, self.scale, gaps)

    @cached_property
    def columns(self) -> Columns:
        """The columns of `to_frame`."""
        groups = self.graded.groups
        columns = {**groups.names, **self._figures(groups, self._draws), **self._ranks(self._draws)}
        if self.graded.scoring.sides and self.n_gold and pairs.n_leagues(groups) == 1:
            strengths = likely(pairs.strengths(groups, self._draws), self._alpha)
            columns |= zip(("strength", "strength_low", "strength_high"), strengths, strict=True)
        return {name: column[self._order] for name, column in columns.items()}

    @cached_property
    def slice_columns(self) -> Columns:
        """The columns of `slices`."""
        if self.graded.cells is None:
            raise InputError("There are no slices. Name their column as `slices`.")
        cells, parents = self.graded.cells
        draws, slices = self._engine.draws(cells), Column([*cells.names.values()][-1]).codes
        ranks = {name: np.zeros(len(cells), int) for name in ("best_rank", "worst_rank")}
        for code in range(slices.max() + 1):
            for name, found in self._ranks(draws[:, slices == code]).items():
                ranks[name][slices == code] = found
        order = np.lexsort((np.argsort(self._order)[parents], slices))
        columns = {**cells.names, **self._figures(cells, draws), **ranks}
        return {name: column[order] for name, column in columns.items()}

    @cached_property
    def judge_columns(self) -> Columns:
        """The columns of `judges`. Of a crowd, only the sources with the most votes are listed."""
        return judges.figures(self.graded, self.humans, self.scale)

    def slice_contrasts(self) -> list[tuple[Any, Columns, str]]:
        """Each slice with its rows and any likely leader, starting where the groups differ most."""
        columns, names = self.slice_columns, list(self.graded.groups.names)
        slices, found = Column(columns[self.graded.roles[-1]]), []
        for code, value in enumerate(as_values(slices.distinct)):
            part = {name: column[slices.codes == code] for name, column in columns.items()}
            leaders = np.flatnonzero(part["best_rank"] == 1)
            who = quoted(group_text(tuple(part[name][leaders[0]] for name in names)))
            is_clear = len(leaders) == 1 < len(part["best_rank"])
            found.append((value, part, f"{who} is likely the best here." if is_clear else ""))
        return sorted(found, key=lambda one: -np.ptp(one[1]["estimate"]))

    def disagreements(self, n: int = 10) -> Columns:
        """The answered items on which the humans are furthest from what the votes predict."""
        return judges.disagreements(self.graded, self._engine, self.scale, n)

    def _preview(self) -> Preview:
        return Preview("\n".join([self.verdict.statement, *self.notes]), self.columns)

    def __repr__(self) -> str:
        scale, c = self.scale, self.columns
        lines = [
            f"{group_text(self.graded.groups.keys[group])}: {scale.text(c['estimate'][at])} "
            f"(likely {scale.interval(c['likely_low'][at], c['likely_high'][at])}; "
            f"certified {scale.interval(c['low'][at], c['high'][at])})"
            for at, group in enumerate(self._order[:20])
        ]
        return "\n".join([self.verdict.statement, *lines, *self.notes])

    @cached_property
    def _judged(self) -> tuple[Floats, list[str]]:
        return self.graded.judged(self.scale)

    @cached_property
    def _engine(self) -> Engine:
        graded, seed = self.graded, self.drawn.plan.seed
        sample, judged = self.drawn.sample, self._judged[0]
        return Engine(graded.predictors, judged, sample, self.new_prompts, graded.prompts, seed)

    @cached_property
    def _draws(self) -> Floats:
        return self._engine.draws(self.graded.groups)

    @cached_property
    def _comparison(self) -> Comparison:
        return Comparison(
            self._engine,
            self.graded.groups,
            self._draws,
            self.scale,
            self.confidence,
            self.lower_is_better,
            self.is_certified,
        )

    @cached_property
    def _judges_figures(self) -> Floats:
        return self.scale.value(self.graded.groups.means(self._engine.judged))

    @cached_property
    def _order(self) -> Codes:
        means = self._draws.mean(axis=0) if self.n_gold else self._judges_figures
        return np.argsort(-self._sign * means, kind="stable")

    @property
    def _alpha(self) -> float:
        return alpha_of(self.confidence)

    @property
    def _sign(self) -> int:
        return -1 if self.lower_is_better else 1

    @property
    def _without_answers(self) -> Verdict:
        by = () if self.graded.scoring.sides else self.graded.groups.names
        flags = " ".join(f"--by {shlex.quote(name)}" for name in by) or "--purpose audit"
        return Verdict(
            "Without human answers, there is only the judges' uncorrected figure. Have people "
            f"grade about 200 items, which `adjudge next {flags} -n 200` draws.",
            more_answers=200,
            contenders=tuple(self.graded.groups.keys),
        )

    def _two(self, first: Any, second: Any) -> tuple[int, int]:
        a, b = map(self.graded.groups.find, (first, second))
        if a == b:
            raise InputError(f"{quoted(first)} is named twice. Name two different groups.")
        return a, b

    def _figures(self, groups: Groups, draws: Floats) -> Columns:
        engine, certified = self._engine, np.full((len(groups), 2), np.nan)
        for group in range(len(groups)) if self.is_certified else ():
            certified[group] = engine.interval(groups, group, self._alpha)
        names = "estimate", "likely_low", "likely_high", "low", "high", "judges"
        shares = *likely(draws, self._alpha), *certified.T, groups.means(engine.judged)
        return {
            **dict(zip(names, map(self.scale.value, shares), strict=True)),
            "n_items": groups.sizes,
            "n_gold": np.diff(groups.members[:, engine.answered].indptr),
        }

    def _ranks(self, draws: Floats) -> Columns:
        """The likely range of each group's rank. Groups that tie share the better rank."""
        k = draws.shape[1]
        ranks = rankdata(-self._sign * draws, "min", axis=1) if self.n_gold else [[1] * k, [k] * k]
        best = np.quantile(ranks, self._alpha / 2, axis=0, method="lower")
        worst = np.quantile(ranks, 1 - self._alpha / 2, axis=0, method="higher")
        return {"best_rank": best.astype(int), "worst_rank": worst.astype(int)}
