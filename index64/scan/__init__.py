"""Turns the calls that a project's tests make into entries of its project file."""
