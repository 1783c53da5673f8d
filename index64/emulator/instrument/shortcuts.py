"""Tests that spare nearly every call of a hook: no shadow is about, and nothing is near a limit."""

from collections.abc import Callable, Sequence

# As in emulator/runtime/internal.h.
GUARD_BITS, ZONES, MARKS = 36, 4096, 1 << 16
DECLARATIONS = ["@index64_owners = external global i8", "@index64_marks = external global i8"]
# Where each hook has its shadows among its arguments.
_SHADOWS = {
    **dict.fromkeys(("trunc", "sext", "zext", "branch", "to_float", "load"), (1,)),
    **dict.fromkeys(("offset", "pack", "with_member"), (0, 1)),
    **dict.fromkeys(("unpack", "member", "reinterpret"), (0,)),
    "select": (1, 3, 5),
    "store": (1, 4),
    **dict.fromkeys(("add", "sub", "mul", "shl", "lshr", "ashr", "and", "or", "xor"), (1, 3)),
    **dict.fromkeys(("sdiv", "udiv", "srem", "urem", "compare"), (1, 3)),
}


def reasons_to_call(
    hook: str, traits: int, arguments: Sequence[str], value: Callable[[str], str]
) -> list[str] | None:
    """Words of which one is not 0 if the hook can have anything to do. None: it always may."""
    if hook not in _SHADOWS:
        return None
    words, bits = [arguments[at] for at in _SHADOWS[hook]], traits & 255
    first, second = arguments[0], arguments[2] if len(arguments) > 2 else ""

    def above(word: str, bit: int) -> str:
        return value(f"lshr i64 {word}, {bit}")

    if hook in ("add", "sub") and bits == 64:
        moved = (value(f"add i64 {word}, {2**61}") for word in (first, second))
        words += (above(word, 62) for word in moved)
    elif hook in ("add", "sub") and bits > 1:
        if hook == "add" and second.isdecimal() and int(second) >= 2**bits - 65536:
            hook, second = "sub", str(2**bits - int(second))
        result = value(f"{hook} i64 {first}, {second}")
        words += (above(word, bits - 1) for word in (first, second, result))
    elif hook == "mul" and bits > 1:
        both = value(f"call {{ i64, i1 }} @llvm.umul.with.overflow.i64(i64 {first}, i64 {second})")
        product, carry = (value(f"extractvalue {{ i64, i1 }} {both}, {n}") for n in (0, 1))
        words += above(product, bits - 1), value(f"zext i1 {carry} to i64")
    elif hook == "shl" and bits == 32 and not second.isdecimal():
        words.append(above(value(f"shl i64 {first}, {value(f'and i64 {second}, 31')}"), bits - 1))
    elif hook == "shl":
        if not (second.isdecimal() and int(second) < bits):
            return None
        words.append(above(first, bits - 1 - int(second)))
    elif hook in ("trunc", "to_float"):
        words.append(above(first, 24 if hook == "to_float" else (traits >> 8 & 255) - 1))
    elif hook in ("load", "store"):
        if not (second.isdecimal() and int(second) <= 8):
            return None
        address = value(f"ptrtoint {first} to i64")
        tables = ("owners", GUARD_BITS, ZONES, "i8"), ("marks", 3, MARKS, "i16")
        for table, shift, length, kind in tables:
            index = value(f"and i64 {above(address, shift)}, {length - 1}")
            place = value(f"getelementptr i8, ptr @index64_{table}, i64 {index}")
            words.append(value(f"zext {kind} {value(f'load {kind}, ptr {place}, align 1')} to i64"))
    return [word for word in words if word != "0"]
