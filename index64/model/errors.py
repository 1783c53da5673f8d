"""Errors that reach the user as one message, with no traceback."""

import re

_NO_MEMORY = re.compile(r"can't allocate memory|out of memory|bad_alloc|not enough memory", re.I)


class Index64Error(Exception):
    """The run cannot be made. The message names the cause and what to do."""


class Refused(Exception):
    """The code under test declined a size cleanly. Raise it from a launch to say so."""


class ToolchainError(Index64Error):
    """A compiler or a toolkit is missing."""


class BuildError(Index64Error):
    """The source does not compile or link."""


class CallError(Index64Error):
    """The arguments do not match the function."""


class _AtLine(Exception):
    def __init__(self, message: str, location: str | None = None) -> None:
        super().__init__(message)
        self.location = location


class Unsupported(_AtLine, Index64Error):
    """The code cannot run here, as when only a GPU has what it needs. The case is skipped."""


class TooLarge(Unsupported):
    """The tensors exceed --up-to once those that the call allocates are counted."""


class InvalidLaunch(_AtLine):
    """A launch passed one of CUDA's limits."""


class LauncherError(_AtLine):
    """The launcher ended in an error that is no limit of its author's, such as a NameError."""


class DoesNotFit(Index64Error):
    """There is too little memory for what the call allocates. The case is skipped."""


class DeviceFault(_AtLine):
    """The GPU reported an error that leaves its context unusable."""


class Again(BaseException):
    """The launch met code that was left unbuilt. It is built next time: start the work anew."""


def is_out_of_memory(error: BaseException) -> bool:
    """Tells whether an error is a failed allocation.

    torch's allocators, and the driver, raise plain errors that only their words tell apart.
    """
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return True
    return not isinstance(error, Refused | Index64Error) and bool(_NO_MEMORY.search(str(error)))
