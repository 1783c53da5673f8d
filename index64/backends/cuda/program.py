"""Finds the function that a call names in a CUDA file, and says what its result means."""

import re
from dataclasses import dataclass
from functools import partial
from typing import Any

from index64.backends.cuda.build.request import all_texts
from index64.backends.cuda.build.shim import no_such_function
from index64.backends.cuda.source import outline, wrapper
from index64.backends.cuda.source.files import read_tree, uses_torch
from index64.backends.cuda.source.overloads import Binding, bind
from index64.backends.cuda.source.starters import starters
from index64.backends.cuda.source.templates import template_arguments
from index64.backends.target import EntryPoint, Invocation, Sources, Starter
from index64.emulator.watched_torch import allocation_limit
from index64.model.arguments import Struct
from index64.model.calls import Call
from index64.model.errors import CallError, Refused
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

    def signatures(self, function: str) -> list[str]:
        return [e.signature for e in outline.matching(outline.functions(self._texts), function)]

    def starters(self) -> list[Starter]:
        return starters(self._texts)

    def entry_point(self, call: Call) -> EntryPoint:
        sources, word = self._sources, call.function.split("::")[-1]
        definitions = {
            file: outline.matching(outline.functions(unit), call.function)
            for file, unit in self._units.items()
        }
        # Only a macro can define a function that the outline lacks, and then the compiler decides.
        possible = [
            file
            for file, unit in self._units.items()
            if any(re.search(rf"\b{word}\b|##", text) for text in unit.values())
        ]
        file = next((file for file, found in definitions.items() if found), None)
        is_declared = outline.matching(outline.prototypes(self._texts), call.function)
        if not (file or (possible and not is_declared)):
            raise CallError(no_such_function(call.function, self._texts))
        file = file or possible[0]
        unit, found = self._units[file], definitions[file]
        binding = bind(call, found, outline.prototypes(unit)) if found else None
        if call.named and not binding:
            raise CallError(f"a macro defines {call.function}, so give its arguments by position")
        declaration, name, text = binding.declaration if binding else None, call.function, ""
        if binding:
            _check_kind(call, binding.declaration)
            if len(found) > 1 or wrapper.is_needed(binding):
                name = "::".join([*binding.declaration.scope, wrapper.NAME])
                text = wrapper.wrapper(binding)
        given = binding.given if binding else {}
        name += template_arguments(call, declaration, given, uses_torch(unit.values()))
        kernel = CalledKernel(
            file,
            name,
            text,
            include_dirs=sources.include_dirs,
            defines=sources.defines,
            other_sources=[each for each in sources.files if each != file],
        )
        return EntryPoint(
            call.function,
            kernel,
            [each.name for each in binding.parameters] if binding else [],
            bool(declaration and "Tensor" in declaration.signature.partition("(")[0]),
            partial(_invoke, binding),
        )


def _check_kind(call: Call, declaration: outline.Declaration) -> None:
    problem = None
    if declaration.says("__global__"):
        if not {"grid", "block"} <= call.launch.keys():
            problem = "is __global__: give --grid and --block, or call its launcher"
    elif declaration.says("__device__") and not declaration.says("__host__"):
        problem = "is __device__: call a launcher or a __global__ function that uses it"
    if problem:
        raise CallError(f"{call.function} {problem}\n  {declaration.signature}")


def _in_order(binding: Binding, call: Invocation) -> list[Any]:
    """The arguments of the function, or of its wrapper."""
    arguments = []
    for at, each in enumerate(binding.parameters):
        value = call.arguments[at] if at < len(call.arguments) else call.named.get(each.name)
        if isinstance(value, Struct):
            arguments += [member for _, member in wrapper.members(value)]
        elif at in binding.given or not each.default:
            arguments.append(value)
    return arguments


def _invoke(binding: Binding | None, kernel: Any, call: Invocation) -> Any:
    with allocation_limit(call.room):
        result = kernel(*(_in_order(binding, call) if binding else call.arguments), **call.shape)
    if _is_error_status(result, launched=bool(kernel.launches)):
        raise Refused(f"it returned {result}")
    return None if isinstance(result, int | float) else result


def _is_error_status(result: object, launched: bool) -> bool:
    """After a launch, a positive number may as well be a count."""
    if isinstance(result, bool):
        return not result and not launched
    return isinstance(result, int) and (result < 0 or (result > 0 and not launched))
