"""Resizing and resampling. Ratios are 1 and 2, which leave nothing to round."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch

from index64 import Box, Tensors
from index64.suites.audit.call import Call, Expected
from index64.suites.audit.data import HASH, TINY, data, image
from index64.suites.audit.layouts import SHORT, Images, Layout, Shape
from index64.suites.audit.record import FLOATS, Record, index_names, per_pixel
from index64.suites.goldens import slabs, upsample
from index64.suites.goldens.slabs import Array, along


def _resized(shape: Shape, factor: int) -> tuple[Shape, Shape]:
    """A small shape, and the one like `shape` that is `factor` times as long on each axis."""
    small = [-(-size // factor) for size in shape[2:]]
    return (*shape[:2], *small), (*shape[:2], *(size * factor for size in small))


def nearest(
    exact: bool, dtype: torch.dtype, shape: Shape, factor: int = 2, channels_last: bool = False
) -> Call:
    small, large = _resized(shape, factor)
    rank = len(shape) - 2
    source = ", ".join(j if factor == 1 else f"{j} // {factor}" for j in index_names(rank))
    out = Expected(
        dtype,
        large,
        lambda t, box: upsample.nearest(t.x, large[2:], [None] * rank, exact, box),
        per_pixel(rank, f"x[n, c, {source}]"),
    )
    code = f'out = F.interpolate(x, {large[2:]}, mode="nearest{"-exact" * exact}")'
    return Call(code, {"x": image(dtype, small, channels_last)}, {"out": out})


def _aten_name(exact: bool, rank: int) -> str:
    return f"_upsample_nearest_exact{rank}d" if exact else f"upsample_nearest{rank}d"


def nearest_backward(
    exact: bool, dtype: torch.dtype, shape: Shape, factor: int = 2, channels_last: bool = False
) -> Call:
    small, large = _resized(shape, factor)
    rank = len(shape) - 2
    readers = ", ".join(f"{j} * {factor} : ({j} + 1) * {factor}" for j in index_names(rank))
    out = Expected(
        dtype,
        small,
        lambda t, box: upsample.nearest_backward(t.grad, small[2:], [None] * rank, exact, box),
        per_pixel(rank, f"grad[n, c, {readers}].float().sum()"),
    )
    call = f"torch.ops.aten.{_aten_name(exact, rank)}_backward(grad, {large[2:]}, {small}"
    code = f"out = {call})" if channels_last else f"{call}, grad_input=out)"
    return Call(code, {"grad": image(dtype, large, channels_last, TINY)}, {"out": out})


def bilinear(dtype: torch.dtype, shape: Shape, channels_last: bool = False) -> Call:
    """Doubling weighs two inputs 3 to 1 on each axis, so multiples of 16 stay whole."""
    small, large = _resized(shape, 2)

    def golden(t: Tensors, box: Box) -> Array:
        # One more input on each side, which past an edge is the edge again.
        region = [slice(s.start // 2 - 1, (s.stop + 1) // 2 + 1) for s in box[2:]]
        inside = [
            slice(max(s.start, 0), min(s.stop, n)) for s, n in zip(region, small[2:], strict=True)
        ]
        margins = [
            (i.start - s.start, s.stop - i.stop) for i, s in zip(inside, region, strict=True)
        ]
        slab = slabs.numbers(t.x[(*box[:2], *inside)]).astype(np.uint8) // 16
        slab = np.pad(slab, [(0, 0), (0, 0), *margins], mode="edge")
        for axis in (3, 2):
            centre = 3 * slab[along(axis, slice(1, -1))]
            sides = [centre + slab[along(axis, s)] for s in (slice(None, -2), slice(2, None))]
            slab = np.empty(
                (*slab.shape[:axis], 2 * centre.shape[axis], *slab.shape[axis + 1 :]), np.uint8
            )
            for phase, side in enumerate(sides):
                slab[along(axis, slice(phase, None, 2))] = side
            first = box[axis].start % 2
            slab = slab[along(axis, slice(first, first + box[axis].stop - box[axis].start))]
        return slab

    near = [
        f"min(max({j} + {k}, 0) // 2, {n - 1})"
        for j, k, n in zip("hw", "ab", small[2:], strict=True)
    ]
    taps = "for a in (-1, 0, 0, 1) for b in (-1, 0, 0, 1)"
    right = per_pixel(2, f"sum(int(x[n, c, {', '.join(near)}]) {taps}) // 16")
    return Call(
        f'out = F.interpolate(x, {large[2:]}, mode="bilinear")',
        {"x": image(dtype, small, channels_last, f"({TINY}) * 16")},
        {"out": Expected(dtype, large, golden, right)},
    )


def grid_sample(dtype: torch.dtype, shape: Shape, mode: str = "bilinear") -> Call:
    """Every sample is a pixel's centre: the edges, and the middle and quarters if whole."""
    rank = len(shape) - 2
    points = (1,) * (rank - 1) + (400,)
    parts = math.gcd(shape[-1] - 1, 4)
    step = (shape[-1] - 1) // parts

    def golden(t: Tensors, box: Box) -> Array:
        grid = slabs.numbers(t.grid[(box[0], *box[2:])])[:, None]
        pixels = ((grid + 1) * parts / 2).astype(np.int64) * step
        pixel = [pixels[..., axis] for axis in reversed(range(rank))]
        n, c = np.ogrid[box][:2]
        return np.asarray(slabs.bits(t.x)[(n, c, *pixel)])

    point = ", ".join(index_names(rank))
    source = ", ".join(
        f"int((grid[n, {point}, {axis}] + 1) * {parts / 2}) * {step}"
        for axis in reversed(range(rank))
    )
    inputs = {
        "x": data(dtype, shape),
        "grid": data(dtype, (shape[0], *points, rank), f"1 - {HASH} % {parts + 1} * {2 / parts}"),
    }
    return Call(
        f'out = F.grid_sample(x, grid, mode="{mode}", align_corners=True)',
        inputs,
        {
            "out": Expected(
                dtype, (*shape[:2], *points), golden, per_pixel(rank, f"x[n, c, {source}]")
            )
        },
    )


