"""The host runtime as a Tracer. tests/test_layouts.py holds these structures to the C++ ones."""

import ctypes
import math
import os
import sys
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from index64.emulator import regions
from index64.emulator.formulas import Elements, Formula
from index64.emulator.tiles.steps import RawOperation, RawOperationTable
from index64.memory.host_range import bytes_at
from index64.model.contents import Offsets
from index64.model.errors import Again
from index64.model.tensors import Values
from index64.model.verdict import original_file
from index64.probe.options import TraceOptions
from index64.probe.tracer import (
    ACCESS,
    BLOCK,
    LOSSES,
    REGION,
    START,
    Access,
    Arithmetic,
    Comparison,
    Event,
    Kind,
    Limits,
    NarrowOperation,
    Observed,
    OnLaunch,
    Sink,
    Site,
    Tracer,
)

# Gives the name that a language has for an integer type of so many bits, unsigned or not.
TypeNames = Callable[[int, bool], str]


class _Event(ctypes.Structure):
    _fields_ = (
        ("kind", ctypes.c_int32),
        ("line", ctypes.c_int32),
        ("block", ctypes.c_int64),
        ("region", ctypes.c_int64),
        ("offset", ctypes.c_int64),
        ("access", ctypes.c_int64),
        ("column", ctypes.c_int32),
        ("sink", ctypes.c_int32),
        ("sink_line", ctypes.c_int32),
        ("recovered", ctypes.c_bool),
        ("in_library", ctypes.c_bool),
        ("is_plain", ctypes.c_bool),
        ("is_forced", ctypes.c_bool),
        ("sign", ctypes.c_char),
        ("is_signed", ctypes.c_bool),
        ("is_unsigned", ctypes.c_bool),
        ("bits", ctypes.c_int32),
        ("operands", ctypes.c_uint8 * 32),
        ("file", ctypes.c_char * 1024),
        ("sink_file", ctypes.c_char * 1024),
        ("text", ctypes.c_char * 512),
    )


class _Observed(ctypes.Structure):
    _fields_ = (
        ("rows", ctypes.c_void_p),
        ("row_count", ctypes.c_size_t),
        ("events", ctypes.POINTER(_Event)),
        ("event_count", ctypes.c_size_t),
        ("accesses", ctypes.c_uint64),
        ("digest", ctypes.c_uint64),
        ("atomics", ctypes.c_uint64),
        *((name, ctypes.c_bool) for name in ("skipped_iterations", "inexact", "guessed", "counts")),
        ("needs_values", ctypes.c_bool),
        ("skipped_launches", ctypes.c_uint64),
        ("polled", ctypes.c_bool),
    )


class _TraceOptions(ctypes.Structure):
    _fields_ = (
        *(
            (name, ctypes.c_bool)
            for name in ("widened", "values", "has_uniform_data", "surveys", "launches_are_counted")
        ),
        ("most_launches", ctypes.c_uint64),
    )


class RawLimits(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_uint64) for name in Limits._fields[:-1]),
        ("sampled", ctypes.c_bool),
    )


class LaunchConfig(ctypes.Structure):
    _fields_ = (
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
    )  # and more that is not read


_Callback = ctypes.CFUNCTYPE(None, ctypes.POINTER(LaunchConfig))


def _arithmetic(raw: _Event, type_names: TypeNames) -> Arithmetic:
    halves = bytes(raw.operands)[:16], bytes(raw.operands)[16:]
    left, right = (int.from_bytes(each, "little", signed=True) for each in halves)
    if raw.kind == Kind.ROUNDING:
        return Arithmetic(None, left, None, "a float32, which holds 24 bits")
    name = f"{raw.bits} bits"
    if raw.is_signed or raw.is_unsigned:
        name = type_names(raw.bits, raw.is_unsigned)
    if raw.sign == b"\0":
        return Arithmetic(None, left, None, name)
    return Arithmetic(raw.sign.decode().replace("<", "<<"), left, right, name)


def _event(raw: _Event, type_names: TypeNames) -> Event:
    return Event(
        Kind(raw.kind),
        raw.block,
        f"{os.fsdecode(raw.file)}:{raw.line}" if raw.line else None,
        raw.text.decode(errors="replace"),
        raw.region,
        raw.offset,
        Access(raw.access),
        raw.column,
        Sink(raw.sink),
        f"{os.fsdecode(raw.sink_file)}:{raw.sink_line}" if raw.sink_line else None,
        raw.in_library,
        raw.recovered,
        _arithmetic(raw, type_names) if raw.kind in LOSSES else None,
        raw.is_plain,
        raw.is_forced,
    )


def _location(entry: RawOperation) -> str:
    return f"{os.fsdecode(entry.file)}:{entry.line}"


def c_type_name(bits: int, is_unsigned: bool) -> str:
    name = {64: "long", 32: "int", 16: "short"}.get(bits, "char")
    return f"unsigned {name}" if is_unsigned else name


