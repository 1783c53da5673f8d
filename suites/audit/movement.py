"""Operators that move elements about, or work on views."""

import numpy as np
import torch

from index64 import Box, Tensors
from index64.suites.audit.call import Call, Expected
from index64.suites.audit.data import OTHER, data, image
from index64.suites.audit.layouts import MATRICES, ONE_ROW, SQUARE, Images, Layout, Shape
from index64.suites.audit.record import FLOATS, Record, per_pixel
from index64.suites.goldens.slabs import Array, bits, numbers, shape_of


def cat(dtype: torch.dtype, shape: Shape) -> Call:
    rows, cols = shape
    split = cols - 3

    def golden(t: Tensors, box: Box) -> Array:
        tail = slice(max(box[1].start - split, 0), max(box[1].stop - split, 0))
        return np.concatenate([bits(t.x)[box], bits(t.y)[box[0], tail]], axis=1)

    right = f"lambda r, c: x[r, c] if c < {split} else y[r, c - {split}]"
    return Call(
        "torch.cat([x, y], 1, out=out)",
        {"x": data(dtype, (rows, split)), "y": data(dtype, (rows, 3), OTHER)},
        {"out": Expected(dtype, shape, golden, right)},
    )


def flip(dtype: torch.dtype, shape: Shape) -> Call:
    right = "lambda r, c: x[-1 - r, -1 - c]"
    out = Expected(dtype, shape, lambda t, box: bits(t.x)[::-1, ::-1][box], right)
    return Call("out = x.flip(0, 1)", {"x": data(dtype, shape)}, {"out": out})


def roll(dtype: torch.dtype, shape: Shape) -> Call:
    def golden(t: Tensors, box: Box) -> Array:
        rows, start, stop = bits(t.x)[box[0]], box[1].start, box[1].stop
        body = rows[:, max(start - 3, 0) : max(stop - 3, 0)]
        return np.concatenate([rows[:, -3:][:, start:stop], body], axis=1)

    out = Expected(dtype, shape, golden, "lambda r, c: x[r, c - 3]")
    return Call("out = x.roll(3, 1)", {"x": data(dtype, shape)}, {"out": out})


def tril(dtype: torch.dtype, shape: Shape) -> Call:
    # The diagonal ends two short of the last element, so both sides of it lie past the boundary.
    diagonal = shape[1] - shape[0] - 2

    def golden(t: Tensors, box: Box) -> Array:
        result = bits(t.x)[box].copy()
        first_zero = box[0].start + diagonal + 1 - box[1].start
        blank = max(1 - first_zero, 0)
        result[:blank] = 0
        for row in range(blank, min(len(result), result.shape[1] - first_zero)):
            result[row, first_zero + row :] = 0
        return result

    out = Expected(dtype, shape, golden, f"lambda r, c: x[r, c] if c - r <= {diagonal} else 0")
    return Call(f"torch.tril(x, {diagonal}, out=out)", {"x": data(dtype, shape)}, {"out": out})


def _view(shape: Shape, view: str) -> tuple[Shape, Shape]:
    """The shape and strides of a view that spans as much as a matrix of `shape`."""
    rows, cols = shape
    if view == "transposed":
        return (cols, rows), (1, cols)
    if view == "corners":
        return (2, 2), (max(rows - 1, 1) * cols, cols - 1)
    return shape, (cols + 1, 1)


def contiguous(dtype: torch.dtype, shape: Shape, view: str = "gapped") -> Call:
    shape, strides = _view(shape, view)
    # Reading in the order of the storage first is much the faster for a transpose.
    out = Expected(dtype, shape, lambda t, box: bits(t.x)[box].copy("K"), "lambda r, c: x[r, c]")
    return Call("out = x.contiguous()", {"x": data(dtype, shape, strides=strides)}, {"out": out})


def add(dtype: torch.dtype, shape: Shape, view: str = "gapped") -> Call:
    """A view plus a column that is broadcast across it."""
    shape, strides = _view(shape, view)
    return Call(
        "torch.add(x, y, out=out)",
        {"x": data(dtype, shape, strides=strides), "y": data(dtype, (shape[0], 1), OTHER)},
        {
            "out": Expected(
                dtype,
                shape,
                lambda t, box: numbers(t.x[box]) + numbers(t.y[box[0]]),
                "lambda r, c: int(x[r, c]) + int(y[r, 0])",
            )
        },
    )