def _sampled_images(rank: int, longest: int, n: int) -> Shape:
    """One image with equal sides, or more of them once its sides are `longest`."""
    side = min(max(math.ceil(n ** (1 / rank)), 2), longest)
    return (1 if side**rank >= n else -(-n // side**rank) + 1, 1, *[side] * rank)


def _records() -> Iterator[Record]:
    for rank in (1, 2, 3):
        images = Images(rank)
        same_size = images.long.variant("long_same_size", factor=1)
        layouts = (same_size, *images.quick[1:])
        for exact in (False, True):
            yield Record(
                _aten_name(exact, rank),
                partial(nearest, exact),
                layouts,
                past_int32=images.large,
                past_uint32=images.planes if rank == 3 and not exact else None,
                alias="interpolate",
            )
            if rank != 2:
                yield Record(
                    f"{_aten_name(exact, rank)}_backward",
                    partial(nearest_backward, exact),
                    layouts,
                    past_int32=images.large,
                    dtypes=FLOATS,
                    alias="interpolate",
                )
    images = Images(2)
    yield Record(
        "upsample_bilinear2d",
        bilinear,
        # Past 2^23 on one axis float32 rounds the weights, which is no fault of indexing.
        (images.long.only(*SHORT), *images.quick[1:]),
        past_int32=images.plane,
        dtypes=FLOATS,
        alias="interpolate",
    )
    for rank in (2, 3):
        # Coordinates are worked out in the image's dtype. bfloat16 holds them up to 256, and
        # float32, the only dtype of the larger sizes, up to 2^24.
        small = Layout("bilinear", partial(_sampled_images, rank, 253), SHORT)
        plane = Layout("plane", partial(_sampled_images, rank, 2**20 + 1), ("past_float32",))
        yield Record(
            f"grid_sampler_{rank}d",
            grid_sample,
            (small, small.variant("nearest", mode="nearest").only("past_int16"), plane),
            past_int32=plane,
            past_uint32=small,
            dtypes=(torch.float32, torch.bfloat16, torch.float16),
            alias="grid_sample",
        )


RECORDS = list(_records())
