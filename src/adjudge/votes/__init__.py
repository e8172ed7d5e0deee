"""User ids and classes become integer codes here, once, at the door.

A table passes through four steps, which `door` takes at once and `parted` a part at a time:
`layout` gives each column its role, `ballots` gathers the raw votes, `settle` finds the classes and
places the gold, and `encode` makes the table of codes. After that, only `recast` changes codes.
"""

from adjudge.votes.align import align
from adjudge.votes.ballots import Ballots, from_sheet
from adjudge.votes.codebook import Codebook
from adjudge.votes.collect import collect_votes
from adjudge.votes.frames import from_frame
from adjudge.votes.ids import find_ids, hash_ids
from adjudge.votes.layout import Layout, decide_layout
from adjudge.votes.model import Gold, Purpose, Votes
from adjudge.votes.sheet import Sheet
from adjudge.votes.table import DenseTable, SparseTable, Table

__all__ = [
    "Ballots",
    "Codebook",
    "DenseTable",
    "Gold",
    "Layout",
    "Purpose",
    "Sheet",
    "SparseTable",
    "Table",
    "Votes",
    "align",
    "collect_votes",
    "decide_layout",
    "find_ids",
    "from_frame",
    "from_sheet",
    "hash_ids",
]
