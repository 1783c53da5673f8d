"""Operators, tensors, sizes and results. It imports nothing else of ours."""
