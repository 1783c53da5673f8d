"""Each PTX instruction that the host runs, as a call into host/include/index64_ptx.h."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass

NAMESPACE = "::index64::ptx::"
_INTEGERS = {
    f"{letter}{bits}": f"{'u' * (letter != 's')}int{bits}_t"
    for letter in "bus"
    for bits in (8, 16, 32, 64)
}
_NARROW = {"f16": "Half", "bf16": "Bfloat", "f16x2": "Half2", "bf16x2": "Bfloat2", "tf32": "Tf32"}
TYPES = {
    **_INTEGERS,
    **{"f32": "float", "f64": "double", "pred": "bool"},
    **{name: NAMESPACE + kind for name, kind in _NARROW.items()},
}
_ROUNDINGS = {"rn": "rn", "rna": "rn", "rz": "rz", "rm": "rd", "rp": "ru"}
_FLAGS = ("ftz", "sat", "relu", "satfinite")
# What only orders or caches accesses, which happen one at a time here.
_OF_MEMORY = re.compile(
    r"global|shared(::cta)?|const|local|weak|volatile|relaxed|acquire|release|acq_rel|sc|cta|gpu|gl"
    r"|sys|nc|ca|cg|cs|lu|cv|wb|wt|L[12]::\w+"
)
_COMPARISONS = {"eq": "a == b", "ne": "a < b || a > b", "lt": "a < b", "le": "a <= b"}
_COMPARISONS |= {"gt": "a > b", "ge": "a >= b", "num": "a == a && b == b"}
_COMPARISONS |= {f"{name}u": f"a != a || b != b || {test}" for name, test in _COMPARISONS.items()}
_COMPARISONS |= {"lo": "a < b", "ls": "a <= b", "hi": "a > b", "hs": "a >= b"}
_COMPARISONS["nan"] = "a != a || b != b"
_FORMULAS = {"add": "a + b", "sub": "a - b", "mul": "a * b", "fma": "std::fma(a, b, c)"}
_FORMULAS |= {"mad": _FORMULAS["fma"], "ex2": "std::exp2(a)", "tanh": "std::tanh(a)"}
# For each of the four selectors: the bytes that it takes, as a plain prmt would be told them.
_PERMUTES = {
    "f4e": 0x6543_5432_4321_3210,
    "b4e": 0x0123_7012_6701_5670,
    "rc8": 0x3333_2222_1111_0000,
    "ecl": 0x3333_3222_3211_3210,
    "ecr": 0x3210_2210_1110_0000,
    "rc16": 0x3232_1010_3232_1010,
}
_ATOMICS = ("add", "min", "max", "and", "or", "xor", "inc", "dec", "exch")

# C++ for a value, or for each part of a vector or an address.
Operand = str | list[str]


class NotKnown(Exception):
    """The text names what the host lacks."""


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

    def take_space(self) -> str:
        """Whether its address is in shared memory, in C++."""
        found = [word for word in self.modifiers if _OF_MEMORY.fullmatch(word)]
        self.take(found)
        return str(any(word.startswith("shared") for word in found)).lower()

    def take_manner(self) -> str:
        """Its rounding and its flags, as template arguments."""
        rounding = _ROUNDINGS.get(self.take(_ROUNDINGS), "rn")
        flags = [f"{NAMESPACE}k{flag.title()}" for flag in _FLAGS if self.take([flag])]
        return f"::index64::host::Rounding::{rounding}, {' | '.join(flags) or 0}"

    def sources(self, kind: str | None = None) -> list[str]:
        return [_as(kind or self.types[-1], each) for each in self.operands[1:]]

    def gives(self, value: str) -> str:
        return _put(self.operands[0], value)


def _as(kind: str, operand: Operand) -> str:
    if isinstance(operand, list):
        raise IndexError
    return f"{NAMESPACE}as<{TYPES[kind]}>({operand})"


def _put(target: Operand, value: str) -> str:
    if isinstance(target, list):
        raise IndexError
    return f"{NAMESPACE}put({target}, {value});" if target else ""


def _parts(operand: Operand) -> list[str]:
    return operand if isinstance(operand, list) else [operand]


def _address(operand: Operand, kind: str, is_shared: str) -> str:
    terms = " + ".join(_as("u64", each) for each in _parts(operand))
    return f"{NAMESPACE}at<{kind}, {is_shared}>({terms})"


def _arithmetic(each: Instruction) -> str:
    kind, opcode = each.types[0], each.opcode
    if kind not in _INTEGERS:
        each.take(["approx"])
        a, b, c = [*each.sources(), *each.sources(), *each.sources()][:3]
        formula = f"[](auto a, auto b, auto c) {{ return {_FORMULAS[opcode]}; }}"
        return each.gives(f"{NAMESPACE}real<{each.take_manner()}>({formula}, {a}, {b}, {c})")
    a, b = (_as(kind, operand) for operand in each.operands[1:3])
    part = each.take(["lo", "hi", "wide"])
    if opcode in ("add", "sub"):
        sign = "+" if opcode == "add" else "-"
        wide = f"{NAMESPACE}clamped<int32_t>(int64_t{{{a}}} {sign} {b})"
        return each.gives(wide if each.take(["sat"]) else _as(kind, f"{a} {sign} {b}"))
    if part == "wide":
        kind = f"{kind[0]}{2 * int(kind[1:])}"
    product = {"lo": f"{a} * {b}", "wide": f"{_as(kind, a)} * {b}"}
    product["hi"] = f"{NAMESPACE}high_product({a}, {b})"
    addend = f" + {_as(kind, each.operands[3])}" if opcode == "mad" else ""
    return each.gives(_as(kind, product[part] + addend))


def _move(each: Instruction) -> str:
    (target, source), kind = each.operands, each.types[0]
    if isinstance(target, str) and isinstance(source, str):
        return each.gives(_as(kind, source))
    parts = _parts(target if isinstance(target, list) else source)
    bits = int(kind[1:]) // len(parts)
    if isinstance(target, list):
        shifted = (_as(f"b{bits}", f"index64_all >> {n * bits}") for n in range(len(parts)))
        return f"const auto index64_all = {_as(kind, source)};" + "".join(map(_put, parts, shifted))
    placed = (f"{_as(kind, _as(f'b{bits}', e))} << {n * bits}" for n, e in enumerate(parts))
    return each.gives(_as(kind, " | ".join(placed)))


def _convert(each: Instruction) -> str:
    whole = each.take(["rni", "rzi", "rmi", "rpi"])
    each.modifiers += [whole[:2]] if whole else []
    how = f"{TYPES[each.types[0]]}, {each.take_manner()}, {str(bool(whole)).lower()}"
    return each.gives(f"{NAMESPACE}convert<{how}>({', '.join(each.sources(each.types[1]))})")


def _convert_address(each: Instruction) -> str:
    towards, [address] = each.take(["to"]), each.sources()
    if each.take_space() == "true":
        address = f"::index64::host::{'to' if towards else 'from'}_shared({address})"
    return each.gives(address)


def _access(each: Instruction) -> str:
    count, kind = int(each.take(["v2", "v4", "v8"])[1:] or 1), each.types[0]
    vector, is_shared = f"{NAMESPACE}Vector<{TYPES[kind]}, {count}>", each.take_space()
    if each.opcode == "st":
        items = ", ".join(_as(kind, item) for item in _parts(each.operands[1]))
        return f"*{_address(each.operands[0], vector, is_shared)} = {vector}{{{{{items}}}}};"
    loaded = f"const auto index64_all = *{_address(each.operands[1], vector, is_shared)};"
    items_got = (f"index64_all.items[{n}]" for n in range(count))
    return f"__threadfence_block(); {loaded}" + "".join(
        map(_put, _parts(each.operands[0]), items_got)
    )


def _atomic(each: Instruction) -> str:
    each.take(["noftz"])
    operation, kind, returns = each.take(_ATOMICS), each.types[0], each.opcode == "atom"
    if not operation:
        raise NotKnown(each.name)
    wide = {"s64": "long long"} if operation in ("min", "max") else {}
    cpp = (
        wide.get(kind, "unsigned long long") if kind[1:] == "64" and kind != "f64" else TYPES[kind]
    )
    address, value = (
        _address(each.operands[returns], cpp, each.take_space()),
        each.operands[1 + returns],
    )
    call = f"atomic{operation.title()}({address}, static_cast<{cpp}>({_as(kind, value)}))"
    return each.gives(call) if returns else f"{call};"


def _set_predicate(each: Instruction) -> str:
    test = _COMPARISONS[each.take(_COMPARISONS)]
    joined = {"and": "&", "or": "|", "xor": "^", "": ""}[each.take(["and", "or", "xor"])]
    a, b = (f"{NAMESPACE}number({_as(each.types[0], e)})" for e in each.operands[1:3])
    other = f" {joined} bool({each.operands[3]})" if joined else ""
    results = f"bool(index64_holds{other})", f"bool(!index64_holds{other})"
    holds = f"const bool index64_holds = [](auto a, auto b) {{ return {test}; }}({a}, {b});"
    return holds + "".join(map(_put, _parts(each.operands[0]), results))


def _select(each: Instruction) -> str:
    a, b, _ = each.sources()
    return each.gives(f"{each.operands[3]} ? {a} : {b}")


def _permute(each: Instruction) -> str:
    a, b, selector = each.sources()
    if mode := each.take(_PERMUTES):
        selector = f"unsigned({_PERMUTES[mode]}ull >> {selector} % 4 * 16 & 0xffff)"
    return each.gives(f"{NAMESPACE}permute({a}, {b}, {selector})")


def _copy(each: Instruction) -> str:
    if not each.take(["async"]):
        raise NotKnown(each.name)
    if each.take(["commit_group", "wait_group", "wait_all"]):
        return ""
    has_policy = "L2::cache_hint" in each.modifiers
    each.take_space()
    target, source, size, *rest = each.operands[: -1 if has_policy else None]
    addresses = f"{_address(target, 'char', 'true')}, {_address(source, 'char', 'false')}"
    return f"{NAMESPACE}copy({addresses}, {_as('u32', size)}, {(rest or [size])[0]});"


def _load_matrices(each: Instruction) -> str:
    each.take(["sync", "aligned", "m8n8", "x1", "x2", "x4"])
    targets, transposed = _parts(each.operands[0]), str(bool(each.take(["trans"]))).lower()
    row = _address(each.operands[1], "char", each.take_space())
    got = f"const auto index64_all = {NAMESPACE}load_matrices<{len(targets)}, {transposed}>({row});"
    return got + "".join(_put(e, f"index64_all.items[{n}]") for n, e in enumerate(targets))


def _multiply_matrices(each: Instruction) -> str:
    each.take(["sync", "aligned"])
    shapes = [f"m16n8k{depth}" for depth in (4, 8, 16, 32)]
    if not (each.take(shapes) and each.modifiers == ["row", "col"]) or "f64" in each.types:
        raise NotKnown(each.name)
    each.modifiers.clear()
    targets, *fragments = map(_parts, each.operands)
    words = (
        f"{NAMESPACE}Vector<uint32_t, {len(part)}>{{{{{', '.join(_as('b32', e) for e in part)}}}}}"
        for part in fragments
    )
    kinds = ", ".join(TYPES[kind] for kind in each.types)
    got = f"const auto index64_all = {NAMESPACE}multiply<{kinds}>({', '.join(words)});"
    return got + "".join(_put(e, f"index64_all.items[{n}]") for n, e in enumerate(targets))


def _fence(each: Instruction) -> str:
    each.take_space()
    return "__threadfence();"


_INSTRUCTIONS: dict[str, Callable[[Instruction], str]] = {
    **dict.fromkeys(_FORMULAS, _arithmetic),
    **dict.fromkeys(("ld", "st"), _access),
    **dict.fromkeys(("red", "atom"), _atomic),
    **dict.fromkeys(("fence", "membar"), _fence),
    "mov": _move,
    "cvt": _convert,
    "cvta": _convert_address,
    "lop3": lambda each: each.gives(f"{NAMESPACE}look_up({', '.join(each.sources())})"),
    "prmt": _permute,
    "setp": _set_predicate,
    "selp": _select,
    "cp": _copy,
    "ldmatrix": _load_matrices,
    "mma": _multiply_matrices,
}


def statement(each: Instruction) -> str:
    try:
        code = _INSTRUCTIONS[each.opcode](each)
    except (LookupError, ValueError):
        raise NotKnown(each.name) from None
    if each.modifiers:
        raise NotKnown(each.name)
    return code
