"""A compiled Triton kernel, and one launch of it on the emulator."""

import ast
import inspect
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import torch

from index64.backends.triton.elementwise import element_of
from index64.backends.triton.ir import Operation
from index64.backends.triton.lowering import lowered
from index64.emulator.instrument.places import Place
from index64.emulator.tiles.program import Ending, Program
from index64.emulator.tiles.writer import FLOAT64, INT64, Element, as_lane
from index64.model.noted import KernelName

_INDEXING = (
    *("tt.addptr", "tt.load", "tt.store", "tt.atomic_rmw", "tt.atomic_cas"),
    *("arith.addi", "arith.subi", "arith.muli", "arith.shli", "arith.trunci"),
)
_OPERATION_BYTES = 2048
_ALL_MEMORY = (4096, 2**47)
_SCALARS = {"fp16": "f16", "bf16": "bf16", "fp32": "f32", "fp64": "f64"}


@cache
def parameter_places(kernel: Any) -> dict[str, Place]:
    """Returns where each parameter of a function stands, and under "" the function itself."""
    lines, first = inspect.getsourcelines(kernel)
    definition: Any = ast.parse(textwrap.dedent("".join(lines))).body[0]
    nodes = {"": definition} | {each.arg: each for each in definition.args.args}
    file = kernel.__code__.co_filename
    return {
        name: Place(file, first + each.lineno - 1, each.col_offset, is_users=True)
        for name, each in nodes.items()
    }


@dataclass(eq=False)
class Build:
    """One kernel as Triton has compiled it for some types and constants."""

    functions: Mapping[str, Operation]
    # The Python function under @triton.jit.
    kernel: Any
    # The files of that function and of those that it calls.
    sources: frozenset[str] = frozenset()
    # What `triton.compile` was given: the source with its types, and the options.
    recipe: tuple[Any, Mapping[str, Any]] = (None, {})
    program: Program | None = None

    @cached_property
    def operations(self) -> list[Operation]:
        return [each for function in self.functions.values() for each in function.within()]

    @cached_property
    def name(self) -> KernelName:
        code = self.kernel.__code__
        return KernelName(str(Path(code.co_filename).resolve()), code.co_firstlineno, code.co_name)

    @cached_property
    def indexing_lines(self) -> frozenset[str]:
        """Gives the lines that work out or use an address, in the branches that constants take."""
        places = (each.place for each in self.operations if each.name in _INDEXING)
        return frozenset(f"{each.file}:{each.line}" for each in places if each)

    @cached_property
    def makes_pointers(self) -> bool:
        return any(each.name == "tt.int_to_ptr" for each in self.operations)

    @property
    def nbytes(self) -> int:
        """Gives about how much memory it holds."""
        return _OPERATION_BYTES * len(self.operations) + (
            self.program.nbytes if self.program else 0
        )

    def place_of(self, parameter: str) -> Place:
        places = parameter_places(self.kernel)
        return places.get(parameter, places[""])


class Argument(NamedTuple):
    """One number that a launch passes."""

    parameter: str
    # As Triton spells it in a signature, such as "i32", "u64" or "*fp16".
    kind: str
    value: Any

    @property
    def element(self) -> Element:
        if self.kind.startswith("*"):
            return INT64
        return element_of(_SCALARS.get(self.kind, f"i{self.kind[1:]}"))

    @property
    def lane(self) -> int:
        if self.element.is_float:
            return as_lane(FLOAT64, float(self.value))
        has_address = self.kind.startswith("*") and hasattr(self.value, "data_ptr")
        return as_lane(INT64, self.value.data_ptr() if has_address else self.value or 0)


@dataclass(frozen=True)
class Launch:
    """A kernel with its grid and its arguments."""

    build: Build
    grid: tuple[int, int, int]
    arguments: Sequence[Argument]

    def run(self, budget: int | None = None) -> Ending | None:
        """Runs the grid, or under a probe the blocks that it asks for."""
        build, arguments = self.build, self.arguments
        if build.program is None:
            places = {name: build.place_of(name) for name in {e.parameter for e in arguments}}
            parameters = [(e.element, e.kind[0] != "u", places[e.parameter]) for e in arguments]
            build.program = lowered(build.functions, parameters)
        bases = (getattr(each.value, "base", each.value) for each in arguments)
        storages = [each.untyped_storage() for each in bases if isinstance(each, torch.Tensor)]
        spans = [(e.data_ptr(), e.data_ptr() + e.nbytes()) for e in storages if e.data_ptr()]
        if build.makes_pointers:
            spans.append(_ALL_MEMORY)
        return build.program.launch(self.grid, [each.lane for each in arguments], spans, budget)
