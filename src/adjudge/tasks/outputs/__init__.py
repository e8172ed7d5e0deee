"""Votes for sets, rankings and sequences, whose parts are plain class votes."""
