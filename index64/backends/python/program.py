"""Finds the function that a call names in a Python file or module. That imports it."""

import importlib
import inspect
import sys
import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import cached_property, reduce
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from index64.backends.python.called import Called
from index64.backends.python.outline import guessed_argument
from index64.backends.python.reach import triton_kernels
from index64.backends.python.requirement import host_problem
from index64.backends.target import EntryPoint, Invocation, Sources, Starter
from index64.emulator.watched_torch import allocation_limit
from index64.model.arguments import Struct
from index64.model.calls import Call
from index64.model.errors import BuildError, CallError
from index64.model.lenience import warnings_never_raise
from index64.model.verdict import display_location
from index64.reports.text import some_of

_imported_from: dict[str, Path] = {}


def module_name(file: Path) -> tuple[Path, str]:
    """Returns the folder to import a file from, and its name within its packages."""
    if not file.is_file():
        raise BuildError(f"there is no file {file}")
    folder, parts = file.parent, ([file.stem] if file.stem != "__init__" else [])
    while (folder / "__init__.py").exists():
        folder, parts = folder.parent, [folder.name, *parts]
    return folder, ".".join(parts)


def _signature(function: Any) -> inspect.Signature | None:
    owner, skipped = getattr(function, "__self__", None), 0
    if isinstance(owner, type) and issubclass(owner, torch.autograd.Function):
        function, skipped = owner.forward, "setup_context" not in vars(owner)
    while _is_bare(function):
        function = function.fn
    with suppress(TypeError, ValueError):
        signature = inspect.signature(getattr(function, "_init_fn", function))
        return signature.replace(parameters=list(signature.parameters.values())[skipped:])
    return None


def _is_bare(function: Any) -> bool:
    jit = sys.modules.get("triton.runtime.jit")
    return bool(jit and isinstance(function, jit.KernelInterface))


class PythonProgram:
    def __init__(
        self, sources: Sources, importing: Callable[[Path], AbstractContextManager[None]]
    ) -> None:
        if len(sources.files) + bool(sources.module) > 1:
            raise CallError("give one Python file or module: it imports the others")
        self._sources, self._importing = sources, importing

    @cached_property
    def _module(self) -> ModuleType:
        sources = self._sources
        folder, name = module_name(sources.files[0]) if sources.files else (sources.home, "")
        name = sources.module or name
        folders = [str(each) for each in (folder, *sources.include_dirs)]
        sys.path[:] = [*folders, *(each for each in sys.path if each not in folders)]
        # Two entries of a project file may name files that differ only in their folders.
        if _imported_from.get(name, folder) != folder:
            top = name.partition(".")[0]
            for each in [each for each in sys.modules if each.partition(".")[0] == top]:
                del sys.modules[each]
        try:
            with warnings_never_raise(), self._importing(sources.home):
                module = importlib.import_module(name)
        except (Exception, SystemExit) as error:
            if getattr(error, "name", None) == "triton":
                raise BuildError(f"{name} imports triton: {host_problem()}") from None
            frames = traceback.extract_tb(error.__traceback__)
            own = [each for each in frames[1:] if "importlib" not in each.filename]
            at = f" (at {display_location(f'{own[-1].filename}:{own[-1].lineno}')})" if own else ""
            raise BuildError(f"cannot import {name}: {error!r}{at}") from None
        if sources.files and Path(module.__file__ or "").resolve() != sources.files[0]:
            raise BuildError(f"another module is called {name}: rename {sources.files[0].name}")
        _imported_from[name] = folder
        return module

    def _find(self, name: str) -> Any:
        try:
            return reduce(getattr, name.split("::"), self._module)
        except AttributeError:
            found = [each.signature.partition("(")[0] for each in self.starters()]
            there_are = f". These launch kernels: {some_of(found, 12)}" if found else ""
            name = name.replace("::", ".")
            raise CallError(f"{self._module.__name__} has no {name}{there_are}") from None

    def signatures(self, function: str) -> list[str]:
        with suppress(CallError):
            return [f"{function}{_signature(self._find(function)) or '(...)'}"]
        return []

    def starters(self) -> list[Starter]:
        found, package = [], self._module.__name__
        for name, item in vars(self._module).items():
            if isinstance(item, type) and issubclass(item, torch.autograd.Function):
                name, item = f"{name}.apply", item.apply
            source = getattr(getattr(item, "__self__", None), "forward", item)
            is_own = str(getattr(source, "__module__", "")).startswith(package)
            is_function = inspect.isfunction(source := inspect.unwrap(source))
            if is_own and is_function and any(triton_kernels(item)) and (given := _signature(item)):
                needed = (e for e in given.parameters.values() if e.default is e.empty)
                call = f"{name}({', '.join(map(_guess, needed))})"
                line = f"{source.__code__.co_filename}:{source.__code__.co_firstlineno}"
                found.append(Starter(str(display_location(line)), f"{name}{given}", call))
        return found

    def entry_point(self, call: Call) -> EntryPoint:
        name, function = call.function.replace("::", "."), self._find(call.function)
        if _is_bare(function) != ("grid" in call.launch):
            problem = "is a kernel: give --grid" if _is_bare(function) else "takes no --grid"
            raise CallError(f"{name} {problem}")
        if not (callable(function) or _is_bare(function)):
            raise CallError(f"{name} is not a function")
        signature = _signature(function)
        try:
            if signature and not _is_bare(function):
                signature.bind(*call.arguments, **call.named)
        except TypeError as error:
            raise CallError(f"{error}\n  {name}{signature}") from None
        parameters = list(signature.parameters) if signature else []
        kernel = Called(function, self._sources.backward)
        return EntryPoint(name, kernel, parameters, not _is_bare(function), self._invoke)

    def _made(self, value: Any) -> Any:
        """Turns each struct in a call into an object of the module's class of that name,
        or a dict.
        """
        if isinstance(value, list):
            return [self._made(each) for each in value]
        if not isinstance(value, Struct):
            return value
        kind = dict if value.type == "dict" else self._find(value.type)
        try:
            return kind(**{name: self._made(each) for name, each in value.members.items()})
        except TypeError as error:
            raise CallError(str(error)) from None

    def _invoke(self, kernel: Any, call: Invocation) -> Any:
        named = {name: self._made(each) for name, each in call.named.items()}
        with allocation_limit(call.room):
            return kernel(replace(call, arguments=self._made(list(call.arguments)), named=named))


def _guess(parameter: inspect.Parameter) -> str:
    kind = getattr(parameter.annotation, "__name__", parameter.annotation)
    return guessed_argument(parameter.name, kind)
