"""One writer for each format. Each takes a path and batches of columns."""
