"""What tensors hold before a launch: inputs a function of position, outputs a poison."""

import math
from functools import lru_cache

import numpy as np
import torch

from index64.model.errors import Index64Error
from index64.model.tensors import Input

# The unit in which a GPU maps memory.
GRANULE = 2 * 2**20
# An odd prime times the granule: a read that is off by a power of two sees other values.
PERIOD_BYTES = 5 * GRANULE
_CHUNK = 2**20

_BITS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
# NaNs that no arithmetic makes in any float type, and near the top of every integer type.
_POISON = {1: 0xFF, 2: 0x7FA5, 4: 0x7FA57FA5, 8: 0x7FF57FA57FA57FA5}


def as_bits(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.dtype.itemsize not in _BITS:
        raise Index64Error(f"{tensor.dtype} is too wide: describe it as pairs of a narrower dtype")
    return tensor.view(_BITS[tensor.dtype.itemsize])


def poison(dtype: torch.dtype, second: bool = False) -> int:
    """As a value of `as_bits`. The second settles elements whose right value is the first."""
    return _POISON.get(dtype.itemsize, 0) - second


def _default_values(dtype: torch.dtype) -> range:
    if dtype == torch.bool:
        return range(2)
    if dtype == torch.uint8:
        return range(251)
    if dtype.is_floating_point:
        return range(-8, 9) if dtype.itemsize == 1 else range(-100, 101)
    return range(101)


def period_of(spec: Input) -> int | None:
    """In elements, or None where the values never repeat."""
    return spec.period if callable(spec.values) else PERIOD_BYTES // spec.dtype.itemsize


def fold_unit(spec: Input) -> int | None:
    """The fewest bytes that can be mapped over and over to make this input."""
    period = period_of(spec)
    return None if period is None else math.lcm(period * spec.dtype.itemsize, GRANULE)


@lru_cache(maxsize=12)
def _drawn(dtype: torch.dtype, values: range, seed: int) -> torch.Tensor:
    if not values:
        raise Index64Error(f"an input cannot draw its values from the empty {values}")
    generator = np.random.default_rng(seed)
    period = torch.empty(PERIOD_BYTES // dtype.itemsize, dtype=dtype)
    narrow = max(abs(values.start), abs(values.stop)) < 2**14
    for chunk in torch.split(period, _CHUNK):
        draws = generator.integers(len(values), size=len(chunk), dtype="i2" if narrow else "i8")
        chunk.copy_(torch.from_numpy(draws * values.step + values.start))
    return period


def one_period(spec: Input, seed: int) -> torch.Tensor:
    """The input's storage as far as it first repeats. It may be shared: do not write to it."""
    if not callable(spec.values):
        values = _default_values(spec.dtype) if spec.values is None else spec.values
        return _drawn(spec.dtype, values, seed)
    period = torch.empty(max(1, min(spec.span, spec.period or spec.span)), dtype=spec.dtype)
    for start in range(0, min(len(period), spec.span), _CHUNK):
        chunk = period[start : start + _CHUNK]
        chunk.copy_(spec.values(torch.arange(start, start + len(chunk))))
    return period


def tile(target: torch.Tensor, period: torch.Tensor, start: int = 0) -> None:
    """Fills a flat tensor with the period over and over, as from position `start`."""
    phase = start % len(period)
    head = min(len(target), len(period) - phase)
    target[:head] = period[phase : phase + head]
    rest = target[head:]
    whole = len(rest) // len(period)
    if whole:
        period = period.to(target.device)
        rest[: whole * len(period)].view(whole, len(period)).copy_(period)
    rest[whole * len(period) :] = period[: len(rest) - whole * len(period)]


def shaped(storage: torch.Tensor, spec: Input) -> torch.Tensor:
    """The view of a flat storage that the spec describes."""
    if spec.strides is None:
        return storage[spec.offset : spec.span].view(tuple(spec.shape))
    return storage.as_strided(tuple(spec.shape), tuple(spec.strides), spec.offset)
