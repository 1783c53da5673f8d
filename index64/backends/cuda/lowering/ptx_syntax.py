"""One PTX instruction, and the C++ that reads its operands and writes its result."""

import re
from collections.abc import Collection
from dataclasses import dataclass

INTEGERS = {
    f"{letter}{bits}": f"{'u' if letter != 's' else ''}int{bits}_t"
    for letter in "bus"
    for bits in (8, 16, 32, 64)
}
_NARROW = {"f16": "Half", "bf16": "Bfloat", "e4m3": "E4M3", "e5m2": "E5M2"}
TYPES = {
    **INTEGERS,
    **{"b128": "__uint128_t", "f32": "float", "f64": "double", "tf32": "Tf32", "pred": "bool"},
    **_NARROW,
    **{f"{name}x2": f"Pair<{kind}>" for name, kind in _NARROW.items()},
}
_ROUNDINGS = ("rn", "rna", "rz", "rm", "rp")
_FLAGS = ("ftz", "sat", "relu", "satfinite")
# What only orders or caches accesses, which happen one at a time here.
_OF_MEMORY = re.compile(
    r"global|shared(::cta)?|const|local|weak|volatile|relaxed|acquire|release|acq_rel|sc|cta|gpu|gl"
    r"|cluster|sys|nc|ca|cg|cs|lu|cv|wb|wt|mmio|L[12]::\w+"
)

# C++ for a value, or for each part of a vector or an address.
Operand = str | list[str]


class NotKnown(Exception):
    """The text names what the host lacks."""


def cpp_bool(value: object) -> str:
    return "true" if value else "false"


def read(kind: str, operand: Operand) -> str:
    if isinstance(operand, list):
        raise IndexError
    return f"as<{TYPES[kind]}>({operand})"


def write(target: Operand, value: str) -> str:
    if isinstance(target, list):
        raise IndexError
    return f"put({target}, {value});" if target else ""


def parts(operand: Operand) -> list[str]:
    return operand if isinstance(operand, list) else [operand]


def vector(kind: str, operand: Operand) -> str:
    items = [read(kind, each) for each in parts(operand)]
    return f"Vector<{TYPES[kind]}, {len(items)}>{{{{{', '.join(items)}}}}}"


def write_items(targets: Operand, source: str) -> str:
    """Returns the statements that spread a Vector over the targets."""
    return "".join(write(each, f"{source}.items[{n}]") for n, each in enumerate(parts(targets)))


def address(operand: Operand, kind: str, is_shared: bool) -> str:
    base, *offsets = parts(operand)
    terms = ", ".join([base, *(read("s64", each) for each in offsets)])
    return f"at<{kind}, {cpp_bool(is_shared)}>({terms})"


@dataclass
class Instruction:
    name: str
    operands: list[Operand]

    def __post_init__(self) -> None:
        self.opcode, *words = self.name.split(".")
        self.types = [word for word in words if word in TYPES]
        # Each is taken out when it is understood. One that is left would change the meaning.
        self.modifiers = [word for word in words if word not in TYPES]

    def take(self, choices: Collection[str]) -> str:
        found = [word for word in self.modifiers if word in choices]
        self.modifiers = [word for word in self.modifiers if word not in choices]
        return found[0] if found else ""

    def take_space(self) -> bool:
        """Tells whether its address is in shared memory."""
        found = [word for word in self.modifiers if _OF_MEMORY.fullmatch(word)]
        self.take(found)
        return any(word.startswith("shared") for word in found)

    def take_rounding(self) -> str:
        """Returns its rounding and its flags, as template arguments."""
        rounding = self.take(_ROUNDINGS)[:2] or "rn"
        flags = [f"k{flag.title()}" for flag in _FLAGS if self.take([flag])]
        return f"Rounding::{rounding}, {' | '.join(flags) or 0}"

    def sources(self, kind: str | None = None) -> list[str]:
        return [read(kind or self.types[-1], each) for each in self.operands[1:]]

    def gives(self, value: str) -> str:
        return write(self.operands[0], value)
