"""Cuts a run of flat positions into boxes, so that a golden can work by slices."""

import math
from collections.abc import Iterator, Sequence

from index64.model.operators import Box


def unravel(position: int, shape: Sequence[int]) -> tuple[int, ...]:
    index = []
    for size in reversed(shape):
        position, within = divmod(position, size)
        index.append(within)
    return tuple(reversed(index))


def boxes(shape: Sequence[int], start: int, stop: int, most: int) -> Iterator[tuple[int, Box]]:
    """Boxes of at most `most` elements that tile the run in order, each with its first position."""
    if not shape and start < stop:
        yield 0, ()
        return
    inner = [math.prod(shape[dim + 1 :]) for dim in range(len(shape))]
    while start < stop:
        room = min(most, stop - start)
        dim = next(d for d, step in enumerate(inner) if step <= room and start % step == 0)
        index = unravel(start, shape)
        count = min(room // inner[dim], shape[dim] - index[dim])
        yield (
            start,
            (
                *(slice(at, at + 1) for at in index[:dim]),
                slice(index[dim], index[dim] + count),
                *(slice(0, size) for size in shape[dim + 1 :]),
            ),
        )
        start += count * inner[dim]
