"""Users' ids and classes become integer codes here, once.

A table passes through four steps, which `inputs` takes at once and `partitioned` a partition at a
time. `conventions` gives each column its role in a `Schema`, and `raw` gathers the votes. For
classes, `settle` then finds the classes and places the gold, and `encode` makes the table of codes.
"""

from adjudge.votes.align import align
from adjudge.votes.codebook import Codebook
from adjudge.votes.collect import collect_votes
from adjudge.votes.frames import from_frame
from adjudge.votes.ids import find_ids, hash_ids
from adjudge.votes.model import Gold, Purpose, Votes
from adjudge.votes.raw import RawVotes
from adjudge.votes.raw_table import RawTable
from adjudge.votes.table import DenseTable, SparseTable, Table

__all__ = [
    "Codebook",
    "DenseTable",
    "Gold",
    "Purpose",
    "RawTable",
    "RawVotes",
    "SparseTable",
    "Table",
    "Votes",
    "align",
    "collect_votes",
    "find_ids",
    "from_frame",
    "hash_ids",
]
