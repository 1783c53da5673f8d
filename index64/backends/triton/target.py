"""A Python function that launches Triton kernels, or a bare kernel, on the host."""

import math
import sys
import traceback
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from types import FrameType
from typing import Any

import torch
import triton
from triton.runtime.jit import KernelInterface

from index64.backends.cuda.binding import function as cuda
from index64.backends.ptxas import most_by_kernel
from index64.backends.python import chunk_loops
from index64.backends.python.called import Called
from index64.backends.python.pretended_gpu import pretended_gpu
from index64.backends.python.reach import compared_constants
from index64.backends.python.watched_memory import WatchedMemory
from index64.backends.target import RecordsLaunches, Registers, Target
from index64.backends.triton import narrowing
from index64.backends.triton.compiler import (
    IS_ROCM,
    Session,
    forget_old_builds,
    last_probes_builds,
    without_a_gpu,
)
from index64.backends.triton.launch import Launch
from index64.backends.triton.registers import registers_of
from index64.emulator.build import toolchain
from index64.emulator.library import load_runtime
from index64.emulator.pausing import pausing
from index64.emulator.regions import runtime
from index64.emulator.tracer import HostTracer
from index64.model.activity import files_read
from index64.model.errors import Again, DeviceFault, Index64Error, InvalidLaunch, Unsupported
from index64.model.mutants import Mutant
from index64.model.noted import KernelName
from index64.model.tensors import holds_floats
from index64.probe.options import TraceOptions
from index64.probe.tracer import Kind, OnLaunch

# A loop in Python that carries a value along cannot be jumped over, though its launches can.
_MOST_PROBED_LAUNCHES = 2**13
_OURS = str(Path(__file__).parents[2])


class _Kernel(RecordsLaunches):
    """Wraps the function for an operator's `launch`, which calls it or indexes it with a grid."""

    def __init__(self, function: Any) -> None:
        self.launches: list[cuda.Launch] = []
        self.coverage: set[str] = set()
        # For each kernel, the most operations that one of its builds has.
        self.lengths: dict[KernelName, int] = {}
        self.session = Session(self._launched)
        self._function = function
        # It is set under a probe.
        self.loops: chunk_loops.Sampled | None = None

    def _launched(self, launch: Launch) -> None:
        if 0 in launch.grid:
            return  # as Triton does
        if len(self.launches) >= _MOST_PROBED_LAUNCHES and runtime().index64_probe_is_active():
            why = f"cannot be probed: it makes more than {_MOST_PROBED_LAUNCHES:,} launches"
            raise Unsupported(why, _users_line())
        is_long = self.loops and (len(self.launches) + 1) % self.loops.most_iterations == 0
        if is_long and chunk_loops.take_over(_users_frames()):
            raise Again
        self.launches.append(cuda.Launch(launch.grid, (1, 1, 1)))
        files_read.update(launch.build.sources)
        name, length = launch.build.name, len(launch.build.operations)
        self.lengths[name] = max(length, self.lengths.get(name, 0))
        self.coverage |= {str(launch.build.name), *launch.build.indexing_lines}
        if limit := self.launches[-1].broken_limit() or _dropped(launch.grid):
            raise InvalidLaunch(f"invalid launch of grid {launch.grid}: {limit}", _users_line())
        try:
            ending = launch.run()
        except (LookupError, TypeError, ValueError) as error:
            # It must not pass for the function's own refusal of a size.
            raise Index64Error(f"index64 cannot lower this kernel: {error!r}") from error
        if ending and ending.kind == Kind.UNSUPPORTED:
            raise Unsupported(ending.message, ending.location)
        if ending:
            what = ending.message or "illegal address"
            raise DeviceFault(f"{Path(ending.location or '').name}: {what}", ending.location)

    def _call(self, grid: Any, *args: Any, **kwargs: Any) -> Any:
        self.launches = []
        with (
            chunk_loops.sampling(self.loops),
            narrowing.applied(self._function, self.session) as function,
            without_a_gpu(self.session),
            pretended_gpu() as gpu,
            WatchedMemory(gpu),
        ):
            return (function if grid is None else function[grid])(*args, **kwargs)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._call(None, *args, **kwargs)

    def __getitem__(self, grid: Any) -> Callable[..., Any]:
        return lambda *args, **kwargs: self._call(grid, *args, **kwargs)


