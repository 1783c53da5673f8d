"""Gives the tensors that a Python function makes memory that a probe can watch."""

import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from index64.emulator import regions
from index64.emulator.interception import tensors_in
from index64.emulator.regions import Span
from index64.emulator.watched_torch import WatchedTorch
from index64.memory.host_range import bytes_at
from index64.probe.tracer import Access

_LARGEST_CACHED = 2**20
_made: list[weakref.ref[torch.Tensor]] = []


def _watched_like(meta: torch.Tensor, tensor: torch.Tensor | None = None) -> torch.Tensor:
    tensor = torch.empty(0, dtype=meta.dtype) if tensor is None else tensor
    if not (nbytes := meta.untyped_storage().nbytes()):
        return tensor.resize_(meta.shape)
    if not (address := regions.runtime().index64_probe_malloc(nbytes)):
        raise MemoryError(f"no room for {nbytes:,} bytes of addresses")
    if nbytes <= _LARGEST_CACHED:
        _made.append(weakref.ref(tensor))
    storage: Any = bytes_at(address, nbytes).untyped_storage()
    return tensor.set_(storage, meta.storage_offset(), meta.shape, meta.stride())


class WatchedMemory(WatchedTorch):  # type: ignore[no-untyped-call]
    @staticmethod
    @contextmanager
    def outlived() -> Iterator[None]:
        """Wraps a probe, and then moves each small tensor that the function has cached to plain
        memory.
        """
        try:
            yield
        finally:
            while _made:
                if (tensor := _made.pop()()) is not None and (span := Span.of(tensor)):
                    span.back()
                    tensor.data = tensor.detach().clone()

    def allocated(self, make: Callable[..., Any], args: Sequence[Any], kwargs: Any) -> Any:
        if not self._is_probing or kwargs.get("device") == torch.device("meta"):
            return make(*args, **kwargs)
        if "resize_" not in str(make):
            return _watched_like(make(*args, **{**kwargs, "device": "meta"}))
        meta = torch.empty(args[1], dtype=args[0].dtype, device="meta")
        return _watched_like(meta, args[0]) if meta.nbytes > args[0].nbytes else make(*args)

    def evaluated(self, func: Any, args: Sequence[Any], kwargs: Any) -> Any:
        result, given = func(*args, **kwargs), tensors_in(args, kwargs)

        def moved(tensor: torch.Tensor) -> torch.Tensor:
            if tensor.is_meta or any(tensor is each for each in given) or Span.of(tensor):
                return tensor
            if span := Span.of(watched := _watched_like(tensor)):
                span.back()
                span.note(Access.WRITE)
            return watched.copy_(tensor)

        return tree_map_only(torch.Tensor, moved, result) if self._is_probing else result
