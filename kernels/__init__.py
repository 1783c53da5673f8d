"""Reference kernels, CUDA on the CPU, and the build."""
