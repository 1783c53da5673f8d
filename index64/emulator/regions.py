"""A probe's memory, as the host runtime keeps it."""

import ctypes
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch

from index64.emulator.library import load_runtime
from index64.memory.host_range import bytes_at
from index64.model.tensors import Values
from index64.probe import intervals
from index64.probe.tracer import Access

_Compute = ctypes.CFUNCTYPE(None, ctypes.c_size_t, ctypes.c_size_t)
_PAGE = 4096
_callbacks: list[object] = []
_errors: list[BaseException] = []


@cache
def runtime() -> ctypes.CDLL:
    library = load_runtime()
    address, size, number = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int64
    library.index64_probe_allocate.argtypes = [size, address, size, ctypes.c_bool, ctypes.c_bool]
    library.index64_probe_region_line.restype = ctypes.c_char_p
    library.index64_probe_allocate.restype = address
    library.index64_probe_find_region.argtypes = [address]
    library.index64_probe_region_bytes.restype = ctypes.c_int64
    library.index64_probe_back.argtypes = [ctypes.c_int, size, size]
    library.index64_probe_backed_bytes.restype = size
    library.index64_probe_run_blocks.argtypes = [number, number, ctypes.c_int, address]
    library.index64_probe_region_start.restype = address
    library.index64_probe_fill.argtypes = [ctypes.c_int, size, size, *[ctypes.c_uint64] * 2]
    library.index64_probe_know_only.argtypes = [ctypes.c_int, address, size]
    library.index64_probe_declare.argtypes = [ctypes.c_int, size, ctypes.c_bool]
    library.index64_probe_note.argtypes = [ctypes.c_int, size, size, number]
    library.index64_probe_knows.argtypes = [ctypes.c_int, size, size]
    library.index64_probe_knows.restype = library.index64_probe_is_writable.restype = ctypes.c_bool
    library.index64_probe_malloc.argtypes, library.index64_probe_malloc.restype = [size], address
    return library


def compute(region: int, dtype: torch.dtype, values: Values) -> None:
    start, size = runtime().index64_probe_region_start(region), dtype.itemsize

    def write(first: int, stop: int) -> None:
        try:
            with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction(), torch.no_grad():
                page = bytes_at(start + first, stop - first).view(dtype)
                page.copy_(values(torch.arange(first // size, stop // size)))
        except BaseException as error:  # ctypes would print it and carry on
            _errors.append(error)

    _callbacks.append(_Compute(write))
    runtime().index64_probe_compute(region, _callbacks[-1])


def forget_computed() -> list[BaseException]:
    """When a probe ends. It gives what was raised meanwhile."""
    raised = _errors[:]
    del _callbacks[:], _errors[:]
    return raised


@dataclass(frozen=True)
class Span:
    """The bytes of a region from a tensor's first element to the end of its last."""

    region: int
    start: int
    stop: int

    @classmethod
    def of(cls, tensor: torch.Tensor) -> "Span | None":
        """None outside a probe, and for memory that it does not watch."""
        if tensor.layout != torch.strided or tensor.is_meta or not tensor.numel():
            return None
        if (region := runtime().index64_probe_find_region(tensor.data_ptr())) < 0:
            return None
        start = tensor.data_ptr() - runtime().index64_probe_region_start(region)
        steps = zip(tensor.shape, tensor.stride(), strict=True)
        last = sum((size - 1) * stride for size, stride in steps)
        return cls(region, start, start + (last + 1) * tensor.element_size())

    @property
    def nbytes(self) -> int:
        return self.stop - self.start

    @property
    def is_known(self) -> bool:
        return bool(runtime().index64_probe_knows(self.region, self.start, self.stop))

    @property
    def is_writable(self) -> bool:
        return bool(runtime().index64_probe_is_writable(self.region))

    def back(self, elements: torch.Tensor | None = None, itemsize: int = 1) -> None:
        """All of it, or the pages of these elements."""
        if elements is None:
            runtime().index64_probe_back(self.region, self.start, self.stop)
            return
        pages = np.unique(((self.start + elements * itemsize) // _PAGE).numpy())
        for first, past in intervals.merged(np.c_[pages, pages + 1]).tolist():
            runtime().index64_probe_back(self.region, first * _PAGE, (past - 1) * _PAGE + 1)

    def declare(self, dtype: torch.dtype) -> None:
        runtime().index64_probe_declare(self.region, dtype.itemsize, dtype.is_signed)

    def note(self, access: Access) -> None:
        runtime().index64_probe_note(self.region, self.start, self.stop, access)

    def fill(self, element: bytes) -> None:
        word = int.from_bytes(element * (8 // len(element)), "little")
        runtime().index64_probe_fill(self.region, self.start, self.stop, word, 0)
        self.note(Access.WRITE)
