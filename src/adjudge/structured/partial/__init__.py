"""Learning from sets of possible answers, through the infimum loss.

A decision is charged its least loss over the set (Cabannes, Rudi and Bach, 2020). That recovers
the truth wherever it is the only output common to all the sets that occur there.
"""

from adjudge.structured.partial.forms import AnyOf, Before, PartialLabels, possible_classes
from adjudge.structured.partial.reading import read_partial

__all__ = ["AnyOf", "Before", "PartialLabels", "possible_classes", "read_partial"]
