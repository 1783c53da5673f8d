"""Errors that reach the user as one message, with no traceback."""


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
    """With what the call allocates, its tensors exceed --up-to."""


class InvalidLaunch(_AtLine):
    """A launch passed one of CUDA's limits."""


class DeviceFault(Exception):
    """The GPU reported an error that leaves its context unusable."""


class Again(BaseException):
    """The launch met code that was left unbuilt. It is built next time: start the work anew."""
