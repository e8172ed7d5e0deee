"""Files and frames in, `Votes` out; columns in, files out. Knows no model."""

from adjudge.io.atomic import atomic_write, check_destination
from adjudge.io.costs import read_costs
from adjudge.io.load import (
    load_labels,
    load_parts,
    load_raw,
    load_votes,
    open_parts,
    paths_in,
    read,
)
from adjudge.io.write import check_table_destination, write_batches, write_table
from adjudge.votes.frames import to_frame
from adjudge.votes.options import ReadOptions

__all__ = [
    "ReadOptions",
    "atomic_write",
    "check_destination",
    "check_table_destination",
    "load_labels",
    "load_parts",
    "load_raw",
    "load_votes",
    "open_parts",
    "paths_in",
    "read",
    "read_costs",
    "to_frame",
    "write_batches",
    "write_table",
]
