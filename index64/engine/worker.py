"""The process in which cases run. It calls the functions that it is sent."""

import contextlib
import ctypes
import fcntl
import os
import pickle
import resource
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil

from index64.engine.imports import Imports, take_compiled
from index64.model import activity
from index64.model.errors import Again
from index64.model.lenience import warnings_never_raise

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_F_SETSIG = 10


def _signal_each(processes: Iterable[psutil.Process], number: int) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.send_signal(number)


def own_bytes(pid: int) -> int:
    """Returns the memory that a process holds and that no file backs, or 0 if it has ended."""
    with contextlib.suppress(psutil.Error):
        return int((memory := psutil.Process(pid).memory_info()).rss - memory.shared)
    return 0


def kill_tree(pid: int) -> None:
    """Kills a process and each of its descendants. Compilers are in process groups of their own."""
    with contextlib.suppress(psutil.Error):
        root, stopped = psutil.Process(pid), set[psutil.Process]()
        try:
            # One that still runs could start another after the list was made.
            while new := set(root.children(recursive=True)) - stopped:
                stopped |= new
                _signal_each(new, signal.SIGSTOP)
        finally:
            _signal_each([*stopped, root], signal.SIGKILL)


def _die_with_parent(lifeline: int) -> None:
    os.read(lifeline, 1)
    kill_tree(os.getpid())


def _arm(lifeline: int, armed: bool) -> None:
    """Has Linux kill this process if the lifeline closes, since a hung launch may hold the GIL."""
    with contextlib.suppress(OSError):
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, _F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC if armed else 0)


def _settle_in() -> None:
    # If memory runs out, this is the process to lose.
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # Slabs come and go by the thousand. Kept by malloc, they cost no page faults.
    with contextlib.suppress(AttributeError):
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 128 * 2**20)


def to_its_end(function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    while True:
        with contextlib.suppress(Again):
            return function(*arguments)


def main(channel: int, lifeline: int) -> None:
    os.set_inheritable(channel, False)
    watcher = threading.Thread(target=_die_with_parent, args=[lifeline], daemon=True)
    watcher.start()
    _settle_in()

    import torch

    from index64.engine import phases
    from index64.engine.outcomes import our_trouble

    torch.set_num_threads(1)
    parent, imports = Connection(channel), Imports()
    imports.watch_data_files()

    def tell(kind: str, value: object) -> None:
        if files := imports.new():
            parent.send(("imported", files))
        if kind == "result" and (sources := take_compiled()):
            parent.send(("compiled", sources))
        parent.send((kind, value))

    phases.listeners.append(lambda phase: _arm(lifeline, phase == "launch"))
    phases.listeners.append(lambda phase: tell("phase", phase))
    activity.listeners.append(lambda what: tell("doing", what))
    with contextlib.suppress(EOFError, BrokenPipeError), warnings_never_raise():
        while True:
            sys.path[:], call = parent.recv()
            try:
                result = to_its_end(*pickle.loads(call))
            except BaseException as error:  # pytest.fail and sys.exit raise no Exception
                result = our_trouble(error)
            tell("result", result)
    # A build ends with the first process that it kills, while the compilers may still be to come.
    watcher.join()
