"""Correct Triton kernels of the kinds that cost a check most, for `index64 bench` to time."""

# mypy: ignore-errors
import torch
import triton
import triton.language as tl


@triton.jit
def _attend(scores, values, peak, weight, total):
    """Adds one block of keys to a softmax that is worked out as it goes."""
    higher = tl.maximum(peak, tl.max(scores, 1))
    shares, fade = tl.exp(scores - higher[:, None]), tl.exp(peak - higher)
    total = total * fade[:, None] + tl.dot(shares.to(values.dtype), values)
    return higher, weight * fade + tl.sum(shares, 1), total


@triton.jit
def _paged(q, keys, values, pages, lengths, out, most_pages):
    at = tl.program_id(0).to(tl.int64)
    tile = tl.arange(0, 16)[:, None] * 64 + tl.arange(0, 64)[None, :]
    query, length = tl.load(q + at * 1024 + tile), tl.load(lengths + at)
    state = tl.full([16], -1e30, tl.float32), tl.zeros([16], tl.float32)
    peak, weight, total = state[0], state[1], tl.zeros([16, 64], tl.float32)
    for number in range(tl.cdiv(length, 16)):
        page = tl.load(pages + at * most_pages + number).to(tl.int64) * 1024 + tile
        scores = tl.dot(query, tl.trans(tl.load(keys + page)))
        scores = tl.where(number * 16 + tl.arange(0, 16)[None, :] < length, scores, -1e30)
        peak, weight, total = _attend(scores, tl.load(values + page), peak, weight, total)
    tl.store(out + at * 1024 + tile, total / weight[:, None])


def paged_attention(q, keys, values, pages, lengths):
    out = torch.empty_like(q)
    _paged[(len(q),)](q, keys, values, pages, lengths, out, pages.shape[1])
    return out


@triton.jit
def _causal(q, k, v, out, length):
    start, first = tl.program_id(1).to(tl.int64) * length * 64, tl.program_id(0).to(tl.int64) * 64
    steps = tl.arange(0, 64)
    tile, rows = start + steps[:, None] * 64 + steps[None, :], first + steps[:, None]
    query = tl.load(q + first * 64 + tile, rows < length)
    state = tl.full([64], -1e30, tl.float32), tl.zeros([64], tl.float32)
    peak, weight, total = state[0], state[1], tl.zeros([64, 64], tl.float32)
    for seen in range(0, first + 64, 64):
        exists = seen + steps[:, None] < length
        scores = tl.dot(query, tl.trans(tl.load(k + seen * 64 + tile, exists, 0)))
        scores = tl.where(seen + steps[None, :] <= rows, scores, -1e30)
        values = tl.load(v + seen * 64 + tile, exists, 0)
        peak, weight, total = _attend(scores, values, peak, weight, total)
    tl.store(out + first * 64 + tile, total / weight[:, None], rows < length)


def causal_attention(q, k, v):
    out = torch.empty_like(q)
    _causal[(triton.cdiv(q.shape[1], 64), len(q))](q, k, v, out, q.shape[1])
    return out


@triton.autotune(
    [
        triton.Config({"ROWS": rows, "COLS": cols, "DEPTH": depth})
        for rows in (64, 128)
        for cols in (64, 128)
        for depth in (32, 64)
    ],
    key=[],
)
@triton.jit
def _product(a, b, out, m, n, k, ROWS: tl.constexpr, COLS: tl.constexpr, DEPTH: tl.constexpr):
    rows = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    cols = tl.program_id(1).to(tl.int64) * COLS + tl.arange(0, COLS)[None, :]
    steps, total = tl.arange(0, DEPTH).to(tl.int64), tl.zeros([ROWS, COLS], tl.float32)
    left, right = a + rows * k + steps[None, :], b + steps[:, None] * n + cols
    for _ in range(k // DEPTH):
        total += tl.dot(tl.load(left, rows < m, 0), tl.load(right, cols < n, 0))
        left, right = left + DEPTH, right + DEPTH * n
    tl.store(out + rows * n + cols, total, (rows < m) & (cols < n))


def matmul(a, b):
    (m, k), n = a.shape, b.shape[1]
    out = a.new_empty(m, n)
    _product[lambda c: (triton.cdiv(m, c["ROWS"]), triton.cdiv(n, c["COLS"]))](a, b, out, m, n, k)
    return out
