"""The main job: votes in, labels and a certificate out."""
