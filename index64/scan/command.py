"""Runs the command that is scanned. After a crash, pytest goes on with the remaining tests."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from index64.describe.project_folder import home_of
from index64.engine.worker import kill_tree, own_bytes
from index64.model.errors import Index64Error
from index64.model.lifetime import end_with_parent
from index64.scan import session

_MOST_CRASHES, _FUNCTIONS_FOR_A_RUN = 20, 20


def _with_our_python(command: Sequence[str]) -> list[str]:
    """Returns the command with our own Python, for which index64 is installed."""
    program, *rest = command or ["pytest"]
    if program in ("pytest", "py.test"):
        return [sys.executable, "-m", "pytest", *rest]
    if program in ("python", "python3"):
        return [sys.executable, *rest]
    if program.endswith(".py"):
        return [sys.executable, program, *rest]
    if not shutil.which(program):
        raise Index64Error(f"there is no program {program!r} to run")
    return list(command)


def _environment(folder: Path, home: Path) -> dict[str, str]:
    def before(name: str, ours: str, between: str) -> str:
        return between.join(filter(None, [ours, os.environ.get(name)]))

    return {
        **os.environ,
        **session.settings(folder, home),
        "PYTHONPATH": before("PYTHONPATH", str(session.STARTUP), os.pathsep),
        "PYTEST_PLUGINS": before("PYTEST_PLUGINS", "index64.plugin", ","),
    }


def _progress(folder: Path, seconds: float) -> str:
    planned, begun = (session.lines_of(folder / e) for e in (session.PLANNED, session.BEGUN))
    at = f"{begun[-1]}, {len(begun):,} of {len(set(planned)):,} " if begun else ""
    builds = (session.lines_of(each) for each in sorted(folder.glob(f"{session.BUILDING}*")))
    building = "".join(f"while {each[0]} " for each in builds if each)
    return f"recording {at}{building}({seconds:.0f} s)"


def _held(pid: int) -> int:
    """Returns the memory that a process and its descendants hold, and that no file backs."""
    with suppress(psutil.Error):
        family = [root := psutil.Process(pid), *root.children(recursive=True)]
        return sum(own_bytes(each.pid) for each in family)
    return 0


def _keep_within(most_bytes: int, pids: Sequence[int], folder: Path) -> None:
    """Ends the largest run if all together pass the limit, since tests for a GPU may fill
    the host.
    """
    if sum((held := {pid: _held(pid) for pid in pids}).values()) > most_bytes:
        pid = max(held, key=held.__getitem__)
        kill_tree(pid)
        test = session.lines_of(folder / f"{session.RUNNING}{pid}")
        session.append(folder / session.TOO_LARGE, test[0] if test else "the command")


def record(
    command: Sequence[str], folder: Path, log: Path, memory: int | None, tell: Callable[[str], None]
) -> int:
    """Runs the command, and returns its exit status.

    Many tests are shared between several runs of it.
    """
    words, started = _with_our_python(command), time.monotonic()

    def start() -> "subprocess.Popen[bytes]":
        with log.open("ab") as output:
            streams: dict[str, Any] = {"stdout": output, "stderr": output}
            environment = _environment(folder, home_of(Path.cwd()))
            streams |= {"stdin": subprocess.DEVNULL, "preexec_fn": end_with_parent}
            return subprocess.Popen(words, env=environment, **streams)

    most_bytes = memory or psutil.virtual_memory().available * 2 // 3
    runs, crashes = [start()], 0
    try:
        while running := [each for each in runs if each.returncode is None]:
            tell(_progress(folder, time.monotonic() - started))
            with suppress(subprocess.TimeoutExpired):
                running[0].wait(0.25)
            _keep_within(most_bytes, [each.pid for each in running], folder)
            for each in running:
                has_ended = each.poll() is not None
                if has_ended and (folder / f"{session.RUNNING}{each.pid}").exists():
                    crashes += 1
                    runs += [start()] if crashes <= _MOST_CRASHES else []
            shares = len(set(session.lines_of(folder / session.PLANNED))) // _FUNCTIONS_FOR_A_RUN
            if "pytest" in words[:3] and len(runs) - crashes < session.side_by_side(shares):
                runs.append(start())
    except BaseException:
        for each in (each for each in runs if each.poll() is None):
            kill_tree(each.pid)
        raise
    return runs[0].returncode
