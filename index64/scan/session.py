"""How a scan, and the processes that it records, find each other."""

import atexit
import os
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from index64.backends.recording import Recording

FOLDER, HOME = "INDEX64_RECORD", "INDEX64_RECORD_HOME"
STARTUP = Path(__file__).with_name("startup")
# In the folder: the test functions that have begun, those that a next round leaves out, and the
# test files that could not be collected.
BEGUN, LEFT_OUT, UNCOLLECTED = "begun", "left-out", "uncollected"
RUNNING = "running-"


def settings(folder: Path, home: Path) -> dict[str, str]:
    """A GPU is hidden, so that tests are recorded alike on any machine."""
    return {FOLDER: str(folder), HOME: str(home), "CUDA_VISIBLE_DEVICES": ""}


def lines_of(path: Path) -> list[str]:
    return path.read_text(errors="replace").splitlines() if path.exists() else []


def append(path: Path, line: str) -> None:
    with path.open("a", errors="replace") as file:
        file.write(line + "\n")


@cache
def current() -> "Recording":
    from index64.backends.recording import Recording

    os.environ.pop("TRITON_INTERPRET", None)
    recording = Recording(Path(os.environ[FOLDER]), Path(os.environ[HOME]))
    atexit.register(recording.pause)
    return recording
