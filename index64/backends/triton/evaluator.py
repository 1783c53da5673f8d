"""Runs the programs of one launch, operation by operation."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from index64.backends.triton import tiles
from index64.backends.triton.elementwise import function_of
from index64.backends.triton.ir import Block, Operation, symbol
from index64.backends.triton.loops import Loop
from index64.backends.triton.memory import Memory
from index64.backends.triton.values import UNKNOWN, Ended, Losses, Value
from index64.probe.tracer import Kind

# In the loads and stores of a CUDA thread, by which a probe measures its work.
_OPERATION_COST = 50
_RETURNS = ("scf.yield", "scf.condition", "tt.return", "tt.reduce.return", "tt.scan.return")
_IDLE = ("gpu.barrier", "ttg.barrier", "ttg.local_barrier", "llvm.intr.assume", "tt.print")
_JUMP = re.compile(r"(\^\w+)(?:\(([^:]*))?")

Action = Callable[..., Sequence[Value]]


class Evaluator:
    def __init__(
        self,
        functions: Mapping[str, Operation],
        arguments: Sequence[Value],
        grid: Sequence[int],
        memory: Memory,
        losses: Losses,
    ) -> None:
        self.functions, self.memory, self.losses, self.grid = functions, memory, losses, grid
        self._arguments = arguments
        self._values: dict[str, Value] = {}

    def run(self, block: int) -> None:
        width, height, _ = self.grid
        self.place = block % width, block // width % height, block // width // height
        self.losses.enter(block)
        self.call(next(iter(self.functions.values())), self._arguments)

    def call(self, function: Operation, arguments: Sequence[Value]) -> Sequence[Value]:
        outer, self._values = self._values, {}
        results = self.enter(function.regions[0], arguments)
        self._values = outer
        return results

    def enter(self, region: Sequence[Block], arguments: Sequence[Value]) -> Sequence[Value]:
        values, block, tally = self._values, region[0], self.memory.tally
        while True:
            values.update(zip(block.parameters, arguments, strict=True))
            tally.accesses += _OPERATION_COST * (len(block.operations) + 1)
            if tally.accesses > self.memory.limits.budget:
                raise Ended(Kind.OVER_BUDGET)
            for operation in block.operations:
                operands = [values[name] for name in operation.operands]
                if operation.name in _RETURNS:
                    return operands
                if operation.name.startswith("cf."):
                    second = operation.name == "cf.cond_br" and not self.holds(operation, *operands)
                    label, names = _JUMP.findall(operation.text)[second]
                    arguments = [values[name] for name in re.findall(r"[^, ]+", names)]
                    block = next(each for each in region if each.label == label)
                    break
                try:
                    operation.run = operation.run or _action(operation)
                    results = operation.run(self, *operands)
                except Ended as ending:
                    ending.location = ending.location or operation.location or ""
                    raise
                values.update(zip(operation.results, results, strict=True))
            else:
                return ()

    def holds(self, operation: Operation, condition: Value, *_: Value) -> bool:
        if condition.stamp == UNKNOWN:
            self.memory.tally.guessed = self.memory.tally.inexact = True
        return bool(self.losses.decided(condition, operation))


def _branch(operation: Operation, run: Evaluator, condition: Value) -> Sequence[Value]:
    which = not run.holds(operation, condition)
    results = run.enter(operation.regions[which], ()) if which < len(operation.regions) else ()
    return [each._replace(stamp=max(each.stamp, condition.stamp)) for each in results]


def _assert(operation: Operation, run: Evaluator, condition: Value) -> Sequence[Value]:
    if condition.stamp != UNKNOWN and not run.losses.decided(condition, operation).all():
        message = operation.text.split('"')[1]
        raise Ended(Kind.TRAP, f"a device-side assertion failed: {message}")
    return ()


def _with_regions(operation: Operation, run: Evaluator, *operands: Value) -> Sequence[Value]:
    first, *others = (partial(run.enter, region) for region in operation.regions)
    if operation.name == "scf.for":
        return Loop(operation, run.memory, run.losses).counted(first, *operands)
    if operation.name == "scf.while":
        return Loop(operation, run.memory, run.losses).conditional(first, others[0], *operands)
    over_tile = tiles.reduced if operation.name == "tt.reduce" else tiles.scanned
    return over_tile(operation, first, *operands)


def _action(operation: Operation) -> Action:
    """It gets the evaluator and the operands."""
    name = operation.name
    if elementwise := function_of(operation):
        (function, may_lose), kind = elementwise, operation.types[0].kind
        return lambda run, *given: [run.losses.computed(operation, kind, function, given, may_lose)]
    if name in ("arith.constant", "tt.make_range", "ub.poison"):
        results = [tiles.constant(operation)]
        return lambda run: results
    if rearrange := tiles.rearranged(operation):
        return lambda run, *given: rearrange(*given)
    if name in ("tt.get_program_id", "tt.get_num_programs"):
        axis = "xyz".index(operation.text.split()[0])
        return lambda run: [Value(np.int64((run.place if "_id" in name else run.grid)[axis]))]
    if name in ("tt.load", "tt.store", "tt.atomic_rmw", "tt.atomic_cas"):
        access = getattr(Memory, name[3:].partition("_")[0])
        return lambda run, *given: access(run.memory, operation, *given)
    if name in ("scf.for", "scf.while", "tt.reduce", "tt.scan"):
        return partial(_with_regions, operation)
    if name in ("scf.if", "tt.assert"):
        return partial(_branch if name == "scf.if" else _assert, operation)
    if name == "tt.call":
        return lambda run, *given: run.call(run.functions[symbol(operation)], given)
    if name in _IDLE or (
        name == "tt.elementwise_inline_asm" and "griddepcontrol" in operation.text
    ):
        return lambda run, *given: [Value(np.int64(0)) for _ in operation.results]
    what = "inline PTX" if "inline_asm" in name else operation.attribute("symbol") or name
    raise Ended(Kind.UNSUPPORTED, f"needs a GPU: the host cannot run {what}")
