"""Runs a cycle from its claim to its stored ending, and keeps a suspended workflow for the next."""
