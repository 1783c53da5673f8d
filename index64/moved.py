"""Modules that a release had under other names. Programs that import those keep working."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_NOW_IN_MODEL = {
    f"index64.{name}" for name in ("errors", "operators", "rows", "sizes", "tensors", "units")
}


class MovedModules:
    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in _NOW_IN_MODEL else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(module.__name__.replace(".", ".model."))
