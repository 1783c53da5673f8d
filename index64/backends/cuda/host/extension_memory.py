"""On the host, gives the tensors that an extension makes device memory that a probe can watch."""

import ctypes
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from index64.model.errors import TooLarge, Unsupported

_Address, _Bytes = ctypes.c_void_p, ctypes.c_size_t
# As kLargestProbedCopy in host/runtime/memory.cpp.
_MOST_TOUCHED = 64 << 20
_PAGE = 4096

_ALLOCATES = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided", "resize_"}
_ONLY_LOOKS = {"_unsafe_view", "is_same_size", "is_pinned", "record_stream"}
# Each makes an empty tensor and fills it: with this value, or else with its last argument.
_FILLS = {
    f"{prefix}{name}{suffix}": (f"{prefix}empty{suffix}", value)
    for name, value in (("zeros", 0), ("ones", 1), ("full", None))
    for prefix, suffix in (("", ""), ("new_", ""), ("", "_like"))
}


_most_bytes: ContextVar[int | None] = ContextVar("most_bytes", default=None)


@contextmanager
def allocation_limit(most_bytes: int) -> Iterator[None]:
    """Stops a call, before its kernels run, once its new tensors pass this size."""
    token = _most_bytes.set(most_bytes)
    try:
        yield
    finally:
        _most_bytes.reset(token)


class ExtensionMemory(TorchDispatchMode):
    """Sees each ATen operator that an extension calls, before it touches any memory."""

    def __init__(self, library: ctypes.CDLL, runtime: ctypes.CDLL) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._library = library
        self._runtime = runtime
        self._bytes_left = _most_bytes.get()
        self.error: Exception | None = None  # C++ sees only that something was raised

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or else torch imports its compiler, which takes seconds

    def __torch_dispatch__(
        self,
        func: Any,
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        try:
            return self._run(func, args, kwargs or {})
        except Exception as error:
            self.error = error
            raise

    def _run(self, func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        name = func.overloadpacket.__name__
        if func.is_view or torch.Tag.inplace_view in func.tags or name in _ONLY_LOOKS:
            with self._allocating(written=False):
                return func(*args, **kwargs)
        if name in _ALLOCATES:
            return self._allocate(func, *args, **kwargs)
        if name in _FILLS and "out" not in kwargs:
            empty, value = _FILLS[name]
            *shape, value = args if value is None else (*args, value)
            if name == "full" and kwargs.get("dtype") is None:
                kwargs = {**kwargs, "dtype": torch.full((), value).dtype}
            tensor = self._allocate(getattr(torch.ops.aten, empty), *shape, **kwargs)
            return self._fill(tensor, value)
        if name in ("zero_", "fill_") and _span(args[0]) == args[0].nbytes:
            return self._fill(args[0], args[1] if name == "fill_" else 0)
        for position, parameter in enumerate(func._schema.arguments):
            value = args[position] if position < len(args) else kwargs.get(parameter.name)
            written = parameter.alias_info is not None and parameter.alias_info.is_write
            for tensor in filter(torch.is_tensor, tree_leaves(value)):
                self._touch(name, tensor, written)
        with self._allocating(written=True):
            return func(*args, **kwargs)

    @contextmanager
    def _allocating(self, *, written: bool) -> Iterator[None]:
        self._library.index64_device_allocate(2 if written else 1)
        try:
            yield
        finally:
            self._library.index64_device_allocate(0)

    def _probe_region(self, tensor: torch.Tensor) -> int:
        """Negative outside a probe."""
        return int(self._runtime.index64_probe_find_region(_Address(tensor.data_ptr())))

    def _allocate(self, make: Callable[..., torch.Tensor], *args: Any, **kwargs: Any) -> Any:
        if self._bytes_left is not None and "resize_" not in str(make):
            self._bytes_left -= make(*args, **{**kwargs, "device": "meta"}).nbytes
            if self._bytes_left < 0:
                raise TooLarge("with the tensors that it makes, this size exceeds --up-to")
        with self._allocating(written=False):
            tensor = make(*args, **kwargs)
        # at::tensor({...}) writes its values straight into a small empty tensor.
        if 0 < tensor.nbytes <= _PAGE and (region := self._probe_region(tensor)) >= 0:
            self._runtime.index64_probe_back(region, _Bytes(0), _Bytes(tensor.nbytes))
        return tensor

    def _touch(self, operator: str, tensor: torch.Tensor, written: bool) -> None:
        if tensor.layout != torch.strided or self._probe_region(tensor) < 0:
            return
        if _span(tensor) > _MOST_TOUCHED:
            raise Unsupported(
                f"cannot be probed: the launcher applies torch's {operator} to a large tensor"
            )
        address, size = _Address(tensor.data_ptr()), _Bytes(_span(tensor))
        self._library.index64_device_touch(address, size, ctypes.c_bool(written))

    def _fill(self, tensor: torch.Tensor, value: Any) -> torch.Tensor:
        if isinstance(value, torch.Tensor):
            self._touch("fill_", value, written=False)
        if tensor.numel() == 0 or self._probe_region(tensor) < 0:
            return tensor.fill_(value)
        element = torch.empty(1, dtype=tensor.dtype).fill_(value)
        first, *others = element.view(torch.uint8).tolist()
        start, size = tensor.data_ptr(), tensor.nbytes
        if all(byte == first for byte in others):
            self._library.index64_device_memset(_Address(start), first, _Bytes(size))
            return tensor
        # Past its limit a probe copies nothing, and marks the target as incomplete.
        source = element.repeat(tensor.numel() if size <= _MOST_TOUCHED else 1)
        self._library.index64_device_memcpy(
            _Address(start), _Address(source.data_ptr()), _Bytes(size)
        )
        return tensor


def _span(tensor: torch.Tensor) -> int:
    """The bytes from a tensor's first element to the end of its last."""
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    last = sum((size - 1) * stride for size, stride in steps)
    return (last + 1) * tensor.element_size() if tensor.numel() else 0
