"""CUDA on the CPU: stand-in headers, the runtime, and its tracer."""
