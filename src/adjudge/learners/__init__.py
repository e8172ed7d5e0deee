"""Linear learners, and learning from partly labelled or shifted data."""
