"""Turns the text of inline PTX into C++: its operands, its registers and its predicates."""

import re
from collections.abc import Iterator

from index64.backends.cuda.lowering.ptx_instructions import INSTRUCTIONS, statement
from index64.backends.cuda.lowering.ptx_syntax import TYPES, Instruction, NotKnown, Operand

_AXES = {"tid": "thread", "ntid": "block_dim", "ctaid": "block", "nctaid": "grid_dim"}
_SPECIAL = {
    **{f"{name}.{axis}": f"current.{of}.{axis}" for name, of in _AXES.items() for axis in "xyz"},
    "laneid": "lane_id()",
    "warpid": "(current.rank / 32)",
    "WARP_SZ": "32",
    "lanemask_eq": "(1u << lane_id())",
    "lanemask_lt": "lanes_below(lane_id())",
    "lanemask_le": "(lanes_below(lane_id()) | 1u << lane_id())",
    "lanemask_ge": "~lanes_below(lane_id())",
    "lanemask_gt": "~(lanes_below(lane_id()) | 1u << lane_id())",
    **dict.fromkeys(("clock", "clock64", "globaltimer"), "__builtin_readcyclecounter()"),
    # Cooperative groups keep their scratch there. It is past the most that a launch can ask for.
    "reserved_smem_offset_1": "(kSharedReach + 255 * 1024)",
    # These say where a cooperative launch has its barrier.
    **dict.fromkeys(("envreg1", "envreg2"), "0"),
}
_STATEMENT = re.compile(r"\s*(?:([{};])|(?:@(!?)([%\w]+)\s+)?(\.reg|[\w.:]+)\s*([^;]*);)")
_OPERAND = re.compile(r"\{[^}]*\}|\[[^]]*\]|[^,\s][^,]*")


def operand_name(number: int) -> str:
    """Returns the C++ variable that stands for `$number`."""
    return f"operand{number}"


def translated(text: str) -> str:
    """Returns the C++ statements. It raises NotKnown for what the host lacks."""
    return " ".join(_Translation().statements(text))


class _Translation:
    def __init__(self) -> None:
        # Those of each scope that is open.
        self._registers: list[set[str]] = [set()]

    def statements(self, text: str) -> Iterator[str]:
        text, at = re.sub(r"//.*|/\*.*?\*/", "", text).rstrip(), 0
        while at < len(text):
            if not (match := _STATEMENT.match(text, at)):
                raise NotKnown(text[at:].split()[0])
            mark, negated, predicate, name, rest = match.groups()
            if mark:
                yield self._scope(mark)
            elif name == ".reg":
                yield self._declaration(rest)
            elif name.partition(".")[0] not in INSTRUCTIONS:
                raise NotKnown(name)
            else:
                operands = [self._operand(each.strip()) for each in _OPERAND.findall(rest)]
                guard = f"if ({negated}{self._value(predicate)}) " if predicate else ""
                yield f"{guard}{{ {statement(Instruction(name, operands))} }}"
            at = match.end()
        if len(self._registers) > 1:
            raise NotKnown("a scope that another statement closes")

    def _scope(self, mark: str) -> str:
        if mark == "{":
            self._registers.append(set())
        elif mark == "}":
            self._registers.pop()
        if not self._registers:
            raise NotKnown("a scope that another statement opens")
        return mark

    def _declaration(self, text: str) -> str:
        kind, *names = re.findall(r"[\w<>]+", text)
        if kind not in TYPES:
            raise NotKnown(f".reg .{kind}")
        declared = []
        for name in names:
            stem, _, count = name.rstrip(">").partition("<")
            declared += [f"{stem}{n}" for n in range(int(count))] if count.isdecimal() else [stem]
        self._registers[-1].update(declared)
        return " ".join(f"{TYPES[kind]} register_{name}{{}};" for name in declared)

    def _operand(self, text: str) -> Operand:
        if text[0] in "{[" or "|" in text:
            parts = re.split(r"[,+|]", text.strip("{}[]"))
            return [self._value(each.strip()) for each in parts]
        return self._value(text)

    def _value(self, text: str) -> str:
        name = text.lstrip("%")
        if text == "_":
            return ""
        if text.startswith("!"):
            return f"!{self._value(text[1:].strip())}"
        if re.fullmatch(r"\$\d+", text):
            return operand_name(int(text[1:]))
        if any(name in scope for scope in self._registers):
            return f"register_{name}"
        if name in _SPECIAL:
            return _SPECIAL[name]
        if re.fullmatch(r"0[fFdD][0-9a-fA-F]+", text):
            kind, suffix = ("float", "u") if text[1] in "fF" else ("double", "ull")
            return f"as<{kind}>(0x{text[2:]}{suffix})"
        if re.fullmatch(r"-?(0[xXb][0-9a-fA-F]+|\d+)U?", text):
            return f"Number{{static_cast<int64_t>({text})}}"
        if re.fullmatch(r"-?\d+\.\d*(e[-+]?\d+)?", text):
            return f"Real{{{text}}}"
        raise NotKnown(text)
