"""Where an operator is defined, so that another process can find it again."""

import importlib
import importlib.util
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from types import ModuleType

import torch

from index64.errors import Index64Error
from index64.operators import Kernel, Operator


def operators_in(value: object) -> list[Operator]:
    """The operators that one module-level value holds."""
    members = value if isinstance(value, list | tuple) else [value]
    return [member for member in members if isinstance(member, Operator)]


@dataclass(frozen=True)
class Origin:
    module: str
    file: str
    name: str
    # Mutation runs an operator from a changed copy of its source, built for fewer dtypes.
    kernel: Kernel | None = None
    dtypes: tuple[torch.dtype, ...] | None = None

    @property
    def operator(self) -> Operator:
        return _find(self)


def origins_in(module: ModuleType) -> Iterator[Origin]:
    seen: dict[str, Operator] = {}
    for value in list(vars(module).values()):
        for operator in operators_in(value):
            if operator.name not in seen:
                yield Origin(module.__name__, str(module.__file__), operator.name)
            if seen.setdefault(operator.name, operator) is not operator:
                raise Index64Error(f"{module.__file__} has two operators called {operator.name}")


@cache
def load_module(name: str, file: str) -> ModuleType:
    try:
        module = sys.modules.get(name) or importlib.import_module(name)
        if module.__file__ and Path(module.__file__).samefile(file):
            return module
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
    spec = importlib.util.spec_from_file_location(name, file)
    if spec is None or spec.loader is None:
        raise Index64Error(f"{file} is not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@cache
def _find(origin: Origin) -> Operator:
    for value in vars(load_module(origin.module, origin.file)).values():
        for operator in operators_in(value):
            if operator.name == origin.name:
                kernel, dtypes = origin.kernel or operator.kernel, origin.dtypes or operator.dtypes
                return replace(operator, kernel=kernel, dtypes=dtypes)
    raise Index64Error(f"{origin.file} no longer defines {origin.name} when it is imported again")
