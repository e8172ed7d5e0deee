"""The follow-up questions that any result can answer. Each is worked out when it is asked."""

from functools import cached_property
from typing import Any

import numpy as np

from adjudge.audit import Acceptance
from adjudge.diagnostics import dropping, mistakes
from adjudge.diagnostics.ablation import SourceAblation
from adjudge.diagnostics.accuracy import Columns
from adjudge.diagnostics.explanation import Explanation, explain
from adjudge.diagnostics.suspects import suspect_gold
from adjudge.errors import InputError
from adjudge.io import to_frame
from adjudge.io.atomic import PathLike
from adjudge.labelling.findings import Findings
from adjudge.votes import Votes


class Questions:
    """Methods for a result that has `findings` and an `acceptance`."""

    findings: Findings
    acceptance: Acceptance | None

    @cached_property
    def ablation(self) -> SourceAblation:
        return SourceAblation(self.findings)

    def confusions(self, per_source: int = 3) -> Any:
        """A frame of each source's commonest mistakes, as estimated.

        `source` gives `vote` where the answer is `true` in this `share` of all its votes, and at
        this `rate` among its votes on that class.

        Args:
            per_source: The most rows for any one source.
        """
        if not isinstance(per_source, int | np.integer) or per_source < 1:
            raise InputError(f"`per_source` is {per_source!r}. Give a whole number, 1 or more.")
        return self._frame(mistakes.confusions(self.ablation, per_source))

    def look_alikes(self) -> Any:
        """A frame of the pairs of sources that err together, the most alike first.

        `correlation` is that of their votes among items of one class: 0 for independent sources
        and 1 for copies. `agreement` is how often they vote alike.
        """
        return self._frame(mistakes.look_alikes(self.ablation))

    def drop_each(self) -> Any:
        """A frame of what would change without each source, the others being kept, as estimated.

        It uses all the gold: to drop sources because of it, you need a new audit.
        """
        return self._frame(dropping.effects(self.ablation))

    def fewest_sources(self, tolerance: float | None = None) -> dropping.FewestSources:
        """Search for the smallest set of sources that is estimated to do about as well as all.

        It uses all the gold: to certify the labels from those sources, you need a new audit.

        Args:
            tolerance: How far the share of wrong labels, or the mean cost, may rise. By default a
                hundredth of the span of the costs, or a tenth of what the votes gain if less.
        """
        return dropping.fewest(self.ablation, tolerance)

    def explain(self, item: Any) -> Explanation:
        """Why an item got its label: each vote, and what would happen without it.

        Args:
            item: The item's id.
        """
        return explain(self.findings, item, self._search)

    def suspect_gold(self) -> Any:
        """A frame of the learning gold that looks wrong to models that have not seen it.

        Audit gold is never listed, and its answers play no part: to correct only where the model
        disagrees would bias the certificate.
        """
        return self._frame(suspect_gold(self.findings))

    def report(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write one self-contained page on the labels, never over an input.

        Args:
            path: A name that ends in .html.
            overwrite: Replace a file other than a report that adjudge wrote.
        """
        from adjudge.diagnostics.reporting import write_report

        write_report(
            path, self.ablation, self.acceptance, getattr(self, "decided", None), overwrite
        )

    def _search(self, item: Any) -> Votes | None:
        """A table with an item that the excerpt lacks. In memory, it lacks none."""
        return None

    def _frame(self, columns: Columns) -> Any:
        return to_frame(columns, self.findings.votes.library)
