"""Narrows each 64-bit integer of a kernel in turn, to show that its cases would notice."""
