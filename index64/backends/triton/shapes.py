"""Lowers the operations that make, rearrange, reduce or multiply whole tiles."""

import math
import re
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from index64.backends.triton.elementwise import element_of
from index64.backends.triton.ir import Operation
from index64.emulator.tiles.steps import Op
from index64.emulator.tiles.writer import INT32, INT64, TRUTH, Element, Lanes, Shape, Tile, Writer

# Lowers a reduction's region for the lanes of two sets of tiles at once.
Combine = Callable[[Sequence[Tile]], Sequence[Tile]]


def _constant(writer: Writer, operation: Operation) -> Tile:
    kind, shape = operation.types[0]
    element = element_of(kind)
    text = re.split(r" : | loc\(", operation.text)[0].strip().removeprefix("dense<").rstrip(">")
    if operation.name == "ub.poison" or text in ("true", "false"):
        return writer.constant(element, [text == "true"])
    words, shape = re.findall(r"[^][, ]+", text), shape if text.startswith("[") else ()
    if not element.is_float:
        return writer.constant(element, [int(each) for each in words], shape)
    if not words[0].startswith("0x"):
        # The text has only as many digits as tell the value from its neighbours.
        return writer.real(Op.ROUND, element, writer.constant(element, [*map(float, words)], shape))
    bits = writer.constant(Element(element.bits), [int(each, 16) for each in words], shape)
    return writer.reinterpreted(bits, element)


def _range(writer: Writer, operation: Operation) -> Tile:
    numbers = range(int(operation.attribute("start")), int(operation.attribute("end")))
    return writer.constant(INT32, numbers, (len(numbers),))


def _axis(operation: Operation) -> int:
    return int(operation.attribute("axis"))


def _expanded(writer: Writer, operation: Operation, tile: Tile) -> Tile:
    return writer.rearranged(tile, tile.shape, lambda each: np.expand_dims(each, _axis(operation)))


def _transposed(writer: Writer, operation: Operation, tile: Tile) -> Tile:
    order = [int(each) for each in re.findall(r"\d+", operation.attribute("order"))]
    return writer.rearranged(tile, tile.shape, lambda each: each.transpose(order))


def _reshaped(writer: Writer, operation: Operation, tile: Tile) -> Tile:
    before, after = operation.operand_types[0].shape, operation.types[0].shape
    return writer.rearranged(tile, before, lambda each: each.reshape(after))


def _side_by_side(
    writer: Writer, parts: Sequence[tuple[Tile, Shape]], join: Callable[[list[Lanes]], Lanes]
) -> Tile:
    """Returns what `join` makes of two tiles, each of which is taken to have its shape."""
    sizes = [math.prod(shape) for _, shape in parts]
    both = writer.fresh(parts[0][0].element, (sum(sizes),))
    writer.step(Op.CONCATENATE, both, [writer.whole(*each) for each in parts])

    def joined(lanes: Lanes) -> Lanes:
        halves = np.split(lanes, sizes[:1])
        return join([half.reshape(part[1]) for half, part in zip(halves, parts, strict=True)])

    return writer.rearranged(both, both.shape, joined)


def _joined(writer: Writer, operation: Operation, *tiles: Tile) -> Tile:
    parts = [(tile, kind.shape) for tile, kind in zip(tiles, operation.operand_types, strict=True)]
    if operation.name == "tt.cat":
        return _side_by_side(writer, parts, np.concatenate)
    return _side_by_side(writer, parts, lambda halves: np.stack(halves, axis=-1))


def _gathered(writer: Writer, operation: Operation, source: Tile, index: Tile) -> Tile:
    whole, shape, axis = (
        operation.operand_types[0].shape,
        operation.types[0].shape,
        _axis(operation),
    )
    places = np.indices(shape)
    places[axis] = 0
    starts = np.ravel_multi_index(tuple(places), whole).ravel().tolist()
    stride = writer.constant(INT64, [math.prod(whole[axis + 1 :])])
    moves = writer.integer(Op.MUL, writer.converted(index, INT64), stride)
    lanes = writer.integer(Op.ADD, writer.constant(INT64, starts, shape), moves)
    result = writer.fresh(source.element, shape)
    writer.step(Op.GATHER, result, [writer.whole(source, whole), lanes])
    return result


