"""The main job for sets, rankings, sequences and the outputs of any other loss."""
