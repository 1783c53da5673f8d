"""Makes an ordinary operator, with no golden, out of a call."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

from index64.backends.target import EntryPoint
from index64.describe.sizes import Sizer
from index64.model.calls import Argument, Call, ListArgument, TensorArgument, leaves
from index64.model.errors import CallError, Unsupported
from index64.model.expressions import Expression, Number
from index64.model.operators import Operator, Params, Tensors
from index64.model.tensors import TensorSpec


def make_operator(call: Call, entry: EntryPoint, up_to: int) -> Operator:
    if not call.tensors:
        raise CallError("nothing to check: the call has no tensor, such as float32[n]")
    caller = _Caller(call, entry, up_to)
    return Operator(
        call.function,
        kernel=entry.kernel,
        tensors=caller.tensors,
        launch=caller.launch,
        golden=None,
        sizes=Sizer(call, up_to, entry.returns_tensors).sizes(),
        temporaries=caller.guess_returned_bytes if entry.returns_tensors else None,
        dtypes=(call.tensors[0].dtype,),
    )


def _tensor_names(call: Call, declared: Sequence[str]) -> list[str]:
    """Each tensor is called after its parameter, so that a failure speaks the file's language."""
    names = []
    for position, argument in enumerate(call.arguments):
        name = declared[position] if position < len(declared) else ""
        if not name or declared.count(name) > 1:
            name = f"argument_{position + 1}"
        count = sum(isinstance(item, TensorArgument) for item in leaves([argument]))
        names += [f"{name}_{index}" if count > 1 else name for index in range(count)]
    return names


class _Caller:
    def __init__(self, call: Call, entry: EntryPoint, up_to: int) -> None:
        self._call = call
        self._names, self._invoke = _tensor_names(call, entry.parameters), entry.invoke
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
        room = self._up_to - sum(spec.nbytes for spec in self.tensors(p).values())
        try:
            return self._invoke(kernel, arguments, keywords, room)
        except MemoryError as error:
            # Nothing declares what the function allocates, so no plan could allow for it.
            raise Unsupported(f"what it allocates does not fit: {error}") from None


def _value(item: Argument, sizes: Mapping[str, Number], tensors: Iterator[torch.Tensor]) -> object:
    match item:
        case TensorArgument():
            return next(tensors)
        case ListArgument(items):
            return [_value(inner, sizes, tensors) for inner in items]
        case Expression():
            return item.value(sizes)
    return item
