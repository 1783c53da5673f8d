"""repeat_arange and get_source_mask: rows of different lengths, one after another."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import cache
from itertools import accumulate
from typing import Any

import torch

from index64 import Box, Input, Operator, Output, Params, Size, Tensors, Workspace, axis_sizes
from index64.suites.reference import (
    LENGTHS,
    benchmark,
    brief,
    index_bits,
    reference_kernel,
)

# A size gives one cycle of lengths, which the rows repeat. Its period is odd times a power of two.
Cycle = tuple[int, ...]
MOSTLY_EMPTY = (*[0] * 40, 3, *[0] * 6, 2)
# Each stored start covers the same length. Totals stay on the same side of each limit as with the
# size's own cycle, since the launcher chooses its index type by them.
EVENLY_EMPTY, EVENLY_SHORT = {"cycle": (*[0] * 9, 3, *[0] * 5, 2)}, {"cycle": (1,)}
# Past this many elements, a cycle is not spelt out to be repeated.
SHORT_CYCLE = 2**22


class LongCycle(Cycle):
    def __str__(self) -> str:
        return f"({self[0]}, {self[1]}, ..., {self[-1]})"


def total(p: Params) -> int:
    whole, rest = divmod(p.rows, len(p.cycle))
    return int(whole * sum(p.cycle) + sum(p.cycle[:rest]))


@cache
def cycled(cycle: Cycle) -> Callable[[torch.Tensor], torch.Tensor]:
    return torch.tensor(cycle).__getitem__


def lengths(p: Params, cycle: Cycle) -> Input:
    return Input(p.dtype, [p.rows], values=cycled(cycle), period=len(cycle))


def targets_of(length: int) -> int:
    """Few in a long row, so that its sources alone come close to its length."""
    return min(length // 3, 4000) if length > 2**32 else length // 3


def workspace(p: Params) -> Workspace:
    starts = -(-p.rows // 16) if total(p) < p.rows else p.rows
    return Workspace(torch.int64, [starts + p.rows // 4096 + 2])


def launch(kernel: Any, t: Tensors, p: Params, *inputs: torch.Tensor) -> Any:
    width = kernel(*inputs, p.rows, t.out, total(p), t.workspace, t.workspace.nbytes, index_bits(p))
    # Blocks stride over the rows, so a grid that is too small is right, but crawls.
    for grid, block in kernel.launches[-1:]:
        assert grid[0] * block[1] * 16 >= p.rows, f"a grid of {grid} is too small for the rows"
    return width


def pieces(cycle: list[int], start: int, stop: int) -> Iterator[tuple[int, int, int]]:
    """The rows that a run of the output crosses: each one's place in the cycle, and its part."""
    ends = list(accumulate(cycle))
    while start < stop:
        within = start % ends[-1]
        row = bisect_right(ends, within)
        first = within - ends[row] + cycle[row]
        count = min(stop - start, ends[row] - within)
        yield row, first, first + count
        start += count


