"""The operators of causes.cu. None has a golden, but the one that shows a GPU's arithmetic."""

from dataclasses import replace

import torch

from index64 import Input, Output, Size, axis_sizes, indices

from .common import line, operator, twins

LINE = line(["past_float32", "int32_max", "uint32_max_plus_1", "past_uint32", "pairs_past_uint32"])


def family(small, layout, **extents):
    large = (
        Size(k, layout(n), tier="nightly", extent=n, resize=layout) for k, n in extents.items()
    )
    return [Size("small", layout(small)), *large]


def into(dtype, length):
    return lambda p: {"x": Input(p.dtype, (p.n,)), "out": Output(dtype, (length(p.n),))}


def table(p):
    return {"ids": indices(torch.int32, (9,), p.n), "out": Output(p.dtype, (p.n, 256))}


def faulty(name, sizes=LINE, **options):
    return twins("causes.cu", name, sizes, golden=None, **options)


def correct(name, sizes=LINE, golden=None, **options):
    return operator("causes.cu", name, sizes, golden=golden, **options)


def black_box(each):
    """The same launch as a Python callable, of which nothing can be traced."""

    def kernel(*arguments):
        from index64.backends import target_for

        return target_for(each, "cpu").load(torch.uint8)(*arguments)

    return replace(each, name=f"{each.name}_untraced", kernel=kernel)


ROWS = [Size("small", {"n": 640}), *axis_sizes("", lambda n: {"n": n}, only=["past_uint32"])]
FAULTY = [
    *faulty(
        "batches", family(3, lambda n: {"n": n, "cols": 2**12 if n < 9 else 2**23}, large=2050)
    ),
    *faulty("scatter", family(50, lambda n: {"n": n}, large=2**24 + 1), tensors=table),
    *faulty("cleared"),
    *faulty("zero_step"),
    *faulty("one_block", tensors=into(torch.uint8, lambda n: 1)),
    *faulty("chained"),
    *faulty("hidden_read"),
    *faulty("shifted"),
    *faulty("shifted_by_argument"),
    *faulty("long_tiles"),
    *faulty("rounded"),
    *faulty(
        "pairs",
        family(50, lambda n: {"n": n} if n > 1 else None, large=2**16 + 3),
        tensors=into(torch.uint8, lambda n: n * (n - 1) // 2),
    ),
    *faulty("counted", tensors=into(torch.int64, lambda n: 1)),
    *faulty("averaged"),
    *faulty("position", LINE[:1] + ROWS[1:], tensors=into(torch.int64, lambda n: 1)),
]
CORRECT = [
    *map(correct, ["hash_lookup", "dropout", "unrepeatable", "arange", "rotary", "causal"]),
    *map(correct, ["by_groups", "few_chunks"]),
    correct("transposed", family(70, lambda n: {"n": n, "cols": 256}, even=2**30, odd=2**25 + 7)),
    *(
        correct(name, LINE[:3] + ROWS[1:], tensors=into(torch.float32, lambda n: n // 64))
        for name in ("float_atomics", "by_size")
    ),
]
AS_ON_A_GPU = [
    correct("misaligned", LINE[:1]),
    correct("undefined_in_cpp", LINE[:1], golden=lambda t, p, box: torch.tensor(1)),
    correct("error_left_behind", LINE[:1]),
]
UNTRACED = [black_box(each) for each in (*FAULTY, *CORRECT)]
