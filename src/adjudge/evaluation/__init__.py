"""Mean human scores of systems and slices, from judges' votes and a few human answers."""
