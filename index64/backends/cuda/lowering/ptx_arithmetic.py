"""The PTX instructions that compute: arithmetic, comparisons, conversions and bits."""

from collections.abc import Callable

from index64.backends.cuda.lowering.ptx_syntax import (
    INTEGERS,
    TYPES,
    Instruction,
    cpp_bool,
    parts,
    read,
    vector,
    write,
    write_items,
)

_COMPARISONS = {"eq": "a == b", "ne": "a < b || a > b", "lt": "a < b", "le": "a <= b"}
_COMPARISONS |= {"gt": "a > b", "ge": "a >= b", "num": "a == a && b == b"}
_COMPARISONS |= {f"{name}u": f"a != a || b != b || {test}" for name, test in _COMPARISONS.items()}
_COMPARISONS |= {"lo": "a < b", "ls": "a <= b", "hi": "a > b", "hs": "a >= b"}
_COMPARISONS["nan"] = "a != a || b != b"
_OF_FLOATS = {
    **{"add": "a + b", "sub": "a - b", "mul": "a * b", "div": "a / b", "neg": "-a", "rcp": "1 / a"},
    **dict.fromkeys(("fma", "mad"), "std::fma(a, b, c)"),
    **{name: f"std::{name}(a)" for name in ("abs", "sqrt", "sin", "cos", "tanh")},
    **{"rsqrt": "1 / std::sqrt(a)", "ex2": "std::exp2(a)", "lg2": "std::log2(a)"},
    # These take a number before a NaN, and put -0 below 0.
    "min": "b != b || a < b || (a == b && std::signbit(a)) ? a : b",
    "max": "b != b || a > b || (a == b && std::signbit(b)) ? a : b",
    "copysign": "std::copysign(b, a)",
}
# Each is of the sources {0}, {1} and so on, in the instruction's type.
_OF_INTEGERS = {
    **{"add": "{0} + {1}", "sub": "{0} - {1}", "div": "{0} / {1}", "rem": "{0} % {1}"},
    **{"and": "{0} & {1}", "or": "{0} | {1}", "xor": "{0} ^ {1}", "not": "~{0}", "cnot": "!{0}"},
    **{"neg": "-{0}", "abs": "{0} < 0 ? -{0} : {0}", "shl": "{0} << {1}", "shr": "{0} >> {1}"},
    **{"min": "{1} < {0} ? {1} : {0}", "max": "{0} < {1} ? {1} : {0}"},
    "sad": "({0} < {1} ? {1} - {0} : {0} - {1}) + {2}",
    "popc": "__builtin_popcountg({0})",
    "clz": "__builtin_clzg({0}, int(8 * sizeof {0}))",
    "brev": "__builtin_elementwise_bitreverse({0})",
    "bfe": "field_of({0}, {1}, {2})",
    "bfi": "with_field({0}, {1}, {2}, {3})",
    "fns": "nth_set_bit({0}, {1}, {2})",
    "lop3": "look_up({0}, {1}, {2}, {3})",
}
_OF_PARTS = {"vadd": "a + b", "vsub": "a - b", "vabsdiff": "a < b ? b - a : a - b"}
_OF_PARTS |= {"vmin": "a < b ? a : b", "vmax": "a < b ? b : a"}
_OF_PARTS["vavrg"] = "(a + b + (a + b >= 0)) >> 1"
# For each of the four selectors: the bytes that it takes, as a plain prmt would be told them.
_PERMUTES = {
    "f4e": 0x6543_5432_4321_3210,
    "b4e": 0x0123_7012_6701_5670,
    "rc8": 0x3333_2222_1111_0000,
    "ecl": 0x3333_3222_3211_3210,
    "ecr": 0x3210_2210_1110_0000,
    "rc16": 0x3232_1010_3232_1010,
}


def _function(parameters: str, formula: str) -> str:
    listed = ", ".join(f"auto {name}" for name in parameters)
    return f"[]({listed}) __attribute__((always_inline)) {{ return {formula}; }}"


def _of_floats(each: Instruction) -> str:
    each.take(["approx", "full"])
    formula = _OF_FLOATS[each.opcode]
    if each.take(["NaN"]):
        formula = f"a != a || b != b ? a + b : {formula}"
    how = f"{each.take_rounding()}, {cpp_bool('fma' in formula)}"
    sources = ", ".join((each.sources() * 3)[:3])
    return each.gives(f"real<{how}>({_function('abc', formula)}, {sources})")


def _product(each: Instruction) -> str:
    kind = each.types[0]
    a, b = (read(kind, operand) for operand in each.operands[1:3])
    part = each.take(["lo", "hi", "wide"])
    if part == "wide":
        kind = f"{kind[0]}{2 * int(kind[1:])}"
    product = {
        "lo": f"{a} * {b}",
        "wide": f"{read(kind, a)} * {b}",
        "hi": f"high_product({a}, {b})",
    }
    if each.opcode.endswith("24"):
        product = {"lo": f"low_24_bits({a}) * low_24_bits({b})"}
    addend = f" + {read(kind, each.operands[3])}" if each.opcode.startswith("mad") else ""
    return each.gives(read(kind, product[part] + addend))


