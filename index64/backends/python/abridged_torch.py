"""Lets tests that were written for a GPU get to their calls quickly with none.

Large operations are left out. From then on a test's comparisons pass, so that it goes on.
"""

import functools
import inspect
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch.utils._pytree import tree_map_only

from index64.backends.noting import Notebook
from index64.emulator.interception import Interception, PretendedGpu, tensors_in
from index64.emulator.watched_torch import shapes_only
from index64.model.tensors import holds_floats

_MOST_ELEMENTS, _MOST_PRODUCTS = 2**21, 2**26
_ONLY_ON_A_GPU = "whose kernels only a GPU can check: give `index64 check` a call of it there."
_MULTIPLIES = ("mm", "conv", "attention", "matmul")


def _is_costly(name: str, tensors: Sequence[torch.Tensor], sizes: object) -> bool:
    counts = sorted(each.numel() for each in tensors if holds_floats(each.dtype))
    if isinstance(sizes, list) and all(type(each) is int for each in sizes):
        counts.append(math.prod(sizes))
    if len(counts) > 1 and any(word in name for word in _MULTIPLIES):
        return counts[-1] * math.isqrt(counts[-2]) > _MOST_PRODUCTS
    return max(counts, default=0) > _MOST_ELEMENTS


class _Abridged(Interception):  # type: ignore[no-untyped-call]
    def __init__(self, notebook: Notebook, gpu: PretendedGpu) -> None:
        super().__init__(gpu)
        self._notebook = notebook

    def run(self, func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        name = func.overloadpacket.__name__
        tensors = [each for each in (*args, *kwargs.values()) if isinstance(each, torch.Tensor)]
        if func.is_view or "empty" in name or torch.Tag.inplace_view in func.tags:
            return func(*args, **kwargs)
        is_real = all(each.is_cpu for each in tensors) and str(kwargs.get("device")) != "meta"
        if not (is_real and _is_costly(name, tensors, args and args[0])):
            return func(*args, **kwargs)
        if name == "index":
            args = args[0], [axis for each in args[1] for axis in _as_positions(each)]
        if (meta := shapes_only(func, args, kwargs)) is None:
            return func(*args, **kwargs)
        self._notebook.is_stale = True
        if func._schema.is_mutable and len(tensors_in(meta)) == 1:
            return kwargs.get("out", args[0])
        return tree_map_only(torch.Tensor, _stand_in, meta)


def _as_positions(index: torch.Tensor | None) -> Sequence[torch.Tensor | None]:
    """Turns a mask into the positions that it selects.

    What a mask selects has a shape that only its values tell.
    """
    is_mask = index is not None and index.dtype == torch.bool and index.ndim
    return index.nonzero().unbind(1) if index is not None and is_mask else [index]


def _stand_in(meta: torch.Tensor) -> torch.Tensor:
    """Returns a cheap tensor of this shape. Integers are zeros, since they may become indices."""
    tensor = torch.empty_strided(meta.shape, meta.stride(), dtype=meta.dtype)
    is_free = holds_floats(tensor.dtype) and tensor.numel() > _MOST_ELEMENTS
    return tensor if is_free else tensor.fill_(tensor.dtype == torch.bool)


@contextmanager
def abridged_torch(notebook: Notebook, gpu: PretendedGpu) -> Iterator[None]:
    def lenient(compare: Callable[..., Any], answer: object) -> Callable[..., Any]:
        @functools.wraps(compare)
        def compared(*args: Any, **kwargs: Any) -> Any:
            if notebook.is_stale:
                return answer
            # Their own checks of devices would be misled.
            with torch._C.DisableTorchFunction():
                return compare(*args, **kwargs)

        return compared

    def backward(*args: Any, **kwargs: Any) -> Any:
        with gpu:  # torch switches a mode off inside the function that it was asked about
            return engine(*args, **kwargs)

    def called_once(op: Any, args: Sequence[Any], kwargs: Any = None, **_: object) -> Any:
        op(*args, **kwargs or {})
        return {}

    def uncompiled(function: Any = None, **_: object) -> Any:
        if function is None:
            return uncompiled
        if not inspect.isfunction(function):
            return function

        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            notebook.remark(f"{function.__name__} is under torch.compile, {_ONLY_ON_A_GPU}")
            return function(*args, **kwargs)

        return call

    engine = vars(torch.autograd)["_engine_run_backward"]
    changes: list[tuple[Any, str, Any]] = [
        (torch, "allclose", lenient(torch.allclose, True)),
        (torch, "equal", lenient(torch.equal, True)),
        (torch.testing, "assert_close", lenient(torch.testing.assert_close, None)),
        (torch.autograd, "_engine_run_backward", backward),
        (torch, "compile", uncompiled),
        (torch.library, "opcheck", called_once),
        # With it, torch fills even an empty tensor.
        (torch, "use_deterministic_algorithms", lambda *_, **__: None),
    ]
    with ExitStack() as stack:
        for holder, name, stand_in in changes:
            stack.enter_context(patch.object(holder, name, stand_in))
        stack.enter_context(_Abridged(notebook, gpu))
        yield
