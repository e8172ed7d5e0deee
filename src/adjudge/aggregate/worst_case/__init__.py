"""Rules that are safe however the mistakes of the sources are correlated."""
