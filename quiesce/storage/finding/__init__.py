"""Searches that walk a chosen index, and what a bulk action would do with their matches."""
