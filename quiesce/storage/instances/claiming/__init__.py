"""Choosing the instances that a node takes, and marking them as its own."""
