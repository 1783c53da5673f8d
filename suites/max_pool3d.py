"""max_pool3d, with its indices."""

from collections.abc import Sequence
from typing import Any

import torch

from index64 import Box, Input, Operator, Output, Params, Size, Tensors, axis_sizes, matrix_sizes
from index64.suites.goldens import pool
from index64.suites.reference import (
    FLOATS_AND_BYTES,
    benchmark,
    brief,
    index_bits,
    reference_kernel,
    second_axis,
    second_matrix,
    spread,
)

Triple = tuple[int, int, int]


def layout(
    shape: Sequence[int],
    kernel: Triple,
    stride: Triple,
    padding: Triple = (0, 0, 0),
    dilation: Triple = (1, 1, 1),
    ceil_mode: bool = False,
) -> dict[str, Any]:
    return {
        "shape": tuple(shape),
        "window": (kernel, stride, padding, dilation),
        "ceil_mode": ceil_mode,
    }


def sparse(shape: Sequence[int], stride: Triple) -> dict[str, Any] | None:
    """Windows far enough apart that the output stays small while the input is huge."""
    kernel = tuple(min(2, size) for size in shape[2:])
    return layout(shape, (kernel[0], kernel[1], kernel[2]), stride) if min(shape) > 0 else None


def pooled(p: Params) -> tuple[int, ...]:
    axes = zip(p.shape[2:], *p.window, strict=True)
    return (
        *p.shape[:2],
        *(pool.output_size(n, k, s, pad, d, p.ceil_mode) for n, k, s, pad, d in axes),
    )


def golden_values(t: Tensors, p: Params, box: Box) -> torch.Tensor:
    kernel, stride, padding, dilation = p.window
    return pool.max_values(t.x, kernel, stride, padding, dilation, box)


def golden_indices(t: Tensors, p: Params, box: Box) -> torch.Tensor:
    kernel, stride, padding, dilation = p.window
    return pool.max_pool(t.x, kernel, stride, padding, dilation, box)[1]


SMALL = layout((2, 3, 9, 11, 14), (3, 2, 3), (2, 1, 3), (1, 1, 0), (1, 2, 2), ceil_mode=True)

operator = Operator(
    "max_pool3d",
    kernel=reference_kernel("max_pool3d"),
    tensors=lambda p: {
        "x": Input(p.dtype, p.shape),
        "out": Output(p.dtype, pooled(p)),
        "indices": Output(torch.int64, pooled(p)),
    },
    launch=lambda kernel, t, p: spread(
        kernel, t.out, t.x, t.out, t.indices, p.shape, *p.window, p.ceil_mode, index_bits(p)
    ),
    golden={"out": golden_values, "indices": golden_indices},
    sizes=[
        Size("small", SMALL),
        Size("small_int64", {**SMALL, "index_bits": 64}),
        Size("halved", layout((1, 4, 16, 16, 16), (2, 2, 2), (2, 2, 2))),
        Size("empty", layout((0, 2, 4, 4, 4), (2, 2, 2), (2, 2, 2))),
        # Only a single plane past 2^31 tests the values of the indices.
        *axis_sizes("width", lambda n: sparse((1, 1, 1, 1, n), (1, 1, 61))),
        *matrix_sizes(
            "plane",
            lambda rows, cols: sparse((1, 1, 1, rows, cols), (1, 1 if cols > 64 else 31, 61)),
            quick=["last_row_starts_past_int32"],
        ),
        *second_axis("depth", lambda n: sparse((1, 1, n, 1, 1), (61, 1, 1))),
        *second_matrix("planes", lambda rows, cols: sparse((1, rows, 4, 4, cols // 16), (4, 4, 8))),
        *axis_sizes(
            "output",
            lambda n: layout((1, 1, 1, 1, n), (1, 1, 2), (1, 1, 1), (0, 0, 1)),
            only=["past_int32", "pairs_past_uint32", "vectors_past_uint32"],
        ),
        Size(
            "last_window_past_int32",
            layout((1, 1, 1, 1, 2**31 - 2), (1, 1, 9), (1, 1, 64), (0, 0, 4), ceil_mode=True),
            tier="probe",
        ),
        Size(
            "only_output_past_uint32",
            layout((1, 2**30 + 4099, 1, 1, 1), (1, 2, 2), (1, 1, 1), (0, 1, 1)),
            tier="probe",
        ),
        Size(
            "blocks_past_uint32",
            layout((1, 1, 1, 1, 2**40 + 4099), (1, 1, 1), (1, 1, 1)),
            tier="probe",
        ),
        *axis_sizes(
            "output_rows",
            lambda n: layout((1, 1, 1, n, 1), (1, 1, 1), (1, 1, 1)),
            only=["vectors_past_uint32"],
        ),
        *axis_sizes(
            "output_planes",
            lambda n: layout((1, n, 1, 1, 1), (1, 1, 1), (1, 1, 1)),
            only=["vectors_past_uint32"],
        ),
    ],
    dtypes=FLOATS_AND_BYTES,
    baseline=lambda t, p: torch.ops.aten.max_pool3d_with_indices.out(
        t.x, *p.window, p.ceil_mode, out=t.out, indices=t.indices
    ),
    benchmarks=[
        brief(layout((1, 2, 64, 128, 256), (2, 2, 2), (2, 2, 2))),
        benchmark("halved", layout((2, 64, 64, 128, 256), (2, 2, 2), (2, 2, 2))),
        benchmark("halved_past_int32", layout((17, 64, 64, 128, 256), (2, 2, 2), (2, 2, 2))),
    ],
)
