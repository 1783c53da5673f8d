"""Runs torch's operators for a launcher under a probe, at no cost however large the tensors.

A small operation runs. A large one that has a formula is worked out page by page as it is read, and
so is one that loses bits. The result of any other, or of data that sampled blocks left incomplete,
is marked as unknown.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, ClassVar

import torch
from torch.utils._pytree import tree_map_only

from index64.emulator import regions
from index64.emulator.contents import assign, is_large
from index64.emulator.formulas import NoFormula
from index64.emulator.interception import Interception, PretendedGpu, tensors_in
from index64.emulator.regions import Span
from index64.emulator.torch_formulas import FOLLOWED_TYPES, Call, results_of
from index64.model.errors import TooLarge, Unsupported
from index64.probe.tracer import Access

# A launcher's loop that cannot be sampled runs whole, and each operator in it takes time.
_MOST_OPERATORS = 2**11
# Up to so many integers are checked for lost bits at once, and more as they are read.
_FEW = 2**14
# For an operand with more elements a formula is quicker, even where all of them would fit.
_MANY = 2**20
_ALLOCATES = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided", "resize_"}
_ONLY_LOOKS = {"_unsafe_view", "is_same_size", "is_pinned", "record_stream", "set_"}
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


def read_by_launcher(tensor: torch.Tensor) -> None:
    """Readies a tensor whose memory is about to be read with no operator, as by `tolist`."""
    if span := Span.of(tensor):
        if is_large(tensor):
            raise Unsupported("it cannot be probed: the launcher reads all of a large tensor")
        span.read_by_launcher()
        span.note(Access.READ)


def shapes_only(func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """Returns the result on torch's meta device, or None where its shape depends on the data."""

    def meta(tensor: torch.Tensor) -> torch.Tensor:
        shape, strides = tensor.shape, tensor.stride()
        return torch.empty_strided(shape, strides, dtype=tensor.dtype, device="meta")

    args, kwargs = tree_map_only(torch.Tensor, meta, (args, dict(kwargs)))
    if func is torch.ops.aten.cumsum.default:
        # On the meta device torch works it out with a mask of its length squared.
        dtype = func(torch.empty(0, dtype=args[0].dtype), 0, **kwargs).dtype
        return torch.empty(args[0].shape, dtype=dtype, device="meta")
    if any(each.name == "device" and each.kwarg_only for each in func._schema.arguments):
        kwargs = {**kwargs, "device": "meta"}
    try:
        return func(*args, **kwargs)
    except (NotImplementedError, RuntimeError):
        return None


