"""The runtime's hooks as the IR declares them, and the table of the lines that call them."""

import enum
import os
from collections.abc import Sequence
from typing import NamedTuple

from index64.emulator.instrument.module import string_constant
from index64.emulator.instrument.places import Place

SITE_TYPE = "{ ptr, i32, i32, i32, i32 }"
BINARY = ("add", "sub", "mul", "shl", "lshr", "ashr", "sdiv", "udiv", "srem", "urem")
BITWISE = ("and", "or", "xor")
# Each takes its site first, and gives a shadow unless it says otherwise.
_HOOKS = {
    **dict.fromkeys((*BINARY, *BITWISE, "compare"), "i64, i64, i64, i64"),
    **dict.fromkeys(("trunc", "sext", "zext", "branch", "to_float", "member"), "i64, i64"),
    **dict.fromkeys(("offset", "pack", "unpack", "with_member"), "i64, i64, i64"),
    "select": "i64, i64, i64, i64, i64, i64",
    "float": "double, i64, double, i64, double",
    "from_float": "double, i64, i64",
    "load": "ptr, i64, i64",
    "store": "ptr, i64, i64, i64, i64",
    "atomic": "ptr, i64, i64, i64, i64",
    "copy": "ptr, i64, ptr, i64, i64, i64",
    "fill": "ptr, i64, i64, i64, i64",
    **dict.fromkeys(("reinterpret", "choose"), "i64"),
    "inherit": "ptr, ptr, i64",
    "loop": "ptr, i64, i64, i64",
}
# Shadows cross a call in memory, marked with the function that they are meant for.
MOST_ARGUMENTS = 64
PASSED = "@index64_passed"
# The hook of an access leaves here how far to move it, in bytes.
CORRECTION = "@index64_correction"
PROBE_NUMBER = "@index64_probe_number"
OPERATION_TYPE = "{ ptr, i32, i32, i32, i8, i8, i8, i64 }"


class Operation(NamedTuple):
    """An entry of a table of narrow operations, as runtime/shadow.h describes it."""

    place: Place
    sign: str
    bits: int
    guard: int
    is_on_data: bool = False


class Trait(enum.IntFlag):
    """Describes a site. The lowest byte is a width in bits, and the next is the hook's own."""

    SIGNED = 1 << 16
    USERS = 1 << 17
    LEAVES_LOOP = 1 << 18
    LOCAL = 1 << 19
    STANDS_ALONE = 1 << 20
    ADDS = 1 << 21
    OF_TILES = 1 << 22
    # provenance.py explains the rest.
    LEFT_FIXED = 1 << 23
    RIGHT_FIXED = 1 << 24
    OF_POSITION = 1 << 25
    NO_COUNTER = 1 << 26
    OF_DATA = 1 << 27
    SCRAMBLES = 1 << 28
    FORCEABLE = 1 << 29
    # A volatile or atomic read, by which a block may wait for another.
    POLLS = 1 << 30


class Predicate(enum.IntEnum):
    EQ = 0
    NE = enum.auto()
    LT = enum.auto()
    LE = enum.auto()
    GT = enum.auto()
    GE = enum.auto()


class FloatOp(enum.IntEnum):
    SAME = 0
    FADD = enum.auto()
    FSUB = enum.auto()
    FMUL = enum.auto()
    FDIV = enum.auto()
    FNEG = enum.auto()
    SQRT = enum.auto()
    FLOOR = enum.auto()
    CEIL = enum.auto()
    TRUNC = enum.auto()
    ROUND = enum.auto()
    RINT = enum.auto()
    FABS = enum.auto()
    MINNUM = enum.auto()
    MAXNUM = enum.auto()


class Sites:
    def __init__(self) -> None:
        self._files: dict[str, int] = {}
        self._sites: list[str] = []
        self._tables: list[str] = []

    def _file(self, place: Place) -> str:
        return f"ptr @$file{self._files.setdefault(place.file, len(self._files))}"

    def add_operations(self, operations: Sequence[Operation]) -> tuple[str, str]:
        """Returns the names of a new table of one function's operations, and of its entries."""
        name = f"@$operations{len(self._tables)}"
        entries = (
            f"{OPERATION_TYPE} {{ {self._file(e.place)}, i32 {e.place.line}, i32 {e.place.column}, "
            f"i32 {e.guard}, i8 {ord(e.sign)}, i8 {e.bits}, i8 {int(e.is_on_data)}, i64 0 }}"
            for e in operations
        )
        self._tables.append(
            f"{name}.all = private global [{len(operations)} x {OPERATION_TYPE}] "
            f"[{', '.join(entries)}]\n{name} = private global {{ i64, i64, ptr }} "
            f"{{ i64 0, i64 {len(operations)}, ptr {name}.all }}"
        )
        return name, f"{name}.all"

    def add(self, place: Place, traits: int) -> str:
        """Adds a site, and returns a pointer to it."""
        traits |= Trait.USERS * place.is_users
        fields = (
            f"{self._file(place)}, i32 {place.line}, i32 {place.column}, i32 {int(traits)}, i32 0"
        )
        self._sites.append(f"{SITE_TYPE} {{ {fields} }}")
        return f"getelementptr ({SITE_TYPE}, ptr @$sites, i64 {len(self._sites) - 1})"

    def declarations(self) -> list[str]:
        lines = [
            f"declare i64 @index64_{n}(ptr, {p}) nonlazybind nounwind" for n, p in _HOOKS.items()
        ]
        lines += (f"{name} = external global i64" for name in (PASSED, CORRECTION, PROBE_NUMBER))
        lines += ["declare void @index64_enter(ptr) nonlazybind nounwind", *self._tables]
        for file, number in self._files.items():
            lines.append(string_constant(f"@$file{number}", os.fsencode(file)))
        table = f"[{len(self._sites)} x {SITE_TYPE}] [{', '.join(self._sites)}]"
        return [*lines, f"@$sites = private global {table}"]
