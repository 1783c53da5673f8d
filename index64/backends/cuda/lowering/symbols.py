"""The names by which the two halves of a file find each other, and the user's last call."""

import hashlib
import os
import re
from collections.abc import Callable, Sequence
from functools import partial

from index64.emulator.instrument.hooks import SITE_TYPE, Trait
from index64.emulator.instrument.module import CALLER, GLOBAL, Function, Module, string_constant
from index64.emulator.instrument.places import Places

# A kernel's number has that of its file above these bits, so that only its own file is built again.
KERNEL_BITS = 48
# It starts the symbol of a `__device__` function or variable that other files may use.
DEVICE = "device."
_ONLY_IF_USED = re.compile(
    r"(define|\S+ =) (internal|private|linkonce|available_externally|extern)"
)
_CALL = re.compile(
    r"^  (?:%\S+ = )?(?:call|invoke) ([^\n]*?(?:\n {10}[^\n]*?)?), !dbg !(\d+)", re.M
)


def bare(name: str) -> str:
    return name[1:].strip('"')


def kernel_number(file: int, name: str) -> int:
    digest = hashlib.sha256(bare(name).encode("latin-1")).digest()
    return file << KERNEL_BITS | int.from_bytes(digest[: KERNEL_BITS // 8], "little")


def between_halves(file: int, name: str) -> str:
    """Returns the symbol of a kernel's thread loop, or of a `__device__` variable."""
    return f'@"index64.{file}.{bare(name)}"'


def is_for_other_files(definition: str) -> bool:
    return not _ONLY_IF_USED.match(definition)


def is_librarys(function: Function, places: Places) -> bool:
    """Tells whether none of the function's lines is the user's."""
    return not any(places.of(each).is_users for each in function.places)


def note_calls(
    module: Module, supplied: Sequence[str], is_noted: Callable[[str, str], bool]
) -> None:
    """Has each call in the user's lines leave its line in `index64_caller`.

    `is_noted` is asked with the names of the caller and of the callee, which may be empty.
    """
    places, files, lines = Places(module.metadata, supplied), dict[str, str](), dict[object, str]()

    def noted(caller: str, call: re.Match[str]) -> str:
        callee = GLOBAL.search(call[1])
        if not is_noted(caller, callee[0] if callee else ""):
            return call[0]
        if not (place := places.of(call[2])).is_users:
            return call[0]
        if place.file not in files:
            files[place.file] = name = f"@calling.file{len(files)}"
            module.add(string_constant(name, os.fsencode(place.file)))
        if place[:2] not in lines:
            lines[place[:2]] = name = f"@calling.line{len(lines)}"
            fields = f"ptr {files[place.file]}, i32 {place.line}, i32 0, i32 {Trait.USERS:d}, i32 0"
            module.add(f"{name} = private constant {SITE_TYPE} {{ {fields} }}")
        return f"  store ptr {lines[place[:2]]}, ptr {CALLER}, align 8\n{call[0]}"

    for name, function in list(module.functions.items()):
        module.define(_CALL.sub(partial(noted, name), function.text))
    module.variables.setdefault(CALLER, f"{CALLER} = external global ptr")
