"""The operators of idioms.cu. Each comes twice: with its golden, and as `NAME_blind` without."""

from dataclasses import replace

import torch

from index64 import InOut, Input, Output, Size

from .common import line, matrix, operator

LINE = line(["past_float32", "int32_max", "uint32_max", "past_uint32", "pairs_past_uint32"])
MATRIX = matrix(["square_past_int32", "square_past_uint32"])


def block_sums(t, p, box):
    part = t.x[256 * box[0].start : 256 * box[0].stop]
    return torch.nn.functional.pad(part, (0, -len(part) % 256)).view(-1, 256).sum(1)


def patched(t, p, box):
    return t.x[box].masked_fill(torch.arange(box[0].start, box[0].stop) == 5, 255)


def marks(p):
    """Every 1,024th element can be marked. The ids repeat, but only at large sizes."""
    slots = -(-p.n // 1024)
    ids = Input(torch.int32, (p.cols,), values=lambda i: (slots - 1 - i % 1000) % slots)
    return {"ids": ids, "out": Output(p.dtype, (p.n,))}


def marked(t, p, box):
    expected = torch.zeros(box[0].stop - box[0].start, dtype=p.dtype)
    places = t.ids.long() * 1024 - box[0].start
    expected[places[(places >= 0) & (places < len(expected))]] = 1
    return expected


def scatter_size(size):
    def layout(n):
        return {"n": n, "cols": min(-(-n // 1024), 2000)}

    return replace(size, params=layout(size.params["n"]), resize=size.resize and layout)


def sums(count):
    return lambda p: {"x": Input(p.dtype, (p.n,)), "out": Output(torch.int64, (count(p.n),))}


def idiom(name, sizes=LINE, **options):
    with_golden = operator("idioms.cu", name, sizes, **options)
    return [with_golden, replace(with_golden, name=f"{name}_blind", golden=None)]


def and_wrapped(name, *args, **options):
    return [*idiom(name, *args, **options), *idiom(f"{name}_wrapped", *args, **options)]


IDIOMS = [
    *and_wrapped("grid_2d", MATRIX),
    *and_wrapped("transposed", MATRIX),
    *and_wrapped("grid_3d"),
    *and_wrapped("reversed"),
    *and_wrapped("capped_grid"),
    *and_wrapped("small_grid", line(["past_uint32"])),
    *and_wrapped("chunked"),
    *and_wrapped("reading"),
    *and_wrapped(
        "in_place",
        tensors=lambda p: {"out": InOut(p.dtype, (p.n,))},
        golden=lambda t, p, box: t.out[box] + 1,
    ),
    *and_wrapped("copy_then_increment", golden=lambda t, p, box: t.x[box] + 1),
    *and_wrapped(
        "memset_then_fill",
        tensors=lambda p: {"out": Output(p.dtype, (p.n,))},
        golden=lambda t, p, box: torch.tensor(1),
    ),
    *and_wrapped("block_sums", tensors=sums(lambda n: -(-n // 256)), golden=block_sums),
    *and_wrapped("atomic_sum", tensors=sums(lambda n: 1), golden=lambda t, p, box: t.x.sum()),
    *and_wrapped("hashed", golden=lambda t, p, box: t.x[box].long() * 2654435761 % 2**32 >> 24),
    *idiom("memset_then_scatter", list(map(scatter_size, LINE)), tensors=marks, golden=marked),
    *idiom("copy_then_patch", golden=patched),
    # Its second block to run is the last, and then stops exactly 2^32 short of the end.
    *idiom(
        "ticketed",
        [
            *LINE,
            Size("two_tiles_past", {"n": 2**32 + 2048}, extent=2**32 + 2048, resize=LINE[1].resize),
        ],
    ),
    *idiom("flag_feeds_kernel"),
    *idiom("flag_feeds_grid"),
    *idiom("count_feeds_grid", line(["past_uint32"])),
    *idiom("count_feeds_launcher", line(["past_uint32"])),
    *idiom("drops_tail"),
    *idiom("narrowed_bound"),
    *idiom("endless"),
    *idiom("endless_odd_stride"),
    *idiom("long_row", line(["int32_max"])),
]
