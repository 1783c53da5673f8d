"""What can go wrong when a kernel is built or called."""

from index64.errors import Index64Error


class ToolchainError(Index64Error):
    """A compiler or a toolkit is missing."""


class BuildError(Index64Error):
    """The source does not compile or link."""


class CallError(Index64Error):
    """The arguments do not match the function."""


class Unsupported(Index64Error):
    """The code needs something that only a GPU has."""

    def __init__(self, message: str, location: str | None = None) -> None:
        super().__init__(message)
        self.location = location


class InvalidLaunch(Exception):
    """A launch passed one of CUDA's limits."""

    def __init__(self, message: str, location: str | None = None) -> None:
        super().__init__(message)
        self.location = location


class DeviceFault(Exception):
    """The GPU reported an error that leaves its context unusable."""
