"""Replaces what only a GPU has, inline PTX and intrinsics, with calls of functions in C++.

The C++ is compiled apart and then inlined, so a probe follows shadows through it as through the
kernel's own code. To be free of C's calling convention, operands go through a struct on the stack,
which does not survive the inlining. So

    %r = call i32 asm "add.s32 $0, $1, 7;", "=r,r"(i32 %x)

becomes `%r = call i32 @operation.0(i32 %x)`. That function stores %x and calls
`index64_operation_0`, whose body is `operand0 = as<int32_t>(operand1) + 7`.
"""

import json
import re
from collections.abc import Callable, Sequence
from functools import partial

from index64.backends.cuda.lowering import intrinsics
from index64.backends.cuda.lowering.ptx import operand_name, translated
from index64.backends.cuda.lowering.ptx_syntax import NotKnown
from index64.emulator.instrument.module import Module, Typed, parse_call, split, unescaped

_CPP_TYPES = {"i1": "bool", "ptr": "void*", "float": "float", "double": "double"}
_CPP_TYPES |= {f"i{bits}": f"uint{bits}_t" for bits in (8, 16, 32, 64)} | {"i128": "__uint128_t"}
_CPP_TYPES |= dict.fromkeys(("half", "bfloat"), "uint16_t")
_CPP_TYPES |= dict.fromkeys(("<2 x half>", "<2 x bfloat>", "<2 x i16>", "<4 x i8>"), "uint32_t")
_CALL = re.compile(
    r'^(?P<start>  (?:%\S+ = )?)(?:tail )?call (?P<head>[^@"\n]*?)'
    r'(?:asm (?:\w+ )*"(?P<ptx>[^"]*)", "(?P<constraints>[^"]*)"|@(?P<name>[\w.]+))'
    r"(?P<arguments>\(.*\))(?: #\d+)?(?P<metadata>(?:, !.*)?)$",
    re.MULTILINE,
)
_HEAD = """\
using namespace index64::host;
using namespace index64::ptx;
extern "C" __attribute__((always_inline)) bool index64_start_thread() { return start_thread(); }
extern "C" __attribute__((always_inline)) void index64_end_thread() { end_thread(); }
"""
_ENDS_KERNEL = re.compile(r"needs_gpu|trap_at_caller|barrier\(\w+, as|_matrices")


def _members(kind: str) -> list[str]:
    return split(kind[2:-2]) if kind.startswith("{") else [] if kind == "void" else [kind]


def _inline_ptx(
    text: str, constraints: str, arguments: Sequence[Typed], results: Sequence[str]
) -> str:
    """Returns its C++. An argument may be a constant of the text, or a result's first value."""
    inputs = [each for each in constraints.split(",") if each and each[0] not in "=~"]
    tied, constants = "", {}
    for number, (constraint, argument) in enumerate(zip(inputs, arguments, strict=True)):
        if constraint.isdecimal():
            tied += f"{operand_name(int(constraint))} = {operand_name(len(results) + number)};"
        elif constraint in ("n", "i") and not argument.value.startswith("%"):
            value = {"true": "1", "false": "0"}.get(argument.value, argument.value)
            constants[f"${len(results) + number}"] = value
    text = text.replace("$$", "_")  # a dollar in a register's name
    text = re.sub(r"\$\{(\d+)\}", r"$\1", text).replace("$(", "{").replace("$)", "}")
    text = re.sub(r"\$\d+", lambda each: constants.get(each[0], each[0]), text.replace("$|", "|"))
    try:
        return tied + translated(text)
    except NotKnown as what:
        raise NotKnown(f"inline PTX ({what})") from None


