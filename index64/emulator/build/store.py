"""The folder of builds, which is kept under a size by dropping the least recently used.

An entry's time is that of its last use. Each process that uses any holds a lock on a file of its
own, and what was used since the oldest of those began is never dropped. The compiler driver comes
here too, so this imports no package.
"""

import fcntl
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from index64.model.errors import Index64Error
from index64.model.units import parse_size

_ENTRY = re.compile(r".*-[0-9a-f]{24}")
_USERS = "index64-users"


class Entry(NamedTuple):
    used: float
    nbytes: int
    path: Path


def cache_folder() -> Path:
    if chosen := os.environ.get("INDEX64_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "index64"


def limit() -> int:
    try:
        return parse_size(os.environ.get("INDEX64_CACHE_LIMIT") or "10GiB")
    except Index64Error as error:
        raise Index64Error(f"INDEX64_CACHE_LIMIT is wrong: {error}") from None


@contextmanager
def _gate(folder: Path) -> Iterator[None]:
    (folder / _USERS).mkdir(parents=True, exist_ok=True)
    with (folder / _USERS / "gate").open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@cache
def _sign_in(folder: Path, pid: int) -> None:
    list(_users_since(folder))
    held = os.open(folder / _USERS / f"user-{uuid.uuid4().hex}", os.O_WRONLY | os.O_CREAT, 0o644)
    fcntl.flock(held, fcntl.LOCK_EX)


def _users_since(folder: Path) -> Iterator[float]:
    """Yields when each living run began to use the cache, and removes the files of the others."""
    for path in (folder / _USERS).glob("user-*"):
        with suppress(FileNotFoundError), path.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                yield os.fstat(file.fileno()).st_mtime
            else:
                path.unlink()


def use(entry: Path) -> None:
    """Keeps it, made already or not, while this process lives."""
    # Nothing can be dropped from a cache that cannot be written.
    with suppress(OSError), _gate(entry.parent):
        _sign_in(entry.parent, os.getpid())
        os.utime(entry)


def entries() -> list[Entry]:
    """Returns the cached builds, the least recently used first."""
    found = []
    for path in (each for each in cache_folder().glob("*") if _ENTRY.fullmatch(each.name)):
        with suppress(OSError):
            nbytes = sum(each.lstat().st_size for each in path.rglob("*"))
            found.append(Entry(path.stat().st_mtime, nbytes, path))
    return sorted(found)


def shrink_to(most_bytes: int) -> None:
    found = entries()
    if (excess := sum(each.nbytes for each in found) - most_bytes) <= 0:
        return
    with _gate(cache_folder()):
        since = min(_users_since(cache_folder()), default=float("inf"))
        for each in found:
            with suppress(OSError):
                if excess > 0 and each.path.stat().st_mtime < since:
                    shutil.rmtree(each.path)
                    excess -= each.nbytes
