"""A probe's memory, as the host runtime keeps it."""

import ctypes
import os
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from index64.emulator.formulas import Formula, Loss
from index64.emulator.library import load_runtime
from index64.memory.host_range import bytes_at
from index64.probe import intervals
from index64.probe.tracer import Access

_Compute = ctypes.CFUNCTYPE(None, ctypes.c_size_t, ctypes.c_size_t)
_PAGE = 4096
_callbacks: list[object] = []
_errors: list[BaseException] = []
_MOST_BREAKS = 4096


@dataclass
class Noted:
    """Holds what is known of all of a region's contents, with no look at them."""

    # As a Formula has these, but in bytes.
    period: int | None = None
    breaks: set[int] = field(default_factory=set)
    # It holds until something writes to the region.
    formula: Formula | None = None
    dtype: torch.dtype | None = None

    def note_writes(self, edges: ArrayLike) -> None:
        self.formula = None
        self.breaks.update(np.ravel(edges)[: _MOST_BREAKS + 1].tolist())
        if len(self.breaks) > _MOST_BREAKS:
            self.period, self.breaks = None, set()

    def note_fill(self, start: int, stop: int) -> None:
        self.period = self.period or 8
        self.note_writes((start, stop))


_noted = defaultdict[int, Noted](Noted)
noted = _noted.__getitem__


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
    library.index64_probe_judge_read.argtypes = [ctypes.c_int, size, size]
    loss: list[Any] = [ctypes.c_char_p, ctypes.c_int, ctypes.c_char, number, number]
    library.index64_probe_note_loss.argtypes = [*loss, address, size, address, size]
    return library


def note_loss(loss: Loss, wrong: tuple[torch.Tensor, torch.Tensor] | None = None) -> None:
    """Gives shadows to the elements in `wrong`, from their ideals. With none it is a result."""
    page, ideal = wrong or (torch.empty(0), torch.empty(0))
    place = os.fsencode(loss.file), loss.line, ord(loss.sign or "\0"), loss.left, loss.right
    where = page.data_ptr(), page.element_size(), ideal.data_ptr(), len(page)
    runtime().index64_probe_note_loss(*place, *where)


def compute(region: int, dtype: torch.dtype, formula: Formula) -> None:
    """Makes each page of the region follow the formula when it is next touched."""
    start, size = runtime().index64_probe_region_start(region), dtype.itemsize

    def write(first: int, stop: int) -> None:
        try:
            with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction(), torch.no_grad():
                page = bytes_at(start + first, stop - first).view(dtype)
                found = formula.at(torch.arange(first // size, stop // size))
                page.copy_(found.actual)
                if found.loss:
                    note_loss(found.loss, (page, found.best.contiguous()))
        except BaseException as error:  # ctypes would print it and carry on
            _errors.append(error)

    _callbacks.append(_Compute(write))
    runtime().index64_probe_compute(region, _callbacks[-1])
    breaks = {each * size for each in formula.breaks}
    _noted[region] = Noted(formula.period and formula.period * size, breaks, formula, dtype)


def forget_computed() -> list[BaseException]:
    """Forgets all formulas as a probe ends, and returns what they have raised meanwhile."""
    raised = _errors[:]
    del _callbacks[:], _errors[:]
    _noted.clear()
    return raised


@dataclass(frozen=True)
class Span:
    """The bytes of a region from a tensor's first element to the end of its last."""

    region: int
    start: int
    stop: int

    @classmethod
    def of(cls, tensor: torch.Tensor) -> "Span | None":
        """Returns the tensor's span, or None outside a probe and for memory that it does
        not watch.
        """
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
        """Gives real pages to the whole span, or only to these elements."""
        if elements is None:
            runtime().index64_probe_back(self.region, self.start, self.stop)
            return
        pages = (self.start + elements.numpy() * itemsize) // _PAGE
        # Neighbours mostly share a page, and dropping those first spares a long sort.
        pages = np.unique(pages[np.diff(pages, prepend=-1) != 0])
        for first, past in intervals.merged(np.c_[pages, pages + 1]).tolist():
            runtime().index64_probe_back(self.region, first * _PAGE, (past - 1) * _PAGE + 1)

    def read_by_launcher(self) -> None:
        """Backs all of it. An element that has lost bits cannot be followed from here on."""
        self.back()
        runtime().index64_probe_judge_read(self.region, self.start, self.stop)

    def as_tensor(self, dtype: torch.dtype) -> torch.Tensor:
        if not (nbytes := self.nbytes - self.nbytes % dtype.itemsize):
            return torch.empty(0, dtype=dtype)
        start = runtime().index64_probe_region_start(self.region) + self.start
        return bytes_at(start, nbytes).view(dtype)

    def declare(self, dtype: torch.dtype) -> None:
        runtime().index64_probe_declare(self.region, dtype.itemsize, dtype.is_signed)

    def note(self, access: Access) -> None:
        runtime().index64_probe_note(self.region, self.start, self.stop, access)
        if access != Access.READ:
            noted(self.region).note_writes((self.start, self.stop))

    def fill(self, element: bytes) -> None:
        word = int.from_bytes(element * (8 // len(element)), "little")
        runtime().index64_probe_fill(self.region, self.start, self.stop, word, 0)
        noted(self.region).note_fill(self.start, self.stop)
        self.note(Access.WRITE)
