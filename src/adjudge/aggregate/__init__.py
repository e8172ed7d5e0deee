"""Votes become beliefs."""
