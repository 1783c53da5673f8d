"""A Python function as `index64 check` calls it."""

from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from index64.backends.python.refusals import CompiledCalls, meaning_of
from index64.backends.target import Invocation
from index64.emulator.interception import tensors_in
from index64.emulator.regions import Span
from index64.model.errors import Index64Error
from index64.model.tensors import Input, holds_floats


@dataclass(frozen=True)
class Called:
    function: Any
    backward: bool

    @property
    def __wrapped__(self) -> Any:
        return self.function

    def __call__(self, call: Invocation) -> list[torch.Tensor]:
        """Returns the tensors that it returns, and then the gradients of its inputs."""
        function = self.function[tuple(call.shape["grid"])] if call.shape else self.function
        given = call.arguments, dict(call.named)
        compiled = CompiledCalls()
        if self.backward:
            given = tree_map_only(torch.Tensor, _with_gradient, given)
        try:
            with compiled.watched():
                results = tensors_in(function(*given[0], **given[1]))
                if self.backward:
                    results += _gradients(results, tensors_in(given))
        except Exception as error:
            raise meaning_of(error, compiled) from None
        return [each.detach() for each in results]


def _with_gradient(tensor: torch.Tensor) -> torch.Tensor:
    if not holds_floats(tensor.dtype):
        return tensor
    # The backward pass may write to it, which only a probe's inputs allow.
    with torch._C.DisableTorchFunction():
        is_probed = tensor.is_cpu and Span.of(tensor)
    return (tensor.detach() if is_probed else _writable_copy(tensor)).requires_grad_()


def _writable_copy(tensor: torch.Tensor) -> torch.Tensor:
    """Returns a copy with the same strides. `clone` would close the gaps in a view."""
    shape, strides = tensor.shape, tensor.stride()
    span = Input(tensor.dtype, shape, strides=strides).span
    return tensor.as_strided((span,), (1,)).clone().as_strided(shape, strides).detach()


def _gradients(results: list[torch.Tensor], given: list[torch.Tensor]) -> list[torch.Tensor]:
    outputs = tuple(each for each in results if each.requires_grad)
    if not outputs:
        raise Index64Error("--backward: nothing that the function returns has a gradient")
    # Not 1, since a loss's backward pass often launches nothing for that.
    seeds = tuple(torch.full_like(e, 2, memory_format=torch.contiguous_format) for e in outputs)
    inputs = tuple(each for each in given if each.requires_grad)
    # torch.autograd.grad would switch off the mode in which the host stands in for a GPU.
    engine: Any = torch.autograd.Variable._execution_engine
    return tensors_in(engine.run_backward(outputs, seeds, False, False, inputs, True, False))
