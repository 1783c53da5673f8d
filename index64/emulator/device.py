"""The one GPU that the host pretends to be, for CUDA, for Triton and for torch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

GRID_LIMITS = (2**31 - 1, 65535, 65535)
BLOCK_LIMITS = (1024, 1024, 64)


@dataclass(frozen=True)
class Properties:
    """Its fields have the names that `torch.cuda.get_device_properties` gives them."""

    name: str = "NVIDIA index64 host"
    # The first capability that has float8, and the last before descriptors become hardware.
    major: int = 8
    minor: int = 9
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

    @property
    def capability(self) -> int:
        return 10 * self.major + self.minor


GPU = Properties()


def compiler_flags() -> list[str]:
    """Returns the macros by which C++ knows the GPU, such as INDEX64_GPU_WARP_SIZE."""
    values = {**vars(GPU), "name": f'"{GPU.name}"', "arch": 10 * GPU.capability}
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
