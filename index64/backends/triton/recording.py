"""Notes each Triton launch that a test makes, and runs those that are quick."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any
from unittest.mock import patch

from triton.runtime.jit import KernelInterface

from index64.backends.noting import Notebook, Unsayable, noted
from index64.backends.python.callers import Callers, callee_in
from index64.backends.triton.compiler import Session, without_a_gpu
from index64.backends.triton.launch import Launch
from index64.emulator.device import broken_limit
from index64.emulator.pausing import deadline
from index64.model.noted import NotedArgument, NotedCall, Use

_MOST_SECONDS, _MOST_ACCESSES = 0.5, 2**24


def _ran(launch: Launch) -> bool:
    if broken_limit(launch.grid, (1, 1, 1)):
        return False
    with suppress(LookupError, TypeError, ValueError), deadline(_MOST_SECONDS) as was_late:
        return not (launch.run(_MOST_ACCESSES) or was_late())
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
        module, name = sys.modules.get(launch.build.kernel.__module__), launch.build.kernel.__name__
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
        lines, mark = launch.build.indexing_lines, frozenset([str(launch.build.name)])
        use = Use(frozenset([launch.build.name]), lines, tuple(calls), in_backward)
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
