"""Reads the formula of a tensor in a probe's memory, and gives one to a tensor."""

import math
from dataclasses import replace

import torch

from index64.emulator import formulas, regions
from index64.emulator.formulas import Elements, Formula, NoFormula
from index64.emulator.regions import Span
from index64.model.tensors import holds_floats
from index64.probe.tracer import Access

# In bytes. Integers get more, since addresses may depend on them.
_MOST_FLOATS, _MOST_INTEGERS = 4 << 20, 64 << 20


def is_large(tensor: torch.Tensor) -> bool:
    """Tells whether a probe cannot afford all of the tensor's elements."""
    span = Span.of(tensor)
    most = _MOST_FLOATS if holds_floats(tensor.dtype) else _MOST_INTEGERS
    return tensor.nbytes > most or (span is not None and span.nbytes > _MOST_INTEGERS)


def _of_view(storage: Formula, tensor: torch.Tensor, start: int) -> Formula:
    if tensor.is_contiguous() or tensor.ndim == 1:
        return storage.shifted(start, 1 if tensor.is_contiguous() else tensor.stride(0))
    shape, strides = tensor.shape, tensor.stride()

    def at(position: torch.Tensor) -> Elements:
        offset = torch.full_like(position, start)
        for size, stride in zip(reversed(shape), reversed(strides), strict=True):
            offset, position = offset + position % size * stride, position // size
        return storage.at(offset)

    return Formula(at, None if any(strides) else 1)


def _in_memory(region: int, dtype: torch.dtype) -> Formula:
    """Returns what reads the region as it is at the time."""
    whole = Span(region, 0, regions.runtime().index64_probe_region_bytes(region))

    def at(position: torch.Tensor) -> Elements:
        whole.back(position.flatten(), dtype.itemsize)
        return Elements(whole.as_tensor(dtype)[position])

    noted, size = regions.noted(region), dtype.itemsize
    period = noted.period and noted.period // math.gcd(noted.period, size)
    return Formula(at, period, frozenset(each // size for each in noted.breaks))


def formula_of(tensor: torch.Tensor) -> Formula:
    """Returns the formula of its elements in row order. Later writes leave that as it is."""
    if tensor.is_meta or tensor.layout != torch.strided or tensor.is_conj() or tensor.is_neg():
        raise NoFormula
    dtype, span = tensor.dtype, Span.of(tensor)
    extent = 1 + sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True))
    if span is None:
        kept = tensor.detach().as_strided([extent * bool(tensor.numel())], [1]).clone()
        return _of_view(formulas.listed(kept), tensor, 0)
    noted, start = regions.noted(span.region), span.start // dtype.itemsize
    if noted.formula and noted.dtype == dtype:
        return _of_view(noted.formula, tensor, start)
    memory = _in_memory(span.region, dtype)
    if not span.is_writable:
        return _of_view(memory, tensor, start)
    if not is_large(span.as_tensor(dtype)):
        span.read_by_launcher()
        return _of_view(formulas.listed(span.as_tensor(dtype).clone()), tensor, 0)
    if not memory.period:
        raise NoFormula
    pieces = formulas.pieces_of(memory.shifted(start), extent, regions.note_loss)
    copy = formulas.by_piece(pieces, lambda number, offset: pieces[number].at(offset))
    typed = replace(copy, at=lambda position: Elements(copy.at(position).actual.to(dtype)))
    return _of_view(typed, tensor, 0)


def _of_storage(formula: Formula, tensor: torch.Tensor) -> Formula:
    """Returns the formula, which is in row order, for a dense tensor in the order of its memory."""
    if tensor.is_contiguous():
        return formula
    axes = list(zip(tensor.shape, tensor.stride(), strict=True))

    def at(offset: torch.Tensor) -> Elements:
        position = torch.zeros_like(offset)
        for size, stride in axes:
            position = position * size + offset // max(stride, 1) % size
        return formula.at(position)

    return Formula(at)


def assign(tensor: torch.Tensor, formula: Formula) -> None:
    """Makes each page of the tensor follow the formula when it is next touched."""
    if not tensor.numel():
        return
    if not (span := Span.of(tensor)) or span.nbytes != tensor.nbytes or not span.is_writable:
        raise NoFormula
    dtype, formula = tensor.dtype, _of_storage(formula, tensor)
    whole = Span(span.region, 0, regions.runtime().index64_probe_region_bytes(span.region))
    if not whole.is_known:
        raise NoFormula
    if span != whole:
        before, after = (
            replace(whole, **edge).as_tensor(dtype)
            for edge in ({"stop": span.start}, {"start": span.stop})
        )
        parts = [(formula_of(before), len(before)), (formula, tensor.numel())]
        formula = formulas.end_to_end([*parts, (formula_of(after), len(after))], dtype)
    span.note(Access.WRITE)
    regions.compute(span.region, dtype, formula)
