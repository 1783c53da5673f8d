"""One call of a torch operator. Its text is both what is run and what a script shows."""

import ast
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from index64 import Box, Input, Output, Tensors, Workspace
from index64.suites.goldens import slabs
from index64.suites.goldens.slabs import Array


class Expected(NamedTuple):
    """An output, and two independent statements of its values where it has a golden."""

    dtype: torch.dtype
    shape: Sequence[int]
    # A slab. An array holds numbers, or the bits of 2-byte floats as int16.
    golden: Callable[[Tensors, Box], torch.Tensor | Array] | None = None
    # One element, for the script: the text of a lambda from its index to its value.
    right: str = ""

    def slab(self, t: Tensors, box: Box) -> torch.Tensor:
        assert self.golden
        values = self.golden(t, box)
        if isinstance(values, torch.Tensor):
            return values
        values = np.ascontiguousarray(values)
        if values.dtype == np.int16:
            return slabs.from_bits(values, self.dtype)
        return slabs.from_array(values).to(self.dtype)


@dataclass(frozen=True)
class Call:
    """`code` sees `torch`, `F` and the tensors. It assigns an output, or writes into one."""

    code: str
    inputs: Mapping[str, Input | Workspace]
    outputs: Mapping[str, Expected]

    @cached_property
    def returned(self) -> list[str]:
        names = (node for node in ast.walk(ast.parse(self.code)) if isinstance(node, ast.Name))
        assigned = {name.id for name in names if isinstance(name.ctx, ast.Store)}
        return [name for name in self.outputs if name in assigned]

    @property
    def tensors(self) -> dict[str, Input | Workspace | Output]:
        outputs = {
            name: Output(out.dtype, out.shape, returned=name in self.returned)
            for name, out in self.outputs.items()
        }
        return {**self.inputs, **outputs}

    def allocate(self, device: torch.device) -> Tensors:
        """Plain tensors for a small run."""
        made = {}
        for name, spec in self.tensors.items():
            if isinstance(spec, Input) and callable(spec.values):
                period = spec.values(torch.arange(min(spec.period or spec.span, spec.span)))
                storage = period.to(device, spec.dtype).repeat(-(-spec.span // len(period)))
                strides = spec.strides or _packed(spec.shape)
                made[name] = storage.as_strided(spec.shape, strides)
            elif name not in self.returned:
                made[name] = torch.zeros(spec.shape, dtype=spec.dtype, device=device)
        return Tensors(**made)

    def run(self, t: Tensors, threads: int) -> tuple[torch.Tensor, ...]:
        """The outputs that the code assigns, in order."""
        names = {"torch": torch, "F": torch.nn.functional, **vars(t)}
        with _thread_count(threads):
            exec(self.code, names)
        return tuple(names[name] for name in self.returned)


def _packed(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


@contextmanager
def _thread_count(threads: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)
