"""From raw cells to sets, rankings and sequences, and back to the form that they came in."""
