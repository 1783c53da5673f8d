"""Guarded and folded memory, and what it holds before a launch."""
