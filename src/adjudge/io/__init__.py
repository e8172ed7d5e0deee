"""Files become tables, and tables files. Nothing here knows a model."""
