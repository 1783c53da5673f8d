"""Pooling, by windows that tile the input."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np
import torch

from index64 import Box, Tensors
from index64.suites.audit.call import Call, Expected
from index64.suites.audit.data import TINY, data, image
from index64.suites.audit.layouts import Images, Shape
from index64.suites.audit.record import FLOATS, Record, index_names, per_pixel
from index64.suites.goldens import pool, slabs
from index64.suites.goldens.slabs import Array

# Wide windows keep the int64 indices of a large input within memory.
_WIDE = 128


class _Tiling:
    """Windows 2 long on every axis that has room, and `width` long on the last."""

    def __init__(self, shape: Shape, width: int) -> None:
        self.rank = len(shape) - 2
        self.kernel = (*(min(size, 2) for size in shape[2:-1]), width)
        counts = [-(-size // k) for size, k in zip(shape[2:], self.kernel, strict=True)]
        self.small = (*shape[:2], *counts)
        self.large = (*shape[:2], *(n * k for n, k in zip(counts, self.kernel, strict=True)))
        self.pitches = [math.prod(self.large[axis + 1 :]) for axis in range(2, len(shape))]
        self.axes = list(zip(index_names(self.rank), self.kernel, self.pitches, strict=True))
        parts = ", ".join(f"{j} * {k} : ({j} + 1) * {k}" for j, k, _ in self.axes)
        # The text of the window behind one output.
        self.window = f"x[n, c, {parts}]"


def max_pool(
    adaptive: bool, dtype: torch.dtype, shape: Shape, width: int = 2, channels_last: bool = False
) -> Call:
    tiles = _Tiling(shape, width)
    rank, kernel = tiles.rank, tiles.kernel
    settings = (kernel, kernel, [0] * rank, [1] * rank)
    values = Expected(
        dtype,
        tiles.small,
        lambda t, box: pool.max_values(t.x, *settings, box),
        per_pixel(rank, f"{tiles.window}.max()"),
    )
    corner = " + ".join(f"{j} * {k * pitch}" for j, k, pitch in tiles.axes)
    first = f"({tiles.window} == {tiles.window}.max()).nonzero()[0].cpu()"
    indices = Expected(
        torch.int64,
        tiles.small,
        lambda t, box: pool.max_pool(t.x, *settings, box)[1],
        per_pixel(rank, f"{corner} + {first} @ torch.tensor({tiles.pitches})"),
    )
    function = f"{'adaptive_' * adaptive}max_pool{rank}d"
    argument = tiles.small[2:] if adaptive else kernel
    return Call(
        f"out, indices = F.{function}(x, {argument}, return_indices=True)",
        {"x": image(dtype, tiles.large, channels_last)},
        {"out": values, "indices": indices},
    )


def max_pool_backward(dtype: torch.dtype, shape: Shape, width: int = 2) -> Call:
    """The last element of each window is given as its maximum."""
    tiles = _Tiling(shape, width)
    rank, kernel = tiles.rank, tiles.kernel

    def golden(t: Tensors, box: Box) -> Array:
        grad = slabs.bits(t.grad)
        result = np.zeros(slabs.shape_of(box), grad.dtype)
        axes = list(zip(box[2:], kernel, strict=True))
        place = [slice((k - 1 - s.start) % k, None, k) for s, k in axes]
        result[(slice(None), slice(None), *place)] = grad[
            (*box[:2], *(slice(s.start // k, s.stop // k) for s, k in axes))
        ]
        return result

    counts = tiles.small[2:]
    position = " + ".join(
        f"(i // {math.prod(counts[axis + 1 :])} % {counts[axis]} * {k} + {k - 1}) * {pitch}"
        for axis, (_, k, pitch) in enumerate(tiles.axes)
    )
    source = ", ".join(f"{j} // {k}" for j, k, _ in tiles.axes)
    is_last = " and ".join(f"{j} % {k} == {k - 1}" for j, k, _ in tiles.axes)
    right = per_pixel(rank, f"grad[n, c, {source}] if {is_last} else 0")
    code = (
        f"x = grad.new_empty(()).expand{tiles.large}\n"
        f"torch.ops.aten.max_pool{rank}d_with_indices_backward"
        f"(grad, x, {kernel}, {kernel}, {[0] * rank}, {[1] * rank}, False, indices, grad_input=out)"
    )
    inputs = {
        "grad": data(dtype, tiles.small),
        "indices": data(torch.int64, tiles.small, position, period=None),
    }
    return Call(code, inputs, {"out": Expected(dtype, tiles.large, golden, right)})


def avg_pool(
    adaptive: bool, dtype: torch.dtype, shape: Shape, width: int = 2, channels_last: bool = False
) -> Call:
    """Inputs are small multiples of the window's size, a power of two: every mean is whole."""
    tiles = _Tiling(shape, width)
    kernel, volume = tiles.kernel, math.prod(tiles.kernel)

    def golden(t: Tensors, box: Box) -> Array:
        result = np.zeros(slabs.shape_of(box), np.float32)
        for with_taps in slabs.chunks((*box, slice(0, width))):
            chunk = with_taps[:-1]
            total = result[slabs.within(chunk, box)]
            read = [slice(s.start * k, s.stop * k) for s, k in zip(chunk[2:], kernel, strict=True)]
            slab = slabs.numbers(t.x[(*chunk[:2], *read)])
            rows = np.einsum("...k->...", slab.reshape(*slab.shape[:-1], -1, width))
            for corner in product(*map(range, kernel[:-1])):
                phases = [slice(at, None, k) for at, k in zip(corner, kernel, strict=False)]
                total += rows[(slice(None), slice(None), *phases)]
        return result / np.float32(volume)

    function = f"{'adaptive_' * adaptive}avg_pool{tiles.rank}d"
    right = per_pixel(tiles.rank, f"{tiles.window}.float().mean()")
    return Call(
        f"out = F.{function}(x, {tiles.small[2:] if adaptive else tiles.kernel})",
        {"x": image(dtype, tiles.large, channels_last, f"({TINY}) * {volume}")},
        {"out": Expected(dtype, tiles.small, golden, right)},
    )


def _records() -> Iterator[Record]:
    for rank, adaptive in ((1, False), (2, False), (3, False), (2, True)):
        images = Images(rank)
        wide = (images.long if rank == 1 else images.plane).variant("wide_windows", width=_WIDE)
        yield Record(
            f"{'adaptive_' * adaptive}max_pool{rank}d",
            partial(max_pool, adaptive),
            images.quick,
            past_int32=wide,
            past_uint32=wide if rank == 3 else None,
            # torch pools whole numbers too, but only here and only on the CPU.
            dtypes=(*FLOATS, torch.int16) if rank > 1 and not adaptive else FLOATS,
            outputs=("out", "indices"),
        )
    for rank, adaptive in ((2, False), (3, False), (2, True)):
        images = Images(rank)
        yield Record(
            f"{'adaptive_' * adaptive}avg_pool{rank}d",
            partial(avg_pool, adaptive),
            images.quick,
            past_int32=images.plane.variant("wide_windows", width=16),
            # torch has no 3-D average of 2-byte floats on the CPU.
            dtypes=(torch.float32,) if rank == 3 else FLOATS,
        )
    for images in (Images(2), Images(3)):
        wide = images.plane.variant("wide_windows", width=_WIDE)
        yield Record(
            f"max_pool{images.rank}d_with_indices_backward",
            max_pool_backward,
            (images.plane, images.batch),
            past_int32=wide,
            dtypes=FLOATS,
            alias=f"max_pool{images.rank}d",
        )


RECORDS = list(_records())
