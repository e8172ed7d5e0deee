"""User ids and classes become integer codes here, once, at the door."""

from adjudge.votes.model import Gold, Purpose, Votes
from adjudge.votes.table import DenseTable, SparseTable, Table

__all__ = ["DenseTable", "Gold", "Purpose", "SparseTable", "Table", "Votes"]
