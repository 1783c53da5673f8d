"""contiguous: a dense copy of a strided view."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from index64 import Input, Operator, Output, Size, axis_sizes, matrix_sizes, span_sizes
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


def view(shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> dict[str, Any]:
    return {"shape": tuple(shape), "strides": tuple(strides), "offset": offset}


def gapped(*shape: int) -> dict[str, Any]:
    """A view with a gap after each row."""
    padded = [*shape[:-1], shape[-1] + 6]
    return view(shape, [math.prod(padded[dim + 1 :]) for dim in range(len(shape))])


def reversed_dims(*shape: int) -> dict[str, Any]:
    return view(shape, [math.prod(shape[:dim]) for dim in range(len(shape))])


def far_apart(shape: Sequence[int], dim: int, span: int) -> dict[str, Any]:
    """A small view in which one dim has a stride that takes it past `span`."""
    strides = list(gapped(*shape)["strides"])
    strides[dim] = span // (shape[dim] - 1) + 1
    return view(shape, strides)


# A shape that each of the three launches takes.
BY_BLOCKS, BY_VOLUMES, FLAT = (
    (3, 2, 2, 2, 3, 33),
    (2, 2, 2, 2, 2, 2, 2, 3, 37),
    (2**16 + 1, 2, 1, 17),
)
PATHS = {"blocks": BY_BLOCKS, "volumes": BY_VOLUMES, "flat": FLAT}
SPANS = ("span_past_int32", "span_past_uint32", "span_vectors_past_uint32")
FAR = ["last_row_vectors_past_uint32"]


def wide_spans(path: str, dims: Sequence[int]) -> Iterator[Size]:
    for dim in dims:
        yield from span_sizes(f"{path}_dim{dim}", partial(far_apart, PATHS[path], dim), only=SPANS)


operator = Operator(
    "contiguous",
    kernel=reference_kernel("contiguous"),
    tensors=lambda p: {
        "x": Input(p.dtype, p.shape, strides=p.strides, offset=p.offset),
        "out": Output(p.dtype, p.shape),
    },
    launch=lambda kernel, t, p: spread(
        kernel, t.out, t.x, t.out, p.shape, p.strides, index_bits(p)
    ),
    golden=lambda t, p, box: t.x[box],
    sizes=[
        *(Size(f"small_{path}", gapped(*shape)) for path, shape in PATHS.items()),
        *(
            Size(f"small_{path}_int64", {**reversed_dims(*shape), "index_bits": 64})
            for path, shape in PATHS.items()
        ),
        Size("broadcast", view((5, 7, 40), (0, 1, 0), offset=3)),
        Size("scalar", view((), ())),
        Size("empty", gapped(4, 0, 3)),
        *axis_sizes("length", lambda n: view([n], [1], offset=1)),
        *matrix_sizes("rows", gapped, quick=["last_row_starts_past_int32"]),
        *second_matrix("flat", lambda rows, cols: gapped(rows, 1, 1, cols)),
        *axis_sizes(
            "flat_rows",
            lambda n: gapped(n // 1000 + 1, 1000, 1, 1, 17),
            only=["vectors_past_uint32"],
        ),
        *matrix_sizes("transposed", reversed_dims, only=FAR),
        *second_matrix("broadcast", lambda rows, cols: view((rows, cols), (0, 1))),
        *second_axis("blocks", lambda n: gapped(n // 1024 + 1, 1, 1, 1024)),
        *second_axis("volumes", lambda n: gapped(3, 1, 1, 5, 1, 1, n // 15 + 1)),
        *axis_sizes(
            "volumes_along_z", lambda n: gapped(3, 1, 1, 1, 1, 1, n), only=["vectors_past_uint32"]
        ),
        # Narrowed, these sizes would make a launch that looks valid.
        *axis_sizes(
            "narrowed_block", lambda n: view((2, n + 128), (1, 0)), only=["uint32_max_plus_1"]
        ),
        *axis_sizes(
            "narrowed_grid",
            lambda n: view((n + 3, 1, 1, 128), (0, 0, 0, 1)),
            only=["uint32_max_plus_1"],
        ),
        *wide_spans("blocks", dims=[0, 5]),
        *wide_spans("volumes", dims=[1, 4, 7, 8]),
        *wide_spans("flat", dims=[0]),
        *span_sizes("offset", lambda span: {**gapped(9, 50), "offset": span}),
    ],
    dtypes=FLOATS_AND_BYTES,
    baseline=lambda t, p: t.out.copy_(t.x),
    benchmarks=[
        brief(view((2**10, 4096), (4224, 1))),
        benchmark("rows", view((2**16, 4096), (4224, 1))),
        benchmark("rows_past_int32", view((2**19 + 1, 4096), (4224, 1))),
    ],
)
