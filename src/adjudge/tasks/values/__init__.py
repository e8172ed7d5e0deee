"""Answers that are one value from no list: numbers, and open answers."""
