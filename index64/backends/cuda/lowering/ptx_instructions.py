"""Each PTX instruction that the host runs, as C++ on top of host/include/index64_ptx.h."""

from collections.abc import Callable

from index64.backends.cuda.lowering import ptx_arithmetic, ptx_memory, ptx_warps
from index64.backends.cuda.lowering.ptx_syntax import Instruction, NotKnown


def _nothing(each: Instruction) -> str:
    each.modifiers.clear()
    return ""


INSTRUCTIONS: dict[str, Callable[[Instruction], str]] = {
    **ptx_arithmetic.INSTRUCTIONS,
    **ptx_memory.INSTRUCTIONS,
    **ptx_warps.INSTRUCTIONS,
    # Launches never overlap, so a dependent launch has nothing to wait for.
    **dict.fromkeys(("griddepcontrol", "nanosleep", "prefetch", "prefetchu"), _nothing),
    "exit": lambda _: "exit_thread();",
    **dict.fromkeys(("trap", "brkpt"), lambda _: "trap_at_caller();"),
}


def statement(each: Instruction) -> str:
    try:
        code = INSTRUCTIONS[each.opcode](each)
    except (LookupError, ValueError):
        raise NotKnown(each.name) from None
    if each.modifiers:
        raise NotKnown(each.name)
    return code
