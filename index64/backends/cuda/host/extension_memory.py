"""On the host, gives the tensors that an extension makes device memory that a probe can watch."""

import ctypes
from collections.abc import Callable, Sequence
from typing import Any

from index64.emulator.watched_torch import WatchedTorch

# As `index64_device_allocate` in binding/include/index64_torch_values.h takes them.
_STOP, _LAZY, _IN_USE = range(3)


class ExtensionMemory(WatchedTorch):  # type: ignore[no-untyped-call]
    def __init__(self, library: ctypes.CDLL) -> None:
        super().__init__()
        self._library = library

    def _with_allocator(self, use: int, func: Any, args: Sequence[Any], kwargs: Any) -> Any:
        self._library.index64_device_allocate(use)
        try:
            return func(*args, **kwargs)
        finally:
            self._library.index64_device_allocate(_STOP)

    def allocated(self, make: Callable[..., Any], args: Sequence[Any], kwargs: Any) -> Any:
        return self._with_allocator(_LAZY, make, args, kwargs)

    def evaluated(self, func: Any, args: Sequence[Any], kwargs: Any) -> Any:
        return self._with_allocator(_IN_USE, func, args, kwargs)
