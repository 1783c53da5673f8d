"""The ways in which one sample might grow: which axes go with `n`, and what the tensors hold."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import torch

from index64.suites.audit.data import HASH, MIXED, PERIOD
from index64.suites.audit.grown.form import Form, Operand, Values

_MOST_SPELT_OUT, _MOST_IN_A_UNIT, _MOST_TENSORS = 256, 2048, 6
_PLAIN = (bool, int, str, slice, type(None), type(...), torch.dtype, torch.memory_format)


class NoText(Exception):
    """A script could not spell this argument."""


def _spelt(value: Any, tensors: list[torch.Tensor], length: int | None) -> str:
    """Each number that equals `length` is taken for it."""
    if isinstance(value, torch.Tensor):
        if value.layout != torch.strided or value.is_complex() or not value.numel():
            raise NoText
        tensors.append(value.detach())
        return f"x{len(tensors) - 1}"
    if isinstance(value, list | tuple):
        items = [_spelt(each, tensors, length) for each in value]
        inner = ", ".join(items)
        return f"[{inner}]" if isinstance(value, list) else f"({inner}{',' * (len(items) == 1)})"
    if isinstance(value, float):
        return repr(float(value)) if math.isfinite(value) else f'float("{value}")'
    if isinstance(value, _PLAIN):
        return "n" if type(value) is int and value == length else repr(value)
    raise NoText


def _listed(tensor: torch.Tensor) -> Values:
    if tensor.numel() > _MOST_SPELT_OUT or not tensor.isfinite().all():
        raise NoText
    return Values(f"torch.tensor({tensor.flatten().tolist()})[i]", tensor.numel())


def _spread(tensor: torch.Tensor) -> Values:
    """Over the sample's own range, which lies within the operator's domain. Neighbours differ."""
    finite = tensor[tensor.isfinite()].double()
    low, high = (finite.min().item(), finite.max().item()) if len(finite) else (0.0, 1.0)
    if not tensor.is_floating_point():
        return Values(f"{int(low)} + {HASH} % {int(high - low) + 1}", PERIOD)
    step = (high - low) / 101
    return Values(f"{low:.4g} + ({MIXED}) * {step:.4g}", PERIOD)


def _operand(tensor: torch.Tensor, axis: int | None, is_repeated: bool) -> Operand:
    shape = tuple(1 if at == axis else size for at, size in enumerate(tensor.shape))
    if axis is None:
        is_small = tensor.numel() <= _MOST_SPELT_OUT and tensor.isfinite().all()
        return Operand(tensor.dtype, shape, None, (_listed if is_small else _spread)(tensor))
    # A wrap by a power of two must land on other values.
    if math.prod(shape) > _MOST_IN_A_UNIT or (is_repeated and tensor.numel().bit_count() == 1):
        raise NoText
    return Operand(tensor.dtype, shape, axis, (_listed if is_repeated else _spread)(tensor))


def _ties(tensors: Sequence[torch.Tensor], seed: int, axis: int) -> list[tuple[int | None, ...]]:
    """The same axis of each tensor, from the end or the start, or that of the seed alone."""
    length, rank = tensors[seed].shape[axis], tensors[seed].ndim

    def has(tensor: torch.Tensor, at: int) -> int | None:
        return at if 0 <= at < tensor.ndim and tensor.shape[at] == length else None

    from_end = tuple(has(each, axis + each.ndim - rank) for each in tensors)
    from_start = tuple(has(each, axis) for each in tensors)
    alone = tuple(axis if at == seed else None for at in range(len(tensors)))
    return list(dict.fromkeys([from_end, from_start, alone]))


def guesses(
    function: str, args: Sequence[Any], kwargs: Mapping[str, Any], is_inner: bool
) -> Iterator[Form]:
    """Each assigns `y`, and has no outputs yet."""

    def code(length: int | None) -> tuple[str, list[torch.Tensor]]:
        tensors: list[torch.Tensor] = []
        words = [_spelt(each, tensors, length) for each in args]
        named = ((name, each) for name, each in kwargs.items() if name != "device")
        words += [f"{name}={_spelt(each, tensors, length)}" for name, each in named]
        return f"y = {function}({', '.join(words)})", tensors

    plain, tensors = code(None)
    for seed, tensor in enumerate(tensors[:2] if len(tensors) <= _MOST_TENSORS else ()):
        if tensor.ndim <= is_inner:
            continue
        axis = tensor.ndim - 1 if is_inner else 0
        texts = dict.fromkeys([plain, code(tensor.shape[axis])[0]])
        # Matrices with a structure, such as positive definite ones, can only be repeated.
        fillings = [False] + [True] * (axis == 0 and tensor.ndim > 2)
        for is_repeated, axes, text in product(fillings, _ties(tensors, seed, axis), texts):
            operands = (_operand(e, at, is_repeated) for e, at in zip(tensors, axes, strict=True))
            yield Form(text, {f"x{at}": each for at, each in enumerate(operands)}, {})
