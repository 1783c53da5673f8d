"""Launchers as mixture-of-experts and variable-length code has them.

`wide` makes the fix, and `# here` marks the fault.
"""

import torch
import triton
import triton.language as tl

COLS = tl.constexpr(1024)


@triton.jit
def widened(value, wide: tl.constexpr):
    if wide:
        value = tl.cast(value, tl.int64)
    return value


@triton.jit
def move_rows(x, y, sources, targets, wide: tl.constexpr):
    at, lane = tl.program_id(0).to(tl.int64), tl.arange(0, COLS)
    source = at if sources is None else tl.load(sources + at).to(tl.int32)
    target = at if targets is None else tl.load(targets + at).to(tl.int32)
    starts = widened(source, wide) * COLS, widened(target, wide) * COLS  # here
    tl.store(y + starts[1] + lane, tl.load(x + starts[0] + lane))


def repeated(x, counts, wide):
    sources = torch.repeat_interleave(torch.arange(len(x), device=x.device), counts)
    y = x.new_empty(len(sources), COLS.value)
    move_rows[(len(sources),)](x, y, sources, None, wide)
    return y


def sorted_by_expert(x, experts, wide):
    y = torch.empty_like(x)
    move_rows[(len(x),)](x, y, experts.argsort(stable=True), None, wide)
    return y


def scattered(x, table, wide):
    y = torch.empty_like(x)
    move_rows[(len(x),)](x, y, None, table, wide)
    return y


def scattered_by_sort(x, experts, wide):
    return scattered(x, experts.sort().indices, wide)


@triton.jit
def segments(x, y, edges, wide: tl.constexpr):
    segment, lane = tl.program_id(0).to(tl.int64), tl.arange(0, COLS)
    first, stop = tl.load(edges + segment), tl.load(edges + segment + 1)
    for row in range(first, stop):
        start = (row if wide else row.to(tl.int32)) * COLS  # here
        tl.store(y + start + lane, tl.load(x + start + lane))


def counted(x, experts, wide):
    edges = torch.nn.functional.pad(torch.bincount(experts, minlength=8).cumsum(0), (1, 0))
    y = torch.empty_like(x)
    segments[(8,)](x, y, edges, wide)
    return y


@triton.jit
def pack_rows(x, y, edges):
    row, lane = tl.program_id(0).to(tl.int64), tl.arange(0, COLS)
    start, stop = tl.load(edges + row), tl.load(edges + row + 1)
    tl.store(y + start + lane, tl.load(x + row * COLS + lane), lane < stop - start)


def packed(x, lengths, wide):
    edges = torch.zeros(len(x) + 1, dtype=torch.int64 if wide else torch.int32, device=x.device)
    edges[1:] = lengths.cumsum(0, dtype=edges.dtype)  # here
    y = x.new_empty(int(edges[-1]))
    pack_rows[(len(x),)](x, y, edges)
    return y


@triton.jit
def count_positive(x, count):
    values = tl.load(x + tl.program_id(0).to(tl.int64) * COLS + tl.arange(0, COLS))
    tl.atomic_add(count, tl.sum((values > 0).to(count.dtype.element_ty)))  # here


@triton.jit
def number(y, n):
    at = tl.program_id(0).to(tl.int64) * COLS + tl.arange(0, COLS)
    tl.store(y + at, at.to(tl.float32), at < n)


def read_back(x, wide):
    count = torch.zeros(1, dtype=torch.int64 if wide else torch.int32, device=x.device)
    count_positive[(len(x),)](x, count)
    y = x.new_empty(count.item())
    number[(triton.cdiv(len(y), COLS.value),)](y, len(y))
    return y


@triton.jit
def sum_own_offset(x, y, lengths, wide: tl.constexpr):
    row, lane = tl.program_id(0), tl.arange(0, COLS)
    start = widened(row * 0, wide)
    for earlier in range(row):
        start += tl.load(lengths + earlier)  # here
    is_kept = lane < tl.load(lengths + row)
    tl.store(y + start + lane, tl.load(x + row.to(tl.int64) * COLS + lane), is_kept)


def summed_offsets(x, lengths, wide):
    y = x.new_empty(int(lengths.sum()))
    sum_own_offset[(len(x),)](x, y, lengths, wide)
    return y


