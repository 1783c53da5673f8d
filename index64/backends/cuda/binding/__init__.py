"""Calls a built library from Python."""