class Operations:
    """The operations of one module. Each is defined there once, and has its body in `cpp`."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._names: dict[object, str] = {}
        self.cpp = _HEAD
        # Those that may end a kernel, and then need the user's line.
        self.ending: set[str] = set()

    def lowered(self, function: str) -> str:
        return _CALL.sub(self._replacement, function)

    def needing_gpu(self, what: str) -> str:
        """Returns the name of an operation that takes nothing, and only says that."""
        return self._define(f"needs_gpu({json.dumps(what)});", "void", [])

    def _replacement(self, match: re.Match[str]) -> str:
        name = match["name"]
        if name and (f"@{name}" in self._module.functions or not intrinsics.is_intrinsic(name)):
            return match[0]
        call = parse_call(f"{match['head']}@callee{match['arguments']}")
        kinds = [each.type for each in call.arguments]
        constants = [each.value for each in call.arguments if each.value[0] != "%"]
        key = match["name"], match["ptx"], match["constraints"], call.type, *kinds
        key += (*constants,) if "n" in (match["constraints"] or "") else ()
        if key not in self._names:
            results = _members(call.type)
            meaning: Callable[[], str] = partial(intrinsics.meaning, match["name"], results, kinds)
            if not match["name"]:
                text = unescaped(match["ptx"]).decode("latin-1")
                meaning = partial(_inline_ptx, text, match["constraints"], call.arguments, results)
            try:
                if odd := {*results, *kinds} - _CPP_TYPES.keys():
                    raise NotKnown(f"an operand of type {min(odd)}")
                self._names[key] = self._define(meaning(), call.type, kinds)
            except NotKnown as what:
                self._names[key] = self._define_unknown(str(what), call.type, kinds)
        arguments = ", ".join(map(str, call.arguments))
        place = "".join(re.findall(r", !dbg !\d+", match["metadata"]))
        return f"{match['start']}call {call.type} {self._names[key]}({arguments}){place}"

    def _start(self, result: str, kinds: Sequence[str]) -> tuple[str, str]:
        name = f"@operation.{len(self._module.functions)}"
        parameters = ", ".join(f"{kind} %argument{n}" for n, kind in enumerate(kinds))
        return name, f"define internal {result} {name}({parameters}) alwaysinline convergent {{"

    def _define_unknown(self, what: str, result: str, kinds: Sequence[str]) -> str:
        refusal = self.needing_gpu(what)
        name, head = self._start(result, kinds)
        self._module.define(f"{head}\n  call void {refusal}()\n  unreachable\n}}")
        return name

    def _define(self, code: str, result: str, kinds: Sequence[str]) -> str:
        name, head = self._start(result, kinds)
        # It is numbered apart from the module's functions, so that like modules share their C++.
        results, body = _members(result), f"index64_operation_{self.cpp.count(chr(10))}"
        operands = [*results, *kinds]
        fields = "".join(f"{_CPP_TYPES[k]} {operand_name(n)};" for n, k in enumerate(operands))
        names = "".join(
            f"{_CPP_TYPES[kind]} {operand_name(n)} = "
            + (f"all.{operand_name(n)};" if n >= len(results) else "{};")
            for n, kind in enumerate(operands)
        )
        back = "".join(f"all.{operand_name(n)} = {operand_name(n)};" for n in range(len(results)))
        self.cpp += (
            f'extern "C" __attribute__((always_inline, nodebug)) void {body}(void* erased) {{ '
            f"struct All {{ {fields} }}& all = *static_cast<All*>(erased); "
            f"{names} {{ {code} }} {back} }}\n"
        )
        self._module.add(f"declare void @{body}(ptr)")
        self._module.define("\n  ".join([head, *_passing(body, result, kinds)]) + "\n}")
        if _ENDS_KERNEL.search(code):
            self.ending.add(name)
        return name


def _passing(body: str, result: str, kinds: Sequence[str]) -> list[str]:
    """Returns the IR that stores the arguments, calls the C++, and returns its results."""
    results = _members(result)
    stored = ["i8" if kind == "i1" else kind for kind in (*results, *kinds)]
    struct = f"{{ {', '.join(stored)} }}"
    lines = [f"%all = alloca {struct}"]
    for number in range(len(stored)):
        lines.append(f"%at{number} = getelementptr {struct}, ptr %all, i32 0, i32 {number}")
    for number, kind in enumerate(kinds):
        value = f"{kind} %argument{number}"
        if kind == "i1":
            lines.append(f"%byte{number} = zext {value} to i8")
            value = f"i8 %byte{number}"
        lines.append(f"store {value}, ptr %at{len(results) + number}")
    lines.append(f"call void @{body}(ptr %all)")
    returned = "poison" if results else ""
    for number, kind in enumerate(results):
        lines.append(f"%got{number} = load {stored[number]}, ptr %at{number}")
        value = f"%got{number}"
        if kind == "i1":
            lines.append(f"%bit{number} = icmp ne i8 {value}, 0")
            value = f"%bit{number}"
        if result.startswith("{"):
            lines.append(
                f"%with{number} = insertvalue {result} {returned}, {kind} {value}, {number}"
            )
            value = f"%with{number}"
        returned = value
    return [*lines, f"ret {result} {returned}"]
