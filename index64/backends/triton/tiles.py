"""Operations that make, rearrange, reduce or multiply whole tiles."""

import re
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch

from index64.backends.triton.ir import Operation
from index64.backends.triton.numbers import Array, decode, fitted, is_float, stored_as
from index64.backends.triton.values import UNKNOWN, Value, joined

# Runs a reduction's region on the lanes of two tiles at once.
Combine = Callable[[Sequence[Value]], Sequence[Value]]
_SIMPLE_REDUCTIONS = {"arith.addf": np.add, "arith.maxnumf": np.fmax, "arith.minnumf": np.fmin}


def constant(operation: Operation) -> Value:
    kind, shape = operation.types[0]
    if operation.name == "tt.make_range":
        return Value(np.arange(*(int(operation.attribute(each)) for each in ("start", "end"))))
    text = re.split(r" : | loc\(", operation.text)[0].strip().removeprefix("dense<").rstrip(">")
    if operation.name == "ub.poison" or text in ("true", "false"):
        return Value(fitted(kind, np.int64(text == "true")))

    def number(word: str) -> Array:
        if is_float(kind) and word.startswith("0x"):
            size = np.dtype(stored_as(kind)).itemsize
            return decode(kind, np.array(int(word, 16), f"u{size}").view(stored_as(kind)))
        return fitted(kind, np.float64(word) if is_float(kind) else np.int64(word))

    numbers = [number(word) for word in re.findall(r"[^][, ]+", text)]
    return Value(np.reshape(numbers, shape) if text.startswith("[") else numbers[0])


def rearranged(operation: Operation) -> Callable[..., list[Value]] | None:
    name, types, given = operation.name, operation.types, operation.operand_types
    axis = int(operation.attribute("axis") or 0)

    def whole(values: Sequence[Value]) -> list[Value]:
        return [each.spread(kind.shape) for each, kind in zip(values, given, strict=True)]

    def moving(move: Callable[[Array], Array]) -> Callable[[Value], list[Value]]:
        return lambda value: [value.moved(move) if value.real.ndim else value]

    def gather(*values: Value) -> list[Value]:
        source, index = whole(values)
        places = index.real % given[0].shape[axis]
        taken = source.moved(lambda each: np.take_along_axis(each, places, axis))
        return [taken._replace(stamp=max(source.stamp, index.stamp))]

    def histogram(*values: Value) -> list[Value]:
        items, *mask = (each.real for each in whole(values))
        [bins], stamp = types[0].shape, max(each.stamp for each in values)
        counted = items[(items >= 0) & (items < bins) & (mask[0] if mask else True)]
        return [Value(np.bincount(counted, minlength=bins), stamp)]

    def product(*values: Value) -> list[Value]:
        if (stamp := max(each.stamp for each in values)) == UNKNOWN:
            return [Value(fitted(types[0].kind, np.int64(0)), stamp)]
        left, right, added = (each.real for each in whole(values))
        # numpy's BLAS would wake its threads for each small tile.
        result = torch.tensor(left) @ torch.tensor(right)
        return [Value(fitted(types[0].kind, result.numpy() + added), stamp)]

    order = [int(each) for each in re.findall(r"\d+", operation.attribute("order"))]
    actions: dict[str, Callable[..., list[Value]]] = {
        "tt.splat": lambda value: [value],
        "tt.broadcast": lambda value: [value],
        "tt.unsplat": moving(lambda each: each.reshape(())),
        "tt.expand_dims": moving(lambda each: np.expand_dims(each, axis)),
        "tt.trans": moving(lambda each: each.transpose(order)),
        "tt.reshape": moving(lambda e: np.broadcast_to(e, given[0].shape).reshape(types[0].shape)),
        "tt.join": lambda *values: [joined(whole(values), partial(np.stack, axis=-1))],
        "tt.cat": lambda *values: [joined(whole(values), np.concatenate)],
        "tt.split": lambda *v: [whole(v)[0].moved(partial(_part, n, -1)) for n in (0, 1)],
        "tt.gather": gather,
        "tt.histogram": histogram,
        "tt.dot": product,
    }
    return actions.get(name)


def _part(which: slice | int, axis: int, values: Array) -> Array:
    return values[(*[slice(None)] * (axis % values.ndim), which)]


def _parts(values: Sequence[Value], which: slice | int, axis: int) -> list[Value]:
    return [each.moved(partial(_part, which, axis)) for each in values]


def reduced(operation: Operation, combine: Combine, *values: Value) -> list[Value]:
    axis, shape = int(operation.attribute("axis")), operation.operand_types[0].shape
    tiles = [each.spread(shape) for each in values]
    first, *rest = operation.regions[0][0].operations
    if len(rest) == 1 and first.name in _SIMPLE_REDUCTIONS and tiles[0].ideal is None:
        result = _SIMPLE_REDUCTIONS[first.name].reduce(tiles[0].real, axis)
        return [Value(fitted(operation.types[0].kind, result), tiles[0].stamp)]
    # A tile's sides are powers of two.
    while tiles[0].real.shape[axis] > 1:
        pairs = [each for n in (0, 1) for each in _parts(tiles, slice(n, None, 2), axis)]
        tiles = [each.spread(pairs[0].real.shape) for each in combine(pairs)]
    return _parts(tiles, 0, axis)


def scanned(operation: Operation, combine: Combine, *values: Value) -> list[Value]:
    axis, shape = int(operation.attribute("axis")), operation.operand_types[0].shape
    way = slice(None, None, -1 if operation.attribute("reverse") == "true" else 1)
    tiles, reach = _parts([each.spread(shape) for each in values], way, axis), 1
    while reach < shape[axis]:
        pairs = [*_parts(tiles, slice(-reach), axis), *_parts(tiles, slice(reach, None), axis)]
        tails = (each.spread(pairs[0].real.shape) for each in combine(pairs))
        both = zip(_parts(tiles, slice(reach), axis), tails, strict=True)
        tiles, reach = [joined(e, partial(np.concatenate, axis=axis)) for e in both], 2 * reach
    return _parts(tiles, way, axis)
