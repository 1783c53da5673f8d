"""Packs a finished tile program for the runtime, and launches it."""

import ctypes
import os
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from index64.emulator.instrument.hooks import Operation, Trait
from index64.emulator.instrument.places import Place
from index64.emulator.library import load_runtime
from index64.emulator.tiles import analysis
from index64.emulator.tiles import steps as raw
from index64.emulator.tiles.steps import ACCESSES, NO_REGISTER, Op, Step
from index64.emulator.tiles.writer import Writer
from index64.probe.tracer import Kind

_NO_BUDGET = 2**64 - 1


class Ending(NamedTuple):
    """Says what has stopped a launch outside a probe."""

    kind: Kind
    location: str | None
    message: str


def _array(kind: Any, rows: Iterable[Sequence[Any]]) -> Any:
    items = [kind(*row) for row in rows]
    return (kind * len(items))(*items)


class Program:
    """Holds what one kernel does for each block of its grid."""

    def __init__(self, writer: Writer) -> None:
        writer.step(Op.RETURN)
        steps, lanes, loops = writer.steps, writer.lanes, writer.loops
        analysis.mark_steps_for_values(steps)
        analysis.mark_floats_that_index(steps)
        analysis.mark_provenance(writer)
        starts, lane_count = analysis.laid_out(steps, lanes, loops)
        self._sites: list[tuple[Place, int]] = []
        self._site_numbers: dict[object, int] = {}
        self._operations: dict[int, Operation] = {}
        self._messages = writer.messages
        self._constants = np.array(writer.constants, np.uint64)
        self._permutations = np.concatenate([np.empty(0, np.uint32), *writer.permutations])
        self.nbytes = self._constants.nbytes + self._permutations.nbytes
        packed_steps = _array(raw.RawStep, map(self._packed, steps))
        self._list_operations(steps)
        carried: list[tuple[int, int, bool]] = []
        packed_loops = []
        for loop in loops:
            packed_loops.append((len(carried), len(loop.carried), loop.test_count))
            fed = analysis.fed_by_data(steps, loop)
            carried += ((each, bits, each in fed) for each, bits in loop.carried.items())
        sites = (
            (os.fsencode(at.file), at.line, at.column, traits | Trait.USERS * at.is_users, 0)
            for at, traits in self._sites
        )
        self._raw = raw.RawProgram(
            packed_steps,
            _array(raw.RawRegister, zip(starts, lanes, strict=True)),
            len(lanes),
            lane_count,
            self._constants.ctypes.data,
            self._permutations.ctypes.data,
            _array(raw.RawSite, sites),
            _array(raw.RawLoop, packed_loops),
            len(loops),
            _array(raw.RawCarried, carried),
            _array(ctypes.c_char_p, ([each.encode()] for each in writer.messages)),
            ctypes.pointer(raw.RawOperationTable(0, len(self._sites), self._packed_operations())),
        )

    def _list_operations(self, steps: Sequence[Step]) -> None:
        """Lists each narrow step under its site, with the last branch that can jump over it."""
        guards: list[tuple[int, int]] = []
        for position, each in enumerate(steps):
            guards = [guard for guard in guards if guard[1] > position]
            if (sign := analysis.narrow_sign(each)) and not each.is_for_values:
                bits = {"n": each.detail, "f": 24}.get(sign, each.bits)
                guard, is_on_data = guards[-1][0] if guards else -1, sign == "?" and each.detail
                listed = Operation(each.place, sign, bits, guard, bool(is_on_data))
                self._operations.setdefault(self._site(each), listed)
            if each.op == Op.BRANCH:
                guards.append((self._site(each), each.extra))
            elif each.op == Op.JUMP and each.extra > position and guards:
                # What a branch's first way jumps over belongs to its other way.
                guards[-1] = guards[-1][0], max(guards[-1][1], each.extra)

    def _packed_operations(self) -> Any:
        entries = (raw.RawOperation * len(self._sites))()
        for site, (at, sign, bits, guard, is_on_data) in self._operations.items():
            place = os.fsencode(at.file), at.line, at.column
            entries[site] = raw.RawOperation(*place, guard, sign.encode(), bits, is_on_data)
        return entries

    def _packed(self, step: Step) -> tuple[int, ...]:
        operands = (*step.operands, *[NO_REGISTER] * 3)[:3]
        how = step.op, step.bits, step.detail, step.is_for_values
        return *how, step.to, *operands, self._site(step), step.extra

    def _site(self, step: Step) -> int:
        if step.traits is None:
            return -1
        if (key := (step.place, step.op, step.traits)) not in self._site_numbers:
            self._site_numbers[key] = len(self._sites)
            self._sites.append((step.place, step.traits | Trait.OF_TILES))
            if step.op in ACCESSES:
                self._sites.append((step.place, 1))  # for its mask
        return self._site_numbers[key]

    def launch(
        self,
        grid: Sequence[int],
        arguments: Sequence[int],
        spans: Sequence[tuple[int, int]],
        budget: int | None = None,
    ) -> Ending | None:
        """Runs the grid, or under a probe the blocks that it asks for.

        `spans` are the addresses that may be touched, and `budget` the most work for one block.
        """
        lanes, edges = np.array(arguments, np.uint64), np.array([*spans, (0, 0)], np.uint64)
        tables = ctypes.pointer(self._raw), lanes.ctypes.data, edges.ctypes.data
        launch = raw.RawLaunch(*tables, tuple(grid), budget or _NO_BUDGET)
        load_runtime().index64_tiles_launch(ctypes.byref(launch))
        if launch.ending < 0:
            return None
        place = self._sites[launch.ending_site][0] if launch.ending_site >= 0 else None
        message = self._messages[launch.ending_message] if launch.ending_message >= 0 else ""
        location = f"{place.file}:{place.line}" if place and place.line else None
        return Ending(Kind(launch.ending), location, message)
