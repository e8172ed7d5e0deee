"""User ids and classes become integer codes here, once, at the door.

A table passes through four steps, which `parted` takes one by one for a table in parts:
`decide_layout` gives each column its role, `from_sheet` gathers the raw votes, `find_classes`
turns a `tally` of their values into a `Codebook`, and `encode` makes the table of codes.
"""

from adjudge.votes.align import align
from adjudge.votes.ballots import Ballots, from_sheet
from adjudge.votes.classes import find_classes, tally
from adjudge.votes.codebook import Codebook
from adjudge.votes.collect import collect_votes
from adjudge.votes.encode import encode
from adjudge.votes.frames import from_frame
from adjudge.votes.ids import find_ids, hash_ids
from adjudge.votes.layout import Layout, decide_layout
from adjudge.votes.model import Gold, Purpose, Votes
from adjudge.votes.options import ReadOptions
from adjudge.votes.sheet import Sheet
from adjudge.votes.table import DenseTable, SparseTable, Table

__all__ = [
    "Ballots",
    "Codebook",
    "DenseTable",
    "Gold",
    "Layout",
    "Purpose",
    "ReadOptions",
    "Sheet",
    "SparseTable",
    "Table",
    "Votes",
    "align",
    "collect_votes",
    "decide_layout",
    "encode",
    "find_classes",
    "find_ids",
    "from_frame",
    "from_sheet",
    "hash_ids",
    "tally",
]
