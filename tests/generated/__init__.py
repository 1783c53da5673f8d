"""Kernels that a seed writes, each with a twin in which one integer is 32 bits wide."""
