"""Boxes, and NumPy views of tensors."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import torch

from index64 import Box

Array = npt.NDArray[Any]

# Elements worked on at a time: few enough to stay in cache over several passes.
CHUNK = 2**19
_SHORT_ROW = 12


def shape_of(box: Box) -> tuple[int, ...]:
    return tuple(part.stop - part.start for part in box)


def whole(shape: Sequence[int]) -> Box:
    return tuple(slice(0, size) for size in shape)


def within(inner: Box, outer: Box) -> Box:
    """`inner`, counted from the corner of `outer`."""
    pairs = zip(inner, outer, strict=True)
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in pairs)


def along(axis: int, part: slice) -> Box:
    return (*[slice(None)] * axis, part)


def halves(box: Box) -> tuple[Box, Box]:
    """Cut across the outermost axis that is longer than 1."""
    axis = next(axis for axis, size in enumerate(shape_of(box)) if size > 1)
    start, stop = box[axis].start, box[axis].stop
    middle = (start + stop) // 2
    head, tail = box[:axis], box[axis + 1 :]
    return (*head, slice(start, middle), *tail), (*head, slice(middle, stop), *tail)


def chunks(box: Box) -> Iterator[Box]:
    """Boxes of at most CHUNK elements that tile `box` in row-major order."""
    count = math.prod(shape_of(box))
    if count > CHUNK:
        for half in halves(box):
            yield from chunks(half)
    elif count:
        yield box


def bits(x: torch.Tensor) -> Array:
    """A view for moving elements about. 2-byte floats appear as int16."""
    return (x.view(torch.int16) if x.dtype in (torch.float16, torch.bfloat16) else x).numpy()


def from_array(array: Array) -> torch.Tensor:
    if not array.flags.writeable or min(array.strides, default=0) < 0:
        array = array.copy()
    return torch.from_numpy(array)


def from_bits(array: Array, dtype: torch.dtype) -> torch.Tensor:
    return from_array(array).view(dtype)


def numbers(x: torch.Tensor) -> Array:
    """The values of a slab, for arithmetic. 2-byte floats become float32."""
    return (x.float() if x.dtype in (torch.float16, torch.bfloat16) else x).numpy()


def apply(ufunc: np.ufunc, out: Array, *inputs: Array) -> None:
    """`ufunc(*inputs, out=out)`, kept fast on short rows by looping over the longest axis."""
    if out.shape[-1] > _SHORT_ROW or all(
        array.flags.c_contiguous and array.shape == out.shape for array in (out, *inputs)
    ):
        ufunc(*inputs, out=out)
        return
    longest = out.shape.index(max(out.shape))
    turned = [array.swapaxes(longest, -1) for array in inputs]
    ufunc(*turned, out=out.swapaxes(longest, -1), order="C")


def assign(out: Array, source: Array) -> None:
    if out.shape[-1] > _SHORT_ROW or out.dtype == np.bool_:
        out[...] = source
    else:
        apply(np.positive, out, source)