class HostTracer(Tracer):
    def __init__(self, kernel: Any, type_names: TypeNames = c_type_name) -> None:
        self.kernel: Any = kernel
        self._runtime, self._type_names = regions.runtime(), type_names

    @contextmanager
    def watching(self, on_launch: OnLaunch, options: TraceOptions) -> Iterator[None]:
        errors: list[BaseException] = []

        def launched(config: "ctypes._Pointer[LaunchConfig]") -> None:
            try:
                if not errors:
                    on_launch(tuple(config[0].grid), math.prod(config[0].block))
            except BaseException as error:  # ctypes would print it and carry on
                errors.append(error)

        callback = _Callback(launched)
        self._periods: list[torch.Tensor] = []
        how = _TraceOptions(*(getattr(options, field[0]) for field in _TraceOptions._fields_))
        sites = "\n".join(["", *options.hash_sites, ""])
        self._runtime.index64_probe_begin(callback, ctypes.byref(how), os.fsencode(sites))
        try:
            yield
        finally:
            self._runtime.index64_probe_end()
            errors += regions.forget_computed()
            if errors and not isinstance(sys.exc_info()[1], Again):
                raise errors[0]

    def allocate(self, nbytes: int, period: torch.Tensor, writable: bool) -> torch.Tensor:
        self._periods.append(period)
        how = period.data_ptr(), period.nbytes, writable, period.dtype.is_signed
        if not (address := self._runtime.index64_probe_allocate(nbytes, *how)):
            raise MemoryError(f"no room for {nbytes:,} bytes of addresses")
        regions.noted(self.region_at(address)).period = period.nbytes
        return bytes_at(address, nbytes)

    def collect(self) -> Observed:
        raw = _Observed()
        self._runtime.index64_probe_collect(ctypes.byref(raw))
        rows = np.empty((raw.row_count, 5), dtype=np.int64)
        ctypes.memmove(rows.ctypes.data, raw.rows or 0, rows.nbytes)
        # The launcher's own operators have noted what they wrote.
        by_blocks = rows[(rows[:, ACCESS] != Access.READ) & (rows[:, BLOCK] >= 0)]
        for region in set(by_blocks[:, REGION].tolist()):
            if (noted := regions.noted(region)).formula or noted.period:
                noted.note_writes(by_blocks[by_blocks[:, REGION] == region, START:])
        events = [_event(each, self._type_names) for each in raw.events[: raw.event_count]]
        return Observed(rows, events, *(getattr(raw, field[0]) for field in raw._fields_[4:]))

    def run(self, first: int, count: int, thread: int, limits: Limits) -> None:
        self._runtime.index64_probe_run_blocks(
            first, count, thread, ctypes.byref(RawLimits(*limits))
        )

    def contents(self, region: int, start: int, stop: int) -> torch.Tensor:
        self._runtime.index64_probe_back(region, start, stop)
        return bytes_at(self._runtime.index64_probe_region_start(region) + start, stop - start)

    def region_at(self, address: int) -> int:
        return int(self._runtime.index64_probe_find_region(address))

    def region_bytes(self, region: int) -> int:
        return int(self._runtime.index64_probe_region_bytes(region))

    def region_itemsize(self, region: int) -> int:
        return int(self._runtime.index64_probe_itemsize(region))

    def region_line(self, region: int) -> str | None:
        line = ctypes.c_int()
        file = self._runtime.index64_probe_region_line(region, ctypes.byref(line))
        return f"{os.fsdecode(file)}:{line.value}" if line.value else None

    def compute(self, region: int, dtype: torch.dtype, values: Values) -> None:
        def at(position: torch.Tensor) -> Elements:
            return Elements(values(position.flatten()).to(dtype).view(position.shape))

        period, breaks = values.pieces if isinstance(values, Offsets) else (None, ())
        regions.compute(region, dtype, Formula(at, period, frozenset(breaks)))

    def region_is_indexed(self, region: int) -> bool:
        return bool(self._runtime.index64_probe_is_indexed(region) & 1)

    def is_in_library(self) -> bool:
        return bool(self._runtime.index64_probe_is_in_library() & 1)

    def library_regions(self) -> list[int]:
        found = ctypes.POINTER(ctypes.c_int)()
        count = self._runtime.index64_probe_library_regions(ctypes.byref(found))
        return [found[each] for each in range(count)]

    def know_only(self, region: int, known: NDArray[np.int64]) -> None:
        edges = np.ascontiguousarray(known)
        self._runtime.index64_probe_know_only(region, edges.ctypes.data, edges.size)

    def fill(self, region: int, start: int, stop: int, word: int, step: int = 0) -> None:
        self._runtime.index64_probe_fill(region, start, stop, word, step)
        regions.noted(region).note_fill(start, stop)

    def written(self, region: int) -> torch.Tensor:
        return bytes_at(self._runtime.index64_probe_region_start(region), self.region_bytes(region))

    def _tables(self) -> Iterator[list[Any]]:
        tables = ctypes.POINTER(ctypes.POINTER(RawOperationTable))()
        for number in range(self._runtime.index64_probe_operations(ctypes.byref(tables))):
            table = tables[number][0]
            yield table.operations[: table.count]

    def comparisons(self) -> Iterator[Comparison]:
        for entries in self._tables():
            sides = [each for each in entries if each.sign == b"="]
            for number, (left, right) in enumerate(zip(sides[::2], sides[1::2], strict=True)):
                if left.peak:
                    place = _location(left), left.column, number
                    yield Comparison(place, left.peak - 1, right.peak - 1)

    def operations(self) -> Iterator[NarrowOperation]:
        for entries in self._tables():
            for each in (e for e in entries if e.sign not in b"\0?="):
                guard = entries[each.guard] if each.guard >= 0 else None
                while guard and not guard.peak:
                    guard = entries[guard.guard] if guard.guard >= 0 else None
                yield NarrowOperation(
                    Site(_location(each), each.column, each.sign.decode(), each.bits),
                    each.peak - 1 if each.peak else None,
                    _location(guard) if guard and not each.peak else None,
                    bool(guard and guard.is_on_data),
                )

    def coverage(self) -> Set[str]:
        return {*map(original_file, self.kernel.sites), *self.kernel.switches}

    def backed_bytes(self) -> int:
        return int(self._runtime.index64_probe_backed_bytes())
