"""Operators that take their positions from another tensor."""

import numpy as np
import torch

from index64 import Box, Tensors
from index64.suites.audit.call import Call, Expected
from index64.suites.audit.data import HASH, OTHER, data, lookups
from index64.suites.audit.layouts import FLAT, MATRICES, ONE_ROW, SHORT_ROWS, SQUARE, Shape
from index64.suites.audit.record import Record
from index64.suites.goldens.slabs import Array, bits

# Lookups along one axis: enough to reach all over it, few enough to cost nothing.
_FEW = 100


def _rows_by_index(code: str, dtype: torch.dtype, shape: Shape) -> Call:
    """As many int32 lookups as the table has rows, so that table and output are both large."""

    def golden(t: Tensors, box: Box) -> Array:
        return bits(t.x)[bits(t.index)[box[0]], box[1]]

    return Call(
        code,
        {"x": data(dtype, shape), "index": lookups(torch.int32, shape[:1], shape[0])},
        {"out": Expected(dtype, shape, golden, "lambda r, c: x[int(index[r]), c]")},
    )


def embedding(dtype: torch.dtype, shape: Shape) -> Call:
    return _rows_by_index("out = F.embedding(index, x)", dtype, shape)


def index_select(dtype: torch.dtype, shape: Shape, dim: int = 0) -> Call:
    if dim == 0:
        return _rows_by_index("torch.index_select(x, 0, index, out=out)", dtype, shape)
    out = Expected(
        dtype,
        (shape[0], _FEW),
        lambda t, box: bits(t.x)[box[0], bits(t.index)[box[1]]],
        "lambda r, c: x[r, int(index[c])]",
    )
    inputs = {"x": data(dtype, shape), "index": lookups(torch.int64, (_FEW,), shape[1])}
    return Call("torch.index_select(x, 1, index, out=out)", inputs, {"out": out})


def gather(dtype: torch.dtype, shape: Shape) -> Call:
    picked = (shape[0], min(shape[1], _FEW))
    out = Expected(
        dtype,
        picked,
        lambda t, box: np.take_along_axis(bits(t.x)[box[0]], bits(t.index)[box], 1),
        "lambda r, c: x[r, int(index[r, c])]",
    )
    inputs = {"x": data(dtype, shape), "index": lookups(torch.int64, picked, shape[1])}
    return Call("torch.gather(x, 1, index, out=out)", inputs, {"out": out})


def take(dtype: torch.dtype, shape: Shape) -> Call:
    out = Expected(
        dtype,
        (_FEW,),
        lambda t, box: bits(t.x).reshape(-1)[bits(t.index)[box]],
        f"lambda j: x[divmod(int(index[j]), {shape[1]})]",
    )
    index = lookups(torch.int64, (_FEW,), shape[0] * shape[1])
    return Call(
        "torch.take(x, index, out=out)", {"x": data(dtype, shape), "index": index}, {"out": out}
    )


def scatter(dtype: torch.dtype, shape: Shape) -> Call:
    """Five different columns of each row are replaced, the last among them."""
    rows, cols = shape

    def golden(t: Tensors, box: Box) -> Array:
        result = bits(t.x)[box].copy()
        columns = bits(t.index)[box[0]] - box[1].start
        inside = (columns >= 0) & (columns < result.shape[1])
        result[inside.nonzero()[0], columns[inside]] = bits(t.source)[box[0]][inside]
        return result

    inputs = {
        "x": data(dtype, shape),
        "index": data(torch.int64, (rows, 5), f"{cols - 1} - i % 5 * {cols // 5}"),
        "source": data(dtype, (rows, 5), f"{OTHER} + 100"),
    }
    right = "lambda r, c: dict(zip(index[r].tolist(), source[r])).get(c, x[r, c])"
    out = Expected(dtype, shape, golden, right)
    return Call("torch.scatter(x, 1, index, source, out=out)", inputs, {"out": out})


def repeat_interleave(dtype: torch.dtype, shape: Shape) -> Call:
    """Rows are repeated 0, 1, 2, 3 and 4 times in turn, so every five become ten."""
    groups = -(-shape[0] // 10)
    turn = [row for row in range(5) for _ in range(row)]

    def golden(t: Tensors, box: Box) -> Array:
        group, place = np.divmod(np.arange(box[0].start, box[0].stop), 10)
        return np.asarray(bits(t.x)[(group * 5 + np.take(turn, place), *box[1:])])

    inputs = {
        "x": data(dtype, (5 * groups, *shape[1:])),
        "repeats": data(torch.int32, (5 * groups,), "i % 5"),
    }
    right = f"lambda r, *c: x[r // 10 * 5 + {turn}[r % 10]][c]"
    out = Expected(dtype, (10 * groups, *shape[1:]), golden, right)
    return Call("out = x.repeat_interleave(repeats, 0)", inputs, {"out": out})


def masked_select(dtype: torch.dtype, shape: Shape, every: int = 1) -> Call:
    """The last element, and each that lies a multiple of `every` before it."""
    first = (shape[0] - 1) % every
    out = Expected(
        dtype,
        (len(range(first, shape[0], every)),),
        lambda t, box: bits(t.x)[first::every][box],
        f"lambda j: x[{first} + j * {every}]",
    )
    inputs = {"x": data(dtype, shape), "mask": data(torch.bool, shape, f"i % {every} == {first}")}
    return Call("out = x.masked_select(mask)", inputs, {"out": out})


def unique_consecutive(dtype: torch.dtype, shape: Shape, run: int = 1) -> Call:
    formula = f"(i // {run}){HASH.removeprefix('i')} % 50 * 2 + i // {run} % 2"
    out = Expected(
        dtype,
        (-(-shape[0] // run),),
        lambda t, box: bits(t.x)[::run][box],
        f"lambda j: x[j * {run}]",
    )
    return Call("out = x.unique_consecutive()", {"x": data(dtype, shape, formula)}, {"out": out})


_COLUMNS = ONE_ROW.variant("columns", dim=1)
_ALL_KEPT = FLAT.variant("all_kept")
_FEW_KEPT = FLAT.variant("few_kept", every=640)
_LONG_RUNS = FLAT.variant("long_runs", run=640)

RECORDS = [
    Record(
        "index_select",
        index_select,
        (SHORT_ROWS, SQUARE, _COLUMNS),
        past_int32=SQUARE,
        past_uint32=_COLUMNS,
    ),
    Record("embedding", embedding, (SHORT_ROWS, SQUARE), past_int32=SQUARE, past_uint32=SQUARE),
    Record("gather", gather, MATRICES, past_int32=ONE_ROW, past_uint32=SQUARE),
    Record("take", take, (ONE_ROW, SQUARE), past_int32=ONE_ROW, past_uint32=SQUARE),
    Record("scatter", scatter, MATRICES, past_int32=ONE_ROW, past_uint32=SQUARE),
    Record(
        "repeat_interleave",
        repeat_interleave,
        (FLAT, SQUARE),
        past_int32=SQUARE,
        past_uint32=SQUARE,
    ),
    Record("masked_select", masked_select, (_ALL_KEPT, _FEW_KEPT), past_int32=_FEW_KEPT),
    Record(
        "unique_consecutive",
        unique_consecutive,
        (_ALL_KEPT, _LONG_RUNS),
        past_int32=_ALL_KEPT,
        past_uint32=_LONG_RUNS,
    ),
]
