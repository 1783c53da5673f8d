"""Folds memory page by page as it is touched, which takes the host runtime's signal handler."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager

from index64.emulator.library import load_runtime
from index64.memory.host_range import HostRange
from index64.model.errors import Index64Error


def is_ready() -> bool:
    """Tells whether memory can be folded lazily with no build."""
    return bool(load_runtime.cache_info().currsize)


@contextmanager
def folded_lazily(memory: HostRange, file: int, unit: int) -> Iterator[None]:
    runtime, start = load_runtime(), ctypes.c_void_p(memory.address)
    runtime.index64_fold_lazily.restype = ctypes.c_bool
    nbytes, period = ctypes.c_size_t(memory.nbytes), ctypes.c_size_t(unit)
    if not runtime.index64_fold_lazily(start, nbytes, file, period):
        raise Index64Error("a golden can read at most 64 large inputs")
    try:
        yield
    finally:
        runtime.index64_forget_fold(start)
