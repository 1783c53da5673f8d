"""Keeps a report's folder to one run at a time, and away from files that are not ours."""

import fcntl
import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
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
    """Locks the folder until `release` or this process's end.

    It returns False if it had it already.
    """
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


def clear(folder: Path, but: Collection[str] = ()) -> None:
    """Removes an earlier run's files. That needs no room, so none outlives a full disk."""
    for name in (each for each in _MARKS if each not in (RECORDING_LOG, *but)):
        with explained("remove", folder / name):
            (folder / name).unlink(missing_ok=True)


def is_taken(folder: Path) -> bool:
    """Tells whether this process has the folder."""
    return folder.resolve() in _locks


def release(folder: Path) -> None:
    with suppress(KeyError):
        os.close(_locks.pop(folder.resolve()))


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    """Keeps other runs from changing a file. It may not exist yet, so this locks its folder."""
    folder = path.resolve().parent
    with explained("open", folder):
        lock = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # some network file systems lock no folder
            if not is_taken(folder):
                fcntl.flock(lock, fcntl.LOCK_EX)
        yield
    finally:
        os.close(lock)


def _leave_to_parent() -> None:
    while _locks:
        os.close(_locks.popitem()[1])


os.register_at_fork(after_in_child=_leave_to_parent)
