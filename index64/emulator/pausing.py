"""Has the host runtime stop between parts of each launch, or at a deadline."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from index64.emulator.library import load_runtime

_Between = ctypes.CFUNCTYPE(ctypes.c_bool)


@contextmanager
def pausing(pauses: int, goes_on: Callable[[], bool]) -> Iterator[None]:
    errors: list[BaseException] = []

    def between() -> bool:
        try:
            with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
                return goes_on()
        except BaseException as error:  # ctypes would print it and carry on
            errors.append(error)
            return False

    pause, callback = load_runtime().index64_pause_launches, _Between(between)
    pause(ctypes.c_uint64(pauses), callback)
    try:
        yield
    finally:
        pause(ctypes.c_uint64(1), None)
    if errors:
        raise errors[0]


@contextmanager
def deadline(seconds: float) -> Iterator[Callable[[], bool]]:
    """Leaves out the blocks that have not begun in time. It gives what tells if any were."""
    runtime = load_runtime()
    runtime.index64_was_late.restype = ctypes.c_bool
    runtime.index64_set_deadline(ctypes.c_double(seconds))
    try:
        yield runtime.index64_was_late
    finally:
        runtime.index64_clear_deadline()
