"""Triton kernels on the host: the compiler's own IR, evaluated one program at a time."""
