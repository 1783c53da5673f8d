"""Each faulty kernel and its fixed twin, with the same tensors, golden and sizes."""

import numpy as np
import torch

from index64 import Input, Output, Size, indices, noise, span_sizes

from .common import line, matrix, twins

INT32_MAX = 2**31 - 1


def one_block_a_row(n, cols):
    return n <= INT32_MAX


def column(p):
    return {"x": Input(p.dtype, (p.n,), strides=(p.cols,)), "out": Output(p.dtype, (p.n,))}


def table_lookup(p):
    return {
        "x": Input(p.dtype, (p.rows, p.cols)),
        "ids": indices(torch.int32, (p.n,), p.rows),
        "out": Output(p.dtype, (p.n, p.cols)),
    }


def with_params(sizes, change):
    """The same sizes, with each set of parameters passed through `change`."""

    def changed(size):
        def resize(extent):
            return (params := size.resize(extent)) and change(**params)

        return Size(
            size.name,
            change(**size.params),
            tier=size.tier,
            extent=size.extent,
            resize=size.resize and resize,
        )

    return [changed(size) for size in sizes]


def count_of_nonzero(t, p, box):
    return torch.tensor([sum(int(np.count_nonzero(part.numpy())) for part in t.x.split(2**26))])


# Rare enough that more than 2^31 of 2^31 + 4,099 elements are not 0.
ZERO_EVERY = 5 * 2**18


def rarely_zero(p):
    def values(position):
        return (noise(position, 250) + 1) * (position % ZERO_EVERY != 0)

    return Input(p.dtype, (p.n,), values=values, period=ZERO_EVERY)


def cycled(values, part):
    return torch.from_numpy(np.resize(np.roll(values.numpy(), -part.start), part.stop - part.start))


def without_zeros(t, p, box):
    period = t.x[:ZERO_EVERY]
    return cycled(period[1:], box[0])


def short_input(p):
    return {"x": Input(p.dtype, (16 * 4099,)), "out": Output(p.dtype, (p.n,))}


def repeated(t, p, box):
    return cycled(t.x, box[0])


def padded(t, p, box):
    return t.x[(torch.arange(box[0].start, box[0].stop) - 2).clamp(0, p.n - 1)]


def upsampled(t, p, box):
    result = t.x[box[0]]
    for axis in (1, 2, 3):
        result = result.index_select(axis, torch.arange(16)[box[axis]] // 2)
    return result


def has_a_block_for_each_row(kernel, p):
    grid = kernel.launches[-1].grid
    assert grid == (min(p.n, INT32_MAX), 1, 1), f"{p.n:,} rows got a grid of {grid}"


KINDS = [
    *twins("kinds.cu", "a", matrix(fits=one_block_a_row)),
    *twins("kinds.cu", "b", line()),
    *twins("kinds.cu", "c", line(most=2**34)),
    *twins("kinds.cu", "d", line()),
    *twins("kinds.cu", "e", matrix(fits=lambda n, cols: n < 2**25)),
    *twins("kinds.cu", "f", line()),
    *twins("kinds.cu", "g", line(), dtype=torch.float32),
    *twins(
        "kinds.cu",
        "h",
        [
            Size("small", {"n": 5, "cols": 9}),
            *span_sizes("", lambda span: {"n": 5, "cols": span // 4}),
        ],
        column,
    ),
    *twins(
        "kinds.cu",
        "i",
        with_params(
            matrix(fits=one_block_a_row), lambda n, cols: {"rows": n, "cols": cols, "n": 9}
        ),
        table_lookup,
        lambda t, p, box: t.x[:, box[1]][t.ids[box[0]].long()],
    ),
    *twins(
        "kinds.cu",
        "j",
        with_params(
            matrix(["square_past_int32", "square_last_row_past_int32", "square_past_uint32"]),
            lambda n, cols: {"n": n},
        ),
        lambda p: {"x": Input(p.dtype, (p.n,)), "out": Output(p.dtype, (p.n, p.n))},
        lambda t, p, box: t.x[box[0], None] ^ t.x[box[1]],
    ),
    *twins("kinds.cu", "k", line()),
    *twins(
        "kinds.cu",
        "l",
        line(["past_int32"]),
        lambda p: {"x": rarely_zero(p), "out": Output(torch.int64, (1,))},
        count_of_nonzero,
    ),
]

REFERENCES = [
    *twins(
        "references.cu",
        "pad",
        line(),
        lambda p: {"x": Input(p.dtype, (p.n,)), "out": Output(p.dtype, (p.n + 5,))},
        padded,
    ),
    *twins(
        "references.cu",
        "upsample",
        with_params(matrix(fits=lambda n, cols: cols == 4096), lambda n, cols: {"n": n}),
        lambda p: {"x": Input(p.dtype, (p.n, 8, 8, 8)), "out": Output(p.dtype, (p.n, 16, 16, 16))},
        upsampled,
    ),
    *twins(
        "references.cu",
        "select",
        with_params(line(["past_int32"]), lambda n: {"n": n, "cols": n - -(-n // ZERO_EVERY)}),
        lambda p: {"x": rarely_zero(p), "out": Output(p.dtype, (p.cols,))},
        without_zeros,
    ),
    *twins("references.cu", "contiguous", matrix()),
    *twins("references.cu", "batch", line(), after=has_a_block_for_each_row),
]

OFFSETS = [
    *twins("offsets.cu", "signed", line(["past_int32"]), short_input, repeated),
    *twins("offsets.cu", "unsigned", line(["past_uint32"]), short_input, repeated),
]
