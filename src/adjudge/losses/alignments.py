"""The loss on alignments of two series, and the dynamic programmes over their paths.

An alignment is a 0/1 matrix that marks a path from the first cell to the last, by steps down,
right, or both. Inside, the cells of all the grids lie end to end, row by row.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from adjudge.errors import InputError
from adjudge.losses.base import Batch, Floats, Ints, Loss
from adjudge.losses.batches import chunks, groups, join, owners, rows_of, starts_of, totals, unjoin
from adjudge.losses.checks import require, same_sizes

_FORM = "a 0/1 matrix marking a path from corner to corner, by steps down, right or both"


@dataclass(frozen=True)
class Alignment(Loss):
    """The number of cells that are on only one of two paths.

    The belief is, for each item, a matrix of the chances that the path visits each cell.

    Args:
        largest: The most rows and columns that a grid can have. Only certificates need it.

    Examples:
        >>> Alignment().decode(np.array([[[1.0, 0.8], [0.1, 1.0]]]))
        array([[[1, 1],
                [0, 1]]])
    """

    largest: tuple[int, int] | None = None

    def embed(self, truth: Batch) -> Batch:
        return unjoin(*self._paths(truth), like=truth)

    def decode(self, belief: Batch) -> Batch:
        chances, shapes = _cells(belief, "a matrix of finite numbers")
        return unjoin(best_paths(2 * chances - 1, shapes).astype(np.intp), shapes, like=belief)

    def expected(self, decisions: Batch, belief: Batch) -> Floats:
        path, decided_shapes = self._paths(decisions)
        chances, shapes = _cells(belief, "a matrix of finite numbers")
        same_sizes(decided_shapes, shapes)
        return totals(path + (1 - 2 * path) * chances, shapes.prod(axis=1))

    @property
    def span(self) -> tuple[float, float]:
        if self.largest is None:
            raise InputError(
                "Longer series can be misaligned by more cells, so the loss has no limit. "
                "State the largest grid: Alignment(largest=(rows, columns))."
            )
        return 0.0, 2.0 * (sum(self.largest) - 3) if min(self.largest) > 1 else 0.0

    def _paths(self, batch: Batch) -> tuple[Floats, Ints]:
        cells, shapes = _cells(batch, _FORM)
        if self.largest:
            require(shapes <= self.largest, f"exceeds {self.largest}", "a greater `largest`")
        sizes = shapes.prod(axis=1)
        require(totals((cells != 0) & (cells != 1), sizes) == 0, "is not all 0 and 1", _FORM)
        starts, marked = starts_of(sizes), np.flatnonzero(cells)
        item = owners(sizes)[marked]
        down, right = np.diff(np.divmod(marked - starts[item], shapes[item, 1]), axis=1)
        jumps = (np.diff(item) == 0) & ((down > 1) | (right > 1) | (right < 0))
        whole = (cells[starts] == 1) & (cells[starts + sizes - 1] == 1)
        whole[item[1:][jumps]] = False
        require(whole, "is not a path", _FORM)
        return cells, shapes


def best_paths(scores: Floats, shapes: Ints) -> Floats:
    """The cells of the path with the greatest total score in each grid (time warping)."""
    path = np.zeros(len(scores))
    starts = starts_of(shapes.prod(axis=1))
    for items, _, table, _ in _tables(scores, shapes, np.maximum):
        (row, column), live = shapes[items].T, np.arange(len(items))
        while len(live):
            path[starts[items[live]] + (row - 1) * shapes[items[live], 1] + column - 1] = 1
            going = row + column > 2
            row, column, live = row[going], column[going], live[going]
            step = table[[row - 1, row - 1, row], [column - 1, column, column - 1], live].argmax(0)
            row, column = row - (step != 2), column - (step != 1)
    return path


def path_marginals(scores: Floats, shapes: Ints) -> tuple[Floats, Floats]:
    """The log of the sum of exp(score) over each grid's paths, and each cell's share of it."""

    def up_to_each_cell(scores: Floats, shapes: Ints) -> Floats:
        sums = np.empty(len(scores))
        for _, cells, table, inside in _tables(scores, shapes, np.logaddexp):
            sums[cells] = table[1:, 1:].transpose(2, 0, 1)[inside]
        return sums

    sizes = shapes.prod(axis=1)
    forward = up_to_each_cell(scores, shapes)
    backward = up_to_each_cell(scores[::-1], shapes[::-1])[::-1]
    log_partition = forward[sizes.cumsum() - 1]
    return log_partition, np.exp(forward + backward - scores - np.repeat(log_partition, sizes))


def _tables(
    scores: Floats, shapes: Ints, combine: np.ufunc
) -> Iterator[tuple[Ints, Ints, Floats, Batch]]:
    """Run the recursion on grids of similar shape, padded, an anti-diagonal at a time.

    Yields the items, their cells, the rows × columns × items table with a border before its first
    row and column, and the mask of the real cells.
    """
    sizes = shapes.prod(axis=1)
    for alike in groups(np.ceil(np.log2(shapes)).astype(np.intp)):
        n_rows, n_columns = shapes[alike].max(axis=0).tolist()
        for part in chunks(len(alike), n_rows * n_columns):
            items = alike[part]
            cells = rows_of(sizes, items)
            heights, widths = shapes[items].T[:, :, None, None]
            inside = (np.arange(n_rows)[:, None] < heights) & (np.arange(n_columns) < widths)
            table = np.full((n_rows + 1, n_columns + 1, len(items)), -np.inf)
            table[0, 0] = 0
            table[1:, 1:].transpose(2, 0, 1)[inside] = scores[cells]
            for diagonal in range(2, n_rows + n_columns + 1):
                row = np.arange(max(1, diagonal - n_columns), min(n_rows, diagonal - 1) + 1)
                column = diagonal - row
                straight = combine(table[row - 1, column], table[row, column - 1])
                table[row, column] += combine(straight, table[row - 1, column - 1])
            yield items, cells, table, inside


def _cells(batch: Batch, form: str) -> tuple[Floats, Ints]:
    cells, shapes = join(batch, 2, form)
    require(shapes > 0, "has no cells", form)
    require(totals(~np.isfinite(cells), shapes.prod(axis=1)) == 0, "is not finite", form)
    return cells, shapes
