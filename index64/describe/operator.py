"""Makes an ordinary operator, with no golden, out of a call."""

from collections.abc import Iterator
from typing import Any

import torch

from index64.backends.target import EntryPoint, Invocation
from index64.describe.sizes import SMALL, Sizer
from index64.model.arguments import Argument, ListArgument, Struct, StructArgument, TensorArgument
from index64.model.calls import Call
from index64.model.cases import STRETCHED
from index64.model.errors import CallError, DoesNotFit, is_out_of_memory
from index64.model.expressions import Expression, Number
from index64.model.operators import Operator, Params, Tensors
from index64.model.sizes import Size
from index64.model.space import GAP
from index64.model.tensors import TensorSpec


def make_operator(
    name: str, call: Call, entry: EntryPoint, up_to: int, as_pinned: bool = False
) -> Operator:
    """Returns the operator that checks a call.

    With `as_pinned`, its one size is what the call pins.
    """
    if not call.tensors:
        raise CallError("nothing to check: the call has no tensor, such as float32[n]")
    caller = _Caller(call, entry, up_to)
    sizer = None if as_pinned else Sizer(call, up_to, entry.returns_tensors)
    return Operator(
        name,
        kernel=entry.kernel,
        tensors=caller.tensors,
        launch=caller.launch,
        golden=None,
        sizes=sizer.sizes() if sizer else [Size(SMALL, {})],
        space=sizer,
        temporaries=caller.guess_returned_bytes if entry.returns_tensors else None,
        dtypes=(call.tensors[0].dtype,),
    )


class _Caller:
    def __init__(self, call: Call, entry: EntryPoint, up_to: int) -> None:
        self._call, self._invoke, self._up_to = call, entry.invoke, up_to
        leaves = call.leaves(entry.parameters)
        self._tensors = {name: item for name, item in leaves if isinstance(item, TensorArgument)}
        if len(self._tensors) < len(call.tensors):
            raise CallError("the call gives one argument twice")

    def tensors(self, p: Params) -> dict[str, TensorSpec]:
        sizes = self._call.resolve(vars(p))
        return {name: tensor.spec(sizes) for name, tensor in self._tensors.items()}

    def guess_returned_bytes(self, p: Params, device: torch.device) -> int:
        return max(spec.nbytes for spec in self.tensors(p).values())

    def launch(self, kernel: Any, t: Tensors, p: Params) -> Any:
        call, sizes = self._call, self._call.resolve(vars(p))
        tensors = (each.view(getattr(t, name), sizes) for name, each in self._tensors.items())
        stretched = getattr(p, STRETCHED, ())
        numbers = (e * GAP if at in stretched else e for at, e in enumerate(call.numbers(sizes)))
        arguments = [_value(item, numbers, tensors) for item in call.arguments]
        named = {name: _value(item, numbers, tensors) for name, item in call.named.items()}
        shape: dict[str, Any] = {
            keyword: [size.whole(sizes) for size in each] for keyword, each in call.launch.items()
        }
        if "shared_bytes" in shape:
            shape["shared_bytes"] = sum(shape["shared_bytes"])
        room = self._up_to - sum(spec.nbytes for spec in self.tensors(p).values())
        try:
            return self._invoke(kernel, Invocation(arguments, named, shape, room))
        except Exception as error:
            if not is_out_of_memory(error):
                raise
            # Nothing declares what the function allocates, so no plan could allow for it.
            why = str(error).strip().partition("\n")[0]
            raise DoesNotFit(f"what it allocates does not fit: {why}") from None


def _value(item: Argument, numbers: Iterator[Number], tensors: Iterator[torch.Tensor]) -> object:
    match item:
        case TensorArgument():
            return next(tensors)
        case ListArgument(items):
            return [_value(inner, numbers, tensors) for inner in items]
        case StructArgument(name, members):
            return Struct(name, {k: _value(v, numbers, tensors) for k, v in members.items()})
        case Expression():
            return next(numbers)
    return item
