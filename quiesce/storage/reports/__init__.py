"""Queries for operators, metrics and callers who wait."""
