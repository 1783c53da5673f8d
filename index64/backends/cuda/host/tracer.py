"""The host runtime as a Tracer. tests/test_layouts.py holds these structures to the C++ ones."""

import ctypes
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import torch

from index64.backends.cuda.build.library import load_runtime
from index64.backends.cuda.host.lines import is_users, line_of
from index64.memory.host_range import bytes_at
from index64.probe.tracer import NOTES, Access, Event, Harvest, Kind, OnLaunch

_QUALIFIERS = re.compile(r"(?<=does not fit in )(?:const |volatile )+")


class _Event(ctypes.Structure):
    _fields_ = (
        ("kind", ctypes.c_int32),
        ("line", ctypes.c_int32),
        ("block", ctypes.c_int64),
        ("region", ctypes.c_int64),
        ("offset", ctypes.c_int64),
        ("access", ctypes.c_int64),
        ("code_address", ctypes.c_uint64),
        ("file", ctypes.c_char * 1024),
        ("text", ctypes.c_char * 256),
    )


class _Harvest(ctypes.Structure):
    _fields_ = (
        ("rows", ctypes.c_void_p),
        ("row_count", ctypes.c_size_t),
        ("events", ctypes.POINTER(_Event)),
        ("event_count", ctypes.c_size_t),
        ("accesses", ctypes.c_uint64),
        ("loops_backwards", ctypes.c_bool),
    )


class LaunchConfig(ctypes.Structure):
    _fields_ = (
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
    )  # and more that is not read


_Callback = ctypes.CFUNCTYPE(None, ctypes.POINTER(LaunchConfig))


@cache
def _runtime() -> ctypes.CDLL:
    library = load_runtime()
    address, size, number = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int64
    library.index64_probe_allocate.argtypes = [size, address, size, ctypes.c_bool]
    library.index64_probe_allocate.restype = address
    library.index64_probe_find_region.argtypes = [address]
    library.index64_probe_region_bytes.restype = size
    library.index64_probe_back.argtypes = [ctypes.c_int, size, size]
    library.index64_probe_backed_bytes.restype = size
    library.index64_probe_run_blocks.argtypes = [number, number, ctypes.c_int, size, size]
    return library


def _event(raw: _Event) -> Event:
    file = raw.file.decode(errors="replace")
    location = f"{file}:{raw.line}" if raw.line else line_of(raw.code_address)
    text = _QUALIFIERS.sub("", raw.text.decode(errors="replace"))
    return Event(
        Kind(raw.kind), raw.block, location, text, raw.region, raw.offset, Access(raw.access)
    )


class HostTracer:
    def __init__(self, kernel: Callable[..., Any]) -> None:
        self.kernel = kernel
        self._runtime = runtime = _runtime()
        self.run = runtime.index64_probe_run_blocks
        self.region_at = runtime.index64_probe_find_region
        self.region_bytes = runtime.index64_probe_region_bytes
        self.back = runtime.index64_probe_back
        self.backed_bytes = runtime.index64_probe_backed_bytes

    @contextmanager
    def watching(self, on_launch: OnLaunch) -> Iterator[None]:
        errors: list[BaseException] = []

        def launched(config: "ctypes._Pointer[LaunchConfig]") -> None:
            try:
                if not errors:
                    on_launch(tuple(config[0].grid), math.prod(config[0].block))
            except BaseException as error:  # ctypes would print it and carry on
                errors.append(error)

        callback = _Callback(launched)
        self._periods: list[torch.Tensor] = []
        self._runtime.index64_probe_begin(callback)
        try:
            yield
        finally:
            self._runtime.index64_probe_end()
            if errors:
                raise errors[0]

    def allocate(self, nbytes: int, period: torch.Tensor, writable: bool) -> torch.Tensor:
        self._periods.append(period)
        allocate = self._runtime.index64_probe_allocate
        if not (address := allocate(nbytes, period.data_ptr(), period.nbytes, writable)):
            raise MemoryError(f"no room for {nbytes:,} bytes of addresses")
        return bytes_at(address, nbytes)

    def harvest(self) -> Harvest:
        raw = _Harvest()
        self._runtime.index64_probe_harvest(ctypes.byref(raw))
        rows = np.empty((raw.row_count, 5), dtype=np.int64)
        ctypes.memmove(rows.ctypes.data, raw.rows or 0, rows.nbytes)
        events = map(_event, raw.events[: raw.event_count])
        kept = [e for e in events if e.kind not in NOTES or is_users(e.location or "??")]
        return Harvest(rows, kept, raw.accesses, raw.loops_backwards)
