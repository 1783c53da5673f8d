"""Expected values, one box of the output at a time.

They are computed with NumPy slices and copies, so they share no code with the kernels that they
judge, torch's included. Temporaries stay within a small multiple of the box.
"""
