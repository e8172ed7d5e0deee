"""A fitted model of sets, rankings or sequences."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.arrays import Floats
from adjudge.tasks.outputs.panel import Outputs, Panel
from adjudge.tasks.outputs.rankings import Rankings
from adjudge.tasks.outputs.sequences import Sequences
from adjudge.tasks.outputs.sets import Sets
from adjudge.tasks.outputs.space import Space
from adjudge.tasks.outputs.whole import Wholes
from adjudge.tasks.parsing.kinds import Kind, kind_of

SPACES: dict[Kind, type[Space]] = {
    Kind.SET: Sets,
    Kind.RANKING: Rankings,
    Kind.SEQUENCE: Sequences,
    Kind.OTHER: Wholes,
}
_CHUNK_VOTES = 500_000


@dataclass(frozen=True, eq=False)
class OutputDecisions:
    """An output for each item, and the loss that the model expects of it."""

    outputs: Outputs
    risk: Floats


@dataclass(frozen=True, eq=False)
class OutputFitted:
    """All that is needed to label new items.

    Attributes:
        sources: The name of each source.
        classes: The labels or tags that decisions may hold.
        drift_reference: The votes on a sample of the items that it was fitted on.
        method: The name of the method.
    """

    sources: NDArray[Any]
    classes: NDArray[Any]
    decider: Any
    drift_reference: Panel
    method: str
    n_features: ClassVar[int] = 0

    @property
    def loss(self) -> Any:
        return self.decider.loss

    @property
    def kind(self) -> Kind:
        return kind_of(self.loss)

    def decide(self, panel: Panel) -> OutputDecisions:
        """The output with the least expected loss for each item."""
        outputs, risks = zip(*map(self.decider.decide, self._chunks(panel)), strict=True)
        return OutputDecisions(Outputs.joined(outputs), np.concatenate(risks))

    def predict_proba(self, panel: Panel) -> Floats:
        """For sets, items × labels probabilities; for sequences, voted tokens × tags."""
        return np.concatenate([self.decider.proba(chunk) for chunk in self._chunks(panel)])

    def validate(self) -> None:
        """Fail now if the parts of a loaded model do not fit together."""
        seen, votes = self.drift_reference, self.drift_reference.votes
        sizes = seen.sizes.sum(), len(seen.voters), votes.lengths.sum(), seen.n_sources
        if sizes != (len(votes), len(votes), len(votes.codes), len(self.sources)):
            raise ValueError("The stored votes do not add up.")
        if votes.codes.max(initial=-1) >= len(self.classes):
            raise ValueError("A vote names no label.")
        self.decide(seen.take(np.arange(min(len(seen), 20))))

    def _chunks(self, panel: Panel) -> Any:
        return panel.chunks(SPACES[self.kind].work(panel), _CHUNK_VOTES)
