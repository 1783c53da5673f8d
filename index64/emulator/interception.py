"""The one way in which index64 steps between a user's code and torch's operators.

It settles what every use has in common: the pretended GPU's tensors are in the host's memory, and
an operator that the project implements runs the project's kernel. A subclass says how any other
operator is run: quickly while tests are recorded, and in watched memory during a check.
"""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any, Protocol

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

_CPU = torch.device("cpu")
_KEYS: Any = torch._C.DispatchKey
_TORCHS_OWN = ("aten", "prim", "prims", "profiler", "c10d")
_PRODUCTS = [getattr(torch.ops.aten, each) for each in ("mm", "bmm", "addmm", "baddbmm")]


class PretendedGpu(Protocol):
    """The context in which Python code is told that its tensors are on a GPU."""

    def __enter__(self) -> Any: ...

    def __exit__(self, *error: Any) -> Any: ...

    def replaces(self, operator: Any, args: Sequence[Any]) -> bool:
        """Tells whether the project has its own GPU kernel for this call of torch's operator."""


def tensors_in(*values: Any) -> list[torch.Tensor]:
    return [each for each in tree_leaves(values) if isinstance(each, torch.Tensor)]


def on_the_host(kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """Returns an operator's keywords, changed so that it allocates plain host memory."""
    changed = dict(kwargs)
    if getattr(kwargs.get("device"), "type", None) == "cuda":
        changed["device"] = _CPU
    if kwargs.get("pin_memory"):
        changed["pin_memory"] = False
    return changed


def _in_a_wider_type(product: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """Returns a matrix product with `out_dtype`, which torch implements only for a GPU."""
    *operands, dtype = args
    return product.overloadpacket(*(each.to(dtype) for each in operands), **kwargs)


class Interception(TorchDispatchMode):
    """Sees each of torch's operators before it touches any memory."""

    def __init__(self, gpu: PretendedGpu | None = None) -> None:
        """`gpu` is None where the caller is C++, which is told of its device in another way."""
        super().__init__()  # type: ignore[no-untyped-call]
        self._gpu = gpu
        # The last exception, since C++ sees only that something was raised.
        self.error: Exception | None = None

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or else torch imports its compiler, which takes seconds

    def run(self, operator: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """Runs an operator for which the project has no kernel of its own."""
        raise NotImplementedError

    def _own_kernel(self, operator: Any, args: Sequence[Any]) -> Any:
        """Returns the dispatch keys that reach the project's code for the operator, or None."""
        if operator.namespace not in _TORCHS_OWN:
            has_gpu_kernel = operator.has_kernel_for_dispatch_key(_KEYS.CUDA)
            return torch._C.DispatchKeySet(_KEYS.CUDA if has_gpu_kernel else _KEYS.CPU)
        is_replaced = self._gpu and self._gpu.replaces(operator, args)
        return torch._C.DispatchKeySet(_KEYS.CUDA) if is_replaced else None

    def __torch_dispatch__(
        self,
        func: Any,
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        if any(kind not in (torch.Tensor, torch.nn.Parameter) for kind in types):
            return NotImplemented  # a subclass of Tensor goes first, and comes back with plain ones
        try:
            kwargs = on_the_host(kwargs or {}) if self._gpu else kwargs or {}
            if keys := self._own_kernel(func, args):
                with self._gpu or nullcontext(), self, torch._C._EnableTorchFunction():
                    return func.redispatch(keys, *args, **kwargs)
            if func.overloadpacket in _PRODUCTS and "dtype" in func._overloadname:
                with self, torch._C.DisableTorchFunction():
                    return _in_a_wider_type(func, args, kwargs)
            with torch._C.DisableTorchFunction():
                return self.run(func, args, kwargs)
        except Exception as error:
            self.error = error
            raise