class WatchedTorch(Interception):  # type: ignore[no-untyped-call]
    """Runs operators on watched memory. A subclass says how its tensors are made."""

    # In all of this process's probes.
    operators_run: ClassVar[int] = 0

    def __init__(self, gpu: PretendedGpu | None = None) -> None:
        super().__init__(gpu)
        self._bytes_left = _most_bytes.get()
        self._last_operator = WatchedTorch.operators_run + _MOST_OPERATORS
        self._is_probing = bool(regions.runtime().index64_probe_is_active())

    def allocated(self, make: Callable[..., Any], args: Sequence[Any], kwargs: Any) -> Any:
        """Returns the empty tensor, in memory that costs nothing until it is touched."""
        raise NotImplementedError

    def evaluated(self, func: Any, args: Sequence[Any], kwargs: Any) -> Any:
        """Returns the operator's result, in memory that is watched."""
        raise NotImplementedError

    def run(self, func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        name = func.overloadpacket.__name__
        if name in _ALLOCATES:
            return self._allocate(func, *args, **kwargs)
        if func.is_view or torch.Tag.inplace_view in func.tags or name in _ONLY_LOOKS:
            return func(*args, **kwargs)
        if name in _FILLS and "out" not in kwargs:
            empty, value = _FILLS[name]
            *shape, value = args if value is None else (*args, value)
            if name == "full" and kwargs.get("dtype") is None:
                kwargs = {**kwargs, "dtype": torch.full((), value).dtype}
            tensor = self._allocate(getattr(torch.ops.aten, empty), *shape, **kwargs)
            return _filled(tensor, value)
        span = Span.of(args[0]) if name in ("zero_", "fill_") else None
        if span and span.nbytes == args[0].nbytes and not tensors_in(args[1:]):
            return _filled(args[0], args[1] if name == "fill_" else 0)
        return (
            self._operate(func, args, kwargs)
            if self._is_probing
            else self.evaluated(func, args, kwargs)
        )

    def _allocate(self, make: Callable[..., torch.Tensor], *args: Any, **kwargs: Any) -> Any:
        if self._bytes_left is not None and "resize_" not in str(make):
            shape = next((each for each in args if isinstance(each, list | tuple)), ())
            # torch cannot count 2^63 bytes, and its error would pass for the code's own fault.
            count = math.prod(shape) if min(shape, default=0) > 0 else 0
            if count <= self._bytes_left:
                count = make(*args, **{**kwargs, "device": "meta"}).nbytes
            self._bytes_left -= count
            if self._bytes_left < 0:
                raise TooLarge("with the tensors that it makes, this size exceeds --up-to")
        tensor = self.allocated(make, args, kwargs)
        if span := Span.of(tensor):
            span.declare(tensor.dtype)
            # at::tensor({...}) writes its values straight into a small empty tensor.
            if tensor.nbytes <= 4096:
                span.back()
        return tensor

    def _operate(self, func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        WatchedTorch.operators_run += 1
        if WatchedTorch.operators_run > self._last_operator:
            raise Unsupported(f"cannot be probed: it runs over {_MOST_OPERATORS:,} torch operators")
        read, written = [], []
        for position, parameter in enumerate(func._schema.arguments):
            value = args[position] if position < len(args) else kwargs.get(parameter.name)
            is_written = parameter.alias_info is not None and parameter.alias_info.is_write
            only_written = parameter.is_out or func.overloadpacket.__name__ in ("copy_", "fill_")
            written += tensors_in(value) if is_written else []
            read += [] if is_written and only_written else tensors_in(value)
        spans = list(filter(None, map(Span.of, read)))
        is_known, meta = all(e.is_known for e in spans), shapes_only(func, args, kwargs)
        call = Call(func, args, kwargs, tensors_in(meta))
        is_costly = any(map(is_large, (*read, *written, *call.shapes)))
        is_long = is_costly or bool(call.shapes and any(each.numel() > _MANY for each in read))
        if is_known and (is_long or _may_lose_bits(call, read)):
            with suppress(NoFormula):
                return self._by_formula(call, is_long, spans, written)
        if meta is None and is_costly:
            raise Unsupported(f"cannot be probed: torch's {call.name} needs all of a large tensor")
        if meta is None or (is_known and not is_costly):
            for span in spans:
                span.read_by_launcher()
                span.note(Access.READ)
            for span in filter(None, map(Span.of, written)):
                span.back()
                span.note(Access.WRITE)
            return self.evaluated(func, args, kwargs)
        for span in (each for each in spans if each.is_known):
            span.note(Access.READ)
        result = self._stand_in(meta, written)
        for span in filter(None, map(Span.of, tensors_in(result, written))):
            span.note(Access.UNWATCHED_WRITE)
        return result

    def _by_formula(
        self, call: Call, is_long: bool, read: Sequence[Span], written: Sequence[torch.Tensor]
    ) -> Any:
        found, shapes = zip(*results_of(call), strict=True)
        count = shapes[0].numel()
        if not (is_long or count > _FEW or found[0].at(torch.arange(count)).loss):
            raise NoFormula  # torch's own operator will do
        if any(tensor.shape != like.shape for tensor, like in zip(written, shapes, strict=False)):
            raise NoFormula  # it resizes its `out`
        for span in read:
            span.note(Access.READ)
        results = self._stand_in(shapes, written)
        for tensor, formula in zip(results, found, strict=True):
            assign(tensor, formula)
        return results if len(results) > 1 else results[0]

    def _stand_in(self, meta: Any, written: Sequence[torch.Tensor]) -> Any:
        if written and len(tensors_in(meta)) == len(written):
            targets = iter(written)
            return tree_map_only(torch.Tensor, lambda _: next(targets), meta)

        def like(tensor: torch.Tensor) -> Any:
            make = torch.ops.aten.empty_strided.default
            return self._allocate(make, tensor.shape, tensor.stride(), dtype=tensor.dtype)

        return tree_map_only(torch.Tensor, like, meta)


def _may_lose_bits(call: Call, read: Sequence[torch.Tensor]) -> bool:
    """Tells whether it makes 32-bit integers or many, or takes some that may have lost bits."""
    if (
        not call.shapes
        or any(each.is_meta for each in read)
        or call["device"] == torch.device("meta")
    ):
        return call.name == "repeat_interleave"  # its result may be far larger than its operand
    result = call.shapes[0]
    spans = (Span.of(each) for each in read if each.dtype in FOLLOWED_TYPES)
    return (
        result.dtype == torch.int32
        or (result.dtype == torch.int64 and result.numel() > _FEW)
        or any(span and regions.noted(span.region).formula for span in spans)
    )


def _filled(tensor: torch.Tensor, value: Any) -> torch.Tensor:
    if not (span := Span.of(tensor)):
        return tensor.fill_(value)
    element = bytes(torch.empty(1, dtype=tensor.dtype).fill_(value).view(torch.uint8).tolist())
    if element[:8] * (len(element) // 8) in (b"", element):
        span.fill(element[:8])
    else:
        span.note(Access.UNWATCHED_WRITE)
    return tensor
