"""Outputs in the form that the user gave them."""

import json
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.losses.batches import positions
from adjudge.tasks.outputs.panel import Outputs
from adjudge.tasks.outputs.spans import unpacked
from adjudge.tasks.parsing.kinds import Kind
from adjudge.tasks.parsing.text import as_text
from adjudge.votes.column import objects


@dataclass(frozen=True, eq=False)
class ShownForm:
    """Turns codes back into labels, in the form that the votes had.

    Attributes:
        names: The user's label for each code.
        width: Where the outputs came as rows of numbers, how long those are.
        first_rank: The rank that such a row gives the first label.
    """

    kind: Kind
    names: list[Any]
    width: int | None = None
    first_rank: int = 0

    def labels(self, outputs: Outputs) -> NDArray[Any]:
        """A matrix, or a set or a list for each item."""
        if self.width is None:
            lists = self.lists(outputs)
            return objects(map(set, lists) if self.kind is Kind.SET else lists)
        ranking = self.kind is Kind.RANKING
        matrix = np.full((len(outputs), len(self.names)), -1 if ranking else 0)
        outputs = self._ordered(outputs)
        places = positions(outputs.lengths)
        matrix[outputs.owner, outputs.codes] = places + self.first_rank if ranking else 1
        return matrix

    def lists(self, outputs: Outputs) -> list[Any]:
        """The labels of each output: a ranking's best first."""
        ends = pairwise([0, *outputs.lengths.cumsum().tolist()])
        if self.kind is Kind.OTHER:
            return [outputs.values[start] if stop > start else None for start, stop in ends]
        words = objects(self.names)[self._ordered(outputs).codes].tolist()
        if self.kind is Kind.SPANS:
            words = list(zip(*(ends.tolist() for ends in unpacked(outputs)), words, strict=True))
        return [words[start:stop] for start, stop in ends]

    def texts(self, outputs: Outputs) -> NDArray[Any]:
        """Each output as a cell of a file. Only a set can be empty and still say something."""
        if self.kind is Kind.OTHER:
            return objects(
                one.tolist() if hasattr(one, "tolist") else one for one in self.lists(outputs)
            )
        if self.kind is Kind.SPANS:
            return objects(json.dumps(one, ensure_ascii=False) for one in self.lists(outputs))
        keys = list(map(tuple, self.lists(outputs)))
        texts = {
            key: as_text(key, self.kind) if key or self.kind is Kind.SET else None
            for key in set(keys)
        }
        return objects(map(texts.__getitem__, keys))

    def _ordered(self, outputs: Outputs) -> Outputs:
        if self.kind is not Kind.RANKING:
            return outputs
        order = np.lexsort((outputs.values, outputs.owner))
        return Outputs(outputs.codes[order], outputs.values[order], outputs.lengths)
