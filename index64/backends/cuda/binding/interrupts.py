"""Keeps Ctrl-C from being lost in a ctypes callback."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def interrupts_kept() -> Iterator[None]:
    """Raises a Ctrl-C again that a callback has swallowed.

    Python handles a signal when it next runs. During a launch that is on entering a callback,
    before any `try`, and ctypes only reports what a callback raises.
    """
    interrupts: list[KeyboardInterrupt] = []
    usual = sys.unraisablehook

    def keep(dropped: "sys.UnraisableHookArgs") -> None:
        if isinstance(dropped.exc_value, KeyboardInterrupt):
            interrupts.append(dropped.exc_value)
        else:
            usual(dropped)

    sys.unraisablehook = keep
    try:
        yield
    finally:
        sys.unraisablehook = usual
    if interrupts:
        raise interrupts[0]
