"""upsample_nearest3d and upsample_nearest_exact3d, and the backward of each."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from index64 import Input, Operator, Output, Params, Size, Tensors, axis_sizes, matrix_sizes
from index64.suites.goldens import upsample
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


def by_size(shape: Sequence[int], size: Sequence[int]) -> dict[str, Any] | None:
    if min(*shape[2:], *size) < 1:
        return None
    return {"shape": tuple(shape), "resized": (*shape[:2], *size), "factors": (None,) * 3}


def by_factor(shape: Sequence[int], factors: Sequence[float]) -> dict[str, Any]:
    size = [math.floor(n * factor) for n, factor in zip(shape[2:], factors, strict=True)]
    return {"shape": tuple(shape), "resized": (*shape[:2], *size), "factors": tuple(factors)}


def planes(count: int, elements: int, ratio: int, grows: bool) -> dict[str, Any] | None:
    """Planes of `elements`, resized to or from ones that are `ratio` times smaller each way."""
    large = (8, 8, elements // 64) if elements % 64 == 0 else (1, 1, elements)
    small = [max(1, n // ratio) for n in large]
    return by_size((1, count, *small), large) if grows else by_size((1, count, *large), small)


UNEVEN = by_size((2, 3, 5, 14, 62), (7, 46, 14)) or {}
SIZES = [
    Size("small", UNEVEN),
    Size("small_int64", {**UNEVEN, "index_bits": 64}),
    Size("by_factor", by_factor((2, 2, 4, 9, 33), (1.7, 0.6, 2.3))),
    Size("doubled", by_factor((1, 3, 8, 8, 32), (2, 2, 2))),
    Size("empty", by_factor((0, 3, 2, 2, 2), (2, 2, 2))),
    *axis_sizes("width", lambda n: by_size((1, 1, 1, 1, n // 3), (1, 1, n))),
    *axis_sizes(
        "same_width",
        lambda n: by_size((1, 1, 1, 1, n), (1, 1, n)),
        only=["past_half_pixel_float32", "past_float32", "vectors_past_uint32"],
    ),
    *matrix_sizes(
        "output",
        lambda rows, cols: planes(rows, cols, 2, grows=True),
        quick=["last_row_starts_past_int32"],
    ),
    # A second row starts where the first ends, and so shows a width that was narrowed.
    *axis_sizes(
        "two_widths",
        lambda n: by_size((1, 1, 1, 2, n), (1, 2, n)),
        only=["past_uint32"],
        tier="probe",
    ),
    *second_matrix("input", lambda rows, cols: planes(rows, cols, 2, grows=False)),
    *second_axis("input_width", lambda n: by_size((1, 1, 1, 1, n), (1, 1, n // 3))),
    *second_axis("height", lambda n: by_size((1, 1, 1, n, 4), (1, n + 7, 4))),
    *second_axis("depth", lambda n: by_size((1, 1, n + 7, 1, 4), (n, 1, 4))),
]

BENCHMARKS = [
    brief(by_factor((1, 16, 32, 32, 32), [2] * 3)),
    *(
        benchmark(
            f"{'x'.join(map(str, shape))}_by_{factor}",
            by_factor(shape, [factor] * 3),
            dtypes=FLOATS,
        )
        for shape in [
            (2, 64, 16, 16, 16),
            (4, 128, 32, 32, 32),
            (1, 32, 64, 128, 128),
            (1, 64, 64, 128, 256),
        ]
        for factor in (2, 3)
    ),
]


def arguments(p: Params) -> tuple[Any, ...]:
    return p.shape, p.resized, [factor or 0.0 for factor in p.factors], index_bits(p)


def forward(name: str, exact: bool) -> Operator:
    torchs = getattr(torch.ops.aten, f"{'_' * exact}{name}").out
    return Operator(
        name,
        kernel=reference_kernel(name),
        tensors=lambda p: {"x": Input(p.dtype, p.shape), "out": Output(p.dtype, p.resized)},
        launch=lambda kernel, t, p: spread(kernel, t.out, t.x, t.out, *arguments(p)),
        golden=lambda t, p, box: upsample.nearest(t.x, p.resized[2:], p.factors, exact, box),
        sizes=SIZES,
        dtypes=FLOATS_AND_BYTES,
        baseline=lambda t, p: torchs(t.x, p.resized[2:], *p.factors, out=t.out),
        benchmarks=BENCHMARKS,
    )


def backward(name: str, exact: bool) -> Operator:
    def torchs(t: Tensors, p: Params) -> None:
        operator = getattr(torch.ops.aten, f"{'_' * exact}{name}").grad_input
        operator(t.grad, p.resized[2:], p.shape, *p.factors, grad_input=t.out)

    return Operator(
        name,
        kernel=reference_kernel(name),
        tensors=lambda p: {
            # So small that a sum of 27 is exact in bfloat16 however it is accumulated.
            "grad": Input(p.dtype, p.resized, values=range(-9, 10)),
            "out": Output(p.dtype, p.shape),
        },
        launch=lambda kernel, t, p: spread(kernel, t.out, t.grad, t.out, *arguments(p)),
        golden=lambda t, p, box: upsample.nearest_backward(
            t.grad, p.shape[2:], p.factors, exact, box
        ),
        sizes=SIZES,
        dtypes=FLOATS,
        baseline=torchs,
        benchmarks=BENCHMARKS,
    )


nearest = forward("upsample_nearest3d", exact=False)
nearest_exact = forward("upsample_nearest_exact3d", exact=True)
nearest_backward = backward("upsample_nearest3d_backward", exact=False)
nearest_exact_backward = backward("upsample_nearest_exact3d_backward", exact=True)
