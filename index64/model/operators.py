"""An operator: its tensors, its launch, its golden and its sizes."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch

from index64.model.errors import Index64Error
from index64.model.sizes import Size
from index64.model.space import SizeSpace
from index64.model.tensors import TensorSpec

# A case's dtype and the parameters of its size, as attributes: p.dtype, p.rows.
Params = SimpleNamespace
# A case's tensors by name: t.x, t.out.
Tensors = SimpleNamespace
# One slice per dimension of an output, each with its start and stop set.
Box = tuple[slice, ...]
Golden = Callable[[Tensors, Params, Box], torch.Tensor]

MODES = ("full", "sharded", "probe")


@dataclass(frozen=True)
class Kernel:
    """A function in a CUDA file. `{T}` in its name stands for the C++ type of the case's dtype.

    Relative paths start at the Python file that makes the Kernel. A `__global__` function is
    called with `grid=` and `block=`.
    """

    source: str | Path
    function: str
    _: KW_ONLY
    include_dirs: Sequence[str | Path] = ()
    defines: Sequence[str] = ()
    gpu_only: bool = False
    # Further files, which are compiled apart and linked with it.
    other_sources: Sequence[str | Path] = ()

    def __post_init__(self) -> None:
        caller = inspect.currentframe()
        for _ in ("__post_init__", "__init__"):
            caller = caller.f_back if caller else None
        home = Path(caller.f_globals.get("__file__", "here") if caller else "here").parent
        folders = tuple((home / folder).resolve() for folder in self.include_dirs)
        object.__setattr__(self, "source", (home / self.source).resolve())
        object.__setattr__(self, "include_dirs", folders)
        others = tuple((home / file).resolve() for file in self.other_sources)
        object.__setattr__(self, "other_sources", others)
        object.__setattr__(self, "defines", tuple(self.defines))


@dataclass(frozen=True, eq=False)
class Operator:
    """Everything that index64 needs to check one operator. pytest collects it from a test file."""

    name: str
    _: KW_ONLY
    # A function in a CUDA file, or any Python callable on tensors.
    kernel: Kernel | Callable[..., Any]
    tensors: Callable[[Params], Mapping[str, TensorSpec]]
    # launch(kernel, t, p). It returns the outputs that are declared `returned`, in order.
    launch: Callable[[Any, Tensors, Params], Any]
    # golden(t, p, box) is the expected output[box], on the CPU; one per name for several outputs.
    golden: Golden | Mapping[str, Golden] | None
    sizes: Sequence[Size]
    dtypes: Sequence[torch.dtype] = (torch.float32,)
    # Leave out "sharded" if the kernel reads parts of its output other than what it writes.
    modes: Sequence[str] = MODES
    rtol: float = 0.0
    atol: float = 0.0
    # Bytes that the launch allocates besides its declared tensors. It runs in the worker.
    temporaries: Callable[[Params, torch.device], int] | None = None
    # script(p, device, output, index) is a stand-alone program that shows a failure. The last
    # two are None where no wrong element is known, as after a crash.
    script: Callable[[Params, str, str | None, tuple[int, ...] | None], str] | None = None
    # baseline(t, p) does the same work in another way, for `index64 bench` to time beside it.
    baseline: "Operator | Callable[[Tensors, Params], Any] | None" = None
    # The sizes that `index64 bench` times.
    benchmarks: Sequence[Size] = ()
    # Of a described call: the sizes among which index64 aims, and the architectures it was given.
    space: SizeSpace | None = None
    architectures: Sequence[int] = ()

    def __post_init__(self) -> None:
        if not (isinstance(self.kernel, Kernel) or callable(self.kernel)):
            raise Index64Error(f"{self.name}: kernel must be a Kernel(file, function) or callable")
        for field, kind in (("sizes", Size), ("benchmarks", Size), ("dtypes", torch.dtype)):
            values = getattr(self, field)
            if not isinstance(values, Sequence) or not all(isinstance(v, kind) for v in values):
                raise Index64Error(f"{self.name}: {field} must be a flat list of {kind.__name__}")
        if not (self.rtol >= 0 and self.atol >= 0):
            raise Index64Error(f"{self.name}: rtol and atol must be 0 or more")
        if unknown := set(self.modes) - set(MODES):
            raise Index64Error(f"{self.name}: no mode is called {sorted(unknown)}; use {MODES}")
        if not self.sizes or not self.dtypes:
            raise Index64Error(f"{self.name}: an operator needs at least one size and one dtype")
        names = [(size.name, size.dtypes) for size in self.sizes]
        if repeated := sorted({name[0] for name in names if names.count(name) > 1}):
            raise Index64Error(f"{self.name}: more than one size is called {repeated[0]}")
