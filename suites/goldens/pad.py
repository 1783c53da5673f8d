"""Replication padding. `before` is the left padding of each trailing axis, and may be negative."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from index64 import Box
from index64.suites.goldens import remap
from index64.suites.goldens.remap import Run
from index64.suites.goldens.slabs import Array


@dataclass(frozen=True)
class _Clamp:
    size: int
    before: int

    def source(self, output: int) -> int:
        return min(max(output - self.before, 0), self.size - 1)

    def sources(self, start: int, stop: int) -> Array:
        return np.clip(np.arange(start - self.before, stop - self.before), 0, self.size - 1)

    def runs(self, start: int, stop: int) -> list[Run]:
        body = min(max(self.before, start), stop)
        end = min(max(self.before + self.size, start), stop)
        return [
            Run(slice(first, last), slice(self.source(first), self.source(last - 1) + 1))
            for first, last in ((start, body), (body, end), (end, stop))
            if first < last
        ]


def _maps(in_shape: Sequence[int], before: Sequence[int]) -> list[_Clamp]:
    return [_Clamp(*axis) for axis in zip(in_shape, before, strict=True)]


def replicate(x: torch.Tensor, before: Sequence[int], box: Box) -> torch.Tensor:
    """Output `j` reads input `clamp(j - before, 0, size - 1)` along each trailing axis."""
    return remap.gather(x, _maps(x.shape[x.ndim - len(before) :], before), box)


def replicate_backward(
    grad: torch.Tensor, in_shape: Sequence[int], before: Sequence[int], box: Box
) -> torch.Tensor:
    """The adjoint of `replicate`. `in_shape` holds the input's trailing sizes."""
    return remap.scatter_sum(grad, _maps(in_shape, before), box)
