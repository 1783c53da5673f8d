"""A Python function as `index64 check` calls it, and what an exception from it means."""

import re
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from index64.backends.cuda.host.regions import Span
from index64.backends.cuda.host.watched_torch import tensors_in
from index64.backends.target import Invocation
from index64.model.errors import DeviceFault, Index64Error, InvalidLaunch, Refused

_OURS = Index64Error, InvalidLaunch, DeviceFault, MemoryError, torch.OutOfMemoryError
_BAD_LAUNCH = re.compile(r"\[CUDA\]: invalid argument|signed integer is greater than maximum")
_NO_REFUSAL = re.compile(r"CUDA error|\[CUDA\]|CUBLAS_STATUS|INTERNAL ASSERT|allocate memory")


@dataclass(frozen=True)
class Called:
    function: Any
    backward: bool

    def __call__(self, call: Invocation) -> list[torch.Tensor]:
        """The tensors that it returns, and then the gradients of its inputs."""
        function = self.function[tuple(call.shape["grid"])] if call.shape else self.function
        given = call.arguments, dict(call.named)
        try:
            if self.backward:
                given = tree_map_only(torch.Tensor, _with_gradient, given)
            results = tensors_in(function(*given[0], **given[1]))
            if self.backward:
                results += _gradients(results, tensors_in(given))
        except _OURS:
            raise
        except Exception as error:
            if _BAD_LAUNCH.search(str(error)):
                raise InvalidLaunch(f"invalid launch: {error}") from None
            if _NO_REFUSAL.search(str(error)):
                raise
            raise Refused(_described(error)) from None
        return [each.detach() for each in results]


def _described(error: Exception) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    own = [e for e in frames if not re.search(r"/(torch|triton|index64)/\w+[/.]", e.filename)]
    frame = (own or frames)[-1]
    while error.__cause__ and isinstance(error.__cause__, Exception):
        error = error.__cause__
    # Triton's compiler shows the source first, and then what is wrong.
    lines = str(error).strip().splitlines() or [str(frame.line)]
    text = lines[-1 if type(error).__module__.startswith("triton") else 0]
    return f"{type(error).__name__}: {text} ({Path(frame.filename).name}:{frame.lineno})"


def _with_gradient(tensor: torch.Tensor) -> torch.Tensor:
    if not tensor.is_floating_point():
        return tensor
    # The backward pass may write to it, which only a probe's inputs allow.
    with torch._C.DisableTorchFunction():
        is_probed = tensor.is_cpu and Span.of(tensor)
    return (tensor.detach() if is_probed else tensor.clone()).requires_grad_()


def _gradients(results: list[torch.Tensor], given: list[torch.Tensor]) -> list[torch.Tensor]:
    outputs = tuple(each for each in results if each.requires_grad)
    if not outputs:
        raise Index64Error("--backward: nothing that the function returns has a gradient")
    seeds = tuple(torch.ones_like(e, memory_format=torch.contiguous_format) for e in outputs)
    inputs = tuple(each for each in given if each.requires_grad)
    # torch.autograd.grad would switch off the mode in which the host stands in for a GPU.
    engine: Any = torch.autograd.Variable._execution_engine
    return tensors_in(engine.run_backward(outputs, seeds, False, False, inputs, True, False))
