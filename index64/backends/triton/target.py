"""A Python function that launches Triton kernels, or a bare kernel, on the host."""

import ctypes
import math
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from triton.runtime.jit import KernelInterface

from index64.backends.cuda.binding import function as cuda
from index64.backends.python.pretended_gpu import pretended_gpu
from index64.backends.python.watched_memory import WatchedMemory
from index64.backends.target import Target
from index64.backends.triton import narrowing
from index64.backends.triton.compiler import Launch, Session, without_a_gpu
from index64.backends.triton.evaluator import Evaluator
from index64.backends.triton.memory import Memory, Tally, runtime
from index64.backends.triton.values import Ended, Losses
from index64.emulator.build import toolchain
from index64.emulator.tracer import HostTracer, RawLimits
from index64.model.errors import DeviceFault, Index64Error, InvalidLaunch, Unsupported
from index64.model.mutants import Mutant
from index64.probe.tracer import Event, Harvest, Kind, Limits, Manner, OnLaunch

# In the accesses by which a probe measures work: some seconds.
_MOST_WORK = 100_000_000
_OURS = str(Path(__file__).parents[2])


class _Kernel:
    """What an operator's `launch` is given. It is called, or indexed with a grid."""

    def __init__(self, function: Any, run: Callable[[Launch], None]) -> None:
        self.launches: list[cuda.Launch] = []
        self.coverage: set[str] = set()
        self.session = Session(self._launched)
        self._function, self._run = function, run

    def _launched(self, launch: Launch) -> None:
        if 0 in launch.grid:
            return  # as Triton does
        self.launches.append(cuda.Launch(launch.grid, (1, 1, 1)))
        self.coverage |= {str(launch.name), *launch.accessing_lines}
        if limit := self.launches[-1].broken_limit():
            raise InvalidLaunch(f"invalid launch of grid {launch.grid}: {limit}", _users_line())
        try:
            with np.errstate(all="ignore"):
                self._run(launch)
        except (LookupError, TypeError, ValueError) as error:
            # It must not pass for the function's own refusal of a size.
            raise Index64Error(f"index64 cannot evaluate this kernel: {error!r}") from error

    def _call(self, grid: Any, *args: Any, **kwargs: Any) -> Any:
        self.launches = []
        with (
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


def _users_line() -> str | None:
    for frame, line in traceback.walk_stack(None):
        file = frame.f_code.co_filename
        # A project's own autotuner is no more the place of a launch than Triton's is.
        is_wrapper = isinstance(frame.f_locals.get("self"), KernelInterface)
        if not (is_wrapper or "/triton/runtime/" in file or file.startswith(_OURS)):
            return f"{file}:{line}"
    return None


def evaluator_of(launch: Launch, manner: Manner | None) -> Evaluator:
    names = {each.name for function in launch.functions.values() for each in function.within()}
    losses = Losses(manner)
    memory = Memory(launch.tensors, losses, anywhere="tt.int_to_ptr" in names)
    return Evaluator(launch.functions, launch.arguments, launch.grid, memory, losses)


def _run_whole(launch: Launch) -> None:
    evaluator, blocks = evaluator_of(launch, None), math.prod(launch.grid)
    evaluator.memory.limits = evaluator.memory.limits._replace(budget=_MOST_WORK)
    try:
        for block in range(blocks):
            evaluator.run(block)
            if block == 1 and evaluator.memory.tally.accesses * blocks > 4 * _MOST_WORK:
                raise Ended(Kind.OVER_BUDGET)
    except Ended as ending:
        if ending.kind in (Kind.OVER_BUDGET, Kind.UNSUPPORTED):
            why = ending.text or "a whole launch of Triton at this size needs a GPU"
            raise Unsupported(why, ending.location or None) from None
        what = "a loop never ends" if ending.kind == Kind.ENDLESS_LOOP else "illegal address"
        raise DeviceFault(f"{Path(ending.location).name}: {ending.text or what}") from None


class TritonTracer(HostTracer):
    """The host runtime keeps the memory and records its use. Programs run here."""

    def __init__(self, function: Any) -> None:
        self.kernel: _Kernel = _Kernel(function, self._launched)
        super().__init__(self.kernel)
        # A backward pass often reuses its inputs for their gradients.
        self._writes_floats = getattr(function, "backward", None) is True
        self._evaluator: Evaluator | None = None

    @contextmanager
    def watching(self, on_launch: OnLaunch, manner: Manner) -> Iterator[None]:
        self._on_launch, self._manner = on_launch, manner
        self.kernel.session.configuration = manner.variant
        self._ending: Ended | None = None
        with super().watching(on_launch, manner), WatchedMemory.outlived():
            yield

    def allocate(self, nbytes: int, period: torch.Tensor, writable: bool) -> torch.Tensor:
        writable |= self._writes_floats and period.is_floating_point()
        return super().allocate(nbytes, period, writable)

    def coverage(self) -> set[str]:
        return self.kernel.coverage

    def variants(self) -> tuple[int, str]:
        session = self.kernel.session
        return session.configurations, "; ".join(dict.fromkeys(session.chosen))

    def _launched(self, launch: Launch) -> None:
        self._evaluator = evaluator_of(launch, self._manner)
        self._on_launch(launch.grid, 1)

    def run(self, first: int, count: int, thread: int, limits: Limits) -> None:
        assert self._evaluator
        self._evaluator.memory.limits = limits
        for block in range(first, first + count):
            runtime().index64_lanes_enter(block, ctypes.byref(RawLimits(*limits)))
            try:
                self._evaluator.run(block)
            except Ended as ending:
                self._ending = ending
                return
            finally:
                runtime().index64_lanes_leave()

    def harvest(self) -> Harvest:
        harvest, evaluator, ending = super().harvest(), self._evaluator, self._ending
        if not evaluator:
            return harvest
        losses, tally, events = evaluator.losses, evaluator.memory.tally, list(harvest.events)
        if ending and ending.kind is not None:
            events.append(Event(ending.kind, losses.block, text=ending.text))
        if ending:
            events[-1] = replace(events[-1], location=ending.location or None)
        events[:0] = losses.events
        losses.events, evaluator.memory.tally, self._ending = [], Tally(), None
        return replace(harvest, events=events, **vars(tally))


class TritonOnHost(Target):
    cpu_name, traceable = "host", True
    # Each program takes a tenth of a millisecond or more.
    largest_whole = 2**24
    missing_tool = staticmethod(toolchain.host_problem)

    def __init__(self, function: Any) -> None:
        self._function = function

    def load(self, dtype: torch.dtype) -> Callable[..., Any]:
        runtime()
        return _Kernel(self._function, _run_whole)

    def tracer(self, dtype: torch.dtype) -> TritonTracer:
        return TritonTracer(self._function)

    def mutants(self) -> Iterable[Mutant]:
        return narrowing.mutants_of(self._function)

    def mutated(self, mutant: Mutant) -> Any:
        return narrowing.Narrowed(mutant)
