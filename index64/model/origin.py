"""Where an operator comes from, so that another process can find it again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import torch

from index64.model.errors import Index64Error
from index64.model.operators import Operator


class OperatorSource(Protocol):
    """Which operators a run holds. It is hashed, and pickled for each worker."""

    @property
    def rehearsed(self) -> bool:
        """Tells whether a failure at an operator's first size means that its description
        is wrong.
        """

    @property
    def may_be_slow(self) -> bool:
        """Tells whether right code may outlast its timeout, which then proves nothing."""

    @property
    def module(self) -> str | None:
        """Returns the Python module whose code is checked, if one is named."""

    @property
    def home(self) -> Path | None:
        """Returns the project's folder, if these are calls that a run must account for in full."""

    def __hash__(self) -> int: ...

    def operators(self) -> Sequence[Operator]: ...

    def rerun(self, name: str, case_id: str, sizes: Mapping[str, Any]) -> Sequence[str] | None:
        """Returns the arguments of `index64` that run one case again, or None if pytest
        does that.
        """


@runtime_checkable
class KernelChange(Protocol):
    """Stands for a changed kernel where the kernel itself cannot be sent to a worker."""

    def applied_to(self, kernel: Any) -> Any:
        """Returns the changed kernel, given the operator's own."""


@dataclass(frozen=True)
class Origin:
    """Names one operator of a source.

    It is what crosses to a worker, which makes the operator anew.
    """

    source: OperatorSource
    name: str
    # Mutation runs an operator from a changed copy of its source, built for fewer dtypes.
    kernel: Any = None
    dtypes: tuple[torch.dtype, ...] | None = None

    @property
    def operator(self) -> Operator:
        return _find(self)


def origins_in(source: OperatorSource) -> list[Origin]:
    return [Origin(source, name) for name in _operators(source)]


@cache
def _operators(source: OperatorSource) -> dict[str, Operator]:
    found: dict[str, Operator] = {}
    for operator in source.operators():
        if found.setdefault(operator.name, operator) is not operator:
            raise Index64Error(f"{source} has two operators called {operator.name}")
    return found


@cache
def _find(origin: Origin) -> Operator:
    if not (operator := _operators(origin.source).get(origin.name)):
        raise Index64Error(f"{origin.source} no longer defines {origin.name} when read again")
    kernel, dtypes = origin.kernel or operator.kernel, origin.dtypes or operator.dtypes
    if isinstance(kernel, KernelChange):
        kernel = kernel.applied_to(operator.kernel)
    return replace(operator, kernel=kernel, dtypes=dtypes)