@triton.jit
def running_total(x, y, rows, wide: tl.constexpr):
    lane, total = tl.arange(0, COLS), tl.zeros([COLS], tl.float32)
    for row in range(widened(rows, wide)):
        start = row * COLS  # here
        total = 0.5 * total + tl.load(x + start + lane)
        tl.store(y + start + lane, total)


def one_long_loop(x, wide):
    y = torch.empty_like(x)
    running_total[(1,)](x, y, len(x), wide)
    return y


@triton.jit
def rows_at(x, y, starts):
    at = tl.load(starts + tl.program_id(0)).to(tl.int64) + tl.arange(0, COLS)
    tl.store(y + at, tl.load(x + at))


def listed_starts(x, wide):
    rows = torch.arange(len(x), dtype=torch.int64 if wide else torch.int32, device=x.device)
    starts = rows * x.stride(0)  # here
    y = torch.empty_like(x)
    rows_at[(len(x),)](x, y, starts)
    return y


def wrapped_and_undone(x, wide):
    """Its product wraps in int32, but no bit that is lost is used."""
    rows = torch.arange(len(x), dtype=torch.int32, device=x.device)
    y = torch.empty_like(x)
    rows_at[(len(x),)](x, y, rows.long() * COLS.value + rows * COLS.value % COLS.value)
    return y


def unsorted(x, experts, wide):
    order = experts.argsort()
    places = torch.empty_like(order)
    places[order] = torch.arange(len(x), device=x.device)
    y = torch.empty_like(x)
    move_rows[(len(x),)](x, y, places, None, wide)
    return y


def counted_by_scatter(x, experts, wide):
    counts = experts.new_zeros(8).scatter_add_(0, experts, torch.ones_like(experts))
    y = torch.empty_like(x)
    segments[(8,)](x, y, torch.cat([counts.new_zeros(1), counts.cumsum(0)]), wide)
    return y


def first_of_segments(x, edges):
    """It is right, and reads nothing of the second half of x."""
    y = x.new_empty(len(edges) - 1, COLS.value)
    move_rows[(len(y),)](x, y, edges[:-1] // 2, None, True)
    return y


def row_by_row(x):
    y = torch.empty_like(x)
    for row in range(len(x)):
        torch.neg(x[row], out=y[row])
    move_rows[(1,)](x, y, torch.zeros(1, dtype=torch.int64, device=x.device), None, True)
    return y


@triton.jit
def note_one(places, noted, which):
    if tl.program_id(0) == which:
        tl.store(noted, tl.load(places))


def noted_by_one_block(x):
    """No sampled block writes `noted`, so a probe must not take its poison for an index."""
    places = torch.zeros(1, dtype=torch.int64, device=x.device)
    noted, y = torch.empty_like(places), torch.empty_like(x[:1])
    note_one[(len(x),)](places, noted, len(x) // 3)
    move_rows[(1,)](x, y, noted, None, True)
    return y


@triton.jit
def copy_chunk(x, y, start, wide: tl.constexpr):
    at = (widened(start, wide) + tl.program_id(0)) * COLS + tl.arange(0, COLS)  # here
    tl.store(y + at, tl.load(x + at))


def by_chunks(x, wide):
    y, total = torch.empty_like(x), torch.zeros(1024, device=x.device)
    for start in range(0, len(x), 256):
        rows = min(256, len(x) - start)
        total += x[start] * 2
        copy_chunk[(rows,)](x, y, start, wide)
    return y, total


def by_chunks_with_a_counter(x):
    y, start = torch.empty_like(x), 0
    for _ in range(len(x) // 4096 + 1):
        copy_chunk[(min(4096, len(x) - start),)](x, y, start, False)
        start += 4096
    return y


def by_chunks_with_a_list(x):
    y, starts = torch.empty_like(x), []
    for _ in range(len(x) // 4096 + 1):
        start = 4096 * len(starts)
        copy_chunk[(min(4096, len(x) - start),)](x, y, start, False)
        starts.append(0)
    return y


@triton.jit
def fill_unrolled(y, count: tl.constexpr):
    for start in tl.static_range(0, count, 64):
        at = start + tl.arange(0, 64)
        tl.store(y + at, 1, mask=at < count)


def unrolled(y):
    fill_unrolled[(1,)](y, len(y))


def first_of_few(x, sources):
    y = torch.empty_like(x[:1])
    move_rows[(1,)](x, y, sources, None, True)
    return y
