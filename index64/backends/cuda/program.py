"""Finds the function that a call names in a CUDA file, and says what its result means."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from index64.backends.cuda.build.shim import no_such_function
from index64.backends.cuda.host.extension_memory import allocation_limit
from index64.backends.cuda.source import outline
from index64.backends.cuda.source.files import read_tree, uses_torch
from index64.backends.cuda.source.templates import cpp_name, declared_name
from index64.backends.target import EntryPoint
from index64.model.calls import Call
from index64.model.errors import CallError, Refused
from index64.model.operators import Kernel


class CudaProgram:
    def __init__(self, file: Path, include_dirs: Sequence[Path], defines: Sequence[str]) -> None:
        self._file, self._folders, self._defines = file, include_dirs, defines
        self._texts = read_tree(file, include_dirs)
        self._defined = outline.functions(self._texts)

    def signatures(self, function: str) -> list[str]:
        return [item.signature for item in outline.matching(self._defined, function)]

    def entry_point(self, call: Call) -> EntryPoint:
        found = outline.matching(self._defined, call.function)
        declaration = found[0] if found else None
        # Only a macro can define a function that the outline lacks, and then the compiler decides.
        words = {word for text in self._texts.values() for word in re.findall(r"\w+|##", text)}
        if not found and not {call.function.split("::")[-1], "##"} & words:
            raise CallError(no_such_function(call.function, self._texts))
        if len(found) == 1:
            _check_kind(call, found[0])
        function = cpp_name(call, declaration, uses_torch(self._texts.values()))
        return EntryPoint(
            Kernel(self._file, function, include_dirs=self._folders, defines=self._defines),
            [declared_name(item) for item in declaration.parameters] if declaration else [],
            bool(declaration and "Tensor" in declaration.signature.partition("(")[0]),
            _invoke,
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


def _invoke(kernel: Any, arguments: Sequence[Any], keywords: dict[str, Any], room: int) -> Any:
    with allocation_limit(room):
        result = kernel(*arguments, **keywords)
    if _is_error_status(result, launched=bool(kernel.launches)):
        raise Refused(f"it returned {result}")
    return None if isinstance(result, int | float) else result


def _is_error_status(result: object, launched: bool) -> bool:
    """After a launch, a positive number may as well be a count."""
    if isinstance(result, bool):
        return not result and not launched
    return isinstance(result, int) and (result < 0 or (result > 0 and not launched))
