"""Lowers a kernel's IR to a tile program: its arguments, its control flow and its accesses."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial

import numpy as np

from index64.backends.triton import elementwise, libdevice, shapes
from index64.backends.triton.elementwise import NeedsGpu, element_of, pointee_of
from index64.backends.triton.ir import Block, Operation, Type, symbol
from index64.emulator.instrument.hooks import Predicate, Trait
from index64.emulator.instrument.places import Place
from index64.emulator.tiles.program import Program
from index64.emulator.tiles.steps import Loop, Op, Step, Update
from index64.emulator.tiles.writer import FLOAT64, INT32, INT64, TRUTH, Element, Tile, Writer

_YIELDS = (
    "scf.yield",
    "scf.condition",
    "tt.reduce.return",
    "tt.scan.return",
    "tt.map_elementwise.return",
)
_IDLE = ("gpu.barrier", "ttg.barrier", "ttg.local_barrier", "llvm.intr.assume", "tt.print")
_NOT_LANEWISE = ("scf.for", "scf.while", "tt.call")
_MOST_TESTS = 64
_JUMP = re.compile(r"(\^\w+)(?:\(([^:]*))?")
_UPDATES = {"add": Update.SUM, "fadd": Update.SUM, "exch": Update.EXCHANGE}
_UPDATES |= {"and": Update.BIT_AND, "or": Update.BIT_OR, "xor": Update.BIT_XOR}
_UPDATES |= {name: Update[name.upper()] for name in ("max", "min", "umax", "umin")}

Tiles = Sequence[Tile]


class _Lowering:
    def __init__(self, writer: Writer, functions: Mapping[str, Operation]) -> None:
        self._writer, self._functions = writer, functions
        self._tiles: dict[str, Tile] = {}
        # Within a reduction, what the IR takes for single numbers are whole tiles.
        self._is_lanewise = False
        self._open_loops: list[int] = []
        self._special: dict[str, Callable[..., Tiles]] = {
            **dict.fromkeys(("tt.get_program_id", "tt.get_num_programs"), self._of_grid),
            **dict.fromkeys(("tt.reduce", "tt.scan", "tt.map_elementwise"), self._over_tile),
            **dict.fromkeys(("tt.atomic_rmw", "tt.atomic_cas"), self._atomic),
            **{"tt.load": self._load, "tt.store": self._store, "tt.assert": self._assert},
            **{"scf.if": self._if, "scf.for": self._for, "scf.while": self._while},
            "tt.call": self._call,
            "tt.split": partial(shapes.split, writer),
        }

    def function(self, function: Operation, arguments: Tiles, returns: Sequence[Type]) -> Tiles:
        """Writes the function in line. Its blocks, which an early return makes, jump forwards."""
        writer, outer = self._writer, self._tiles
        self._tiles, results = {}, self._places_for(returns)
        parameters = {function.regions[0][0].label: arguments}
        jumps: list[tuple[Step, str | None]] = []
        starts: dict[str | None, int] = {}

        def jump(label: str, names: str) -> None:
            given = [self._tiles[name] for name in re.findall(r"[^, ]+", names)]
            kinds = next(e.types for e in function.regions[0] if e.label == label)
            self._assign(parameters.setdefault(label, self._places_for(kinds)), given)
            jumps.append((writer.step(Op.JUMP), label))

        for block in function.regions[0]:
            starts[block.label] = len(writer.steps)
            if block.label not in parameters:
                continue  # only what cannot run on the host leads here
            try:
                operands, last = self._block(block, parameters[block.label]), block.operations[-1]
            except _Unreachable:
                continue
            targets = _JUMP.findall(last.text) if last.name.startswith("cf.") else []
            if len(targets) == 2:
                with self._only_if(operands[0]):
                    jump(*targets[0])
            if targets:
                jump(*targets[-1])
            else:
                self._assign(results, operands)
                jumps.append((writer.step(Op.JUMP), None))
        starts[None] = len(writer.steps)
        for step, label in jumps:
            step.extra = starts[label]
        self._tiles = outer
        return results

    def _block(self, block: Block, arguments: Tiles = ()) -> Tiles:
        """Writes the block, and returns the operands of the operation that ends it."""
        writer, outer = self._writer, self._writer.place
        self._tiles.update(zip(block.parameters, arguments, strict=True))
        for each in block.operations:
            writer.place = each.place or outer
            tiles = [self._tiles[name] for name in each.operands]
            if each.name in (*_YIELDS, "tt.return") or each.name.startswith("cf."):
                writer.place = outer if each.name in _YIELDS else writer.place
                return tiles
            try:
                results = self._operation(each, tiles)
            except NeedsGpu as what:
                message = writer.message(f"needs a GPU: the host cannot run {what}")
                writer.step(Op.UNSUPPORTED, extra=message, traits=0)
                raise _Unreachable from None
            self._tiles.update(zip(each.results, results, strict=True))
        writer.place = outer
        return ()

    def _operation(self, operation: Operation, tiles: Tiles) -> Tiles:
        writer, name = self._writer, operation.name
        if name in self._special:
            return self._special[name](operation, *tiles)
        if name in shapes.LOWERINGS:
            return [shapes.LOWERINGS[name](writer, operation, *tiles)]
        if name in _IDLE or (name.endswith("inline_asm") and "griddepcontrol" in operation.text):
            return [writer.constant(element_of(each.kind), [0]) for each in operation.types]
        if name == "arith.cmpi" and tiles[0].element.bits >= 32 and not self._is_lanewise:
            self._approaching(*tiles)
        is_external = name in ("tt.extern_elementwise", "tt.elementwise_inline_asm")
        return [(libdevice if is_external else elementwise).lowered(writer, operation, tiles)]

    def _places_for(self, kinds: Sequence[Type]) -> list[Tile]:
        """Returns registers for values that several steps write."""
        return [self._writer.fresh(element_of(each.kind), each.shape) for each in kinds]

    def _assign(self, places: Tiles, tiles: Tiles) -> None:
        """Moves all the tiles at once, though some may be among the places."""
        writer, taken, pairs = self._writer, {each.register for each in places}, []
        for place, tile in zip(places, tiles, strict=True):
            if tile.register in taken and tile != place:
                writer.move(copy := writer.fresh(tile.element, tile.shape), tile)
                tile = copy
            pairs.append((place, tile))
        for pair in pairs:
            writer.move(*pair)

    @contextmanager
    def _only_if(self, condition: Tile, traits: int = 0) -> Iterator[None]:
        branch = self._writer.step(Op.BRANCH, None, [condition], traits=1 | traits)
        with suppress(_Unreachable):
            yield
        branch.extra = len(self._writer.steps)

    def _call(self, operation: Operation, *arguments: Tile) -> Tiles:
        return self.function(self._functions[symbol(operation)], arguments, operation.types)

    def _of_grid(self, operation: Operation) -> Tiles:
        op = Op.PROGRAM_ID if operation.name.endswith("_id") else Op.PROGRAM_COUNT
        result = self._writer.fresh(INT32)
        self._writer.step(op, result, extra="xyz".index(operation.text.split()[0]))
        return [result]

    def _over_tile(self, operation: Operation, *tiles: Tile) -> Tiles:
        region = operation.regions[0]
        if len(region) > 1 or operation.attribute("pack") not in ("", "1"):
            raise NeedsGpu(f"this {operation.name}")
        if any(each.name in _NOT_LANEWISE for each in operation.within()):
            raise NeedsGpu(f"a loop or a call within {operation.name}")
        self._is_lanewise = True
        try:
            if operation.name == "tt.map_elementwise":
                return self._block(region[0], tiles)
            over = shapes.reduced if operation.name == "tt.reduce" else shapes.scanned
            return over(self._writer, operation, partial(self._block, region[0]), *tiles)
        finally:
            self._is_lanewise = False

    def _assert(self, operation: Operation, condition: Tile) -> Tiles:
        message = f"a device-side assertion failed: {operation.text.split(chr(34))[1]}"
        self._writer.step(
            Op.ASSERT, None, [condition], extra=self._writer.message(message), traits=1
        )
        return ()

    def _if(self, operation: Operation, condition: Tile) -> Tiles:
        writer, (chosen, *others) = self._writer, (each[0] for each in operation.regions)
        if self._is_lanewise:
            if not operation.types:
                raise NeedsGpu("a branch with effects in a reduction")
            pairs = zip(self._block(chosen), self._block(others[0]), strict=True)
            return [writer.select(condition, *each) for each in pairs]
        results, past = self._places_for(operation.types), None
        with self._only_if(condition):
            self._assign(results, self._block(chosen))
            past = writer.step(Op.JUMP)
        try:
            self._assign(results, self._block(others[0]) if others else ())
        except _Unreachable:
            if not past:
                raise
        if past:
            past.extra = len(writer.steps)
        for each in results:
            writer.step(Op.TAINT, each, [condition])
        return results

    def _approaching(self, left: Tile, right: Tile) -> None:
        """Tells the open loops of a comparison, so that no jump passes the point where it turns."""
        for number in self._open_loops:
            if (loop := self._writer.loops[number]).test_count < _MOST_TESTS:
                how = {"bits": left.element.bits, "detail": loop.test_count, "extra": number}
                self._writer.step(Op.GAP, None, [left, right], traits=Trait.SIGNED, **how)
                loop.test_count += 1

    @contextmanager
    def _looping(self, carried: Tiles, starts: Tiles) -> Iterator[int]:
        """Writes the head of a loop, and gives the number of each iteration's first step."""
        writer, number = self._writer, len(self._writer.loops)
        self._assign(carried, starts)
        writer.step(Op.ENTER_LOOP, extra=number)
        widths = (
            0 if e.element.is_float or e.element == TRUTH else e.element.bits for e in carried
        )
        loop = Loop(
            len(writer.steps), {e.register: n for e, n in zip(carried, widths, strict=True)}
        )
        writer.loops.append(loop)
        # What a jump over iterations makes unknown is followed as such, so they need not be alike.
        writer.step(Op.LOOK, extra=number, traits=Trait.STANDS_ALONE)

        self._open_loops.append(number)
        try:
            yield loop.start
        finally:
            loop.stop = len(writer.steps)
            self._open_loops.pop()

    def _for(self, operation: Operation, start: Tile, stop: Tile, step: Tile, *rest: Tile) -> Tiles:
        writer, is_signed = self._writer, not operation.text.lstrip().startswith("unsigned")
        carried = [counter := writer.fresh(start.element), *self._places_for(operation.types)]
        with self._looping(carried, [start, *rest]) as top:
            self._approaching(counter, stop)
            goes_on = writer.compare(Predicate.LT, counter, stop, is_signed)
            with self._only_if(goes_on, Trait.LEAVES_LOOP):
                results = self._block(operation.regions[0][0], carried)
                self._assign(carried, [writer.integer(Op.ADD, counter, step, is_signed), *results])
                writer.step(Op.JUMP, extra=top)
        return carried[1:]

    def _while(self, operation: Operation, *starts: Tile) -> Tiles:
        writer, (test, body) = self._writer, (each[0] for each in operation.regions)
        carried = self._places_for(operation.operand_types)
        with self._looping(carried, starts) as top:
            goes_on, *passed = self._block(test, carried)
            with self._only_if(goes_on, Trait.LEAVES_LOOP):
                self._assign(carried, self._block(body, passed))
                writer.step(Op.JUMP, extra=top)
        return passed

    def _access(
        self, op: Op, operation: Operation, operands: Tiles, extra: int = 0, traits: int = 0
    ) -> Tiles:
        writer, (kind, shape) = self._writer, operation.operand_types[0]
        element = pointee_of(kind)
        if op == Op.LOAD:
            # Lanes that read one address under one mask need read it only once.
            shape = np.broadcast_shapes(*(each.shape for each in operands))
        given = [writer.whole(operands[0], shape), *(writer.spread(e, shape) for e in operands[1:])]
        result = None if op == Op.STORE else writer.fresh(element, shape)
        traits |= (not element.is_float) * element.bits | element.itemsize.bit_length() - 1 << 8
        extra = given[0].lanes if op == Op.STORE else extra
        how = {"bits": element.bits, "detail": element.format, "extra": extra, "traits": traits}
        writer.step(op, result, given, **how)
        return [result] if result else []

    def _mask(self, given: Tiles) -> Tile:
        return given[0] if given else self._writer.constant(TRUTH, [1])

    def _load(self, operation: Operation, pointer: Tile, *rest: Tile) -> Tiles:
        return self._access(Op.LOAD, operation, [pointer, self._mask(rest), *rest[1:]])

    def _store(self, operation: Operation, pointer: Tile, value: Tile, *mask: Tile) -> Tiles:
        return self._access(Op.STORE, operation, [pointer, self._mask(mask), value])

    def _atomic(self, operation: Operation, pointer: Tile, value: Tile, *rest: Tile) -> Tiles:
        if operation.name == "tt.atomic_cas":
            return self._access(Op.ATOMIC, operation, [pointer, value, *rest], Update.SWAP)
        update = _UPDATES[operation.text.split(",")[0].strip()]
        adds = Trait.ADDS * (update == Update.SUM and not value.element.is_float)
        return self._access(Op.ATOMIC, operation, [pointer, self._mask(rest), value], update, adds)


class _Unreachable(Exception):
    """A step has been written that stops the block, so nothing after it in its branch can run."""


def lowered(
    functions: Mapping[str, Operation], parameters: Sequence[tuple[Element, bool, Place]]
) -> Program:
    """Returns the kernel's program. Each parameter has its type, its sign and its place.

    Numbers arrive in 64 bits and are narrowed by a step, so that a cut shows as a loss.
    """
    writer, arguments = Writer(), []
    for number, (element, is_signed, place) in enumerate(parameters):
        writer.place, whole = place, writer.fresh(FLOAT64 if element.is_float else INT64)
        writer.step(Op.ARGUMENT, whole, extra=number)
        arguments.append(writer.converted(whole, element, is_signed))
    _Lowering(writer, functions).function(next(iter(functions.values())), arguments, ())
    return Program(writer)
