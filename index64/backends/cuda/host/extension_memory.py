"""On the host, makes an extension's tensors say that they are on the GPU, in watched memory.

Only while C++ holds a tensor does it say so. Each of torch's operators sees it on the CPU.
"""

import ctypes
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes

from index64.emulator.interception import on_the_host, tensors_in
from index64.emulator.watched_torch import WatchedTorch

# As `index64_device_allocate` in torch_api.cpp takes them.
_STOP, _LAZY, _IN_USE = range(3)


def _python_keys_enabled() -> AbstractContextManager[None]:
    core: Any = torch._C
    keys, excluded = core.DispatchKey, core._dispatch_tls_local_exclude_set()
    excluded = excluded.remove(keys.Python).remove(keys.PythonTLSSnapshot)
    guard: AbstractContextManager[None] = core._ForceDispatchKeyGuard(
        core._dispatch_tls_local_include_set(), excluded
    )
    return guard


class ExtensionMemory(WatchedTorch):  # type: ignore[no-untyped-call]
    def __init__(self, library: ctypes.CDLL) -> None:
        super().__init__()
        self._library = library

    def place(self, tensors: Iterable[torch.Tensor], on_gpu: bool) -> None:
        for each in tensors:
            if not each.is_meta:
                self._library.index64_device_place(ctypes.c_void_p(each._cdata), on_gpu)

    @contextmanager
    def on_gpu(self, arguments: Sequence[torch.Tensor]) -> Iterator[None]:
        """Makes these tensors tell C++ that they are on the GPU, for as long as the
        context lasts.
        """
        self.place(arguments, True)
        self._library.index64_device_swap_guard()
        try:
            # A scan has switched its own modes off, and with them the key by which this one works.
            with _disable_current_modes(), _python_keys_enabled(), self:
                yield
        finally:
            self._library.index64_device_swap_guard()
            self.place(arguments, False)

    def run(self, func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        given, device = tensors_in(args, kwargs), kwargs.get("device")
        moved = [each for each in given if each.is_cuda]
        is_for_gpu = bool(moved) if device is None else device.type == "cuda"
        self.place(moved, False)
        try:
            result = super().run(func, args, on_the_host(kwargs))
        finally:
            self.place(moved, True)
        if is_for_gpu:
            self.place((e for e in tensors_in(result) if all(e is not old for old in given)), True)
        return result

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
