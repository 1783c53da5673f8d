"""Operators whose results are positions or counts. No sum here is ever rounded."""

from collections.abc import Callable

import numpy as np
import torch

from index64 import Box, Tensors, Workspace
from index64.suites.audit.call import Call, Expected
from index64.suites.audit.data import HASH, PERIOD, data
from index64.suites.audit.layouts import FLAT, MATRICES, ONE_ROW, SHORT_ROWS, SQUARE, Shape
from index64.suites.audit.record import FLOATS, Record
from index64.suites.goldens.slabs import CHUNK, Array, numbers


def argmax(dtype: torch.dtype, shape: Shape) -> Call:
    """Repeating data has its first maximum near the start, so one is planted at the end."""
    last = shape[0] - 1
    out = Expected(torch.int64, (1,), lambda t, box: np.array([last]), f"lambda j: {last}")
    code = "x.fill_(1)[-1] = 2\nout = x.argmax(0, keepdim=True)"
    return Call(code, {"x": Workspace(dtype, shape)}, {"out": out})


def row_max(dtype: torch.dtype, shape: Shape) -> Call:
    def by_rows(reduce: Callable[..., Array], t: Tensors, box: Box) -> Array:
        rows, step = t.x[box[0]], max(CHUNK // shape[1], 1)
        return np.concatenate([reduce(numbers(part), axis=1) for part in rows.split(step)])

    outputs = {
        "out": Expected(
            dtype, shape[:1], lambda t, box: by_rows(np.max, t, box), "lambda r: max(x[r].tolist())"
        ),
        "indices": Expected(
            torch.int64,
            shape[:1],
            lambda t, box: by_rows(np.argmax, t, box),
            "lambda r: x[r].tolist().index(max(x[r].tolist()))",
        ),
    }
    return Call("torch.max(x, 1, out=(out, indices))", {"x": data(dtype, shape)}, outputs)


def nonzero(dtype: torch.dtype, shape: Shape, every: int = 640) -> Call:
    """The last element is set, and each that lies a multiple of `every` before it."""
    rows, cols = shape
    found = range((rows * cols - 1) % every, rows * cols, every)

    def golden(t: Tensors, box: Box) -> Array:
        part = found[box[0]]
        return np.stack(np.divmod(np.arange(part.start, part.stop, every), cols), 1)[:, box[1]]

    right = f"lambda j, axis: divmod({found.start} + j * {every}, {cols})[axis]"
    return Call(
        "out = x.nonzero()",
        {"x": data(dtype, shape, f"i % {every} == {found.start}")},
        {"out": Expected(torch.int64, (len(found), 2), golden, right)},
    )


def _crowded(shape: Shape) -> int:
    """A length of which four fifths is still past the boundary."""
    return -(-shape[0] // 4) * 5


def _counts(x: torch.Tensor, bins: int) -> Array:
    """How often each whole number occurs in an input that repeats every PERIOD elements."""
    repeats, rest = divmod(len(x), PERIOD)
    period, tail = (numbers(part).astype(np.int64) for part in (x[:PERIOD], x[len(x) - rest :]))
    return repeats * np.bincount(period, minlength=bins) + np.bincount(tail, minlength=bins)


def _counts_text(n: int, test: str) -> str:
    repeats, rest = divmod(n, PERIOD)
    return f"{repeats} * (x[:{PERIOD}] {test}).sum() + (x[:{rest}] {test}).sum()"


def count_nonzero(dtype: torch.dtype, shape: Shape) -> Call:
    n = _crowded(shape)
    right = f"lambda j: {_counts_text(n, '!= 0')}"
    out = Expected(torch.int64, (1,), lambda t, box: n - _counts(t.x, 1)[:1], right)
    return Call("out = x.count_nonzero()[None]", {"x": data(dtype, (n,), "i % 5")}, {"out": out})


def bincount(dtype: torch.dtype, shape: Shape) -> Call:
    """Four elements in five fall into bin 0, so that one count passes the boundary."""
    n, bins = _crowded(shape), 100
    right = f"lambda j: {_counts_text(n, '== j')}"
    return Call(
        f"out = x.bincount(minlength={bins})",
        {"x": data(dtype, (n,), f"(i % 5 == 4) * ({HASH} % {bins})")},
        {"out": Expected(torch.int64, (bins,), lambda t, box: _counts(t.x, bins)[box], right)},
    )


def histc(dtype: torch.dtype, shape: Shape) -> Call:
    """Counts have the input's dtype, so there are enough bins to keep each below 2^24."""
    bins = 1024
    right = f"lambda j: {_counts_text(shape[0], '== j + 0.5')}"
    return Call(
        f"out = x.histc({bins}, 0, {bins})",
        {"x": data(dtype, shape, f"{HASH} % {bins} + 0.5")},
        {"out": Expected(dtype, (bins,), lambda t, box: _counts(t.x, bins)[box], right)},
    )


def cumsum(dtype: torch.dtype, shape: Shape) -> Call:
    """The data are steps between small numbers: every partial sum is small, and a period's is 0."""
    height = f"{HASH} % 50"
    formula = f"((i + 1) % {PERIOD}){height.removeprefix('i')} - {height}"

    def golden(t: Tensors, box: Box) -> Array:
        start = box[1].start
        sums = numbers(t.x[box[0], start - start % PERIOD : box[1].stop])
        return sums.cumsum(1, sums.dtype)[:, start % PERIOD :]

    right = f"lambda r, c: sum(x[r, c - c % {PERIOD} : c + 1].tolist())"
    return Call(
        "torch.cumsum(x, 1, dtype=x.dtype, out=out)",
        {"x": data(dtype, shape, formula)},
        {"out": Expected(dtype, shape, golden, right)},
    )


def searchsorted(dtype: torch.dtype, shape: Shape) -> Call:
    """A sorted sequence cannot repeat, so it is made of three runs: 1s, 3s and a last 5."""
    n = shape[0]
    places = [0, 0, n // 2, n // 2, n - 1, n - 1, n]
    out = Expected(
        torch.int64, (7,), lambda t, box: np.array(places)[box], f"lambda j: {places}[j]"
    )
    code = f"x.fill_(1)[{n // 2} :] = 3\nx[-1] = 5\ntorch.searchsorted(x, values, out=out)"
    return Call(
        code, {"x": Workspace(dtype, shape), "values": data(dtype, (7,), "i")}, {"out": out}
    )


def arange(dtype: torch.dtype, shape: Shape) -> Call:
    """It starts below zero, so that int32 holds more than 2^31 values."""
    start = -(shape[0] // 2)

    def golden(t: Tensors, box: Box) -> Array:
        width = np.int32 if dtype == torch.int32 else np.int64
        return np.arange(start + box[0].start, start + box[0].stop, dtype=width)

    out = Expected(dtype, shape, golden, f"lambda j: {start} + j")
    return Call(f"torch.arange({start}, {start + shape[0]}, out=out)", {}, {"out": out})


_FLAT = (FLAT,)
_DENSE = ONE_ROW.variant("dense", every=1).only("past_uint16", "past_float32")

RECORDS = [
    Record("argmax", argmax, _FLAT, past_int32=FLAT, past_uint32=FLAT),
    Record("max", row_max, (SHORT_ROWS, SQUARE), past_int32=SQUARE, outputs=("out", "indices")),
    Record("nonzero", nonzero, (ONE_ROW, SQUARE, _DENSE), past_int32=ONE_ROW, past_uint32=SQUARE),
    Record("count_nonzero", count_nonzero, _FLAT, past_int32=FLAT, past_uint32=FLAT),
    Record("cumsum", cumsum, MATRICES, past_int32=ONE_ROW, dtypes=(torch.int8, *FLOATS)),
    Record("bincount", bincount, _FLAT, past_int32=FLAT, dtypes=(torch.uint8, torch.int16)),
    Record("histc", histc, _FLAT, past_int32=FLAT, dtypes=(torch.float32, torch.float64)),
    Record("searchsorted", searchsorted, _FLAT, past_int32=FLAT, past_uint32=FLAT),
    Record("arange", arange, _FLAT, past_int32=FLAT, dtypes=(torch.int32, torch.int64)),
]
