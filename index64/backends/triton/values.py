"""Values, each beside what it would be if no bits had been lost, and the record of those losses."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from index64.backends.triton.ir import Operation
from index64.backends.triton.numbers import BITS, Array, fitted, is_float
from index64.probe.tracer import Arithmetic, Event, Kind, Manner, Sink

# The `stamp` of what rests on data that no sampled block produced.
UNKNOWN = sys.maxsize
_LANE_BITS = 24
_SIGNS = {"arith.addi": "+", "arith.subi": "-", "arith.muli": "*", "arith.shli": "<<"}
_SIGNS |= {"scf.for": "+", "tt.atomic_rmw": "+"}


class Value(NamedTuple):
    """Its arrays are scalars, or have its rank and broadcast to its shape."""

    real: Array
    # The number of the latest load that it rests on.
    stamp: int = 0
    ideal: Array = None
    # For each lane that differs from the ideal: its loss, and its lane there.
    origin: Array = None

    def moved(self, move: Callable[[Array], Array]) -> "Value":
        if self.ideal is None:
            return Value(move(self.real), self.stamp)
        real, ideal, origin = map(move, np.broadcast_arrays(self.real, self.ideal, self.origin))
        return Value(real, self.stamp, ideal, origin)

    def spread(self, shape: Sequence[int]) -> "Value":
        return self.moved(lambda each: np.broadcast_to(each, shape))

    @property
    def best(self) -> Array:
        return self.real if self.ideal is None else self.ideal


def joined(parts: Sequence[Value], join: Callable[[list[Array]], Array]) -> Value:
    real, stamp = join([each.real for each in parts]), max(each.stamp for each in parts)
    if all(each.ideal is None for each in parts):
        return Value(real, stamp)
    origins = [np.zeros(e.real.shape, np.int64) if e.ideal is None else e.origin for e in parts]
    return Value(real, stamp, join([each.best for each in parts]), join(origins))


class Ended(Exception):
    """The program cannot go on. It has no kind if the runtime has told why."""

    def __init__(self, kind: Kind | None, text: str = "") -> None:
        self.kind, self.text, self.location = kind, text, ""


class _Loss(NamedTuple):
    operation: Operation
    kind: str
    operands: Sequence[Array]

    def event(self, block: int, lane: int) -> Event:
        operation, numbers = self.operation, [each.flat[lane].item() for each in self.operands]
        if is_float(self.kind):
            kind, text = Kind.ROUNDING, Arithmetic(None, int(numbers[-1]), None, self.kind)
        elif sign := _SIGNS.get(operation.name):
            kind = Kind.SIGNED_OVERFLOW
            text = Arithmetic(sign, numbers[0], numbers[1], f"int{BITS[self.kind]}")
        else:
            kind, text = (
                Kind.NARROWING,
                Arithmetic(None, numbers[-1], None, f"int{BITS[self.kind]}"),
            )
        return Event(kind, block, operation.location, arithmetic=text, column=operation.column)


class Losses:
    """Of one launch. With no manner, none is looked for."""

    def __init__(self, manner: Manner | None) -> None:
        self.manner, self.block = manner or Manner(), 0
        self.events: list[Event] = []
        self._is_looking = manner is not None
        self._losses: list[_Loss] = []
        self._told: set[tuple[Operation, Sink]] = set()

    def enter(self, block: int) -> None:
        self.block = block
        self._losses.clear()

    def computed(
        self,
        operation: Operation,
        kind: str,
        function: Callable[..., Array],
        operands: Sequence[Value],
        may_lose: bool = False,
    ) -> Value:
        """`function` is exact: its result is then fitted to the type."""
        exact = function(*[each.real for each in operands])
        real, stamp = fitted(kind, exact), max([each.stamp for each in operands])
        shadowed = [each for each in operands if each.ideal is not None]
        lost = exact != real if may_lose else np.False_
        if may_lose and is_float(kind):
            lost = lost & (exact % 1 == 0) & (abs(exact) < 2**53)
        if not (shadowed or (may_lose and lost.any())) or stamp == UNKNOWN or not self._is_looking:
            return Value(real, stamp)
        if f"{operation.location}:{operation.column}" in self.manner.on_purpose:
            return Value(real, stamp)
        ideal: Array = np.where(lost, exact, real)
        origin: Array = np.int64(0)
        if lost.any():
            numbers = np.broadcast_arrays(*(each.real for each in operands), exact)
            lanes = np.arange(lost.size).reshape(lost.shape)
            self._losses.append(_Loss(operation, kind, numbers))
            origin = (len(self._losses) - 1 << _LANE_BITS) + lanes
            self.reach(Value(real, 0, ideal, origin), lost, Sink.NO_SINK)
        if shadowed:
            wide = (e.best.astype(float) if e.best.dtype.kind == "f" else e.best for e in operands)
            anew = function(*wide)
            # The last one has the blame. A loss that has been reported must not hide another.
            shadowed.sort(key=self._is_reported)
            for each in reversed(shadowed):
                follows = (each.ideal != each.real) & (lost | (anew != exact))
                ideal = np.where(follows, anew.astype(ideal.dtype), ideal)
                origin = np.where(follows, each.origin, origin)
        real, ideal, origin = np.broadcast_arrays(real, ideal, origin)
        differs = ((ideal != real) & (real == real)).any()
        return Value(real, stamp, ideal, origin) if differs else Value(real, stamp)

    def _is_reported(self, value: Value) -> bool:
        operation = self._losses[int(value.origin.max()) >> _LANE_BITS].operation
        return any((operation, sink) in self._told for sink in Sink if sink)

    def reach(
        self, value: Value, lanes: Array, sink: Sink, at: Operation | None = None, region: int = -1
    ) -> None:
        """Tells that in these lanes the value has decided something."""
        if value.ideal is None:
            return
        real, ideal, origin, lanes = np.broadcast_arrays(
            value.real, value.ideal, value.origin, lanes
        )
        lanes = lanes & (real != ideal)
        _, firsts = np.unique(origin[lanes] >> _LANE_BITS, return_index=True)
        for first in firsts.tolist():
            number, lane = divmod(int(origin[lanes][first]), 1 << _LANE_BITS)
            loss = self._losses[number]
            # Arithmetic on narrow data wraps by the data, and not by the size.
            is_data = sink == Sink.VALUE and BITS.get(loss.kind, 0) < 32
            if not is_data and (loss.operation, sink) not in self._told:
                self._told.add((loss.operation, sink))
                moved = real[lanes][first].item() - ideal[lanes][first].item()
                event = replace(loss.event(self.block, lane), sink=sink, region=region)
                offset, line = moved if sink == Sink.ADDRESS else 0, at.location if at else None
                self.events.append(replace(event, offset=offset, sink_location=line))

    def decided(self, value: Value, at: Operation) -> Array:
        """Of a condition, a mask or a bound: what the program goes by."""
        self.reach(value, True, Sink.BRANCH, at)
        return value.best if self.manner.widened else value.real
