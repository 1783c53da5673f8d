"""Compiles both halves of a CUDA file for the host. ninja runs this, so it imports no package."""
