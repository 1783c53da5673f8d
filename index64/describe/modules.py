"""The operators at the top level of a Python module: a test file, the references or the audit."""

import importlib
import importlib.util
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from index64.model.errors import Index64Error
from index64.model.operators import Operator


@dataclass(frozen=True)
class ModuleSource:
    module: str
    # Ours have none, since a gateway's machine may have index64 in another place.
    file: str | None = None
    # The command of `index64` that runs this module.
    command: str | None = None
    rehearsed, may_be_slow, home = False, False, None

    def __str__(self) -> str:
        return self.file or self.module

    def operators(self) -> list[Operator]:
        values = vars(load_module(self.module, self.file)).values()
        lists = (value if isinstance(value, list | tuple) else [value] for value in values)
        return [member for each in lists for member in each if isinstance(member, Operator)]

    def rerun(self, name: str, case_id: str, sizes: Mapping[str, Any]) -> list[str] | None:
        return [self.command, name, "-k", case_id] if self.command else None


REFERENCES = ModuleSource("index64.suites.test_reference", command="run")
AUDIT = ModuleSource("index64.suites.audit.test_audit", command="audit")


def load_module(name: str, file: str | None) -> ModuleType:
    if file is None:
        return importlib.import_module(name)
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