def _arithmetic(each: Instruction) -> str:
    kind, opcode = each.types[0], each.opcode
    if kind not in INTEGERS and kind != "pred":
        return _of_floats(each)
    if opcode.startswith(("mul", "mad")):
        return _product(each)
    formula, sources = _OF_INTEGERS[opcode], each.sources()
    if opcode in ("add", "sub") and each.take(["sat"]):
        return each.gives(
            f"clamped<int32_t>({formula.format(f'int64_t{{{sources[0]}}}', sources[1])})"
        )
    formula = formula.replace("~", "!") if kind == "pred" else formula
    return each.gives(read(kind, formula.format(*sources)))


def _move(each: Instruction) -> str:
    (target, source), kind = each.operands, each.types[0]
    if isinstance(target, str) and isinstance(source, str):
        return each.gives(read(kind, source))
    count = len(parts(target if isinstance(target, list) else source))
    part = f"b{int(kind[1:]) // count}"
    if isinstance(source, list):
        return each.gives(read(kind, vector(part, source)))
    split = f"const auto all = as<Vector<{TYPES[part]}, {count}>>({read(kind, source)});"
    return split + write_items(target, "all")


def _convert(each: Instruction) -> str:
    whole = each.take(["rni", "rzi", "rmi", "rpi"])
    each.modifiers += [whole[:2]] if whole else []
    how = f"{TYPES[each.types[0]]}, {each.take_rounding()}, {cpp_bool(whole)}"
    return each.gives(f"convert<{how}>({', '.join(each.sources(each.types[1]))})")


def _set_predicate(each: Instruction) -> str:
    test = _function("ab", _COMPARISONS[each.take(_COMPARISONS)])
    each.take(["ftz"])
    joined = {"and": "&", "or": "|", "xor": "^", "": ""}[each.take(["and", "or", "xor"])]
    other = f" {joined} bool({each.operands[3]})" if joined else ""
    a, b = (read(each.types[0], operand) for operand in each.operands[1:3])
    first, second = f"{test}(number({a}), number({b}))", "!first"
    if each.types[0].endswith("x2"):
        first, second = (f"{test}(number({a}.{of}), number({b}.{of}))" for of in ("low", "high"))
    results = f"bool(first{other})", f"bool(second{other})"
    written = "".join(map(write, parts(each.operands[0]), results))
    return f"const bool first = {first}, second = {second}; {written}"


def _set(each: Instruction) -> str:
    test, (a, b) = _function("ab", _COMPARISONS[each.take(_COMPARISONS)]), each.sources()
    each.take(["ftz"])
    return each.gives(f"set_where<{TYPES[each.types[0]]}>({test}, {a}, {b})")


def _select(each: Instruction) -> str:
    a, b, _ = each.sources()
    return each.gives(f"{read('pred', each.operands[3])} ? {a} : {b}")


def _permute(each: Instruction) -> str:
    a, b, selector = each.sources()
    if mode := each.take(_PERMUTES):
        selector = f"unsigned({_PERMUTES[mode]}ull >> {selector} % 4 * 16 & 0xffff)"
    return each.gives(f"permute({a}, {b}, {selector})")


def _funnel_shift(each: Instruction) -> str:
    how = each.take(["l", "r"]) == "l", each.take(["clamp", "wrap"]) == "clamp"
    return each.gives(f"funnel_shift<{', '.join(map(cpp_bool, how))}>({', '.join(each.sources())})")


def _top_bit(each: Instruction) -> str:
    return each.gives(f"top_bit<{cpp_bool(each.take(['shiftamt']))}>({each.sources()[0]})")


def _mask(each: Instruction) -> str:
    wraps = " % 32" if each.take(["clamp", "wrap"]) == "wrap" else ""
    start, width = each.sources()
    return each.gives(f"low_ones<uint32_t>({width}{wraps}) << {start}{wraps}")


def _sources_by_type(each: Instruction, kinds: list[str]) -> str:
    return ", ".join(map(read, [*kinds, "u32"], each.operands[1:]))


def _dot_product(each: Instruction) -> str:
    first_byte = 2 if each.take(["lo", "hi"]) == "hi" else 0
    sources = _sources_by_type(each, each.types)
    return each.gives(f"dot_product<{each.opcode[2]}>({sources}, {first_byte})")


def _video(each: Instruction) -> str:
    name, count = each.opcode[:-1], each.opcode[-1]
    formula = _COMPARISONS[each.take(_COMPARISONS)] if name == "vset" else _OF_PARTS[name]
    flags = ", ".join(cpp_bool(each.take([flag])) for flag in ("sat", "add"))
    how, sources = (
        f"{TYPES[each.types[0]]}, {count}, {flags}",
        _sources_by_type(each, each.types[-2:]),
    )
    return each.gives(f"each_part<{how}>({_function('ab', formula)}, {sources})")


INSTRUCTIONS: dict[str, Callable[[Instruction], str]] = {
    **dict.fromkeys((*_OF_FLOATS, *_OF_INTEGERS, "mul24", "mad24"), _arithmetic),
    **dict.fromkeys((f"{name}{count}" for name in (*_OF_PARTS, "vset") for count in "24"), _video),
    **dict.fromkeys(("dp2a", "dp4a"), _dot_product),
    "mov": _move,
    "cvt": _convert,
    "setp": _set_predicate,
    "set": _set,
    "selp": _select,
    "prmt": _permute,
    "shf": _funnel_shift,
    "bfind": _top_bit,
    "bmsk": _mask,
}
