"""The door for a table too large for memory, which is only ever seen a part at a time.

`survey` reads the table once and draws a specimen to decide the layout on. `arrange` brings the
rows of each item into one part. `admit_parts` takes a `Census`, settles the sources, classes and
gold for the whole, and encodes each part against them. `Parts` hides where the parts are kept.
"""

from adjudge.votes.partitioned.inputs import PartitionedVotes, admit_parts
from adjudge.votes.partitioned.parts import PartitionedTable, Parts

__all__ = ["PartitionedTable", "PartitionedVotes", "Parts", "admit_parts"]