def ragged(
    cycle: list[int], row_part: Callable[[int, int, int], torch.Tensor], box: Box
) -> torch.Tensor:
    start, stop, period = box[0].start, box[0].stop, sum(cycle)
    if period > SHORT_CYCLE or stop - start <= period:
        return torch.cat([row_part(*piece) for piece in pieces(cycle, start, stop)])
    once = torch.cat([row_part(*piece) for piece in pieces(cycle, start, start + period)])
    return once.repeat((stop - start) // period + 1)[: stop - start]


def golden_ranges(t: Tensors, p: Params, box: Box) -> torch.Tensor:
    cycle = t.lengths[: len(p.cycle)].tolist()
    return ragged(cycle, lambda row, start, stop: torch.arange(start, stop, dtype=p.dtype), box)


def golden_mask(t: Tensors, p: Params, box: Box) -> torch.Tensor:
    sources, targets = t.sources[: len(p.cycle)].tolist(), t.targets[: len(p.cycle)].tolist()

    def row_part(row: int, start: int, stop: int) -> torch.Tensor:
        part = torch.zeros(stop - start, dtype=torch.bool)
        part[: max(0, sources[row] - start)] = True
        return part

    return ragged([s + t for s, t in zip(sources, targets, strict=True)], row_part, box)


def totalling(n: int) -> dict[str, Any] | None:
    """Uneven rows, few enough for a probe to scan them all, that add up to exactly n."""
    if n > 2**35:
        return None  # either the rows or their number would be too much for a probe
    period = max(2**17, n >> 15) + 3
    # The rows stop after the first of a cycle, so that one is as long as what is left over.
    cycles, first = divmod(n, period)
    rest = period - first
    return {
        "rows": 5 * cycles + 1,
        "cycle": (first, 0, rest // 2, rest // 3, rest - rest // 2 - rest // 3),
    }


def short_rows(n: int) -> dict[str, Any]:
    return {"rows": n, "cycle": (3, 0, 1)}


def sizes() -> list[Size]:
    small = {"rows": 5003, "cycle": (7, 0, 130, 1, 33)}
    return [
        Size("small", small),
        Size("small_int64", {**small, "index_bits": 64}),
        Size("long_rows", {"rows": 4, "cycle": (20_011, 0, 9_000)}),
        Size("mostly_empty", {"rows": 50_000, "cycle": MOSTLY_EMPTY}),
        Size("empty", {"rows": 0, "cycle": (1,)}),
        *axis_sizes("total", totalling, quick=["past_int32"]),
        # Each block needs the lengths of all before it, which a probe knows only if they are even.
        *axis_sizes(
            "rows",
            lambda n: {"rows": n, "cycle": MOSTLY_EMPTY},
            only=["past_uint16", "past_float32", "past_int32", "past_uint32"],
            probe=False,
            even=EVENLY_EMPTY,
        ),
        # These have a start for each row: 16 GiB of them, and 32 GiB.
        *axis_sizes("short_rows", short_rows, only=["past_int32"], probe=False, even=EVENLY_SHORT),
        *axis_sizes(
            "short_rows",
            short_rows,
            only=["past_uint32"],
            tier="probe",
            probe=False,
            even=EVENLY_SHORT,
        ),
    ]


def one_row(only: list[str], dtype: torch.dtype) -> list[Size]:
    def layout(n: int) -> dict[str, Any]:
        # The last row is many tiles on, so that its start goes through every level of the scan.
        cycle = LongCycle((5, n, *[0] * 40_000, 4099))
        return {"rows": len(cycle), "cycle": cycle}

    return axis_sizes("one_row", layout, only=only, dtypes=[dtype], probe=False)


BENCHMARKS = [
    brief({"rows": 2**10, "cycle": (4000, 4400, 3888)}),
    benchmark("rows", {"rows": 2**16, "cycle": (4000, 4400, 3888)}),
    benchmark("rows_past_int32", {"rows": 2**19 + 1, "cycle": (4000, 4400, 3888)}),
]


def torchs_ranges(t: Tensors, p: Params) -> None:
    starts = (t.lengths.cumsum(0) - t.lengths).repeat_interleave(t.lengths, output_size=len(t.out))
    torch.sub(torch.arange(len(t.out), device=t.out.device), starts, out=t.out)


def torchs_mask(t: Tensors, p: Params) -> None:
    runs = torch.stack([t.sources, t.targets], dim=1).flatten().long()
    is_source = torch.arange(len(runs), device=runs.device) % 2 == 0
    t.out.copy_(is_source.repeat_interleave(runs, output_size=len(t.out)))


repeat_arange = Operator(
    "repeat_arange",
    kernel=reference_kernel("repeat_arange"),
    tensors=lambda p: {
        "lengths": lengths(p, p.cycle),
        "out": Output(p.dtype, [total(p)]),
        "workspace": workspace(p),
    },
    launch=lambda kernel, t, p: launch(kernel, t, p, t.lengths),
    golden=golden_ranges,
    sizes=[*sizes(), *one_row(["int32_max"], torch.int32), *one_row(["past_int32"], torch.int64)],
    dtypes=LENGTHS,
    baseline=torchs_ranges,
    benchmarks=BENCHMARKS,
)

get_source_mask = Operator(
    "get_source_mask",
    kernel=reference_kernel("get_source_mask"),
    tensors=lambda p: {
        "sources": lengths(p, tuple(length - targets_of(length) for length in p.cycle)),
        "targets": lengths(p, tuple(map(targets_of, p.cycle))),
        "out": Output(torch.bool, [total(p)]),
        "workspace": workspace(p),
    },
    launch=lambda kernel, t, p: launch(kernel, t, p, t.sources, t.targets),
    golden=golden_mask,
    sizes=[*sizes(), *one_row(["past_int32"], torch.int32), *one_row(["past_uint32"], torch.int64)],
    dtypes=LENGTHS,
    baseline=torchs_mask,
    benchmarks=BENCHMARKS,
)
