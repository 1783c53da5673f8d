"""What the reference operators' modules share."""

from importlib.resources import files
from pathlib import Path

import torch

from index64 import Kernel, Params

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


def index_bits(p: Params) -> int:
    """The index width that a case forces, or 0 to let the launcher choose."""
    return int(getattr(p, "index_bits", 0))
