"""Decisions and known answers become certificates. Nothing here knows a model."""
