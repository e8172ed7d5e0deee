"""User ids and classes become integer codes here, once, at the door.

A table passes through four steps, which `door` takes at once and `parted` a part at a time:
`layout` gives each column its role, `ballots` gathers the raw votes, `settle` finds the classes and
places the gold, and `encode` makes the table of codes. After that, only `recast` changes codes.
"""

from adjudge.votes.align import align
from adjudge.votes.codebook import Codebook
from adjudge.votes.collect import collect_votes
from adjudge.votes.frames import from_frame
from adjudge.votes.ids import find_ids, hash_ids
from adjudge.votes.model import Gold, Purpose, Votes
from adjudge.votes.raw import RawVotes, raw_votes
from adjudge.votes.raw_table import RawTable
from adjudge.votes.schema import Schema, resolve_schema
from adjudge.votes.table import DenseTable, SparseTable, Table

__all__ = [
    "Codebook",
    "DenseTable",
    "Gold",
    "Purpose",
    "RawTable",
    "RawVotes",
    "Schema",
    "SparseTable",
    "Table",
    "Votes",
    "align",
    "collect_votes",
    "find_ids",
    "from_frame",
    "hash_ids",
    "raw_votes",
    "resolve_schema",
]
