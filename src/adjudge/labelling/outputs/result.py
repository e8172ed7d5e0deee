"""What `label` returns for sets, rankings, sequences and other outputs."""

from dataclasses import dataclass
from typing import Any, NoReturn

from adjudge.io.atomic import PathLike
from adjudge.labelling.outputs.labels import NotOffered, OutputLabels
from adjudge.labelling.result import Result
from adjudge.tasks.parsing.kinds import Kind


@dataclass(frozen=True, eq=False, repr=False)
class OutputResult(OutputLabels, Result):
    """A `Result` whose labels are whole outputs."""

    findings: Any  # OutputFindings

    @property
    def model(self) -> Any:
        self._require_own_kind("A model for new items")
        return super().model

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        self._require_own_kind("A model for new items")
        super().save(path, overwrite=overwrite)

    def class_bounds(self) -> Any:
        """For sets, a frame of each label's precision and recall, with limits from the audit."""
        if self._kind is not Kind.SET:
            raise NotOffered(f"Bounds by class are for classes and sets, not {self._kind.value}s.")
        return self._frame(self.findings.class_bounds(range(len(self.classes))))

    def report(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write one self-contained HTML page on the labels, never over an input."""
        from adjudge.labelling.outputs.reporting import write_report

        self._require_own_kind("The report")
        write_report(path, self, overwrite)

    @property
    def ablation(self) -> NoReturn:
        raise NotOffered(
            f"That is for plain classes, and under this `loss` the labels are {self._kind.value}s."
        )

    def explain(self, item: Any) -> Any:
        return self.ablation

    def suspect_gold(self) -> Any:
        return self.ablation

    def _require_own_kind(self, subject: str) -> None:
        if self._kind is Kind.OTHER:
            raise NotOffered(
                f"{subject} is for classes, sets, rankings and sequences under adjudge's own "
                f"losses, not for {type(self.fitted.loss).__name__}."
            )

    def _table(self) -> dict[str, Any]:
        accepted = {} if self.acceptance is None else {"accepted": self.accepted[self._item_of_row]}
        return OutputLabels._table(self) | accepted
