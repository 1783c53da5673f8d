"""Keeps a report's folder to one run at a time, and away from files that are not ours."""

import fcntl
import os
import re
from contextlib import suppress
from pathlib import Path

from index64.model.errors import Index64Error
from index64.reports.files import explained

REPORT, JOURNAL = "report.json", "journal.jsonl"
REGRESSIONS, RECORDING_LOG = "index64_regressions.py", "recording.log"
_OUR_JSON = rb'"format":\s*\d+,\s*"run"|"max_offset":'
# What each has near its start when index64, of any release, wrote it.
_MARKS = {
    REPORT: _OUR_JSON,
    JOURNAL: _OUR_JSON,
    "junit.xml": rb'<testsuite name="index64"',
    "summary.md": rb"\A## index64: ",
    "index.html": rb"<title>index64: ",
    "findings.sarif": rb'"name": "index64"',
    REGRESSIONS: rb"Regression tests that index64 wrote",
    RECORDING_LOG: rb"\Aindex64 scan: ",
}
_HEAD_BYTES = 2**14
_locks: dict[Path, int] = {}


class Busy(Index64Error):
    """Another run is writing to the folder."""


def _is_foreign(path: Path) -> bool:
    if not path.is_file():
        return False
    with explained("read", path), path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    return bool(head) and not re.search(_MARKS[path.name], head)


def take(folder: Path) -> bool:
    """Until `release`, or this process ends. False if it has the folder already."""
    with explained("make the report folder", folder):
        folder.mkdir(parents=True, exist_ok=True)
        if is_taken(folder):
            return False
        lock = os.open(folder, os.O_RDONLY)
    _locks[folder.resolve()] = lock
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Busy(
                f"another run is writing to {folder}: give --report another folder"
            ) from None
        except OSError:
            pass  # some network file systems lock no folder
        if foreign := [name for name in _MARKS if _is_foreign(folder / name)]:
            raise Index64Error(
                f"index64 did not write {', '.join(foreign)} in {folder}, and will not replace "
                "what is not its own: give --report another folder"
            )
    except Index64Error:
        release(folder)
        raise
    return True


def is_taken(folder: Path) -> bool:
    """By this process."""
    return folder.resolve() in _locks


def release(folder: Path) -> None:
    with suppress(KeyError):
        os.close(_locks.pop(folder.resolve()))


def _leave_to_parent() -> None:
    while _locks:
        os.close(_locks.popitem()[1])


os.register_at_fork(after_in_child=_leave_to_parent)
