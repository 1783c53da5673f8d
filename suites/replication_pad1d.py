"""replication_pad1d and its backward."""

from typing import Any

import torch

from index64 import Input, Operator, Output, Params, Size, axis_sizes, matrix_sizes
from index64.suites.goldens import pad
from index64.suites.reference import (
    FLOATS,
    FLOATS_AND_BYTES,
    benchmark,
    brief,
    index_bits,
    reference_kernel,
    second_axis,
    second_matrix,
    spread,
)


def padded(p: Params) -> tuple[int, int, int]:
    return p.shape[0], p.shape[1], p.shape[2] + sum(p.sides)


def layout(rows: int, width: int, left: int, right: int) -> dict[str, Any] | None:
    if width < 1 or width + left + right < 1:
        return None
    return {"shape": (1, rows, width), "sides": (left, right)}


SIZES = [
    Size("small", {"shape": (2, 3, 101), "sides": (5, 7)}),
    Size("small_int64", {"shape": (2, 3, 101), "sides": (5, 7), "index_bits": 64}),
    Size("cropped", {"shape": (3, 5, 1000), "sides": (-17, 4)}),
    Size("one_column", {"shape": (7, 2, 1), "sides": (2, 3)}),
    Size("empty", {"shape": (0, 3, 8), "sides": (1, 1)}),
    *axis_sizes("width", lambda n: layout(1, n - 5, 2, 3)),
    *matrix_sizes(
        "both",
        lambda rows, cols: layout(rows, cols, 1, 1),
        quick=["last_row_starts_past_int32"],
    ),
    # Only one tensor is large, so the choice of index type must look at each.
    *second_matrix("input", lambda rows, cols: layout(rows, cols, 1, 40 - cols)),
    *second_matrix("output", lambda rows, cols: layout(rows, 40, 9, cols - 49)),
    *second_axis("crop", lambda n: layout(1, n, 2000 - n, 3)),
    *second_axis("shift", lambda n: layout(3, 50, n, -n)),
]
# Backward would sum all of such a padding in one thread.
WIDE_PADDING = second_axis("padding", lambda n: layout(1, 1000, n - 500, 3))

BENCHMARKS = [
    brief({"shape": (1, 1024, 4096), "sides": (3, 5)}),
    benchmark("rows", {"shape": (64, 1024, 4096), "sides": (3, 5)}),
    benchmark("rows_past_int32", {"shape": (513, 1024, 4096), "sides": (3, 5)}),
]

forward = Operator(
    "replication_pad1d",
    kernel=reference_kernel("replication_pad1d"),
    tensors=lambda p: {"x": Input(p.dtype, p.shape), "out": Output(p.dtype, padded(p))},
    launch=lambda kernel, t, p: spread(kernel, t.out, t.x, t.out, p.shape, p.sides, index_bits(p)),
    golden=lambda t, p, box: pad.replicate(t.x, p.sides[:1], box),
    sizes=[*SIZES, *WIDE_PADDING],
    dtypes=FLOATS_AND_BYTES,
    baseline=lambda t, p: torch.ops.aten.replication_pad1d.out(t.x, p.sides, out=t.out),
    benchmarks=BENCHMARKS,
)

backward = Operator(
    "replication_pad1d_backward",
    kernel=reference_kernel("replication_pad1d_backward"),
    tensors=lambda p: {"grad": Input(p.dtype, padded(p)), "out": Output(p.dtype, p.shape)},
    launch=lambda kernel, t, p: spread(
        kernel, t.out, t.grad, t.out, p.shape, p.sides, index_bits(p)
    ),
    golden=lambda t, p, box: pad.replicate_backward(t.grad, p.shape[2:], p.sides[:1], box),
    sizes=SIZES,
    dtypes=FLOATS,
    baseline=lambda t, p: torch.ops.aten.replication_pad1d_backward.grad_input(
        t.grad, t.out, p.sides, grad_input=t.out
    ),
    benchmarks=BENCHMARKS,
)
