"""The reference kernels."""
