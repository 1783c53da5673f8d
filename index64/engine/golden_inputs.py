"""The inputs that a golden reads: whole, on the CPU, and folded so that they cost no memory.

They are a separate copy, so a kernel that damages its inputs cannot change what is expected.
"""

import mmap
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

import torch

from index64.emulator.folding import folded_lazily, is_ready
from index64.memory import patterns
from index64.memory.host_range import HostRange
from index64.model.operators import Tensors
from index64.model.tensors import Input, TensorSpec

# Linux allows a process about 65,000. Past this many, periods are mapped when first touched.
_MAX_MAPPINGS = 8192
# A probe touches hardly more.
_FEW_MAPPINGS = 16
_KEPT_FILES = 8

# Period files by the tensor that they were made from, which is held so that its id stays its own.
_files: dict[int, tuple[torch.Tensor, int]] = {}


def _period_file(period: torch.Tensor, unit: int) -> int:
    """Returns a file that holds the period, as a descriptor that the caller must close."""
    if id(period) not in _files:
        if len(_files) >= _KEPT_FILES:
            os.close(_files.pop(next(iter(_files)))[1])
        repeated = torch.empty(unit // period.dtype.itemsize, dtype=period.dtype)
        patterns.tile(repeated, period)
        file = os.memfd_create("index64-period")
        with open(file, "wb", closefd=False) as stream:
            stream.write(repeated.view(torch.uint8).numpy().data)
        _files[id(period)] = period, file
    return os.dup(_files[id(period)][1])


def _storage(spec: Input, seed: int, lazily: bool, stack: ExitStack) -> torch.Tensor:
    period, unit = patterns.one_period(spec, seed), patterns.fold_unit(spec)
    if unit is None:
        return period
    if spec.nbytes <= unit:
        storage = torch.empty(spec.span, dtype=spec.dtype)
        patterns.tile(storage, period)
        return storage
    periods = -(-spec.nbytes // unit)
    memory, file = HostRange(periods * unit), _period_file(period, unit)
    stack.callback(os.close, file)
    stack.callback(memory.close)
    if periods > (_FEW_MAPPINGS if lazily and is_ready() else _MAX_MAPPINGS):
        stack.enter_context(folded_lazily(memory, file, unit))
    else:
        memory.map_file(file, [(0, memory.nbytes)], unit, mmap.PROT_READ)
    return memory.bytes().view(spec.dtype)


@contextmanager
def golden_inputs(specs: Mapping[str, TensorSpec], lazily: bool = False) -> Iterator[Tensors]:
    with ExitStack() as stack:
        yield Tensors(
            **{
                name: patterns.shaped(_storage(spec, seed, lazily, stack), spec)
                for seed, (name, spec) in enumerate(specs.items())
                if isinstance(spec, Input)
            }
        )
