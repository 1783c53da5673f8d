"""Guesses the sizes at which code turns to another algorithm, from what it compares."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from index64.model.space import Point, SizeSpace
from index64.probe.tracer import Comparison


class Threshold(NamedTuple):
    """A test may come out one way at this point, and the other way with one more of the name."""

    point: Point
    name: str

    @property
    def sides(self) -> tuple[Point, Point]:
        return self.point, {**self.point, self.name: self.point[self.name] + 1}


def _meeting(point: Point, name: str, value: int, limit: int) -> Iterator[Threshold]:
    """Takes the value to be in proportion to the name."""
    if value and (size := int(point[name]) * limit // value):
        yield Threshold({**point, name: size}, name)


def of_remainders(space: SizeSpace, start: Point) -> Iterator[Threshold]:
    """Yields where each name stops being a multiple, which often ends the use of vectors."""
    return (Threshold(start, name) for name in space.free)


def of_constants(space: SizeSpace, start: Point, constants: Sequence[int]) -> Iterator[Threshold]:
    """Yields where a size meets a constant, for code whose comparisons cannot be watched."""
    for name in space.free if constants else ():
        for value in space.measures(start, name):
            for constant in constants:
                yield from _meeting(start, name, value, constant)


def of_comparisons(
    space: SizeSpace, runs: Iterable[tuple[Point, Sequence[Comparison]]], corner: Point
) -> Iterator[Threshold]:
    """Yields where each test's two sides meet, from its first run and from a large one."""
    sightings = defaultdict[object, list[tuple[Point, Comparison]]](list)
    for point, comparisons in runs:
        for each in comparisons:
            sightings[each.place].append((point, each))
    for seen in sightings.values():
        left_varies = len({each.left for _, each in seen}) > 1
        right_varies = len({each.right for _, each in seen}) > 1
        # A test that has run at no more than a few like sizes may have had no chance to vary.
        is_new = not any(point == corner for point, _ in seen)
        for point, each in [seen[0], *(e for e in seen if e[0] == corner)]:
            for name in space.free if each.left != each.right else ():
                if left_varies or is_new:
                    yield from _meeting(point, name, each.left, each.right)
                if right_varies:
                    yield from _meeting(point, name, each.right, each.left)
