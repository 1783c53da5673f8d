"""Turns faults into a patch, and checks that patch in a copy of the project."""
