"""What tensors hold before a launch: inputs a function of position, outputs a poison."""

import math
from functools import cache, lru_cache

import numpy as np
import torch

from index64.model.contents import ComparedByValue
from index64.model.errors import Index64Error
from index64.model.tensors import Input, drawn_values

# The unit in which a GPU maps memory.
GRANULE = 2 * 2**20
# A period is an odd prime times the granule: a read off by a power of two sees other values.
_PRIMES = (5, 7, 11, 13, 17, 19)
_CHUNK = 2**20
_MOST_KEPT, _MOST_KEPT_BYTES = 4, 2**23
# Periods by their function, which the input holds so that its id stays its own.
_periods: dict[object, tuple[Input, torch.Tensor]] = {}

_BITS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
# NaNs that no arithmetic makes in any float type, and near the top of every integer type.
_POISON = {1: 0xFF, 2: 0x7FA5, 4: 0x7FA57FA5, 8: 0x7FF57FA57FA57FA5}


def as_bits(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.dtype.itemsize not in _BITS:
        raise Index64Error(f"{tensor.dtype} is too wide: describe it as pairs of a narrower dtype")
    return tensor.view(_BITS[tensor.dtype.itemsize])


def poison(dtype: torch.dtype, second: bool = False) -> int:
    """Returns the poison as a value of `as_bits`.

    The second settles elements whose right value is the first.
    """
    return _POISON.get(dtype.itemsize, 0) - second


def _odd_factor(spec: Input) -> int:
    """Returns the prime in an input's period.

    An offset that wraps is wrong by a multiple of 2^31. The period must not divide that.
    """
    units = (spec.span, spec.nbytes, spec.nbytes // 16)
    wraps = {n >> bits for n in units for bits in (31, 32)} | {(n + 2**31) >> 32 for n in units}
    above_all = (prime for prime in _PRIMES[:4] if prime > spec.span >> 31)
    # In a tensor too long for that, it is the wraps at the end that must show.
    at_the_end = (prime for prime in _PRIMES if all(count % prime for count in wraps if count))
    least = next(above_all, 0)
    return next((prime for prime in at_the_end if prime >= least), _PRIMES[-1])


def period_of(spec: Input) -> int | None:
    """Returns an input's period in elements, or None where its values never repeat."""
    return (
        spec.period if callable(spec.values) else _odd_factor(spec) * GRANULE // spec.dtype.itemsize
    )


def fold_unit(spec: Input) -> int | None:
    """Returns the fewest bytes that can be mapped over and over to make this input."""
    period = period_of(spec)
    return None if period is None else math.lcm(period * spec.dtype.itemsize, GRANULE)


@lru_cache(maxsize=12)
class _Draws:
    """Values that are drawn as far as they are needed. Each period is a start of them."""

    def __init__(self, dtype: torch.dtype, values: range, seed: int) -> None:
        if not values:
            raise Index64Error(f"an input cannot draw its values from the empty {values}")
        self._values, self._generator = values, np.random.default_rng(seed)
        self._all = torch.empty(_PRIMES[-1] * GRANULE // dtype.itemsize, dtype=dtype)
        self._drawn = 0
        self.first = cache(self._first)

    def _first(self, count: int) -> torch.Tensor:
        values = self._values
        kind = "i2" if max(abs(values.start), abs(values.stop)) < 2**14 else "i8"
        while self._drawn < count:
            chunk = self._all[self._drawn : self._drawn + _CHUNK // 4]
            draws = self._generator.integers(len(values), size=len(chunk), dtype=kind)
            chunk.copy_(torch.from_numpy(draws * values.step + values.start))
            self._drawn += len(chunk)
        return self._all[:count]


def one_period(spec: Input, seed: int) -> torch.Tensor:
    """Returns the input's storage as far as it first repeats.

    It may be shared: do not write to it.
    """
    if not callable(spec.values):
        values, length = drawn_values(spec), period_of(spec)
        if values and len(values) == 1:
            return torch.full((GRANULE // 256,), values[0]).to(spec.dtype)
        return _Draws(spec.dtype, values, seed).first(length)  # type: ignore[arg-type]
    if spec.span < (spec.period or math.inf) or spec.nbytes < GRANULE:
        return _computed(spec)
    # Each size of a call makes its contents anew, but equal.
    function = spec.values if isinstance(spec.values, ComparedByValue) else id(spec.values)
    key = function, spec.dtype, spec.period
    period = (_periods.pop(key, None) or (spec, _computed(spec)))[1]
    if period.nbytes <= _MOST_KEPT_BYTES:
        _periods[key] = spec, period
    if len(_periods) > _MOST_KEPT:
        del _periods[next(iter(_periods))]
    return period


def _computed(spec: Input) -> torch.Tensor:
    assert callable(spec.values)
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
    """Returns the view of a flat storage that the spec describes."""
    if spec.strides is None:
        return storage[spec.offset : spec.span].view(tuple(spec.shape))
    return storage.as_strided(tuple(spec.shape), tuple(spec.strides), spec.offset)


def storage_for(spec: Input, values: torch.Tensor) -> torch.Tensor:
    """Returns a flat storage whose view holds these values."""
    storage = torch.zeros(max(spec.span, 1), dtype=spec.dtype)
    view = shaped(storage, spec)
    # A broadcast view has one element for all of an axis.
    single = tuple(slice(None if step else 1) for step in view.stride())
    as_bits(view)[single] = as_bits(values)[single]
    return storage
