"""Makes an ordinary operator, with no golden, out of a request."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import torch

from index64.check.call import (
    Argument,
    Call,
    ListArgument,
    TensorArgument,
    function_named_in,
    leaves,
    parse_call,
)
from index64.check.expressions import Expression, Number
from index64.check.request import Request
from index64.check.sizes import Sizer
from index64.check.templates import cpp_name, declared_name
from index64.errors import Index64Error, Refused
from index64.kernels import outline
from index64.kernels.errors import CallError, Unsupported
from index64.kernels.extension_memory import allocation_limit
from index64.kernels.shim import no_such_function
from index64.kernels.sources import read_tree, uses_torch
from index64.operators import Kernel, Operator, Params, Tensors
from index64.tensors import TensorSpec


def make_operator(request: Request) -> Operator:
    source = request.path(request.file)
    folders = [request.path(folder) for folder in request.include_dirs]
    texts = read_tree(source, folders)
    found = outline.matching(outline.functions(texts), function_named_in(request.call))
    declaration = found[0] if found else None
    try:
        call = parse_call(request.call, request.where, request.launch)
    except Index64Error as error:
        raise CallError(str(error) + "".join(f"\n  {item.signature}" for item in found)) from None
    # Only a macro can define a function that the outline lacks, and then the compiler decides.
    words = {word for text in texts.values() for word in re.findall(r"\w+|##", text)}
    if not found and not {call.function.split("::")[-1], "##"} & words:
        raise CallError(no_such_function(call.function, texts))
    if declaration and len(found) == 1:
        _check_kind(call, declaration)
    if not call.tensors:
        raise CallError("nothing to check: the call has no tensor, such as float32[n]")
    function = cpp_name(call, declaration, uses_torch(texts.values()))
    caller = _Caller(call, _tensor_names(call, declaration), request.up_to)
    return Operator(
        call.function,
        kernel=Kernel(source, function, include_dirs=folders, defines=request.defines),
        tensors=caller.tensors,
        launch=caller.launch,
        golden=None,
        sizes=Sizer(call, request.up_to, _returns_tensors(declaration)).sizes(),
        temporaries=caller.guess_returned_bytes if _returns_tensors(declaration) else None,
        dtypes=(call.tensors[0].dtype,),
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


def _returns_tensors(declaration: outline.Declaration | None) -> bool:
    return bool(declaration and "Tensor" in declaration.signature.partition("(")[0])


def _tensor_names(call: Call, declaration: outline.Declaration | None) -> list[str]:
    """Each tensor is called after its parameter, so that a failure speaks the file's language."""
    declared = [declared_name(item) for item in declaration.parameters] if declaration else []
    names = []
    for position, argument in enumerate(call.arguments):
        name = declared[position] if position < len(declared) else ""
        if not name or declared.count(name) > 1:
            name = f"argument_{position + 1}"
        count = sum(isinstance(item, TensorArgument) for item in leaves([argument]))
        names += [f"{name}_{index}" if count > 1 else name for index in range(count)]
    return names


class _Caller:
    def __init__(self, call: Call, tensor_names: list[str], up_to: int) -> None:
        self._call = call
        self._names = tensor_names
        self._up_to = up_to

    def tensors(self, p: Params) -> dict[str, TensorSpec]:
        sizes = self._call.resolve(vars(p))
        pairs = zip(self._names, self._call.tensors, strict=True)
        return {name: tensor.spec(sizes) for name, tensor in pairs}

    def guess_returned_bytes(self, p: Params, device: torch.device) -> int:
        return max(spec.nbytes for spec in self.tensors(p).values())

    def launch(self, kernel: Any, t: Tensors, p: Params) -> Any:
        sizes = self._call.resolve(vars(p))
        tensors = (getattr(t, name) for name in self._names)
        arguments = [_value(item, sizes, tensors) for item in self._call.arguments]
        keywords: dict[str, Any] = {
            keyword: [size.whole(sizes) for size in shape]
            for keyword, shape in self._call.launch.items()
        }
        if "shared_bytes" in keywords:
            keywords["shared_bytes"] = sum(keywords["shared_bytes"])
        with allocation_limit(self._up_to - sum(spec.nbytes for spec in self.tensors(p).values())):
            try:
                result = kernel(*arguments, **keywords)
            except MemoryError as error:
                # Nothing declares what the function allocates, so no plan could allow for it.
                raise Unsupported(f"what it allocates does not fit: {error}") from None
        if _is_error_status(result, launched=bool(kernel.launches)):
            raise Refused(f"it returned {result}")
        return None if isinstance(result, int | float) else result


def _value(item: Argument, sizes: Mapping[str, Number], tensors: Iterator[torch.Tensor]) -> object:
    match item:
        case TensorArgument():
            return next(tensors)
        case ListArgument(items):
            return [_value(inner, sizes, tensors) for inner in items]
        case Expression():
            return item.value(sizes)
    return item


def _is_error_status(result: object, launched: bool) -> bool:
    """After a launch, a positive number may as well be a count."""
    if isinstance(result, bool):
        return not result and not launched
    return isinstance(result, int) and (result < 0 or (result > 0 and not launched))