def _users_frames() -> Iterator[FrameType]:
    for frame, _ in traceback.walk_stack(sys._getframe()):
        file = frame.f_code.co_filename
        if file.startswith(f"{_OURS}/engine/"):
            return  # what called the engine is the command, and none of the user's code
        # A project's own autotuner is no more the place of a launch than Triton's is.
        is_wrapper = isinstance(frame.f_locals.get("self"), KernelInterface)
        if not (is_wrapper or "/triton/runtime/" in file or file.startswith(_OURS)):
            yield frame


def _users_line() -> str | None:
    return next((f"{e.f_code.co_filename}:{e.f_lineno}" for e in _users_frames()), None)


def _dropped(grid: tuple[int, int, int]) -> str | None:
    """Returns why Triton would silently launch nothing for this grid, or None.

    Triton's launcher multiplies the grid's sizes in C ints, and skips what then seems empty.
    """
    wrapped = (math.prod(grid) + 2**31) % 2**32 - 2**31
    if wrapped > 0 or (IS_ROCM and wrapped):
        return None
    return f"its {math.prod(grid):,} programs overflow an int, so Triton silently launches none"


def _type_name(bits: int, is_unsigned: bool) -> str:
    return f"{'u' if is_unsigned else ''}int{bits}"


class TritonTracer(HostTracer):
    """Probes a Python function, which may have several ways to launch."""

    def __init__(self, function: Any) -> None:
        super().__init__(_Kernel(function), _type_name)
        # A backward pass often reuses its inputs for their gradients.
        self._writes_floats = isinstance(function, Called) and function.backward

    @contextmanager
    def watching(self, on_launch: OnLaunch, options: TraceOptions) -> Iterator[None]:
        self.kernel.session.configuration = options.variant
        # Counts of launches go by a program's address, so a run that has them needs the same ones.
        if not options.launches_are_counted:
            forget_old_builds()
        self.kernel.loops = chunk_loops.Sampled(
            options.most_launches, lambda: len(self.kernel.launches), lambda: on_launch((), 0)
        )
        with super().watching(on_launch, options), WatchedMemory.outlived():
            yield

    def allocate(self, nbytes: int, period: torch.Tensor, writable: bool) -> torch.Tensor:
        writable |= self._writes_floats and holds_floats(period.dtype)
        return super().allocate(nbytes, period, writable)

    def compiled_operations(self) -> int:
        return sum(self.kernel.lengths.values())

    def coverage(self) -> set[str]:
        return set(self.kernel.coverage)

    def variants(self) -> tuple[int, str]:
        session = self.kernel.session
        return session.configurations, "; ".join(dict.fromkeys(session.chosen))


class TritonOnHost(Target):
    cpu_name, traceable, pauses = "host", True, True
    compiles_on_launch = True
    missing_tool = staticmethod(toolchain.host_problem)

    def __init__(self, function: Any) -> None:
        self._function = function

    def load(self, dtype: torch.dtype) -> Callable[..., Any]:
        load_runtime()
        return _Kernel(self._function)

    def assumed(self) -> Mapping[str, Any]:
        return {"triton": triton.__version__}

    def compared_constants(self) -> Sequence[int]:
        return compared_constants(self._function)

    def tracer(self, dtype: torch.dtype) -> TritonTracer:
        return TritonTracer(self._function)

    def pausing(self, pauses: int, goes_on: Callable[[], bool]) -> AbstractContextManager[None]:
        return pausing(pauses, goes_on)

    def registers(self, files: Collection[Path], known: Collection[str]) -> Mapping[str, Registers]:
        new = (each for each in last_probes_builds() if each.name.name not in known)
        own = (each for each in new if set(map(Path, each.sources)).intersection(files))
        return most_by_kernel((e.name.name, used) for e in own if (used := registers_of(e)))

    def mutants(self) -> Iterable[Mutant]:
        return narrowing.mutants_of(self._function)

    def mutated(self, mutant: Mutant) -> Any:
        return narrowing.Narrowed(mutant)
