"""One sample of an operator, as text, with one length `n` that can be made large."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import torch

from index64 import Input
from index64.suites.audit.call import Call, Expected
from index64.suites.audit.data import Formula


class Values(Formula):
    # So a slice of a large input may be given to a small call.
    suits_any_size = True


class Operand(NamedTuple):
    dtype: torch.dtype
    # Where n is 1.
    shape: tuple[int, ...]
    # The one that grows.
    axis: int | None = None
    values: Values | None = None

    def at(self, n: int) -> tuple[int, ...]:
        return tuple(size * n if at == self.axis else size for at, size in enumerate(self.shape))


@dataclass(frozen=True)
class Form:
    # It sees `torch`, `n` and the inputs, and assigns the outputs.
    code: str
    inputs: Mapping[str, Operand]
    outputs: Mapping[str, Operand]

    @property
    def dtype(self) -> torch.dtype:
        return next(iter(self.inputs.values())).dtype

    @property
    def _grown(self) -> list[Operand]:
        return [e for e in (*self.inputs.values(), *self.outputs.values()) if e.axis is not None]

    @property
    def unit(self) -> int:
        """Elements of the largest tensor for each step of n."""
        return max(math.prod(each.shape) for each in self._grown)

    @property
    def bytes_for_an_element(self) -> float:
        return sum(math.prod(each.shape) * each.dtype.itemsize for each in self._grown) / self.unit

    def call(self, n: int) -> Call:
        inputs = {
            name: Input(e.dtype, e.at(n), values=e.values, period=e.values.period)
            for name, e in self.inputs.items()
            if e.values
        }
        outputs = {name: Expected(e.dtype, e.at(n)) for name, e in self.outputs.items()}
        return Call(f"n = {n}\n{self.code}", inputs, outputs)
