"""The PTX instructions that touch memory, or convert its addresses."""

from collections.abc import Callable

from index64.backends.cuda.lowering.ptx_syntax import (
    INTEGERS,
    TYPES,
    Instruction,
    address,
    parts,
    read,
    vector,
    write,
    write_items,
)

# An access with one of these may meet another block's. Older CUB relies on `cg` for that.
_SHARED_BETWEEN_BLOCKS = {"volatile", "relaxed", "acquire", "release", "cg", "cv"}
_UPDATE = "update_atomically(place, [=](auto old) -> decltype(old) {{ return {}; }})"
_ATOMICS = {
    "add": "add_atomically(place, value)",
    **{
        name: f"__atomic_fetch_{name}(place, value, __ATOMIC_SEQ_CST)"
        for name in ("min", "max", "and", "or", "xor")
    },
    "inc": _UPDATE.format("old >= value ? 0 : old + 1"),
    "dec": _UPDATE.format("old == 0 || old > value ? value : old - 1"),
    "exch": "__atomic_exchange_n(place, value, __ATOMIC_SEQ_CST)",
    "cas": "compare_and_swap(place, value, other)",
}


def _convert_address(each: Instruction) -> str:
    towards, [value] = each.take(["to"]), each.sources()
    if each.take_space():
        value = f"{'to' if towards else 'from'}_shared({value})"
    return each.gives(value)


def _is_in_space(each: Instruction) -> str:
    """Returns the C++ for a test of an address's space.

    Local and constant memory count as global, since the host treats them alike.
    """
    space = each.take(["global", "shared", "shared::cta", "local", "const", "param"])
    is_shared = f"is_shared({read('u64', each.operands[1])})"
    if space.startswith("shared"):
        return each.gives(is_shared)
    return each.gives(f"!{is_shared}" if space == "global" else "false")


def _access(each: Instruction) -> str:
    count, kind = int(each.take(["v2", "v4", "v8"])[1:] or 1), each.types[0]
    is_at_once = not _SHARED_BETWEEN_BLOCKS.isdisjoint(each.modifiers)
    stores = each.opcode == "st"
    place = address(each.operands[not stores], f"Vector<{TYPES[kind]}, {count}>", each.take_space())
    if stores:
        value = vector(kind, each.operands[1])
        return f"store_at_once({place}, {value});" if is_at_once else f"*{place} = {value};"
    loaded = f"load_at_once({place})" if is_at_once else f"*{place}"
    return f"const auto all = {loaded};" + write_items(each.operands[0], "all")


def _atomic(each: Instruction) -> str:
    each.take(["noftz"])
    each.take(["v2", "v4", "v8"])
    operation, kind = each.take(_ATOMICS), each.types[0]
    if operation != "add" and kind not in INTEGERS:
        raise ValueError
    targets, place, values, *rest = each.operands if each.opcode == "atom" else ["", *each.operands]
    first, code = address(place, TYPES[kind], each.take_space()), ""
    other = f"const auto other = {read(kind, rest[0])};" if operation == "cas" else ""
    for nth, value in enumerate(parts(values)):
        code += f"{{ auto* const place = {first} + {nth}; const auto value = {read(kind, value)};"
        result = write(parts(targets)[nth] if targets else "", "before")
        code += f"{other} const auto before = {_ATOMICS[operation]}; {result} }}"
    return code


def _copy(each: Instruction) -> str:
    if not each.take(["async"]):
        raise ValueError
    if each.take(["commit_group", "wait_group", "wait_all"]):
        return ""
    has_policy = "L2::cache_hint" in each.modifiers
    each.take_space()
    target, source, size, *rest = each.operands[: -1 if has_policy else None]
    addresses = f"{address(target, 'char', True)}, {address(source, 'char', False)}"
    return f"copy({addresses}, {read('u32', size)}, {(rest or [size])[0]});"


def _cache_policy(each: Instruction) -> str:
    each.modifiers.clear()
    return each.gives("0")


def _fence(each: Instruction) -> str:
    # A block runs on one CPU thread, so only the compiler can reorder what its threads see.
    scope = "signal" if "cta" in each.modifiers else "thread"
    each.take_space()
    return f"__atomic_{scope}_fence(__ATOMIC_SEQ_CST);"


INSTRUCTIONS: dict[str, Callable[[Instruction], str]] = {
    **dict.fromkeys(("ld", "ldu", "st"), _access),
    **dict.fromkeys(("red", "atom"), _atomic),
    **dict.fromkeys(("fence", "membar"), _fence),
    "cvta": _convert_address,
    "isspacep": _is_in_space,
    "cp": _copy,
    "createpolicy": _cache_policy,
}
