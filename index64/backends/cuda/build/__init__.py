"""Turns a file into a cached library."""
