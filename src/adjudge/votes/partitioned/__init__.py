"""The reader for a table too large for memory, which is only ever seen a part at a time.

`sample` reads the table once, and draws the rows on which its schema is decided. `grouping` sees to
it that all the rows of an item are in one part. `read_partitions` then gives each part to the same
`raw_votes` as a table in memory, adds up the `totals`, settles the classes and the gold for the
whole, and encodes each part. `Parts` hides where the parts are kept.
"""

from adjudge.votes.partitioned.inputs import PartitionedVotes, read_partitions
from adjudge.votes.partitioned.parts import ItemKey, PartitionedTable, Parts

__all__ = ["ItemKey", "PartitionedTable", "PartitionedVotes", "Parts", "read_partitions"]
