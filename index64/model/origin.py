"""Where an operator comes from, so that another process can find it again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Protocol

import torch

from index64.model.errors import Index64Error
from index64.model.operators import Operator


class OperatorSource(Protocol):
    """Which operators a run holds. It is hashed, and pickled for each worker."""

    @property
    def rehearsed(self) -> bool:
        """Whether a failure at an operator's first size means that its description is wrong."""

    @property
    def module(self) -> str | None:
        """The Python module whose code is checked, if one is named."""

    @property
    def home(self) -> Path | None:
        """The project's folder, if these are calls that a run must account for in full."""

    def __hash__(self) -> int: ...

    def operators(self) -> Sequence[Operator]: ...

    def rerun(self, name: str, case_id: str, sizes: Mapping[str, Any]) -> Sequence[str] | None:
        """The arguments of `index64` that run one case again, or None if pytest does that."""


@dataclass(frozen=True)
class Origin:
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
    if origin.kernel and hasattr(kernel, "applied_to"):
        kernel = kernel.applied_to(operator.kernel)
    return replace(operator, kernel=kernel, dtypes=dtypes)
