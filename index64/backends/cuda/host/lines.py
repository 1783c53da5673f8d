"""Finds the user's line for an address in a library's code."""

import ctypes
import subprocess
from functools import cache
from pathlib import Path

_BACK_END = str(Path(__file__).resolve().parent.parent)
_NOT_THE_USERS = (_BACK_END, "/usr/include", "/usr/lib", "??")


class _SymbolInfo(ctypes.Structure):
    _fields_ = (
        ("file", ctypes.c_char_p),
        ("base", ctypes.c_void_p),
        ("symbol", ctypes.c_char_p),
        ("address", ctypes.c_void_p),
    )


@cache
def is_users(location: str) -> bool:
    return not (
        location.startswith("??") or str(Path(location).resolve()).startswith(_NOT_THE_USERS)
    )


def _file_at(address: int) -> str:
    """By its present name. dladdr gives the one it was loaded by, and a fresh build has moved."""
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        mapping = next((line for line in maps if int(line.partition("-")[0], 16) == address), "")
    return "".join(mapping.rstrip("\n").split(maxsplit=5)[5:])


def line_of(code_address: int) -> str | None:
    """The innermost line of the user's that the instruction before this address came from."""
    info = _SymbolInfo()
    if not code_address or not ctypes.CDLL(None).dladdr(
        ctypes.c_void_p(code_address), ctypes.byref(info)
    ):
        return None
    command = ["addr2line", "-i", "-e", _file_at(info.base), hex(code_address - info.base - 1)]
    try:
        output = subprocess.run(command, capture_output=True, text=True, errors="replace").stdout
    except OSError:
        return None
    frames = (frame.partition(" (discriminator")[0] for frame in output.splitlines())
    return next((f for f in frames if is_users(f) and f.rpartition(":")[2].strip("0?")), None)
