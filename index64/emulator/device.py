"""The one GPU that the host pretends to be, for CUDA, for Triton and for torch."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar
from uuid import UUID

GRID_LIMITS = (2**31 - 1, 65535, 65535)
BLOCK_LIMITS = (1024, 1024, 64)


@dataclass(frozen=True)
class Properties:
    """Describes the GPU, in the names that `torch.cuda.get_device_properties` uses."""

    name: str = "NVIDIA index64 host"
    # The first capability that has float8, and the last before descriptors become hardware.
    capability: int = 89
    multi_processor_count: int = 132
    total_memory: int = 80 * 2**30
    warp_size: int = 32
    regs_per_multiprocessor: int = 2**16
    max_threads_per_block: int = 1024
    max_threads_per_multi_processor: int = 2048
    shared_memory_per_block: int = 48 * 2**10
    shared_memory_per_block_optin: int = 227 * 2**10
    shared_memory_per_multiprocessor: int = 228 * 2**10
    L2_cache_size: int = 50 * 2**20
    uuid: ClassVar[UUID] = UUID(int=64)
    gcnArchName: ClassVar[str] = name

    @property
    def major(self) -> int:
        return asked_capability() // 10

    @property
    def minor(self) -> int:
        return asked_capability() % 10


GPU = Properties()
# What code that tells architectures apart is checked as, besides the usual one.
ARCHITECTURES = (80, 90, 100)


class _Process:
    """Code may remember its GPU from its import on, so a process keeps one architecture."""

    capability = GPU.capability
    # Each test that code has made of the capability. None stands for one that is not known.
    thresholds: ClassVar[set[int | None]] = set()


def pretend(capability: int) -> None:
    _Process.capability = capability


def pretended_capability() -> int:
    return _Process.capability


def asked_capability(thresholds: Iterable[int | None] = (None,)) -> int:
    """Returns the capability to the code under test, which compares it with these."""
    _Process.thresholds.update(thresholds)
    return _Process.capability


def told_apart() -> list[int]:
    """Returns the other architectures that what has run in this process may tell from its own."""
    if None in _Process.thresholds:
        return list(ARCHITECTURES)
    limits = [each for each in _Process.thresholds if each]
    by_outcomes: dict[object, int] = {}
    for each in (_Process.capability, *ARCHITECTURES):
        by_outcomes.setdefault(tuple(each >= limit for limit in limits), each)
    return list(by_outcomes.values())[1:]


def compiler_flags(capability: int = GPU.capability) -> list[str]:
    """Returns the macros by which C++ knows the GPU, such as INDEX64_GPU_WARP_SIZE."""
    values = {**vars(GPU), "name": f'"{GPU.name}"', "capability": capability}
    values |= {"arch": 10 * capability, "major": capability // 10, "minor": capability % 10}
    for part, limits in (("grid", GRID_LIMITS), ("block", BLOCK_LIMITS)):
        values |= {f"{part}_{axis}": most for axis, most in zip("xyz", limits, strict=True)}
    return [f"-DINDEX64_GPU_{name.upper()}={value}" for name, value in values.items()]


def broken_limit(grid: Sequence[int], block: Sequence[int]) -> str | None:
    """Returns the limit that a launch of this shape passes, if it passes one."""
    for part, sizes, limits in (("grid", grid, GRID_LIMITS), ("block", block, BLOCK_LIMITS)):
        for axis, size, limit in zip("xyz", sizes, limits, strict=True):
            if not 1 <= size <= limit:
                return f"{part}.{axis} must be from 1 to {limit:,}"
    if math.prod(block) > GPU.max_threads_per_block:
        return f"a block holds at most {GPU.max_threads_per_block:,} threads"
    return None
