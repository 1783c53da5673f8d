"""Lets slow work, such as a build, say what it is to whoever shows progress."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

listeners: list[Callable[[str], None]] = []


@contextmanager
def doing(what: str) -> Iterator[None]:
    for listener in listeners:
        listener(what)
    try:
        yield
    finally:
        for listener in listeners:
            listener("")
