"""Deleting: what has outlived its retention, what an operator names, and what release 1.0 leaves behind."""
