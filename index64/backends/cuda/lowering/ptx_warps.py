"""The PTX instructions that the lanes of a warp, or the threads of a block, run together."""

import re
from collections.abc import Callable

from index64.backends.cuda.lowering.ptx_syntax import (
    Instruction,
    address,
    cpp_bool,
    parts,
    read,
    vector,
    write,
    write_items,
)

_ALL_LANES = "~0u"
_VOTES = {
    "ballot": "ballot(mask, vote)",
    "any": "ballot(mask, vote) != 0",
    "all": "ballot(mask, !vote) == 0",
    "uni": "lanes_offering(mask, vote, !vote) == 0",
}
_REDUCTIONS = {"add": "a + b", "min": "b < a ? b : a", "max": "a < b ? b : a"}
_REDUCTIONS |= {"and": "a & b", "or": "a | b", "xor": "a ^ b"}
_BLOCK_VOTES = {"popc": "votes.yes", "and": "votes.yes == votes.voters", "or": "votes.yes > 0"}
ELEMENTS = ("f16", "bf16", "tf32", "f32", "f64", "e4m3", "e5m2", "s4", "u4", "s8", "u8", "s32")


def _mask(each: Instruction) -> str:
    return read("u32", each.operands[-1]) if each.take(["sync"]) else _ALL_LANES


def _shuffle(each: Instruction) -> str:
    mode, sources = each.take(["up", "down", "bfly", "idx"]), ", ".join(each.sources()[:3])
    got = f"const auto got = index64::ptx::shuffle<Shuffle::{mode}>({sources}, {_mask(each)});"
    return got + "".join(map(write, parts(each.operands[0]), ("got.value", "got.is_in_range")))


def _vote(each: Instruction) -> str:
    given = f"const uint32_t mask = {_mask(each)}; const bool vote = {each.operands[1]};"
    return given + each.gives(_VOTES[each.take(_VOTES)])


def _match(each: Instruction) -> str:
    value, mask = each.sources()[0], _mask(each)
    same = f"lanes_offering({mask}, {value}, {value})"
    if each.take(["any", "all"]) == "any":
        return each.gives(same)
    written = "".join(map(write, parts(each.operands[0]), (f"all ? {mask} : 0", "all")))
    return f"const uint32_t same = {same}; const bool all = same == ballot({mask}, true);{written}"


def _reduce(each: Instruction) -> str:
    combine = f"[](auto a, auto b) {{ return {_REDUCTIONS[each.take(_REDUCTIONS)]}; }}"
    if each.types[0] not in ("s32", "u32", "b32"):
        raise ValueError
    return each.gives(f"reduce_lanes({combine}, {each.sources()[0]}, {_mask(each)})")


def _barrier(each: Instruction) -> str:
    each.take(["sync", "aligned", "cta"])
    if each.take(["warp"]):
        return f"ballot({read('u32', each.operands[0])}, false);"
    if not each.take(["red"]):
        counts = each.operands[1:]
        return f"barrier(false, {read('u32', counts[0]) if counts else _ALL_LANES});"
    *counts, vote = each.operands[2:]
    votes = f"barrier({vote}, {read('u32', counts[0]) if counts else _ALL_LANES})"
    return f"const auto votes = {votes};" + each.gives(_BLOCK_VOTES[each.take(_BLOCK_VOTES)])


def _move_matrices(each: Instruction) -> str:
    each.take(["sync", "aligned", "m8n8", "x1", "x2", "x4"])
    stores = each.opcode == "stmatrix"
    words, row = (
        each.operands[stores],
        address(each.operands[not stores], "char", each.take_space()),
    )
    how = f"{len(parts(words))}, {cpp_bool(each.take(['trans']))}, {cpp_bool(stores)}"
    moved = f"auto all = {vector('b32', words)}; move_matrices({how}, {row}, all.items);"
    return moved if stores else moved + write_items(words, "all")


def _multiply_matrices(each: Instruction) -> str:
    _, shape, layouts, types = re.split(r"\.(m\d+n\d+k\d+)\.(\w+\.\w+)\.", each.name)
    m, n, k = re.findall(r"\d+", shape)
    kinds = [word for word in types.split(".") if word != "satfinite"]
    is_for_a_warp = m == "16" or kinds[1] != "f16"
    if layouts != "row.col" or not is_for_a_warp or len(kinds) != 4 or set(kinds) - {*ELEMENTS}:
        raise ValueError
    each.take(["sync", "aligned", "row", "col", "satfinite", shape, *ELEMENTS])
    word = "b64" if "f64" in kinds else "b32"
    pairs = zip("dabc", each.operands, strict=True)
    code = "".join(f"auto {name} = {vector(word, operand)};" for name, operand in pairs)
    elements = ", ".join(f"Element::{kind}" for kind in kinds)
    code += f"multiply_matrices({{{m}, {n}, {k}, false, {elements}, &d, &a, &b, &c}});"
    return code + write_items(each.operands[0], "d")


INSTRUCTIONS: dict[str, Callable[[Instruction], str]] = {
    **dict.fromkeys(("bar", "barrier"), _barrier),
    **dict.fromkeys(("ldmatrix", "stmatrix"), _move_matrices),
    "shfl": _shuffle,
    "vote": _vote,
    "match": _match,
    "redux": _reduce,
    "activemask": lambda each: each.gives("active_lanes()"),
    "mma": _multiply_matrices,
}
