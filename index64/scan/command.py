"""Runs the command that is scanned. After a crash, pytest goes on with the remaining tests."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from index64.engine.worker import kill_tree
from index64.model.errors import Index64Error
from index64.reports.text import counted
from index64.scan import session

_MOST_ROUNDS = 20


def _with_our_python(command: Sequence[str]) -> list[str]:
    """index64 is installed for that one."""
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


def record(
    command: Sequence[str], folder: Path, home: Path, log: Path, tell: Callable[[str], None]
) -> int:
    """Its exit status."""
    words, started = _with_our_python(command), time.monotonic()
    for _ in range(_MOST_ROUNDS):
        with log.open("ab") as output:
            process = subprocess.Popen(
                words,
                env=_environment(folder, home),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        try:
            while process.returncode is None:
                begun = session.lines_of(folder / session.BEGUN)
                at = f"{counted(len(begun), 'test function')}, at {begun[-1]} " if begun else ""
                tell(f"recording {at}({time.monotonic() - started:.0f} s)")
                with suppress(subprocess.TimeoutExpired):
                    process.wait(1)
        except BaseException:
            kill_tree(process.pid)
            raise
        if not (unfinished := list(folder.glob(f"{session.RUNNING}*"))):
            break
        for each in unfinished:
            each.unlink()
        shutil.copy(folder / session.BEGUN, folder / session.LEFT_OUT)
    return process.returncode
