"""Compares an output with its golden slab by slab, in memory that does not grow with the tensor."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import torch

from index64.engine.boxes import boxes, unravel
from index64.memory.host_range import libc
from index64.memory.layouts import Span
from index64.memory.patterns import as_bits
from index64.memory.threads import in_parallel
from index64.model.errors import Index64Error
from index64.model.operators import Box
from index64.model.verdict import Mismatch

SLAB_BYTES = 4 * 2**20

_local = threading.local()


@dataclass(frozen=True)
class Comparison:
    mismatch: Mismatch | None = None
    # Some element should hold the poison itself, so this cannot tell that it was written.
    ambiguous: bool = False


def combine(mismatches: Iterable[Mismatch | None]) -> Mismatch | None:
    found = [mismatch for mismatch in mismatches if mismatch]
    if not found:
        return None
    return replace(
        min(found, key=lambda mismatch: mismatch.position),
        count=sum(mismatch.count for mismatch in found),
        unwritten=sum(mismatch.unwritten for mismatch in found),
    )


def _start_fetch(slab: torch.Tensor) -> Callable[[], torch.Tensor]:
    """Starts a slab on its way to the CPU, so that the golden is computed meanwhile."""
    if not slab.is_cuda:
        return lambda: slab.cpu().contiguous()
    if getattr(_local, "device", None) != slab.device:
        _local.device = slab.device
        _local.stream = torch.Stream(slab.device)
        _local.pinned = torch.empty(SLAB_BYTES, dtype=torch.uint8, pin_memory=True)
    landing: torch.Tensor = _local.pinned.view(slab.dtype)[: slab.numel()].view(slab.shape)
    with _local.stream:
        landing.copy_(slab, non_blocking=True)

    def finish() -> torch.Tensor:
        _local.stream.synchronize()
        return landing

    return finish


def _as_slab(values: object, like: torch.Tensor) -> torch.Tensor:
    if not isinstance(values, torch.Tensor):
        raise Index64Error(f"the golden gave {type(values).__name__}, not a tensor")
    if values.shape != like.shape and values.numel() != 1:
        raise Index64Error(
            f"the golden gave shape {tuple(values.shape)} for a box of {tuple(like.shape)}"
        )
    values = values.detach().to("cpu", like.dtype)
    return (
        (values if values.shape == like.shape else values.reshape(()).expand(like.shape))
        .reshape(-1)
        .contiguous()
    )


def _differing(
    actual: torch.Tensor, expected: torch.Tensor, rtol: float, atol: float
) -> torch.Tensor:
    if not (rtol or atol):
        return (actual != expected) & ((actual == actual) | (expected == expected))
    wide = torch.promote_types(actual.dtype, torch.float32)
    return ~torch.isclose(actual.to(wide), expected.to(wide), rtol, atol, equal_nan=True)


def _holds(values: torch.Tensor, poison: int) -> bool:
    bits = as_bits(values)
    # The poison is near the top of its type, so the maximum nearly always settles this.
    return int(bits.amax()) >= poison and bool((bits == poison).any())


def compare(
    output: torch.Tensor,
    spans: Sequence[Span],
    golden: Callable[[Box], torch.Tensor] | None,
    poison: int | None,
    rtol: float = 0.0,
    atol: float = 0.0,
) -> Comparison:
    """Compares the elements in the spans. With no golden, it looks only for the poison."""

    def compare_slab(slab: tuple[int, Box]) -> Comparison:
        start, box = slab
        view = output[box]
        fetched = _start_fetch(view)
        expected = _as_slab(golden(box), view) if golden else None
        actual = fetched().reshape(-1)
        if expected is None:
            if poison is None or not _holds(actual, poison):
                return Comparison()
            ambiguous, wrong = True, as_bits(actual) == poison
            unwritten = wrong
        else:
            ambiguous = poison is not None and _holds(expected, poison)
            if libc.memcmp(actual.data_ptr(), expected.data_ptr(), actual.nbytes) == 0:
                return Comparison(None, ambiguous)
            unwritten = torch.zeros(len(actual), dtype=torch.bool)
            if poison is not None:
                unwritten = (as_bits(actual) == poison) & (as_bits(expected) != poison)
            wrong = _differing(actual, expected, rtol, atol)
            if not actual.is_floating_point():
                unwritten &= wrong  # within a tolerance, the poison is as good a number as any
            wrong |= unwritten
        count = int(wrong.count_nonzero())
        if not count:
            return Comparison(None, ambiguous)
        first = int(wrong.numpy().argmax())
        mismatch = Mismatch(
            count,
            int(unwritten.count_nonzero()),
            start + first,
            unravel(start + first, output.shape),
            "still poisoned" if unwritten[first] else repr(actual[first].item()),
            "written" if expected is None else repr(expected[first].item()),
        )
        return Comparison(mismatch, ambiguous)

    most = SLAB_BYTES // output.dtype.itemsize
    slabs = [slab for start, stop in spans for slab in boxes(output.shape, start, stop, most)]
    if sum(stop - start for start, stop in spans) > most:
        results = in_parallel(compare_slab, slabs)
    else:
        results = [compare_slab(slab) for slab in slabs]
    return Comparison(
        combine(result.mismatch for result in results),
        any(result.ambiguous for result in results),
    )
