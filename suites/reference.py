"""What the reference operators' modules share."""

from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import torch

from index64 import Kernel, Params, Size

FLOATS = (torch.float32, torch.bfloat16, torch.float16)
FLOATS_AND_BYTES = (*FLOATS, torch.uint8)
LENGTHS = (torch.int32, torch.int64)

# For a family that repeats another's boundaries on a second tensor or axis.
JUST_PAST = ("past_int32", "past_uint32", "vectors_past_uint32", "blocks_past_int32")
ROWS_JUST_PAST = (
    "last_row_starts_past_int32",
    "last_row_starts_past_uint32",
    "last_row_vectors_past_uint32",
)


def reference_kernel(name: str, file: str | None = None, gpu_only: bool = False) -> Kernel:
    source = Path(str(files("index64.kernels"))) / f"{file or name}.cu"
    return Kernel(source, f"index64::{name}<{{T}}>", gpu_only=gpu_only)


def benchmark(
    name: str, params: Mapping[str, Any], dtypes: Sequence[torch.dtype] | None = None
) -> Size:
    """With `index_bits` among its parameters, a benchmark is timed in each index width."""
    return Size(name, {**params, "index_bits": 0}, dtypes=dtypes)


def index_bits(p: Params) -> int:
    """The index width that a case forces, or 0 to let the launcher choose."""
    return int(getattr(p, "index_bits", 0))
