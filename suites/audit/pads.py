"""Padding, forward and backward."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
import torch

from index64 import Box, Tensors
from index64.suites.audit.call import Call, Expected
from index64.suites.audit.data import TINY, image
from index64.suites.audit.layouts import Images, Shape
from index64.suites.audit.record import FLOATS, Record, index_names, per_pixel
from index64.suites.goldens import pad, slabs
from index64.suites.goldens.slabs import Array


def _margins(shape: Shape) -> list[tuple[int, int]]:
    """Uneven padding, and none on an axis too short to reflect it."""
    return [(2, 1) if size > 2 else (0, 0) for size in shape[2:]]


def _padded(shape: Shape) -> Shape:
    return (*shape[:2], *(n + sum(m) for n, m in zip(shape[2:], _margins(shape), strict=True)))


def _argument(shape: Shape) -> tuple[int, ...]:
    return tuple(side for margin in reversed(_margins(shape)) for side in margin)


def _axes(shape: Shape) -> Iterator[tuple[str, int, int]]:
    """The name, left padding and last input of each spatial axis."""
    names = index_names(len(shape) - 2)
    for name, size, (left, _) in zip(names, shape[2:], _margins(shape), strict=True):
        yield name, left, size - 1


def replication_pad(dtype: torch.dtype, shape: Shape, channels_last: bool = False) -> Call:
    before = [left for left, _ in _margins(shape)]
    source = ", ".join(f"min(max({j} - {left}, 0), {last})" for j, left, last in _axes(shape))
    out = Expected(
        dtype,
        _padded(shape),
        lambda t, box: pad.replicate(t.x, before, box),
        per_pixel(len(before), f"x[n, c, {source}]"),
    )
    code = f'out = F.pad(x, {_argument(shape)}, mode="replicate")'
    return Call(code, {"x": image(dtype, shape, channels_last)}, {"out": out})


def replication_pad_backward(dtype: torch.dtype, shape: Shape) -> Call:
    before = [left for left, _ in _margins(shape)]
    readers = ", ".join(
        f"({j} + {left} if {j} else 0) : ({j} + {left + 1} if {j} < {last} else None)"
        for j, left, last in _axes(shape)
    )
    out = Expected(
        dtype,
        shape,
        lambda t, box: pad.replicate_backward(t.grad, shape[2:], before, box),
        per_pixel(len(before), f"grad[n, c, {readers}].float().sum()"),
    )
    code = (
        f"x = grad.new_empty(()).expand{shape}\n"
        f"torch.ops.aten.replication_pad{len(before)}d_backward"
        f"(grad, x, {_argument(shape)}, grad_input=out)"
    )
    return Call(code, {"grad": image(dtype, _padded(shape), False, TINY)}, {"out": out})


def _regions(
    views: Sequence[Sequence[tuple[int, range]]], box: Box
) -> Iterator[tuple[Box, tuple[slice, ...]]]:
    """Parts of `box` and the inputs they copy, from each axis's (first output, inputs) pairs."""
    for region in product(*views):
        place, source = [], []
        for (first, inputs), part in zip(region, box[2:], strict=True):
            read = inputs[max(part.start - first, 0) : max(part.stop - first, 0)]
            start = max(first - part.start, 0)
            place.append(slice(start, start + len(read)))
            source.append(slice(read.start, read.stop, read.step) if read else slice(0, 0))
        yield (slice(None), slice(None), *place), (*box[:2], *source)


def _copy_regions(x: torch.Tensor, views: Sequence[Sequence[tuple[int, range]]], box: Box) -> Array:
    source = slabs.bits(x)
    result = np.zeros(slabs.shape_of(box), source.dtype)
    for place, read in _regions(views, box):
        result[place] = source[read]
    return result


def reflection_pad(dtype: torch.dtype, shape: Shape, channels_last: bool = False) -> Call:
    def golden(t: Tensors, box: Box) -> Array:
        views = [
            [(0, range(left, 0, -1)), (left, range(n)), (left + n, range(n - 2, n - 2 - right, -1))]
            for n, (left, right) in zip(shape[2:], _margins(shape), strict=True)
        ]
        return _copy_regions(t.x, views, box)

    source = ", ".join(
        f"{last} - abs({last} - abs({j} - {left}))" for j, left, last in _axes(shape)
    )
    out = Expected(dtype, _padded(shape), golden, per_pixel(len(shape) - 2, f"x[n, c, {source}]"))
    code = f'out = F.pad(x, {_argument(shape)}, mode="reflect")'
    return Call(code, {"x": image(dtype, shape, channels_last)}, {"out": out})


def constant_pad(dtype: torch.dtype, shape: Shape, channels_last: bool = False) -> Call:
    views = [[(left, range(last + 1))] for _, left, last in _axes(shape)]
    source = ", ".join(f"{j} - {left}" for j, left, _ in _axes(shape))
    inside = " and ".join(f"0 <= {j} - {left} <= {last}" for j, left, last in _axes(shape))
    out = Expected(
        dtype,
        _padded(shape),
        lambda t, box: _copy_regions(t.x, views, box),
        per_pixel(len(views), f"x[n, c, {source}] if {inside} else 0"),
    )
    code = f"out = F.pad(x, {_argument(shape)})"
    return Call(code, {"x": image(dtype, shape, channels_last)}, {"out": out})


def _records() -> Iterator[Record]:
    for rank in (1, 2, 3):
        images = Images(rank)
        for name, describe in (("replication", replication_pad), ("reflection", reflection_pad)):
            yield Record(
                f"{name}_pad{rank}d",
                describe,
                images.quick,
                past_int32=images.long if rank == 1 else images.plane,
                past_uint32=images.planes if name == "replication" or rank == 2 else None,
                alias="pad",
            )
    for images in (Images(1), Images(3)):
        yield Record(
            f"replication_pad{images.rank}d_backward",
            replication_pad_backward,
            (images.long, images.batch),
            past_int32=images.long if images.rank == 1 else images.plane,
            dtypes=FLOATS,
            alias="pad",
        )
    images = Images(2)
    yield Record(
        "constant_pad_nd",
        constant_pad,
        images.quick,
        past_int32=images.plane,
        past_uint32=images.planes,
        alias="pad",
    )


RECORDS = list(_records())
