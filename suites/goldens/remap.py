"""Operators in which each output copies one input, chosen axis by axis, and their adjoints."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch

from index64 import Box
from index64.suites.goldens import slabs
from index64.suites.goldens.slabs import Array, along, shape_of, within

# An input region this many times larger than its output is picked from, not copied.
_SPARSE = 8
# Sums of at most this many 2-byte floats are held in float32, longer ones in float64.
_FLOAT32_TERMS = 4096
_FEW_TERMS = 8


class Run(NamedTuple):
    """Outputs that copy as many inputs, or all copy one."""

    outputs: slice
    inputs: slice


class AxisMap(Protocol):
    """Which input each output reads along one axis. Later outputs never read earlier inputs."""

    def source(self, output: int) -> int: ...

    def sources(self, start: int, stop: int) -> Array: ...

    def runs(self, start: int, stop: int) -> list[Run] | None:
        """The outputs from `start` to `stop` as a few runs, or None if they would be many."""


def gather(x: torch.Tensor, maps: Sequence[AxisMap], box: Box) -> torch.Tensor:
    """output[box], where `maps` describe the trailing axes."""
    source = slabs.bits(x)
    result = np.empty(shape_of(box), source.dtype)
    for chunk in slabs.chunks(box):
        _gather_chunk(result[within(chunk, box)], source, maps, chunk)
    return slabs.from_bits(result, x.dtype)


def scatter_sum(grad: torch.Tensor, maps: Sequence[AxisMap], box: Box) -> torch.Tensor:
    """The adjoint of `gather`: each input in `box` sums the outputs that read it."""
    result = torch.empty(shape_of(box), dtype=grad.dtype)
    for chunk in slabs.chunks(box):
        result[within(chunk, box)] = torch.from_numpy(_sum_chunk(grad, maps, chunk))
    return result


def _region_read(maps: Sequence[AxisMap], box: Box) -> Box:
    lead = len(box) - len(maps)
    pairs = zip(maps, box[lead:], strict=True)
    return (*box[:lead], *(slice(m.source(s.start), m.source(s.stop - 1) + 1) for m, s in pairs))


def _shifted(part: slice, origin: int) -> slice:
    return slice(part.start - origin, part.stop - origin, part.step)


def _is_identity(runs: list[Run] | None, wanted: slice, read: slice) -> bool:
    same_length = wanted.stop - wanted.start == read.stop - read.start
    return same_length and runs is not None and len(runs) == 1


def _gather_chunk(out: Array, source: Array, maps: Sequence[AxisMap], box: Box) -> None:
    lead = len(box) - len(maps)
    region = _region_read(maps, box)
    if math.prod(shape_of(region)) > _SPARSE * out.size:
        picks = [m.sources(s.start, s.stop) for m, s in zip(maps, box[lead:], strict=True)]
        index: tuple[slice | Array, ...] = box[:lead]
        out[...] = source[index + np.ix_(*picks)]
        return
    slab = source[region]
    for axis in reversed(range(lead, len(box))):
        axis_map, wanted, read = maps[axis - lead], box[axis], region[axis]
        runs = axis_map.runs(wanted.start, wanted.stop)
        if _is_identity(runs, wanted, read):
            continue
        if runs is None:
            slab = slab.take(axis_map.sources(wanted.start, wanted.stop) - read.start, axis)
            continue
        shape = (*slab.shape[:axis], *out.shape[axis:])
        target = out if axis == lead else np.empty(shape, slab.dtype)
        for outputs, inputs in runs:
            copied = slab[along(axis, _shifted(inputs, read.start))]
            slabs.assign(target[along(axis, _shifted(outputs, wanted.start))], copied)
        slab = target
    if slab is not out:
        out[...] = slab


def _sum_chunk(grad: torch.Tensor, maps: Sequence[AxisMap], box: Box) -> Array:
    lead = len(box) - len(maps)
    readers = list(box[:lead])
    for axis_map, size, part in zip(maps, grad.shape[lead:], box[lead:], strict=True):
        ends = (bisect_left(range(size), i, key=axis_map.source) for i in (part.start, part.stop))
        readers.append(slice(*ends))
    # Whole numbers wrap to the same result at any width, so they stay as they are.
    wide = slabs.numbers(grad.new_empty(0)).dtype
    if grad.is_floating_point() and (
        grad.dtype.itemsize > 2 or _most_terms(maps, readers[lead:]) > _FLOAT32_TERMS
    ):
        wide = np.dtype(np.float64)
    total = np.zeros(shape_of(box), wide)
    for chunk in slabs.chunks(tuple(readers)):
        region = _region_read(maps, chunk)
        slab = slabs.numbers(grad[chunk]).astype(wide, copy=False)
        for axis in range(lead, len(box)):
            slab = _sum_axis(slab, axis, maps[axis - lead], chunk[axis], region[axis])
        total[within(region, box)] += slab
    return total


def _most_terms(maps: Sequence[AxisMap], readers: Sequence[slice]) -> int:
    """About the most outputs that read one input. Crowds form at the ends, or evenly."""
    terms = 1
    for axis_map, part in zip(maps, readers, strict=True):
        outputs = range(part.start, part.stop)
        if outputs:
            first, last = axis_map.source(outputs[0]), axis_map.source(outputs[-1])
            head = bisect_left(outputs, first + 1, key=axis_map.source)
            tail = len(outputs) - bisect_left(outputs, last, key=axis_map.source)
            terms *= max(head, tail, len(outputs) // (last - first + 1))
    return terms


def _sum_axis(slab: Array, axis: int, axis_map: AxisMap, given: slice, read: slice) -> Array:
    runs = axis_map.runs(given.start, given.stop)
    if _is_identity(runs, given, read):
        return slab
    shape = (*slab.shape[:axis], read.stop - read.start, *slab.shape[axis + 1 :])
    total = np.zeros(shape, slab.dtype)
    if runs is None:
        sources = axis_map.sources(given.start, given.stop) - read.start
        firsts = np.flatnonzero(np.diff(sources, prepend=-1))
        sums = np.add.reduceat(slab, firsts, axis, slab.dtype)
        np.moveaxis(total, axis, 0)[sources[firsts]] = np.moveaxis(sums, axis, 0)
        return total
    for outputs, inputs in runs:
        target = total[along(axis, _shifted(inputs, read.start))]
        terms = slab[along(axis, _shifted(outputs, given.start))]
        if terms.shape == target.shape:
            slabs.apply(np.add, target, target, terms)
        elif terms.shape[axis] <= _FEW_TERMS:
            for term in np.split(terms, terms.shape[axis], axis):
                slabs.apply(np.add, target, target, term)
        else:
            target += terms.sum(axis, slab.dtype, keepdims=True)
    return total
