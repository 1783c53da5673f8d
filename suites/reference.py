"""What the reference operators' modules share."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Any

import torch

from index64 import Kernel, Operator, Params, Size, Tensors, axis_sizes, matrix_sizes

INT32_MAX = 2**31 - 1
Layout = Mapping[str, Any] | None

FLOATS = (torch.float32, torch.bfloat16, torch.float16)
FLOATS_AND_BYTES = (*FLOATS, torch.uint8)
LENGTHS = (torch.int32, torch.int64)

_SECOND_AXIS = (
    "int32_max_minus_1",
    "int32_max",
    "int32_max_plus_1",
    "uint32_max",
    "uint32_max_plus_1",
    "past_uint32",
    "vectors_past_uint32",
)
_SECOND_MATRIX = ("last_row_starts_past_uint32", "rows_past_uint32", "last_row_vectors_past_uint32")
# No reference kernel gives a thread more of the output than this, unless its grid is full.
_MOST_PER_THREAD = 128


def second_axis(label: str, layout: Callable[[int], Layout]) -> list[Size]:
    """For a tensor or axis other than the main one: verified past 2^31, and probed at the rest."""
    probed = axis_sizes(label, layout, only=_SECOND_AXIS, tier="probe")
    return [*axis_sizes(label, layout, only=["past_int32"]), *probed]


def second_matrix(label: str, layout: Callable[[int, int], Layout]) -> list[Size]:
    probed = matrix_sizes(label, layout, only=_SECOND_MATRIX, tier="probe")
    return [*matrix_sizes(label, layout, only=["last_row_starts_past_int32"]), *probed]


def spread(kernel: Any, out: torch.Tensor, *arguments: Any) -> Any:
    """Calls a striding kernel and checks its grid: one that is too small is right, but crawls."""
    width = kernel(*arguments)
    for grid, block in kernel.launches:
        threads = math.prod(grid) * math.prod(block)
        enough = grid[0] == INT32_MAX or threads * _MOST_PER_THREAD >= out.numel()
        assert enough, f"a grid of {grid} is too small for {out.numel():,} elements"
    return width


def reference_kernel(name: str, file: str | None = None) -> Kernel:
    source = Path(str(files("index64.kernels"))) / f"{file or name}.cu"
    return Kernel(source, f"index64::{name}<{{T}}>")


def benchmark(
    name: str, params: Mapping[str, Any], dtypes: Sequence[torch.dtype] | None = None
) -> Size:
    """With `index_bits` among its parameters, a benchmark is timed in each index width."""
    return Size(name, {**params, "index_bits": 0}, tier="nightly", dtypes=dtypes)


def brief(params: Mapping[str, Any]) -> Size:
    """The benchmark that the host times in the quick tier, of some 2^22 elements."""
    return replace(benchmark("brief", params), tier="quick")


def index_bits(p: Params) -> int:
    """The index width that a case forces, or 0 to let the launcher choose."""
    return int(getattr(p, "index_bits", 0))


def plain(tuned: Operator) -> Operator:
    """The version to copy, with the same cases. The quick tier only probes its large sizes."""

    def launch(kernel: Any, t: Tensors, p: Params) -> Any:
        def with_no_index_width(*arguments: Any) -> None:
            kernel(*arguments[:-1])
            vars(with_no_index_width).update(launches=kernel.launches)

        return tuned.launch(with_no_index_width, t, p)

    return replace(
        tuned,
        name=f"{tuned.name}_plain",
        kernel=reference_kernel(f"plain::{tuned.name}", f"{tuned.name}_plain"),
        launch=launch,
        sizes=[
            replace(size, tier="nightly") if size.tier == "quick" else size for size in tuned.sizes
        ],
        baseline=tuned,
        benchmarks=[
            replace(size, params={k: v for k, v in size.params.items() if k != "index_bits"})
            for size in tuned.benchmarks
        ],
    )
