"""Notes each Triton launch that a test makes, and runs those that are quick."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any
from unittest.mock import patch

import numpy as np
from triton.runtime.jit import KernelInterface

from index64.backends.noting import Notebook, Unsayable, noted
from index64.backends.python.callers import Callers, callee_in
from index64.backends.triton.compiler import Launch, Session, without_a_gpu
from index64.backends.triton.target import evaluator_of
from index64.backends.triton.values import Ended
from index64.model.noted import NotedArgument, NotedCall, Use

_MOST_SECONDS, _MOST_ACCESSES = 0.5, 2**22


def _ran(launch: Launch) -> bool:
    evaluator, blocks = evaluator_of(launch, None), math.prod(launch.grid)
    evaluator.memory.limits = evaluator.memory.limits._replace(budget=_MOST_ACCESSES)
    started = time.process_time()
    with suppress(Ended, LookupError, TypeError, ValueError), np.errstate(all="ignore"):
        for block in range(blocks):
            evaluator.run(block)
            # The first block also makes what runs each operation.
            started = started if block else time.process_time()
            if (time.process_time() - started) * blocks > _MOST_SECONDS * (block + 1):
                return False
        return True
    return False


class _Launches:
    def __init__(self, notebook: Notebook, callers: Callers) -> None:
        self._notebook, self._callers = notebook, callers
        self._bare: tuple[Any, Any, Any] | None = None

    def indexed(self, kernel: Any, grid: Any) -> Callable[..., Any]:
        def launch(*args: Any, **kwargs: Any) -> Any:
            self._bare = kernel, args, kwargs
            try:
                with self._notebook.busy(), self._callers.looking_away():
                    return kernel.run(*args, grid=grid, warmup=False, **kwargs)
            finally:
                self._bare = None

        return launch

    def _bare_call(self, launch: Launch) -> Iterator[NotedCall]:
        module, name = sys.modules.get(launch.kernel.__module__), launch.kernel.__name__
        if module and self._bare and getattr(module, name, None) is self._bare[0]:
            kernel, args, kwargs = self._bare
            with suppress(Unsayable):
                placed = zip(kernel.arg_names, args, strict=False)
                arguments = [NotedArgument(key, False, noted(each)) for key, each in placed]
                arguments += [NotedArgument(key, True, noted(each)) for key, each in kwargs.items()]
                callee = callee_in(module, name, self._notebook.home)
                yield NotedCall(callee, tuple(arguments), launch.grid)

    def launched(self, launch: Launch) -> None:
        if 0 in launch.grid:
            return
        calls, in_backward = self._callers.candidates()
        calls += self._bare_call(launch)
        lines, mark = launch.accessing_lines, frozenset([str(launch.name)])
        use = Use(frozenset([launch.name]), lines, tuple(calls), in_backward)
        self._notebook.write(replace(use, launches=mark, branches=lines))
        self._notebook.is_stale = self._notebook.is_stale or not _ran(launch)


@contextmanager
def recording(notebook: Notebook, callers: Callers) -> Iterator[None]:
    launches = _Launches(notebook, callers)
    with (
        without_a_gpu(Session(launches.launched)),
        patch.object(KernelInterface, "__getitem__", lambda *given: launches.indexed(*given)),
    ):
        yield
