"""Calls as a project's own tests made them."""

from dataclasses import dataclass
from typing import Any, NamedTuple


@dataclass(frozen=True)
class NotedTensor:
    dtype: str
    shape: tuple[int, ...]
    # Empty if it is contiguous.
    strides: tuple[int, ...] = ()
    is_parameter: bool = False
    # The least and the greatest element, where they are known.
    extremes: tuple[Any, Any] | None = None
    # Of integers. If they ascend from 0, the longest step between two.
    longest_step: int | None = None
    is_distinct: bool = False
    # All of a few integers.
    values: tuple[int, ...] = ()
    # Of a narrow matrix of floats: each column's greatest value, if it holds only natural numbers.
    column_highs: tuple[int | None, ...] = ()


@dataclass(frozen=True)
class NotedStruct:
    type: str
    members: tuple[tuple[str, Any], ...]


@dataclass(frozen=True)
class Word:
    """Holds what a call spells with no quotes, such as a dtype."""

    text: str


class NotedArgument(NamedTuple):
    name: str
    is_keyword: bool
    # One of the above, a tuple of such, a number, a string or None.
    value: Any


@dataclass(frozen=True)
class Callee:
    """A function, as an entry of the project file finds it. Paths are absolute."""

    function: str
    files: tuple[str, ...] = ()
    module: str | None = None
    include: tuple[str, ...] = ()
    define: tuple[str, ...] = ()
    # Further folders that its imports may need.
    search_path: tuple[str, ...] = ()
    has_backward: bool = False


@dataclass(frozen=True)
class NotedCall:
    callee: Callee
    arguments: tuple[NotedArgument, ...]
    # Of a bare kernel.
    grid: tuple[int, ...] = ()


class KernelName(NamedTuple):
    file: str
    line: int
    name: str


@dataclass(frozen=True)
class Use:
    """Kernels that a test launched, and calls that would launch them again, the best first."""

    kernels: frozenset[KernelName]
    # What tells this way through them from another, such as the lines that touch memory.
    ways: frozenset[str]
    calls: tuple[NotedCall, ...]
    # The first call reaches them only through its gradient.
    in_backward: bool = False
    # It was noted before the call, in case that never returns.
    is_tentative: bool = False
    # As `Tracer.coverage` gives them: what shows that these kernels ran, and which way they went.
    launches: frozenset[str] = frozenset()
    branches: frozenset[str] = frozenset()
