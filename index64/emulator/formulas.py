"""Tensors as functions of position, so that a launcher's largest ones cost nothing until read.

Most integers in a launcher repeat, or rise by the same amount in each period. Such a tensor can be
summed, counted or sorted from one period of each of its pieces.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import torch

from index64.model.tensors import holds_floats

# In elements. So many are worked out one by one if nothing says how they repeat.
_MOST_WHOLE = 2**24
_MOST_BREAKS = 1024


class Loss(NamedTuple):
    """A launcher's arithmetic whose result does not fit in 32 bits."""

    file: str
    line: int
    # One of + - * < or, for a conversion, nothing.
    sign: str
    left: int
    right: int


class Elements(NamedTuple):
    """Holds some elements of a tensor."""

    actual: torch.Tensor
    # Where they differ from what 64 bits would hold: that, and the loss behind the first of them.
    ideal: torch.Tensor | None = None
    loss: Loss | None = None

    @property
    def best(self) -> torch.Tensor:
        return self.actual if self.ideal is None else self.ideal

    @classmethod
    def beside(
        cls, actual: torch.Tensor, ideal: torch.Tensor, loss_at: Callable[[int], Loss | None]
    ) -> "Elements":
        wrong = (actual != ideal).flatten().nonzero()
        return cls(actual, ideal, loss_at(int(wrong[0]))) if len(wrong) else cls(actual)


