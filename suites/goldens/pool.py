"""Max pooling over the trailing axes, of data that holds no NaN.

`kernel`, `stride`, `padding` and `dilation` have one entry per pooled axis. The first maximum in
row-major order wins. A window that lies wholly in the padding gives the lowest value of the dtype,
and an index that means nothing.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from index64 import Box
from index64.suites.goldens import slabs
from index64.suites.goldens.slabs import Array, along, shape_of, within

_FEW_TAPS = 16


class _Window(NamedTuple):
    size: int
    kernel: int
    stride: int
    padding: int
    dilation: int

    def origin(self, output: int) -> int:
        return output * self.stride - self.padding

    def taps(self, output: int) -> range:
        """The inputs that one output reads."""
        origin = self.origin(output)
        first = origin if origin >= 0 else origin % self.dilation
        return range(first, min(origin + self.kernel * self.dilation, self.size), self.dilation)

    def reach(self, outputs: slice) -> slice:
        last = self.origin(outputs.stop - 1) + (self.kernel - 1) * self.dilation
        start = min(max(self.origin(outputs.start), 0), self.size)
        return slice(start, max(min(last + 1, self.size), start))


def output_size(
    size: int, kernel: int, stride: int, padding: int, dilation: int, ceil_mode: bool
) -> int:
    """The length of one pooled axis."""
    room = size + 2 * padding - dilation * (kernel - 1) - 1
    count = (room + (stride - 1 if ceil_mode else 0)) // stride + 1
    # The last window must start before the right padding.
    return count - 1 if ceil_mode and (count - 1) * stride >= size + padding else count


def max_values(
    x: torch.Tensor,
    kernel: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    box: Box,
) -> torch.Tensor:
    return _pool(x, _windows(x, kernel, stride, padding, dilation), box, None)


def max_pool(
    x: torch.Tensor,
    kernel: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    box: Box,
) -> tuple[torch.Tensor, torch.Tensor]:
    """The maxima, and their int64 positions within the plane of the pooled axes."""
    indices = np.empty(shape_of(box), np.int64)
    values = _pool(x, _windows(x, kernel, stride, padding, dilation), box, indices)
    return values, torch.from_numpy(indices)


def _windows(x: torch.Tensor, *settings: Sequence[int]) -> list[_Window]:
    sizes = x.shape[x.ndim - len(settings[0]) :]
    return [_Window(*axis) for axis in zip(sizes, *settings, strict=True)]


def _region(windows: Sequence[_Window], box: Box) -> Box:
    lead = len(box) - len(windows)
    return (*box[:lead], *(w.reach(part) for w, part in zip(windows, box[lead:], strict=True)))


def _pieces(windows: Sequence[_Window], box: Box) -> Iterator[Box]:
    """Parts of `box` that read little of the input, or are single outputs."""
    count = math.prod(shape_of(box))
    if count > 1 and math.prod(shape_of(_region(windows, box))) > 2 * slabs.CHUNK:
        for half in slabs.halves(box):
            yield from _pieces(windows, half)
    elif count:
        yield box


def _pool(
    x: torch.Tensor, windows: Sequence[_Window], box: Box, indices: Array | None
) -> torch.Tensor:
    values = torch.empty(shape_of(box), dtype=x.dtype)
    for piece in _pieces(windows, box):
        place = within(piece, box)
        found = None if indices is None else indices[place]
        pooler = _pool_one if math.prod(shape_of(piece)) == 1 else _pool_many
        values[place] = torch.from_numpy(pooler(x, windows, piece, found))
    return values


def _lowest(dtype: np.dtype[np.generic]) -> float:
    return -math.inf if dtype.kind == "f" else np.iinfo(dtype.name).min


def _pool_one(
    x: torch.Tensor, windows: Sequence[_Window], box: Box, indices: Array | None
) -> Array:
    """One window, of any size."""
    lead = len(box) - len(windows)
    taps = [w.taps(part.start) for w, part in zip(windows, box[lead:], strict=True)]
    plane = x[tuple(part.start for part in box[:lead])]
    window = plane[tuple(slice(axis.start, axis.stop, axis.step) for axis in taps)]
    dtype = slabs.numbers(x.new_empty(0)).dtype
    best, index = _lowest(dtype), -1
    for chunk in slabs.chunks(slabs.whole(window.shape)):
        slab = slabs.numbers(window[chunk])
        spot = np.unravel_index(slab.argmax(), slab.shape)
        if index < 0 or slab[spot] > best:
            best, index = slab[spot], 0
            for w, axis, part, at in zip(windows, taps, chunk, spot, strict=True):
                index = index * w.size + axis[part.start + at]
    if indices is not None:
        indices[...] = index
    return np.full(shape_of(box), best, dtype)


def _pool_many(
    x: torch.Tensor, windows: Sequence[_Window], box: Box, indices: Array | None
) -> Array:
    """Pool the last axis first: that keeps the first maximum in row-major order."""
    lead = len(box) - len(windows)
    region = _region(windows, box)
    values = slabs.numbers(x[region])
    pitches = [math.prod(w.size for w in windows[i + 1 :]) for i in range(len(windows))]
    # Each maximum's distance from the origin of its window, in as few bytes as will hold it.
    farthest = sum((w.kernel - 1) * w.dilation * p for w, p in zip(windows, pitches, strict=True))
    zeros = np.broadcast_to(np.zeros((), np.min_scalar_type(farthest)), values.shape)
    offsets = None if indices is None else zeros
    for axis in reversed(range(lead, len(box))):
        window, pitch = windows[axis - lead], pitches[axis - lead]
        values, offsets = _pool_axis(values, offsets, axis, window, box[axis], pitch)
    if indices is not None and offsets is not None:
        origins = np.zeros((), np.int64)
        for w, part, pitch in zip(windows, box[lead:], pitches, strict=True):
            steps = np.arange(w.origin(part.start), w.origin(part.stop), w.stride)
            origins = origins[..., None] + steps * pitch
        indices[...] = offsets
        slabs.apply(np.add, indices, indices, origins.reshape((1,) * lead + origins.shape))
    return values


def _alike(window: _Window, outputs: slice) -> Iterator[range]:
    """Runs of outputs to reduce at once: whole windows that do not overlap, or else single ones."""
    room = window.size + window.padding - (window.kernel - 1) * window.dilation
    end_of_whole = min(-(-room // window.stride), outputs.stop)
    first = outputs.start
    while first < outputs.stop:
        taps = len(window.taps(first))
        stop = end_of_whole if taps == window.kernel <= window.stride else first + 1
        if taps:
            yield range(first, stop)
        first = stop


def _unfolded(array: Array, axis: int, window: _Window, count: int, taps: range) -> Array:
    """A view with `count` windows along `axis`, and their taps along a new last axis."""
    views = sliding_window_view(array, taps[-1] - taps[0] + 1, axis)
    starts = slice(taps.start, taps.start + count * window.stride, window.stride)
    return views[along(axis, starts)][..., :: taps.step]


def _pool_axis(
    values: Array, offsets: Array | None, axis: int, window: _Window, outputs: slice, pitch: int
) -> tuple[Array, Array | None]:
    if (window.kernel, window.stride, window.padding) == (1, 1, 0):
        return values, offsets
    count = outputs.stop - outputs.start
    shape = (*values.shape[:axis], count, *values.shape[axis + 1 :])
    best = np.full(shape, _lowest(values.dtype), values.dtype)
    best_offsets = None if offsets is None else np.zeros(shape, offsets.dtype)
    start = window.reach(outputs).start

    overlapping = window.stride < window.kernel
    if window.kernel > (max(count, _FEW_TAPS) if overlapping else _FEW_TAPS):
        for group in _alike(window, outputs):
            taps = window.taps(group.start)
            place = along(axis, slice(group.start - outputs.start, group.stop - outputs.start))
            spot = (
                axis,
                window,
                len(group),
                range(taps.start - start, taps.stop - start, taps.step),
            )
            candidates = _unfolded(values, *spot)
            winner = candidates.argmax(-1, keepdims=True)
            best[place] = np.take_along_axis(candidates, winner, -1)[..., 0]
            if offsets is not None and best_offsets is not None:
                distance = taps.start - window.origin(group.start) + winner * taps.step
                carried = np.take_along_axis(_unfolded(offsets, *spot), winner, -1)
                best_offsets[place] = (carried.astype(np.int64) + distance * pitch)[..., 0]
        return best, best_offsets

    # Backwards, so that a tie goes to the earlier tap and padding never wins one.
    for distance in reversed(range(0, window.kernel * window.dilation, window.dilation)):
        first = window.origin(outputs.start) + distance
        low = max(-(first // window.stride), 0)
        high = min(-((first - window.size) // window.stride), count)
        if low >= high:
            continue
        begin = first + low * window.stride - start
        read = along(
            axis, slice(begin, begin + (high - low - 1) * window.stride + 1, window.stride)
        )
        place = along(axis, slice(low, high))
        tap, held = values[read], best[place]
        if offsets is not None and best_offsets is not None:
            wins = np.empty(held.shape, np.bool_)
            slabs.apply(np.greater_equal, wins, tap, held)
            # A select by arithmetic, which wraps back into range, is faster than a masked copy.
            kept, change = best_offsets[place], np.empty(held.shape, offsets.dtype)
            slabs.apply(np.subtract, change, offsets[read], kept)
            change += offsets.dtype.type(distance * pitch)
            change *= wins
            slabs.apply(np.add, kept, kept, change)
        slabs.apply(np.maximum, held, held, tap)
    return best, best_offsets