def _histogram(writer: Writer, operation: Operation, items: Tile, *mask: Tile) -> Tile:
    shape, result = operation.operand_types[0].shape, writer.fresh(INT32, operation.types[0].shape)
    counted = writer.spread(mask[0], shape) if mask else writer.constant(TRUTH, [1])
    writer.step(Op.HISTOGRAM, result, [writer.whole(items, shape), counted])
    return result


def _product(writer: Writer, operation: Operation, left: Tile, right: Tile, added: Tile) -> Tile:
    element, shapes = added.element, [each.shape for each in operation.operand_types]
    factors = (
        [left, right] if element.is_float else [writer.converted(e, element) for e in (left, right)]
    )
    given = [*map(writer.whole, factors, shapes), writer.spread(added, shapes[2])]
    result = writer.fresh(element, shapes[2])
    writer.step(
        Op.DOT, result, given, bits=element.bits, detail=element.format, extra=shapes[0][-1]
    )
    return result


LOWERINGS: dict[str, Callable[..., Tile]] = {
    **dict.fromkeys(("arith.constant", "ub.poison"), _constant),
    **dict.fromkeys(("tt.splat", "tt.unsplat", "tt.broadcast"), lambda _, __, tile: tile),
    **dict.fromkeys(("tt.join", "tt.cat"), _joined),
    "tt.make_range": _range,
    "tt.expand_dims": _expanded,
    "tt.trans": _transposed,
    "tt.reshape": _reshaped,
    "tt.gather": _gathered,
    "tt.histogram": _histogram,
    "tt.dot": _product,
}


def _parts(
    writer: Writer, tiles: Sequence[Tile], shape: Shape, axis: int, which: slice | int
) -> list[Tile]:
    chosen = (*[slice(None)] * (axis % len(shape)), which)
    return [writer.rearranged(tile, shape, lambda each: np.array(each[chosen])) for tile in tiles]


def _with_length(shape: Shape, axis: int, length: int) -> Shape:
    return (*shape[:axis], length, *shape[axis + 1 :])


def split(writer: Writer, operation: Operation, tile: Tile) -> list[Tile]:
    shape = operation.operand_types[0].shape
    return [_parts(writer, [tile], shape, -1, half)[0] for half in (0, 1)]


def reduced(writer: Writer, operation: Operation, combine: Combine, *given: Tile) -> Sequence[Tile]:
    """Combines neighbours until one is left. A tile's sides are powers of two."""
    axis, shape = _axis(operation), operation.operand_types[0].shape
    tiles: Sequence[Tile] = given
    while shape[axis] > 1:
        parts = partial(_parts, writer, tiles, shape, axis)
        tiles = combine([*parts(slice(0, None, 2)), *parts(slice(1, None, 2))])
        shape = _with_length(shape, axis, shape[axis] // 2)
    return _parts(writer, tiles, shape, axis, 0)


def scanned(writer: Writer, operation: Operation, combine: Combine, *given: Tile) -> Sequence[Tile]:
    """Combines each element with one ever further before it."""
    axis, shape = _axis(operation), operation.operand_types[0].shape
    way = slice(None, None, -1 if operation.attribute("reverse") == "true" else 1)
    tiles, reach = _parts(writer, given, shape, axis, way), 1
    while reach < shape[axis]:
        parts = partial(_parts, writer, tiles, shape, axis)
        tails = combine([*parts(slice(-reach)), *parts(slice(reach, None))])
        shapes = [_with_length(shape, axis, length) for length in (reach, shape[axis] - reach)]
        join = partial(np.concatenate, axis=axis)
        pairs = zip(parts(slice(reach)), tails, strict=True)
        tiles = [_side_by_side(writer, list(zip(e, shapes, strict=True)), join) for e in pairs]
        reach *= 2
    return _parts(writer, tiles, shape, axis, way)
