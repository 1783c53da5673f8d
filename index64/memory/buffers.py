"""Turns a tensor's spec and layout into guarded memory, filled and ready for the launch."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import torch

from index64.memory import patterns
from index64.memory.address_range import AddressRange, PlainRange
from index64.memory.host_range import HostRange
from index64.memory.layouts import Layout, Shard, is_output, is_returned
from index64.memory.threads import in_parallel
from index64.model.tensors import Input, TensorSpec

_FILL_BYTES = 32 * 2**20


@dataclass(frozen=True)
class Buffer:
    memory: AddressRange
    tensor: torch.Tensor
    # What lies between the tensor's end and the guard, where that is real and poisoned.
    slack: torch.Tensor

    def overrun(self, poison: int) -> int | None:
        """Returns how many elements past the end the first stray write lies."""
        stray = (patterns.as_bits(self.slack) != poison).nonzero()
        return int(stray[0]) if len(stray) else None


def can_fold(device: torch.device) -> bool:
    """Tells whether tensors there can be mapped page by page. ROCm calls its GPUs cuda too."""
    return device.type == "cpu" or (device.type == "cuda" and not torch.version.hip)


def _address_range(nbytes: int, device: torch.device) -> AddressRange:
    if device.type == "cpu":
        return HostRange(nbytes)
    if can_fold(device):
        from index64.memory.cuda_range import CudaRange

        return CudaRange(nbytes, device)
    return PlainRange(nbytes, device)


def _fill(storage: torch.Tensor, spec: TensorSpec, layout: Layout, seed: int, poison: int) -> None:
    spans = list(layout.real)
    if layout.folded and not is_output(spec):
        spans.append((layout.folded[0][0], layout.folded[0][0] + layout.tile))
    size = spec.dtype.itemsize
    step = _FILL_BYTES if storage.is_cpu else max(spec.nbytes, 1)
    pieces = [
        (at // size, min(at + step, stop) // size)
        for start, stop in spans
        for at in range(start, stop, step)
    ]
    period = patterns.one_period(spec, seed) if isinstance(spec, Input) else None

    def fill(piece: tuple[int, int]) -> None:
        target = storage[piece[0] : piece[1]]
        if period is None:
            patterns.as_bits(target).fill_(poison)
        else:
            patterns.tile(target, period, piece[0])

    in_parallel(fill, pieces)


@contextmanager
def buffer(
    spec: TensorSpec,
    layout: Layout,
    device: torch.device,
    seed: int,
    poison: int,
    given: torch.Tensor | None = None,
) -> Iterator[Buffer]:
    memory = _address_range(spec.nbytes, device)
    try:
        for start, stop in layout.real:
            memory.back(start, stop)
        if layout.folded:
            memory.fold(layout.folded, layout.tile)
        storage = memory.bytes().view(spec.dtype) if spec.nbytes else None
        if storage is None:
            storage = torch.empty(0, dtype=spec.dtype, device=device)
        if given is not None and isinstance(spec, Input):
            storage[: spec.span] = patterns.storage_for(spec, given)[: spec.span]
        else:
            _fill(storage, spec, layout, seed, poison)
        slack = storage[spec.span :]
        patterns.as_bits(slack).fill_(poison)
        if isinstance(spec, Input) and not is_output(spec):
            memory.protect()
        if isinstance(spec, Input):
            yield Buffer(memory, patterns.shaped(storage, spec), slack)
        else:
            yield Buffer(memory, storage[: spec.numel].view(tuple(spec.shape)), slack)
    finally:
        memory.close()


@contextmanager
def buffers_for(
    specs: Mapping[str, TensorSpec],
    shard: Shard,
    device: torch.device,
    second_poison: bool = False,
    given: Mapping[str, torch.Tensor] | None = None,
) -> Iterator[dict[str, Buffer]]:
    """Gives a buffer for each tensor that a launch is given.

    `given` has values for some of the inputs.
    """
    with ExitStack() as stack:
        yield {
            name: stack.enter_context(
                buffer(
                    spec,
                    shard[name],
                    device,
                    seed,
                    patterns.poison(spec.dtype, second_poison),
                    (given or {}).get(name),
                )
            )
            for seed, (name, spec) in enumerate(specs.items())
            if not is_returned(spec)
        }
