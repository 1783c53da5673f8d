"""RMS norm in Triton. Its row number is 32-bit, and so is that times the length of a row."""

import torch
import triton
import triton.language as tl


@triton.jit
def rms_norm_kernel(x, weight, y, cols, eps, block: tl.constexpr):
    start = tl.program_id(0) * cols
    col = tl.arange(0, block)
    row = tl.load(x + start + col, mask=col < cols, other=0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(row * row) / cols + eps)
    tl.store(y + start + col, row * scale * tl.load(weight + col, mask=col < cols), col < cols)


def rms_norm(x: torch.Tensor, weight: torch.Tensor, eps: float) -> torch.Tensor:
    assert x.is_cuda
    rows, cols = x.shape
    y = torch.empty_like(x)
    rms_norm_kernel[(rows,)](x, weight, y, cols, eps, triton.next_power_of_2(cols))
    return y
