"""Writes a tile program. A tile that repeats along an axis is kept once along that axis."""

import ctypes
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from index64.emulator.instrument.hooks import FloatOp, Predicate, Trait
from index64.emulator.instrument.places import Place
from index64.emulator.library import load_runtime
from index64.emulator.tiles.steps import NO_REGISTER, Format, Loop, Op, Step

Shape = tuple[int, ...]
Lanes = NDArray[np.int64]
_FLOAT_STEPS = (Op.FADD, Op.FSUB, Op.FMUL, Op.FDIV)


class Element(NamedTuple):
    """The type of a tile's elements. An address is an integer of 64 bits."""

    bits: int
    format: Format = Format.INTEGER

    @property
    def is_float(self) -> bool:
        return self.format != Format.INTEGER

    @property
    def itemsize(self) -> int:
        return -(-self.bits // 8)


TRUTH, INT32, INT64 = Element(1), Element(32), Element(64)
FLOAT32, FLOAT64 = Element(32, Format.F32), Element(64, Format.F64)


class Tile(NamedTuple):
    """A register, whose shape broadcasts to that of the value in it."""

    register: int
    element: Element
    shape: Shape = ()

    @property
    def lanes(self) -> int:
        return math.prod(self.shape)


class Writer:
    """Collects the steps and the tables of one program."""

    def __init__(self) -> None:
        self.place = Place("", 0, 0)
        self.steps: list[Step] = []
        self.lanes: list[int] = []
        self.constants: list[int] = []
        self.permutations: list[NDArray[np.uint32]] = []
        self.loops: list[Loop] = []
        self.messages: list[str] = []
        self._permutation_starts: dict[bytes, int] = {}
        self._permuted_lanes = 0

    def fresh(self, element: Element, shape: Shape = ()) -> Tile:
        self.lanes.append(math.prod(shape))
        return Tile(len(self.lanes) - 1, element, shape if self.lanes[-1] > 1 else ())

    def step(
        self,
        op: Op,
        to: Tile | None = None,
        operands: Sequence[Tile] = (),
        *,
        bits: int = 0,
        detail: int = 0,
        extra: int = 0,
        traits: int | None = None,
    ) -> Step:
        registers = tuple(each.register for each in operands)
        target = to.register if to else NO_REGISTER
        self.steps.append(Step(op, self.place, target, registers, bits, detail, extra, traits))
        return self.steps[-1]

    def message(self, text: str) -> int:
        self.messages.append(text)
        return len(self.messages) - 1

    def constant(self, element: Element, values: Sequence[float], shape: Shape = ()) -> Tile:
        result = self.fresh(element, shape)
        self.step(Op.CONSTANT, result, extra=len(self.constants))
        if isinstance(values, range) and values.start >= 0:
            self.constants += values  # it can have a million numbers, each of them its own lane
        else:
            self.constants += (as_lane(element, each) for each in values)
        return result

    def rearranged(self, tile: Tile, shape: Shape, move: Callable[[Lanes], Lanes]) -> Tile:
        """Returns what `move` makes of the tile, when that is taken to have this shape."""
        if tile.lanes == 1:
            return tile
        sources = move(np.broadcast_to(np.arange(tile.lanes).reshape(tile.shape), shape))
        table = sources.astype(np.uint32).ravel()
        if len(table) == tile.lanes and (table == np.arange(tile.lanes)).all():
            return tile._replace(shape=sources.shape)
        if (key := table.tobytes()) not in self._permutation_starts:
            self._permutation_starts[key] = self._permuted_lanes
            self.permutations.append(table)
            self._permuted_lanes += len(table)
        result = self.fresh(tile.element, sources.shape)
        self.step(Op.PERMUTE, result, [tile], extra=self._permutation_starts[key])
        return result

    def spread(self, tile: Tile, shape: Shape) -> Tile:
        """Returns the tile as an operand of a step with this shape, which may have one lane."""
        return tile if tile.shape == shape else self.rearranged(tile, shape, lambda each: each)

    def whole(self, tile: Tile, shape: Shape) -> Tile:
        """Returns the tile with a lane for each element of this shape."""
        if tile.lanes == 1 and math.prod(shape) > 1:
            self.move(result := self.fresh(tile.element, shape), tile)
            return result
        return self.spread(tile, shape)

    def move(self, to: Tile, source: Tile) -> None:
        if to.register != source.register:
            self.step(Op.MOVE, to, [self.spread(source, to.shape)])

    def lanewise(
        self,
        op: Op,
        element: Element,
        operands: Sequence[Tile],
        *,
        bits: int = 0,
        detail: int = 0,
        extra: int = 0,
        traits: int | None = None,
    ) -> Tile:
        """Writes a step that works on each lane by itself, and returns its result."""
        shape = np.broadcast_shapes(*(each.shape for each in operands))
        given, result = [self.spread(each, shape) for each in operands], self.fresh(element, shape)
        self.step(op, result, given, bits=bits, detail=detail, extra=extra, traits=traits)
        return result

    def integer(self, op: Op, left: Tile, right: Tile, is_signed: bool = True) -> Tile:
        bits = left.element.bits
        traits = bits | Trait.SIGNED * is_signed
        return self.lanewise(op, left.element, [left, right], bits=bits, traits=traits)

    def compare(self, test: Predicate, left: Tile, right: Tile, is_signed: bool = True) -> Tile:
        bits = left.element.bits
        traits = bits | test << 8 | Trait.SIGNED * is_signed
        operands = [left, right]
        return self.lanewise(Op.COMPARE, TRUTH, operands, bits=bits, detail=test, traits=traits)

    def select(self, test: Tile, yes: Tile, no: Tile) -> Tile:
        if yes.element.is_float:
            # A float has no shadow that could say that the wrong one was chosen.
            test = self.lanewise(Op.DECIDE, TRUTH, [test], traits=1)
        traits = 0 if yes.element.is_float else yes.element.bits
        return self.lanewise(Op.SELECT, yes.element, [test, yes, no], traits=traits)

    def real(self, op: Op, element: Element, *operands: Tile) -> Tile:
        """Writes arithmetic on floats, or with `Op.ROUND` a change of format."""
        followed = FloatOp[op.name] if op in _FLOAT_STEPS else FloatOp.SAME
        return self.lanewise(op, element, operands, detail=element.format, traits=followed << 8)

    def function(self, name: str, *operands: Tile) -> Tile:
        """Writes a call of one of the functions in runtime/tile_floats.cpp."""
        followed, element = ctypes.c_int(), operands[0].element
        number = load_runtime().index64_tiles_function(name.encode(), ctypes.byref(followed))
        assert number >= 0, name
        traits = max(followed.value, 0) << 8
        return self.lanewise(
            Op.FUNCTION, element, operands, detail=element.format, extra=number, traits=traits
        )

    def converted(self, tile: Tile, element: Element, is_signed: bool = True) -> Tile:
        """Returns the same numbers in another type. `is_signed` is of the integer among the two."""
        source, sign = tile.element, Trait.SIGNED * is_signed
        if source == element:
            return tile
        if source.is_float and element.is_float:
            return self.real(Op.ROUND, element, tile)
        if source.is_float:
            op, bits, detail, of_site = Op.FROM_FLOAT, element.bits, 0, 0
        elif element.is_float:
            op, bits, detail, of_site = Op.TO_FLOAT, source.bits, element.format, element == FLOAT64
        else:
            op = Op.TRUNC if element.bits < source.bits else Op.SEXT if is_signed else Op.ZEXT
            bits, detail, of_site = source.bits, element.bits, element.bits
        traits = bits | of_site << 8 | sign
        return self.lanewise(op, element, [tile], bits=bits, detail=detail, traits=traits)

    def reinterpreted(self, tile: Tile, element: Element) -> Tile:
        """Returns the same bits in another type."""
        if tile.element.is_float and tile.element != element:
            tile = self.lanewise(
                Op.ENCODE, Element(element.bits), [tile], detail=tile.element.format
            )
        if tile.element == element:
            return tile
        return self.lanewise(Op.DECODE, element, [tile], detail=element.format, traits=0)


def as_lane(element: Element, number: float) -> int:
    """Returns the 64 bits that a lane holds for this number."""
    if element.is_float:
        return int(np.float64(number).view(np.uint64))
    return int(number) % (1 << element.bits)
