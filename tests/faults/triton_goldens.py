"""Triton's operations on the host, each beside torch's. With a GPU they run there too."""

import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice

from index64 import Input, Operator, Output, Size, matrix_sizes

SIDE = tl.constexpr(32)


@triton.jit
def square():
    return tl.arange(0, SIDE)[:, None] * SIDE + tl.arange(0, SIDE)[None, :]


@triton.jit
def larger_first(a, at_a, b, at_b):
    is_a = (a > b) | ((a == b) & (at_a < at_b))
    return tl.where(is_a, a, b), tl.where(is_a, at_a, at_b)


@triton.jit
def unless_first(tile, number):
    if number == 0:
        return tile
    return 2 * tile


@triton.jit
def operation_kernel(x, y, name: tl.constexpr):
    tile, lane = tl.load(x + square()), tl.arange(0, SIDE)
    if name == "dot":
        tile = tl.dot(tile.to(tl.float16), tl.trans(tile).to(tl.float16))
    elif name == "softmax":
        tile = tl.exp(tile - tl.max(tile, 1)[:, None])
        tile /= tl.sum(tile, 1)[:, None]
    elif name == "cumsum":
        tile = tl.cumsum(tile, 0, reverse=True)
    elif name == "sort":
        tile = tl.sort(tile, 1)
    elif name == "argmax":
        tile *= tl.reduce((tile, square() % SIDE), 1, larger_first)[1][:, None] == lane[None, :]
    elif name == "libdevice":
        tile = libdevice.tanh(tile) + libdevice.pow(tl.abs(tile), 1.5) + libdevice.rint(tile)
    elif name == "bfloat16":
        tile = tile.to(tl.bfloat16).to(tl.float32)
    elif name == "float8":
        tile = tile.to(tl.float8e5).to(tl.float32)
    elif name == "division":
        tile = ((tile * 9).to(tl.int32) // 4 * 10 + (tile * 9).to(tl.int32) % 4).to(tl.float32)
    elif name == "integer_functions":
        whole = (tile * 99).to(tl.int32)
        tile = libdevice.hadd(whole, whole + 21) + 1000 * libdevice.popc(whole & 255)
        tile = (tile + libdevice.mulhi(whole << 20, whole << 12)).to(tl.float32)
    elif name == "gather":
        tile = tl.gather(tile, (square() * 7 + lane[:, None]) % SIDE, 1)
    elif name == "interleave":
        even, odd = tl.split(tl.reshape(tile, (SIDE, SIDE // 2, 2)))
        tile = tl.interleave(odd, even)
    elif name == "histogram":
        tile += tl.histogram(tl.ravel((tl.abs(tile) * 5).to(tl.int32)), SIDE)[None, :]
    elif name == "swapping_loop":
        other = tile + 1
        for _ in range(tl.num_programs(0) + 2):
            tile, other = other, tile
    elif name == "early_return":
        tile = unless_first(tile, tl.program_id(0)) + unless_first(tile, tl.program_id(0) + 1)
    if name == "atomics":
        tl.atomic_add(y + square() % 7, tile)
        tl.atomic_max(y + 7 + square() % 5, tile)
    else:
        tl.store(y + square(), tile)


def operation(x, name):
    y = torch.zeros(x.shape, device="cuda")
    with torch.cuda.device(y.device):
        assert torch.cuda.get_device_properties(x.device).multi_processor_count > 0
        operation_kernel[(1,)](x, y, name)
    return y


def _scattered(x):
    y, at = torch.zeros(x.numel()), torch.arange(x.numel())
    y.index_add_(0, at % 7, x.flatten()).scatter_reduce_(0, 7 + at % 5, x.flatten(), "amax")
    return y.view_as(x)


def _integer_functions(x):
    whole = (x * 99).long()
    ones = sum(whole >> bit & 1 for bit in range(8))
    return (whole + 10 + 1000 * ones + whole * whole).float()


_LANE = torch.arange(32)
EXPECTED = {
    "integer_functions": _integer_functions,
    "gather": lambda x: x.gather(1, (7 * _LANE + _LANE[:, None]) % 32),
    "interleave": lambda x: x.view(32, 16, 2).flip(2).reshape(32, 32),
    "histogram": lambda x: x + (x.abs() * 5).long().flatten().bincount(minlength=32),
    "swapping_loop": lambda x: x + 1,
    "early_return": lambda x: 3 * x,
    "dot": lambda x: x.half().float() @ x.half().float().T,
    "softmax": lambda x: x.softmax(1),
    "cumsum": lambda x: x.flip(0).cumsum(0).flip(0),
    "sort": lambda x: x.sort(1).values,
    "argmax": lambda x: x * (x == x.amax(1, keepdim=True)),
    "libdevice": lambda x: x.tanh() + x.abs() ** 1.5 + x.round(),
    "bfloat16": lambda x: x.bfloat16().float(),
    "float8": lambda x: x.to(torch.float8_e5m2).float(),
    "division": lambda x: (
        (x * 9).int().div(4, rounding_mode="trunc") * 10.0 + (x * 9).int().fmod(4)
    ),
    "atomics": _scattered,
}


@triton.jit
def double_kernel(x, y, cols, block: tl.constexpr):
    start = tl.program_id(0).to(tl.int64) * cols
    col = tl.arange(0, block)
    tl.store(y + start + col, 2 * tl.load(x + start + col, col < cols), col < cols)


def double(x, y):
    double_kernel[(len(x),)](x, y, x.shape[1], triton.next_power_of_2(x.shape[1]))


def doubling(name, factor):
    def layout(n, cols):
        return {"n": n, "cols": cols} if cols == 4096 else None

    return Operator(
        name,
        kernel=double,
        dtypes=[torch.float16],
        tensors=lambda p: {"x": Input(p.dtype, (p.n, p.cols)), "y": Output(p.dtype, (p.n, p.cols))},
        launch=lambda kernel, t, p: kernel(t.x, t.y),
        golden=lambda t, p, box: factor * t.x[box],
        sizes=[Size("small", {"n": 9, "cols": 70}), *matrix_sizes("", layout)],
    )


OPERATORS = [doubling("double", 2), doubling("not_triple", 3)]
