"""One function of an extension, as a test calls it: noted, built for the host, and run."""

import inspect
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch

from index64.backends.cuda.binding.function import Function
from index64.backends.cuda.extensions.declared import Extension
from index64.backends.cuda.program import CudaProgram
from index64.backends.cuda.source import reach
from index64.backends.cuda.source.bindings import Bound
from index64.backends.cuda.source.files import read_tree
from index64.backends.cuda.source.signatures import Signature
from index64.backends.cuda.targets import loaded
from index64.backends.noting import Notebook, noted, plain_torch
from index64.backends.target import EntryPoint, Invocation, Sources
from index64.emulator.pausing import deadline
from index64.model.arguments import Argument, ListArgument, TensorArgument
from index64.model.calls import Call
from index64.model.errors import (
    Again,
    Index64Error,
    InvalidLaunch,
    LauncherError,
    Refused,
    Unsupported,
)
from index64.model.expressions import Expression, parse
from index64.model.noted import Callee, KernelName, NotedArgument, NotedCall, Use
from index64.model.verdict import original_file

MOST_SECONDS = 2.0
# Kernels index these alike. Those of 16 bits often have a path of their own.
_WIDE_FLOAT = "float32 or float64"


def _kind_of(value: Any) -> Argument:
    """Returns enough of an argument to choose an overload by."""
    if isinstance(value, torch.Tensor):
        return TensorArgument(value.dtype, ())
    if isinstance(value, list | tuple):
        return ListArgument(tuple(map(_kind_of, value)))
    if type(value) in (int, float):
        return Expression.of(parse(repr(type(value)(1)), "a number"))
    return value  # type: ignore[no-any-return]


class ExtensionFunction:
    def __init__(self, extension: Extension, bound: Bound, notebook: Notebook | None) -> None:
        self._extension, self._bound, self._notebook = extension, bound, notebook
        self.__name__ = bound.name
        self._name = str(bound.function)
        self._entries: dict[str, EntryPoint] = {}

    @cached_property
    def _units(self) -> dict[Any, Any]:
        files = sorted(self._extension.files, key=lambda each: each != self._bound.file)
        units = {file: read_tree(file, self._extension.include) for file in files}
        return {file: units[file] for file in reach.files_needed(self._name, units)}

    @cached_property
    def _texts(self) -> reach.Texts:
        return {path: text for unit in self._units.values() for path, text in unit.items()}

    @cached_property
    def _program(self) -> CudaProgram:
        extension = self._extension
        how = extension.include, extension.define, False
        return CudaProgram(Sources([*self._units], None, extension.files[0].parent, *how))

    @cached_property
    def signature(self) -> Signature:
        return self._program.overloads(self._name)[1][0]

    @cached_property
    def _kernels(self) -> frozenset[KernelName]:
        names = reach.names_reached(self._name, self._texts)
        found = (each for each in reach.kernels_in(self._texts) if each.name in names)
        return frozenset(each._replace(file=original_file(each.file)) for each in found)

    def _callee(self) -> Callee:
        extension = self._extension
        files = [extension.host_file] if extension.host_file else self._units
        name = ("::" if extension.host_file else "") + self._name
        folders = tuple(map(str, extension.include))
        return Callee(name, tuple(map(str, files)), include=folders, define=extension.define)

    def _in_order(self, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
        names = self._bound.keywords or [each.name for each in self.signature.parameters]
        kind, defaults = inspect.Parameter.POSITIONAL_OR_KEYWORD, self._bound.defaults
        if not (kwargs or defaults):
            return list(args)
        signature = inspect.Signature([inspect.Parameter(name, kind) for name in names])
        later = {name: defaults[name] for name in names[len(args) :] if name in defaults}
        return list(signature.bind(*args, **later | kwargs).args)

    def _entry(self, values: Sequence[Any], key: str) -> EntryPoint:
        if key not in self._entries:
            name, _, rest = self._name.partition("<")
            template = tuple(each.strip() for each in rest[:-1].split(",") if each)
            call = Call(name, template, tuple(map(_kind_of, values)), {}, {}, {})
            self._entries[key] = self._program.entry_point(call)
        return self._entries[key]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not self._notebook:
            raise Unsupported(f"it calls {self._name} in an extension: check that by its own files")
        if not self._bound.function:
            raise NotImplementedError(f"{self.__name__} has no kernel for CUDA")
        with self._notebook.busy(), plain_torch():
            try:
                return self._noted_and_run(self._notebook, self._in_order(args, kwargs))
            except (Refused, InvalidLaunch, LauncherError, Index64Error) as error:
                raise RuntimeError(str(error)) from None

    def _noted_and_run(self, notebook: Notebook, values: list[Any]) -> Any:
        names = [each.name for each in self.signature.parameters] + [""] * len(values)
        arguments = (
            NotedArgument(name, False, noted(e)) for name, e in zip(names, values, strict=False)
        )
        call = NotedCall(self._callee(), tuple(arguments))
        # One launch in the source is a kernel for each dtype and switch.
        forms = [getattr(e, "dtype", e if isinstance(e, bool | str) else type(e)) for e in values]
        kinds = (_WIDE_FLOAT if each in (torch.float32, torch.float64) else each for each in forms)
        ways = frozenset(f"{self._name}, argument {at}: {kind}" for at, kind in enumerate(kinds))
        unseen = KernelName(call.callee.files[0], 1, self._name)
        use = Use(self._kernels or frozenset([unseen]), ways, (call,), is_tentative=True)
        notebook.write(use)
        result, function = _run(self._entry(values, repr(forms)), values, notebook)
        sites = function.sites
        absent = reach.passed_over(self._texts, sites)
        kernels = frozenset(each for each in use.kernels if sites and each.name not in absent)
        use = replace(use, kernels=kernels, ways=ways | sites, is_tentative=False)
        launches = frozenset(map(original_file, sites))
        notebook.write(replace(use, launches=launches, branches=frozenset(function.switches)))
        returns_list = "vector" in self.signature.result
        return list(result) if returns_list and isinstance(result, tuple) else result


def _run(entry: EntryPoint, values: list[Any], notebook: Notebook) -> tuple[Any, Function]:
    """Calls the function in the build that probes use, so that the check that follows needs no
    other.
    """
    while True:
        function, results = loaded(entry.kernel, "traced"), list[Any]()

        def kept(*args: Any, function: Any = function, results: list[Any] = results) -> None:
            results.append(function(*args))

        vars(kept)["launches"] = ()
        # A call that meets an unbuilt kernel is made again, and may have changed these by then.
        before = [(each, each.clone()) for each in values if _is_cheap_to_keep(each)]
        with deadline(MOST_SECONDS) as was_late:
            try:
                entry.invoke(kept, Invocation(values, {}, {}, 2**62))
                return results[0], function
            except Again:
                for tensor, contents in before:
                    tensor.data.copy_(contents)
            finally:
                notebook.is_stale |= was_late()


def _is_cheap_to_keep(value: object) -> bool:
    return isinstance(value, torch.Tensor) and value.is_contiguous() and value.nbytes <= 2**24
