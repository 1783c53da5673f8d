"""Learns which instantiations of its kernel templates a call reaches, and keeps that for later."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from index64.backends.cuda.build.request import BuildRequest
from index64.emulator.build.cache import library_path
from index64.emulator.build.store import use
from index64.emulator.library import load_runtime
from index64.model.errors import Again, Unsupported
from index64.reports.files import write_atomically

_wanted: dict[Path, frozenset[int]] = {}


def _file(request: BuildRequest) -> Path:
    """Returns the file that lists the kernels that a call has reached.

    It outlives an edit of the sources, so that the next check takes one build.
    """
    call = request.source, request.other_sources, request.functions, request.defines
    return library_path("kernels", call, request.wrapper).with_name("wanted.txt")


def _stored(file: Path) -> frozenset[int]:
    with suppress(OSError, ValueError):
        return frozenset(map(int, file.read_text().split()))
    return frozenset()


def wanted_kernels(request: BuildRequest) -> frozenset[int]:
    if (file := _file(request)) not in _wanted:
        use(file.parent)
        _wanted[file] = _stored(file)
    return _wanted[file]


@contextmanager
def rebuilding(request: BuildRequest) -> Iterator[None]:
    """Wraps a call, and has it made again if it has met a kernel that was left unbuilt."""
    try:
        yield
    finally:
        if request.backend != "cuda":
            take = load_runtime().index64_take_unbuilt
            take.restype = ctypes.c_uint64
            if met := frozenset(iter(take, 0)):
                if met <= (request.kernels or set()):
                    raise Unsupported("it launches a kernel that only its host code instantiates")
                file = _file(request)
                _wanted[file] |= met | _stored(file)  # another worker may have built more
                file.parent.mkdir(exist_ok=True)
                write_atomically(file, " ".join(map(str, sorted(_wanted[file]))))
                raise Again
