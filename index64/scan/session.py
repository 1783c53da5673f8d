"""How a scan, and the processes that it records, find each other."""

import atexit
import hashlib
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from index64.model import activity

if TYPE_CHECKING:
    from index64.backends.recording import Recording

FOLDER, HOME = "INDEX64_RECORD", "INDEX64_RECORD_HOME"
STARTUP = Path(__file__).with_name("startup")
# In the folder, a line for each test function that is to run, that has begun, and for each test
# file that could not be collected.
PLANNED, BEGUN, UNCOLLECTED = "planned", "begun", "uncollected"
# A line for each test file that was collected, and for each test that failed or was skipped.
COLLECTED, STOPPED = "collected", "stopped"
# With a process id, it holds what is being built there.
BUILDING = "building-"
# A line for each test that was stopped for its memory.
TOO_LARGE = "too-large"
# With a process id, it holds the function that is under way there.
RUNNING = "running-"
_MOST_PROCESSES, _BYTES_FOR_EACH = 4, 3 * 2**30


def side_by_side(jobs: int) -> int:
    """Returns how many processes to give so many jobs."""
    room = psutil.virtual_memory().available // _BYTES_FOR_EACH
    return max(1, min(len(os.sched_getaffinity(0)), room, jobs, _MOST_PROCESSES))


def claim(folder: Path, function: str) -> bool:
    """Tells whether this process is the first to come to that test function."""
    try:
        (folder / hashlib.sha256(ascii(function).encode()).hexdigest()).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def settings(folder: Path, home: Path) -> dict[str, str]:
    """Returns the environment variables of a recorded run.

    A GPU is hidden, so that tests are recorded alike on any machine.
    """
    return {FOLDER: str(folder), HOME: str(home), "CUDA_VISIBLE_DEVICES": ""}


def lines_of(path: Path) -> list[str]:
    return path.read_text(errors="replace").splitlines() if path.exists() else []


def fields_of(path: Path) -> list[tuple[str, str]]:
    """Returns the file and the reason on each line."""
    return [(file, why) for file, _, why in (each.partition("\t") for each in lines_of(path))]


def append(path: Path, line: str) -> None:
    with path.open("a", errors="replace") as file:
        file.write(line + "\n")


@cache
def current() -> "Recording":
    from index64.backends.recording import Recording

    os.environ.pop("TRITON_INTERPRET", None)
    recording = Recording(Path(os.environ[FOLDER]), Path(os.environ[HOME]))
    atexit.register(recording.pause)
    building = Path(os.environ[FOLDER], f"{BUILDING}{os.getpid()}")

    def tell(what: str) -> None:
        with suppress(OSError):  # the scan may be over
            building.write_text(what, errors="replace")

    activity.listeners.append(tell)
    return recording
