"""Inputs whose values are a formula in text, so that a run and its script hold the same data."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from index64 import Input

# No power of two is a multiple of it, so a read that is off by one sees other values.
PERIOD = 5 * 2**14

HASH = "i**3 % 1000003"
# From 1 to 100, which every dtype holds. Neighbours always differ.
MIXED = f"{HASH} % 50 * 2 + i % 2 + 1"
# Other values, for a second input.
OTHER = f"{HASH} % 13 * 2 + i % 2 + 1"
# From 1 to 8: sums of a few dozen are exact even in bfloat16.
TINY = f"{HASH} % 4 * 2 + i % 2 + 1"


@dataclass(frozen=True)
class Formula:
    """A torch expression in `i`, the position in the storage modulo `period`."""

    text: str
    period: int | None

    def __call__(self, position: torch.Tensor) -> torch.Tensor:
        i = position % self.period if self.period else position
        values: torch.Tensor = eval(self.text, {"i": i, "torch": torch})
        return values


def data(
    dtype: torch.dtype,
    shape: Sequence[int],
    formula: str = MIXED,
    *,
    strides: Sequence[int] | None = None,
    period: int | None = PERIOD,
) -> Input:
    return Input(dtype, shape, values=Formula(formula, period), period=period, strides=strides)


def image(
    dtype: torch.dtype,
    shape: Sequence[int],
    channels_last: bool,
    formula: str = MIXED,
    period: int | None = PERIOD,
) -> Input:
    """An (N, C, ...) input in either memory format."""
    if not channels_last:
        return data(dtype, shape, formula, period=period)
    stored = torch.empty(shape[0], *shape[2:], shape[1], device="meta")
    return data(dtype, shape, formula, strides=stored.movedim(-1, 1).stride(), period=period)


def lookups(dtype: torch.dtype, shape: Sequence[int], bound: int) -> Input:
    """Positions spread over all of `range(bound)`. The first is the highest."""
    return data(dtype, shape, f"{bound - 1} - {HASH} * {bound // 1000003 + 1} % {bound}")
