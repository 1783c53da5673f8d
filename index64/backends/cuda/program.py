"""Finds the function that a call names in a CUDA file, and says what its result means."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from index64.backends.cuda.build.functions import functions_of
from index64.backends.cuda.build.request import BuildRequest, all_texts
from index64.backends.cuda.build.shim import check_names, no_such_function
from index64.backends.cuda.source import wrapper
from index64.backends.cuda.source.files import read_tree, uses_torch
from index64.backends.cuda.source.overloads import Binding, bind
from index64.backends.cuda.source.signatures import Signature, named
from index64.backends.cuda.source.starters import starters
from index64.backends.cuda.source.templates import template_arguments
from index64.backends.target import EntryPoint, Invocation, Sources, Starter
from index64.emulator.watched_torch import allocation_limit
from index64.model.arguments import Struct
from index64.model.calls import Call
from index64.model.errors import CallError, Index64Error, Refused
from index64.model.operators import Kernel


@dataclass(frozen=True)
class CalledKernel(Kernel):
    """One that a call has described. Only the kernels that the call reaches are built."""

    wrapper: str = ""


class CudaProgram:
    def __init__(self, sources: Sources) -> None:
        if sources.backward:
            raise CallError(
                "--backward is for Python; call a CUDA file's backward function by name"
            )
        self._sources = sources
        self._units = {file: read_tree(file, sources.include_dirs) for file in sources.files}
        self._texts = all_texts(list(self._units.values()))

    def _functions(self, file: Path) -> list[Signature]:
        folders, defines = tuple(self._sources.include_dirs), tuple(self._sources.defines)
        check_names((), defines)
        return functions_of(BuildRequest(file, (), "host", folders, defines), self._units[file])

    def overloads(self, function: str) -> tuple[Path, list[Signature]]:
        """Returns the file that defines a function of this name, and its overloads there."""
        word = re.compile(rf"\b{re.escape(function.partition('<')[0].split('::')[-1])}\b")
        likeliest = sorted(self._units, key=lambda file: not word.search(self._units[file][file]))
        for file in likeliest:
            found = named(self._functions(file), function)
            if any(each.is_defined for each in found):
                return file, found
        every = [each for file in self._units for each in self._functions(file)]
        raise CallError(no_such_function(function, every, self._texts))

    def signatures(self, function: str) -> list[str]:
        with suppress(Index64Error):
            return list(map(str, self.overloads(function)[1]))
        return []

    def starters(self) -> list[Starter]:
        return starters(self._texts)

    def entry_point(self, call: Call) -> EntryPoint:
        sources, (file, found) = self._sources, self.overloads(call.function)
        binding = bind(call, found)
        function = binding.function
        _check_kind(call, function)
        template = template_arguments(call, binding, uses_torch(self._units[file].values()))
        kernel = CalledKernel(
            file,
            wrapper.name_of(function) + template,
            wrapper.wrapper(binding),
            include_dirs=sources.include_dirs,
            defines=sources.defines,
            other_sources=[each for each in sources.files if each != file],
        )
        names = [each.name for each in function.parameters]
        returns_tensors = "Tensor" in function.result
        return EntryPoint(call.function, kernel, names, returns_tensors, partial(_invoke, binding))


def _check_kind(call: Call, function: Signature) -> None:
    problem = None
    if function.is_kernel and not {"grid", "block"} <= call.launch.keys():
        problem = "is __global__: give --grid and --block, or call its launcher"
    elif function.is_only_on_device:
        problem = "is __device__: call a launcher or a __global__ function that uses it"
    if problem:
        raise CallError(f"{call.function} {problem}\n  {function}")


def _in_order(binding: Binding, call: Invocation) -> list[Any]:
    """Returns the arguments of the function's wrapper."""
    arguments = []
    for at, each in enumerate(binding.function.parameters):
        value = call.arguments[at] if at < len(call.arguments) else call.named.get(each.name)
        if isinstance(value, Struct):
            arguments += [member for _, member in wrapper.members(value)]
        elif at in binding.given or not each.default:
            arguments.append(value)
    return arguments


def _invoke(binding: Binding, kernel: Any, call: Invocation) -> Any:
    with allocation_limit(call.room):
        result = kernel(*_in_order(binding, call), **call.shape)
    if _is_error_status(result, launched=bool(kernel.launches)):
        raise Refused(f"it returned {result}")
    return None if isinstance(result, int | float) else result


def _is_error_status(result: object, launched: bool) -> bool:
    """Tells whether a launcher's result says that it declined the call.

    After a launch, a positive number may as well be a count.
    """
    if isinstance(result, bool):
        return not result and not launched
    return isinstance(result, int) and (result < 0 or (result > 0 and not launched))