def copy(dtype: torch.dtype, shape: Shape) -> Call:
    """Bytes become bfloat16, and floats become bytes. bfloat16 is the upper half of a float32."""

    def golden(t: Tensors, box: Box) -> Array:
        slab = bits(t.x)[box]
        if dtype == torch.uint8:
            return (slab.astype(np.float32).view(np.int32) >> 16).astype(np.int16)
        if dtype == torch.bfloat16:
            slab = (slab.astype(np.int32) << 16).view(np.float32)
        return (slab.view(np.float16) if dtype == torch.float16 else slab).astype(np.uint8)

    target = torch.bfloat16 if dtype == torch.uint8 else torch.uint8
    out = Expected(target, shape, golden, "lambda r, c: x[r, c]")
    return Call("out.copy_(x)", {"x": data(dtype, shape)}, {"out": out})


def pixel_shuffle(dtype: torch.dtype, shape: Shape, channels_last: bool = False) -> Call:
    batch, channels, height, width = *shape[:2], -(-shape[2] // 2), -(-shape[3] // 2)

    def golden(t: Tensors, box: Box) -> Array:
        x = bits(t.x)
        result = np.empty(shape_of(box), x.dtype)
        for phase in range(4):
            axes = list(zip(box[2:], divmod(phase, 2), strict=True))
            place = [slice((at - s.start) % 2, None, 2) for s, at in axes]
            read = [slice((s.start - at + 1) // 2, (s.stop - at + 1) // 2) for s, at in axes]
            result[:, :, place[0], place[1]] = x[:, phase::4][(*box[:2], *read)]
        return result

    right = per_pixel(2, "x[n, 4 * c + h % 2 * 2 + w % 2, h // 2, w // 2]")
    return Call(
        "out = F.pixel_shuffle(x, 2)",
        {"x": image(dtype, (batch, 4 * channels, height, width), channels_last)},
        {"out": Expected(dtype, (batch, channels, 2 * height, 2 * width), golden, right)},
    )


def unfold(dtype: torch.dtype, shape: Shape) -> Call:
    """Windows of 1 by 2 that tile the image: the even columns, then the odd ones."""
    batch, channels, height, width = *shape[:3], -(-shape[3] // 2)

    def golden(t: Tensors, box: Box) -> Array:
        pairs = bits(t.x).reshape(batch, channels, height * width, 2)
        rows = range(box[1].start, box[1].stop)
        return np.stack([pairs[box[0], row // 2, box[2], row % 2] for row in rows], axis=1)

    right = f"lambda n, k, j: x[n, k // 2, j // {width}, j % {width} * 2 + k % 2]"
    return Call(
        "out = F.unfold(x, (1, 2), stride=(1, 2))",
        {"x": data(dtype, (batch, channels, height, 2 * width))},
        {"out": Expected(dtype, (batch, 2 * channels, height * width), golden, right)},
    )


_IMAGES = Images(2)
_VIEWS: tuple[Layout, ...] = (
    *MATRICES[1:],
    SQUARE.variant("transposed", view="transposed"),
    SQUARE.variant("corners", view="corners"),
)

RECORDS = [
    Record("cat", cat, MATRICES, past_int32=ONE_ROW, past_uint32=SQUARE),
    Record("flip", flip, MATRICES, past_int32=ONE_ROW, past_uint32=SQUARE),
    Record("roll", roll, MATRICES, past_int32=ONE_ROW, past_uint32=SQUARE),
    Record("tril", tril, MATRICES, past_int32=SQUARE),
    Record("contiguous", contiguous, _VIEWS, past_int32=_VIEWS[2], past_uint32=SQUARE),
    Record("add", add, _VIEWS, past_int32=_VIEWS[3], past_uint32=SQUARE),
    Record("copy_", copy, (ONE_ROW,), past_int32=ONE_ROW, alias="to"),
    Record("pixel_shuffle", pixel_shuffle, _IMAGES.quick, past_int32=_IMAGES.plane),
    Record(
        "unfold", unfold, _IMAGES.quick[:3], past_int32=_IMAGES.plane, dtypes=FLOATS, alias="im2col"
    ),
]
