"""An extension's own binding code, built for the host, for all that is not bound by name.

A module's constants, lambdas and classes exist only once its `PYBIND11_MODULE` has run. That takes
a build of all its files and kernels, so it waits until a test asks for one of them.
"""

import ctypes
import re
from collections.abc import Callable
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, wraps
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from importlib.util import module_from_spec
from multiprocessing import get_context
from pathlib import Path
from types import BuiltinFunctionType, ModuleType
from typing import Any

from index64.backends.cuda.binding.function import Function, load
from index64.backends.cuda.build.library import build
from index64.backends.cuda.build.request import Binds, BuildRequest, all_texts
from index64.backends.cuda.extensions.declared import Extension
from index64.backends.cuda.extensions.function import MOST_SECONDS
from index64.backends.cuda.host.extension_memory import ExtensionMemory
from index64.backends.cuda.source import reach, wrapper
from index64.backends.cuda.source.files import read_source
from index64.backends.noting import Notebook, plain_torch
from index64.emulator.interception import tensors_in
from index64.emulator.library import load_runtime
from index64.emulator.pausing import deadline
from index64.model.errors import Index64Error, InvalidLaunch, LauncherError, Refused
from index64.model.noted import Use

# The library calls back into Python through this, so that its launches are seen as in any call.
_CALLER = f"{wrapper.PREFIX}binding"
_CALLER_CODE = f"void {_CALLER}(int64_t call) {{ reinterpret_cast<void (*)()>(call)(); }}"
_Callback = ctypes.CFUNCTYPE(None)


def _imported(library: str) -> ModuleType:
    entry = re.search(rb"PyInit_(\w+)", Path(library).read_bytes())
    name = entry[1].decode() if entry else "index64"
    loader = ExtensionFileLoader(name, library)
    loader.exec_module(module := module_from_spec(ModuleSpec(name, loader, origin=library)))
    return module


def _constants_in(library: str) -> dict[str, Any]:
    load_runtime()
    members = vars(_imported(library)).items()
    return {name: each for name, each in members if type(each) in (bool, int, float, str)}


class CompiledCode:
    def __init__(self, extension: Extension, notebook: Notebook, binds: Binds) -> None:
        first, *others = extension.files
        how = extension.include, extension.define, tuple(others), _CALLER_CODE
        self._request = BuildRequest(first, (_CALLER,), "host", *how, binds=binds)
        self._notebook = notebook

    @cached_property
    def _caller(self) -> Function:
        return load(self._request)[_CALLER]

    def load(self) -> None:
        with self._notebook.busy(), plain_torch():
            _ = self._caller

    @cached_property
    def _module(self) -> ModuleType:
        self._watch_members(module := _imported(self._caller.library._name))
        return module

    @cached_property
    def _constants(self) -> dict[str, Any]:
        """Reads the constants from a build of the module's own file, which is far quicker."""
        files = self._request.source, *self._request.other_sources
        own = next(each for each in files if "PYBIND11_MODULE" in read_source(each))
        if not (files[1:] and ".attr(" in read_source(own)):
            return {}
        library = build(replace(self._request, source=own, other_sources=()))
        # In another process, since pybind11 lets a class be registered only once.
        with ProcessPoolExecutor(1, get_context("fork")) as pool, suppress(BrokenProcessPool):
            return pool.submit(_constants_in, str(library)).result()
        return {}

    def attribute(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        with self._notebook.busy(), plain_torch():
            return self._constants[name] if name in self._constants else getattr(self._module, name)

    def _watch_members(self, holder: Any) -> None:
        for name, member in list(vars(holder).items()):
            function = getattr(member, "__func__", member)
            if isinstance(member, type | ModuleType):
                self._watch_members(member)
            elif isinstance(function, BuiltinFunctionType) and name not in ("__new__", "__hash__"):
                is_static = isinstance(member, staticmethod)
                watched = self.watched(function)
                setattr(holder, name, staticmethod(watched) if is_static else watched)

    def watched(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Returns the function, changed to see its tensors on a GPU and to note its launches."""

        @wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            with self._notebook.busy(), plain_torch(), deadline(MOST_SECONDS) as was_late:
                try:
                    return self._run(lambda: function(*args, **kwargs), tensors_in(args, kwargs))
                except (Refused, InvalidLaunch, LauncherError, Index64Error) as error:
                    raise RuntimeError(str(error)) from None
                finally:
                    self._notebook.is_stale |= was_late()
                    self._note_launches()

        return call

    def _run(self, call: Callable[[], Any], tensors: list[Any]) -> Any:
        memory, results, errors = ExtensionMemory(self._caller.library), [], []

        def with_tensors_on_gpu() -> None:
            memory.place(tensors, True)
            try:
                results.append(call())
            except BaseException as error:  # ctypes would print it and carry on
                errors.append(error)
            memory.place(tensors_in(tensors, results), False)

        callback = _Callback(with_tensors_on_gpu)
        self._caller(ctypes.cast(callback, ctypes.c_void_p).value)
        if errors:
            raise errors[0]
        return results[0]

    def _note_launches(self) -> None:
        """Lists the last call's kernels as called and unchecked, since no entry can name such a
        call.
        """
        if sites := frozenset(self._caller.sites):
            texts = all_texts(self._request.units())
            absent = reach.passed_over(texts, sites)
            kernels = frozenset(each for each in reach.kernels_in(texts) if each.name not in absent)
            self._notebook.write(Use(kernels, sites, (), launches=sites))
