"""Correct launchers, each with one thing for a scan to find out."""

import torch
import triton
import triton.language as tl


@triton.jit
def segment_sum_kernel(values, starts, sums, BLOCK: tl.constexpr):
    segment = tl.program_id(0).to(tl.int64)
    first, last = tl.load(starts + segment), tl.load(starts + segment + 1)
    total = tl.zeros([BLOCK], tl.float32)
    for base in range(first, last, BLOCK):
        at = base + tl.arange(0, BLOCK)
        total += tl.load(values + at, mask=at < last, other=0)
    tl.store(sums + segment, tl.sum(total))


def segment_sum(values, starts):
    sums = values.new_empty(len(starts) - 1)
    segment_sum_kernel[(len(sums),)](values, starts, sums, BLOCK=1024)
    return sums


@triton.jit
def pick_kernel(table, ids, out, WIDTH: tl.constexpr):
    row, at = tl.program_id(0).to(tl.int64), tl.arange(0, WIDTH)
    tl.store(out + row * WIDTH + at, tl.load(table + tl.load(ids + row) * WIDTH + at))


def pick(table, ids, out):
    pick_kernel[(len(ids),)](table, ids, out, WIDTH=table.shape[1])


@triton.jit
def last_kernel(x, lens, out, width):
    row = tl.program_id(0).to(tl.int64)
    tl.store(out + row, tl.load(x + row * width + tl.load(lens + row) - 1))


def last(x, lens):
    out = x.new_empty(len(x))
    last_kernel[(len(x),)](x, lens, out, x.shape[1])
    return out


@triton.jit
def double_kernel(x, count, BLOCK: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + at, 2 * tl.load(x + at, mask=at < count), mask=at < count)


def on_gpu(*shape):
    return torch.randn(shape, device="cuda")
