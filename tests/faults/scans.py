"""The operators of scans.cu. Of each `cycle` bytes, the first is kept."""

import torch

from index64 import Input, Output, Size, axis_sizes

from .common import operator


def tensors(p):
    def values(at):
        return (1 + at // p.cycle) * (at % p.cycle == 0)

    x = Input(p.dtype, (p.n,), values=values, period=15 * p.cycle)
    return {"x": x, "out": Output(p.dtype, (-(-p.n // p.cycle),))}


def golden(t, p, box):
    return t.x[torch.arange(box[0].start, box[0].stop) * p.cycle]


def layout(n):
    return {"n": n, "cycle": 37}


def compaction(name, even_cycle=2):
    only = ["past_uint32", "vectors_past_int32", "at_2_40"]
    large = axis_sizes("", layout, only=only, even={"cycle": even_cycle})
    return operator("scans.cu", name, [Size("small", layout(5003)), *large], tensors, golden)


EVEN = [compaction(name) for name in ("narrow_sum", "narrow_place", "along_y", "wide")]
# Its tiles keep 21 or 22, so what it declares is false.
UNEVEN = compaction("uneven", 3)
