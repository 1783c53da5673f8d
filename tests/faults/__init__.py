"""Kernels with planted faults, and their operators. pytest does not collect these modules."""
