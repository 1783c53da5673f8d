import torch
import triton
import triton.language as tl


@triton.jit
def softmax_kernel(x, out, cols, BLOCK: tl.constexpr):
    start = tl.program_id(0) * cols
    at = tl.arange(0, BLOCK)
    row = tl.load(x + start + at, mask=at < cols, other=-float("inf"))
    weights = tl.exp(row - tl.max(row))
    tl.store(out + start + at, weights / tl.sum(weights), mask=at < cols)


@triton.jit
def relu_kernel(x, out, count, BLOCK: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.maximum(tl.load(x + at, mask=at < count), 0), mask=at < count)


def softmax(x):
    assert x.is_cuda
    rows, cols = x.shape
    out = torch.empty_like(x)
    softmax_kernel[(rows,)](x, out, cols, BLOCK=triton.next_power_of_2(cols))
    return out


def relu(x):
    out = torch.empty_like(x)
    relu_kernel[(triton.cdiv(x.numel(), 1024),)](x, out, x.numel(), BLOCK=1024)
    return out
