"""Reads and rewrites C++ without compiling it."""
