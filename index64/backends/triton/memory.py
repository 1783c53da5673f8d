"""Loads, stores and atomics, through the host runtime, which checks and records each lane."""

import ctypes
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch

from index64.backends.triton.elementwise import pointed
from index64.backends.triton.ir import Operation
from index64.backends.triton.numbers import (
    BITS,
    Array,
    decode,
    encode,
    is_float,
    stored_as,
    unsigned,
)
from index64.backends.triton.values import UNKNOWN, Ended, Losses, Value
from index64.emulator import regions
from index64.probe.tracer import Access, Kind, Limits, Sink

# As in emulator/runtime/lanes.cpp.
_MOVED, _MOVED_UNKNOWN, _ABANDONED, _OUTSIDE = range(4)
_ALL, _ZERO = Value(np.True_), Value(np.int64(0))
_UPDATES: dict[str, Callable[..., Array]] = {
    **{"add": np.add, "fadd": np.add, "max": np.maximum, "min": np.minimum},
    **{"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor},
    "umax": lambda a, b: np.maximum(a.astype(np.uint64), b.astype(np.uint64)),
    "umin": lambda a, b: np.minimum(a.astype(np.uint64), b.astype(np.uint64)),
    "exch": lambda old, new: new,
    "cas": lambda old, expected, new: np.where(old == expected, new, old),
}


@cache
def runtime() -> ctypes.CDLL:
    library, address, size = regions.runtime(), ctypes.c_void_p, ctypes.c_size_t
    access = ctypes.c_int64
    library.index64_lanes_move.argtypes = [address, address, size, size, address, access, address]
    library.index64_lanes_put.argtypes = [address, size, size, address]
    library.index64_lanes_enter.argtypes = [ctypes.c_int64, address]
    return library


@dataclass
class Tally:
    """What programs have done since the last harvest, in its words."""

    accesses: int = 0
    digest: int = 0
    atomics: int = 0
    skipped_rounds: bool = False
    inexact: bool = False
    guessed: bool = False
    counts: bool = False


def _flat(values: Array, shape: Sequence[int]) -> Array:
    flat = np.empty(shape, values.dtype)
    flat[...] = values
    return flat.ravel()


class Memory:
    def __init__(self, tensors: Sequence[torch.Tensor], losses: Losses, anywhere: bool) -> None:
        """`anywhere` is for a kernel that makes pointers of its own."""
        self.tally, self.limits, self.loads = Tally(), Limits(0, 2**63, 2**63, 2**63), 0
        # How many rounds of loops each one stands for in its counts.
        self.weight = 1
        self._losses = losses
        storages = [each.untyped_storage() for each in tensors]
        spans = [(e.data_ptr(), e.data_ptr() + e.nbytes()) for e in storages]
        self._unsigned = [s for s, e in zip(spans, tensors, strict=True) if not e.dtype.is_signed]
        spans = [each for each in spans if each[0]] + [(4096, 2**47)] * anywhere
        self._others = np.array([*spans, (0, 0)], np.int64)

    def _move(
        self, operation: Operation, pointer: Value, mask: Value, data: Array, access: Access
    ) -> tuple[Array, Array, bool]:
        """The addresses, the lanes that are on, and whether what they hold is known."""
        shape, losses = operation.operand_types[0].shape, self._losses
        on = _flat(losses.decided(mask, operation), shape)
        addresses = _flat(pointer.real, shape)
        if pointer.stamp == UNKNOWN and (mask.stamp == UNKNOWN or on.any()):
            raise Ended(Kind.NEEDS_DATA)
        if pointer.ideal is not None and on.any():
            region = runtime().index64_probe_find_region(int(_flat(pointer.ideal, shape)[on][0]))
            losses.reach(pointer, on.reshape(shape), Sink.ADDRESS, operation, region)
            # That is a fault already. From the right place, the program can show its others.
            addresses = _flat(pointer.ideal, shape)
        self.tally.guessed |= mask.stamp == UNKNOWN
        self.tally.accesses += len(on) // 8
        self.tally.digest += int(addresses.sum(where=on))
        arrays = addresses.ctypes.data, on.ctypes.data, len(on), data.itemsize, data.ctypes.data
        moved = runtime().index64_lanes_move(*arrays, access, self._others.ctypes.data)
        if moved >= _ABANDONED:
            raise Ended(Kind.WILD_ACCESS if moved == _OUTSIDE else None)
        return addresses, on, moved == _MOVED and mask.stamp != UNKNOWN

    def load(
        self, operation: Operation, pointer: Value, mask: Value = _ALL, other: Value = _ZERO
    ) -> list[Value]:
        kind, shape = operation.types[0]
        data = _flat(encode(kind, other.real), shape)
        *_, is_known = self._move(operation, pointer, mask, data, Access.READ)
        self.loads += 1
        stamp = max(self.loads if is_known else UNKNOWN, other.stamp)
        return [Value(decode(kind, data).reshape(shape), stamp)]

    def store(
        self, operation: Operation, pointer: Value, value: Value, mask: Value = _ALL
    ) -> list[Value]:
        kind, shape = operation.operand_types[1]
        data = _flat(encode(kind, value.real), shape)
        addresses, on, _ = self._move(operation, pointer, mask, data, Access.WRITE)
        self.tally.inexact |= UNKNOWN in (value.stamp, mask.stamp)
        self._judge_result(operation, kind, value.spread(shape).moved(np.ravel), addresses, on)
        return []

    def _judge_result(
        self, operation: Operation, kind: str, value: Value, addresses: Array, on: Array
    ) -> None:
        if value.ideal is None:
            return
        if is_float(kind):
            on = on & ~np.isclose(value.real, value.ideal, rtol=0.05, atol=0.01, equal_nan=True)
        elif any(start <= addresses[on][0] < end for start, end in self._unsigned if on.any()):
            on = on & (unsigned(kind, value.real) != value.ideal)
        self._losses.reach(value, on, Sink.VALUE, operation)

    def atomic(self, operation: Operation, pointer: Value, *operands: Value) -> list[Value]:
        name = "cas" if operation.name == "tt.atomic_cas" else operation.text.split(",")[0].strip()
        kind, shape = pointed(operation.operand_types[0].kind), operation.operand_types[0].shape
        given, mask = (operands, _ALL) if name == "cas" else (operands[:1], (*operands, _ALL)[1])
        data = _flat(np.zeros((), stored_as(kind)), shape)
        addresses, on, is_known = self._move(operation, pointer, mask, data, Access.ATOMIC)
        old, lanes = decode(kind, data), np.flatnonzero(on)
        values = [_flat(each.real, shape) for each in given]
        stamp = max(each.stamp for each in given)
        if counts := name == "add" and kind in BITS:
            self.tally.counts = True
            self.tally.atomics += int((addresses * (2 * values[0] + 1)).sum(where=on))
        places, first, group = np.unique(addresses[lanes], return_index=True, return_inverse=True)
        now = old[lanes][first]
        if name in ("add", "fadd"):
            old[lanes] += _before_each(values[0][lanes], group)
            values, turns = [np.zeros_like(now)], [(slice(None), slice(None))]
            np.add.at(values[0], group, _flat(given[0].real, shape)[lanes])
            values[0] *= self.limits.weight * self.weight if counts else 1
        else:
            rank = _before_each(np.ones(len(lanes), np.int64), group)
            turns = [(group[rank == n], lanes[rank == n]) for n in range(rank.max(initial=-1) + 1)]
        for at, lane in turns:
            if name not in ("add", "fadd"):
                old[lane] = now[at]
            both = [Value(each, stamp) for each in (now[at], *(e[lane] for e in values))]
            result = self._losses.computed(operation, kind, _UPDATES[name], both, counts)
            self._judge_result(operation, kind, result, places[at], np.ones(len(now[at]), bool))
            now[at] = result.real
        stored = np.ascontiguousarray(encode(kind, now))
        runtime().index64_lanes_put(places.ctypes.data, len(now), data.itemsize, stored.ctypes.data)
        self.loads += 1
        self.tally.inexact |= stamp == UNKNOWN
        # What it returns depends on the programs that went before.
        is_known &= not self.limits.sampled or self._losses.manner.steady or name != "add"
        return [Value(old.reshape(shape), self.loads if is_known else UNKNOWN)]


def _before_each(values: Array, group: Array) -> Array:
    """The sum of the earlier lanes that have the same address."""
    order = np.argsort(group, kind="stable")
    sums = np.cumsum(values[order]) - values[order]
    result = np.empty_like(values)
    result[order] = sums - sums[np.searchsorted(group[order], group[order])]
    return result
