"""Checks that GPU kernels stay right when a tensor passes 2^31 or 2^32 elements."""
