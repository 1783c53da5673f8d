"""CUDA files, on a GPU or on the host."""
