"""Makes a golden of a whole-tensor function that works row by row."""

import threading
from collections.abc import Callable, Sequence
from weakref import finalize

import torch

from index64.model.errors import Index64Error
from index64.model.operators import Box, Golden, Params, Tensors

# The most elements that the function gets at once, unless one row has more.
_PIECE = 2**20


def _rows(inputs: Sequence[torch.Tensor], rows: Box) -> list[torch.Tensor]:
    """Returns these rows of each input.

    Inputs with fewer dimensions, and dimensions of 1, are left to broadcast.
    """

    def cut(tensor: torch.Tensor) -> torch.Tensor:
        pairs = zip(tensor.shape, rows, strict=False)
        return tensor[tuple(slice(None) if size == 1 else part for size, part in pairs)]

    return [cut(tensor) if tensor.ndim == inputs[0].ndim else tensor for tensor in inputs]


def _in_pieces(
    function: Callable[..., torch.Tensor], inputs: Sequence[torch.Tensor], rows: Box
) -> torch.Tensor:
    """Calls the function on a few rows at a time, since a little of a reduction's output stands for
    much input.
    """
    chosen = _rows(inputs, rows)
    dim = next((dim for dim, part in enumerate(rows) if part.stop - part.start > 1), None)
    if dim is None or chosen[0].numel() <= _PIECE:
        return function(*chosen)
    start, stop = rows[dim].start, rows[dim].stop
    halves = slice(start, (start + stop) // 2), slice((start + stop) // 2, stop)
    parts = [_in_pieces(function, inputs, (*rows[:dim], half, *rows[dim + 1 :])) for half in halves]
    return torch.cat(parts, dim)


def by_rows(function: Callable[..., torch.Tensor], *input_names: str) -> Golden:
    """Returns a golden that calls `function` on whole rows of the named inputs.

    A row is the last dimension of the first input. The output starts with that input's other
    dimensions, and has any number of values for each row.
    """
    if not input_names:
        raise Index64Error('by_rows needs the names of its inputs, as in by_rows(function, "x")')
    lock = threading.Lock()
    # A long row comes in many boxes, and is computed once for them. By id of the first input.
    last_row: dict[int, tuple[Box, torch.Tensor]] = {}

    def golden(t: Tensors, p: Params, box: Box) -> torch.Tensor:
        if missing := [name for name in input_names if not hasattr(t, name)]:
            raise Index64Error(f"by_rows: no input is called {missing[0]}")
        inputs = [getattr(t, name) for name in input_names]
        leading, key = max(inputs[0].ndim - 1, 0), id(inputs[0])
        rows, within = box[:leading], (*[slice(None)] * leading, *box[leading:])
        if any(part.stop - part.start > 1 for part in rows):
            return _in_pieces(function, inputs, rows)[within]
        with lock:
            if key not in last_row or last_row[key][0] != rows:
                if last_row.pop(key, None) is None:
                    finalize(inputs[0], last_row.pop, key, None)
                last_row[key] = rows, function(*_rows(inputs, rows))
            return last_row[key][1][within]

    return golden
