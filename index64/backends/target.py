"""What a back end provides. docs/architecture.md says how to add one."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import torch

from index64.model.calls import Call
from index64.model.errors import Unsupported
from index64.model.mutants import Mutant
from index64.model.results import KernelResources
from index64.model.verdict import Verdict
from index64.probe.tracer import Tracer


class Registers(NamedTuple):
    """Holds what one thread of a compiled kernel needs."""

    registers: int
    spill_bytes: int


class RecordsLaunches:
    """Marks a loaded kernel that lists the launches of its last call, each with its `grid`."""

    launches: Sequence[Any]


class Target(Protocol):
    """One operator's code on one kind of device. A subclass inherits these defaults."""

    # What reports call the CPU: "host" where it stands in for a GPU.
    cpu_name: str = "cpu"
    # Whether `tracer` works. Otherwise a probe is a whole launch.
    traceable: bool = False
    # Whether `pausing` works.
    pauses: bool = False
    # Whether a kernel is compiled only when it is launched, so that `registers` knows no other.
    compiles_on_launch: bool = False
    # Set if the code never runs on this device.
    excluded: Verdict | None = None

    @staticmethod
    def missing_tool() -> str | None:
        """Returns what this machine lacks to build the code."""
        return None

    def files(self) -> Iterable[Path]:
        """Returns what the code is made from, apart from Python's modules."""
        return ()

    def assumed(self) -> Mapping[str, Any]:
        """Returns the versions that the code sees, and what is modelled in place of being run."""
        return {}

    def may_read_strides(self) -> bool:
        """Tells whether the code gets tensors, and not only their addresses."""
        return True

    def compared_constants(self) -> Sequence[int]:
        """Returns the numbers in those comparisons of the code that a probe cannot watch."""
        return ()

    def is_built(self, traced: bool) -> bool:
        return True

    def load(self, dtype: torch.dtype) -> Callable[..., Any]:
        """Returns the kernel for whole launches, which may be a `RecordsLaunches`."""

    def tracer(self, dtype: torch.dtype) -> Tracer:
        raise Unsupported("its blocks cannot be sampled")

    def pausing(self, pauses: int, goes_on: Callable[[], bool]) -> AbstractContextManager[None]:
        """Returns a context in which each launch runs its blocks in order, and so often asks
        whether to go on.
        """
        raise Unsupported("its launches cannot be paused")

    def queueing(self, kernel: Any) -> AbstractContextManager[None]:
        """Returns a context in which a call does not wait for its launches, so that they can be
        timed.
        """
        return nullcontext()

    def resources(self) -> Callable[[], Sequence[KernelResources]] | None:
        """Returns a function that measures the compiled kernels, if anything can."""
        return None

    def registers(self, files: Collection[Path], known: Collection[str]) -> Mapping[str, Registers]:
        """Returns the most that each kernel from these files needs on a GPU.

        It is asked after a probe, and may leave out the kernels that are `known`.
        """
        return {}

    def mutants(self) -> Iterable[Mutant]:
        return ()

    def mutated(self, mutant: Mutant) -> Any:
        """Returns an operator's `kernel`, with this change."""
        raise Unsupported("it has no mutants")


@dataclass(frozen=True)
class Sources:
    """Holds what `index64 check` was given."""

    files: Sequence[Path]
    module: str | None
    # Where the command was typed, or the project file is.
    home: Path
    include_dirs: Sequence[Path]
    defines: Sequence[str]
    backward: bool
    # The function, if the call starts with `::`. In a Python file that means one in C++.
    inline: str | None = None


@dataclass(frozen=True)
class Invocation:
    """A call at one size."""

    arguments: Sequence[Any]
    named: Mapping[str, Any]
    # The grid, block and shared bytes of a bare kernel.
    shape: Mapping[str, Any]
    # The bytes that it may allocate.
    room: int


@dataclass(frozen=True)
class EntryPoint:
    """The function that a call names."""

    name: str
    kernel: Any
    parameters: Sequence[str]
    returns_tensors: bool
    invoke: Callable[[Any, Invocation], Any]


class Starter(NamedTuple):
    """A function that launches a kernel, and a first guess at its call."""

    place: str
    signature: str
    call: str
    is_bare: bool = False


class Program(Protocol):
    def signatures(self, function: str) -> list[str]: ...

    def starters(self) -> list[Starter]: ...

    def entry_point(self, call: Call) -> EntryPoint: ...