@dataclass(frozen=True)
class Formula:
    """Gives the elements at any flat positions."""

    at: Callable[[torch.Tensor], Elements]
    # Between two breaks they are thought to repeat, or to rise evenly, with this period.
    period: int | None = None
    breaks: frozenset[int] = frozenset()
    # If its elements are the positions below some length, each once: that, and where each one is.
    inverse: "tuple[int, Formula] | None" = None

    def shifted(self, start: int, step: int = 1) -> "Formula":
        """Returns the formula of every `step`th element from `start` on."""
        if (start, step) == (0, 1):
            return self
        breaks = frozenset(-((start - each) // step) for each in self.breaks if step)
        period = self.period if step else 1
        return Formula(lambda position: self.at(start + position * step), period, breaks)


def listed(values: torch.Tensor) -> Formula:
    return Formula(lambda position: Elements(values[position]), 1 if len(values) == 1 else None)


def made_from(at: Callable[[torch.Tensor], Elements], parts: Iterable[Formula]) -> Formula:
    """Returns the formula of what is made from the parts' elements at the same position."""
    period: int | None = 1
    breaks: frozenset[int] = frozenset()
    for each in parts:
        period = math.lcm(period, each.period) if period and each.period else None
        breaks |= each.breaks
    return Formula(at, period, breaks)


def end_to_end(parts: Sequence[tuple[Formula, int]], dtype: torch.dtype) -> Formula:
    """Returns the formula of the parts, each with its length, one after another."""
    placed, start = [], 0
    for formula, length in parts:
        if length:
            placed.append((formula.shifted(-start), start, start + length))
        start += length

    def at(position: torch.Tensor) -> Elements:
        actual = torch.zeros(position.shape, dtype=dtype)
        found = []
        for formula, first, stop in placed:
            if (inside := (first <= position) & (position < stop)).any():
                found.append((inside, formula.at(position[inside])))
                actual[inside] = found[-1][1].actual.to(dtype)
        if not (loss := next((each.loss for _, each in found if each.loss), None)):
            return Elements(actual)
        ideal = actual.to(torch.int64, copy=True)
        for inside, each in found:
            ideal[inside] = each.best.long()
        return Elements(actual, ideal, loss)

    long = [formula for formula, first, stop in placed if stop - first > _MOST_BREAKS]
    whole = made_from(at, long)
    return Formula(at, whole.period, whole.breaks | {first for _, first, _ in placed})


class NoFormula(Exception):
    """The result cannot be had without going through all of a large tensor."""


class Piece(NamedTuple):
    """Describes periods from `start` on: the first holds `table`, and each next `rise` more."""

    start: int
    periods: int
    table: torch.Tensor
    rise: int = 0

    @property
    def length(self) -> int:
        return self.periods * len(self.table)

    def at(self, offset: torch.Tensor) -> torch.Tensor:
        values = self.table[offset % len(self.table)]
        return values + offset // len(self.table) * self.rise if self.rise else values


def pieces_of(formula: Formula, length: int, on_loss: Callable[[Loss], None]) -> list[Piece]:
    """Returns all the elements in a few tables. Each period is checked against the last one."""

    def between(start: int, stop: int) -> torch.Tensor:
        if stop - start > _MOST_WHOLE:
            raise NoFormula
        found = formula.at(torch.arange(start, stop))
        if found.loss:
            on_loss(found.loss)
        return found.actual if holds_floats(found.actual.dtype) else found.actual.long()

    inner = sorted(each for each in formula.breaks if 0 < each < length)
    period, pieces = formula.period, []
    if not period or len(inner) > _MOST_BREAKS:
        return [Piece(0, 1, between(0, length))]
    for start, stop in pairwise([0, *inner, length]):
        if (count := (stop - start) // period) > 2:
            table, end = between(start, start + period), start + count * period
            second = between(start + period, start + 2 * period)
            rise = 0 if holds_floats(table.dtype) else int(second[0] - table[0])
            last = between(end - period, end)
            if second.equal(table + rise) and last.equal(table + (count - 1) * rise):
                pieces.append(Piece(start, count, table, rise))
                start = end
        if start < stop:
            pieces.append(Piece(start, 1, between(start, stop)))
    return pieces


def by_piece(
    pieces: Sequence[Piece], within: Callable[[int, torch.Tensor], torch.Tensor]
) -> Formula:
    """Returns the formula for which `within` gives the values of a piece, by its number."""
    starts = torch.tensor([each.start for each in pieces])

    def at(position: torch.Tensor) -> Elements:
        numbers = torch.searchsorted(starts, position.contiguous(), right=True) - 1
        values = torch.zeros(position.shape, dtype=pieces[0].table.dtype)
        for number in torch.unique(numbers).tolist():
            inside = numbers == number
            values[inside] = within(number, position[inside] - pieces[number].start)
        return Elements(values)

    period = math.lcm(*(len(each.table) for each in pieces if each.periods > 1))
    return Formula(at, period, frozenset(starts.tolist()))


def running_sums(pieces: Sequence[Piece]) -> Formula:
    sums = [each.table.cumsum(0) for each in pieces]

    def own(number: int, offset: torch.Tensor) -> torch.Tensor:
        period, rise = len(sums[number]), pieces[number].rise
        whole, last = offset // period, offset % period
        risen = period * (whole * (whole - 1) // 2) + (last + 1) * whole
        return whole * sums[number][-1] + sums[number][last] + rise * risen

    totals = [int(own(at, torch.tensor(each.length - 1))) for at, each in enumerate(pieces)]
    before = torch.tensor([0, *totals]).cumsum(0)
    return by_piece(pieces, lambda number, offset: before[number] + own(number, offset))


def first_above(
    rising: Formula, length: int, values: torch.Tensor, or_equal: bool = False
) -> torch.Tensor:
    """Returns, for each value, the first position at which the rising elements pass it."""
    low, high = torch.zeros(values.shape, dtype=torch.int64), torch.full(values.shape, length)
    for _ in range(length.bit_length()):
        middle = (low + high) // 2
        found = rising.at(middle.clamp(max=length - 1)).actual
        passes = (found >= values if or_equal else found > values) | (middle >= length)
        low, high = torch.where(passes, low, middle + 1), torch.where(passes, middle, high)
    return high


def in_order(pieces: Sequence[Piece], descending: bool) -> tuple[Formula, Formula]:
    """Returns the values and the positions that a stable sort gives."""
    if any(each.rise for each in pieces):
        raise NoFormula
    lengths = torch.tensor([len(each.table) for each in pieces])
    counts = torch.tensor([each.periods for each in pieces])
    values, order = torch.cat([e.table for e in pieces]).sort(stable=True, descending=descending)
    piece = torch.repeat_interleave(lengths)[order]
    places = torch.cat([each.start + torch.arange(len(each.table)) for each in pieces])[order]
    # A run holds one value of one piece. It goes round its places once for each period.
    changes = (values[1:] != values[:-1]) | (piece[1:] != piece[:-1])
    firsts = torch.cat([torch.tensor([0]), changes.nonzero().flatten() + 1])
    widths = torch.diff(firsts, append=torch.tensor([len(values)]))
    sizes = widths * counts[piece[firsts]]
    starts = sizes.cumsum(0) - sizes

    def run_of(rank: torch.Tensor) -> torch.Tensor:
        return torch.searchsorted(starts, rank.contiguous(), right=True) - 1

    def positions(rank: torch.Tensor) -> Elements:
        run = run_of(rank)
        offset = rank - starts[run]
        entry = firsts[run] + offset % widths[run]
        return Elements(places[entry] + offset // widths[run] * lengths[piece[entry]])

    entries, offsets = order.argsort(), lengths.cumsum(0) - lengths

    def rank_within(number: int, offset: torch.Tensor) -> torch.Tensor:
        entry = entries[offsets[number] + offset % lengths[number]]
        run = torch.searchsorted(firsts, entry, right=True) - 1
        return starts[run] + offset // lengths[number] * widths[run] + entry - firsts[run]

    length, ranks = sum(each.length for each in pieces), Formula(by_piece(pieces, rank_within).at)
    sources = Formula(positions, inverse=(length, ranks))
    breaks = frozenset(starts[: _MOST_BREAKS + 2].tolist())
    return Formula(lambda rank: Elements(values[firsts[run_of(rank)]]), 1, breaks), sources
