"""Compiles C++ through torch.utils.cpp_extension.load, and keeps the results in a cache."""
