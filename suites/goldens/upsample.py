"""Nearest-neighbour resizing of the trailing axes.

An axis follows torch's float32 formula while float32 can hold its positions: up to 2^24, or 2^23
with the half-pixel centres of `exact`. A longer axis follows whole-number arithmetic on its two
lengths, whatever its scale factor.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

import numpy as np
import torch

from index64 import Box
from index64.suites.goldens import remap
from index64.suites.goldens.remap import AxisMap, Run
from index64.suites.goldens.slabs import Array, chunks

_MOST_PHASES = 16
_MOST_RUNS = 96


@dataclass(frozen=True)
class _Ratio:
    """Output `d` reads input `(rise * d + lift) // run`."""

    rise: int
    lift: int
    run: int

    def source(self, output: int) -> int:
        return (self.rise * output + self.lift) // self.run

    def sources(self, start: int, stop: int) -> Array:
        result = np.empty(stop - start, np.int64)
        step, excess = divmod(self.rise, self.run)
        # Counting from each block's own start keeps the products inside int64.
        block = max(2**62 // self.run, 1)
        for first in range(start, stop, block):
            base, rest = divmod(self.rise * first + self.lift, self.run)
            k = np.arange(min(block, stop - first))
            result[first - start :][: len(k)] = base + k * step + (k * excess + rest) // self.run
        return result

    def runs(self, start: int, stop: int) -> list[Run] | None:
        """Near a ratio `step / phases`, each phase is a strided run until it slips by one."""
        near = Fraction(self.rise, self.run).limit_denominator(_MOST_PHASES)
        step, phases = near.numerator, near.denominator
        drift = self.rise * phases - step * self.run
        if abs(drift) * (stop - start) > (_MOST_RUNS - phases) * self.run:
            return None
        runs = []
        for first in range(start, min(start + phases, stop)):
            while first < stop:
                source, rest = divmod(self.rise * first + self.lift, self.run)
                count = len(range(first, stop, phases))
                if drift:
                    room = self.run - 1 - rest if drift > 0 else rest
                    count = min(count, room // abs(drift) + 1)
                outputs = slice(first, first + (count - 1) * phases + 1, phases)
                runs.append(Run(outputs, slice(source, source + (count - 1) * step + 1, step or 1)))
                first += count * phases
        return runs


@dataclass(frozen=True)
class _Float32:
    size: int
    scale: np.float32
    centre: np.float32

    def source(self, output: int) -> int:
        return min(int((np.float32(output) + self.centre) * self.scale), self.size - 1)

    def sources(self, start: int, stop: int) -> Array:
        positions = (np.arange(start, stop).astype(np.float32) + self.centre) * self.scale
        return np.minimum(positions.astype(np.int64), self.size - 1)

    def runs(self, start: int, stop: int) -> list[Run] | None:
        if stop - start > _MOST_PHASES:
            return None
        pairs = enumerate(self.sources(start, stop).tolist(), start)
        return [Run(slice(d, d + 1), slice(source, source + 1)) for d, source in pairs]


@lru_cache(maxsize=64)
def _axis(size: int, out_size: int, factor: float | None, exact: bool) -> AxisMap:
    if not size or not out_size:
        return _Ratio(0, 0, 1)
    ratio = _Ratio(2 * size, size if exact else 0, 2 * out_size)
    if max(size, out_size) > (2**23 if exact else 2**24):
        return ratio
    scale = np.float32(1 / factor) if factor else np.float32(size) / np.float32(out_size)
    rounded = _Float32(size, scale, np.float32(0.5 if exact else 0))
    # Where the two agree throughout, the ratio is the faster: it comes in runs.
    parts = (part for (part,) in chunks((slice(0, out_size),)))
    agree = all(
        np.array_equal(ratio.sources(s.start, s.stop), rounded.sources(s.start, s.stop))
        for s in parts
    )
    return ratio if agree else rounded


def _maps(
    in_shape: Sequence[int], out_shape: Sequence[int], scales: Sequence[float | None], exact: bool
) -> list[AxisMap]:
    return [_axis(*axis, exact) for axis in zip(in_shape, out_shape, scales, strict=True)]


def nearest(
    x: torch.Tensor,
    out_shape: Sequence[int],
    scales: Sequence[float | None],
    exact: bool,
    box: Box,
) -> torch.Tensor:
    """`out_shape` and `scales` hold a size, and a scale factor or None, per trailing axis."""
    in_shape = x.shape[x.ndim - len(out_shape) :]
    return remap.gather(x, _maps(in_shape, out_shape, scales, exact), box)


def nearest_backward(
    grad: torch.Tensor,
    in_shape: Sequence[int],
    scales: Sequence[float | None],
    exact: bool,
    box: Box,
) -> torch.Tensor:
    """The adjoint of `nearest`. `in_shape` holds the input's trailing sizes."""
    out_shape = grad.shape[grad.ndim - len(in_shape) :]
    return remap.scatter_sum(grad, _maps(in_shape, out_shape, scales, exact), box)
