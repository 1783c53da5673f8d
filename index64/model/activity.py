"""Lets slow work, such as a build, say what it is and what it has read."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

listeners: list[Callable[[str], None]] = []
# The sources and headers of the kernels that this process has called, until it has reported them.
files_read: set[str] = set()


@contextmanager
def doing(what: str) -> Iterator[None]:
    for listener in listeners:
        listener(what)
    try:
        yield
    finally:
        for listener in listeners:
            listener("")
