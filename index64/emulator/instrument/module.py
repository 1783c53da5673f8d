"""Just enough of the IR's syntax, as the one pinned clang prints it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

NAME = r'(?:[-\w$.]+|"[^"]*")'
LOCAL = re.compile(rf"%{NAME}")
GLOBAL = re.compile(rf"@{NAME}")
_INSTRUCTION = re.compile(rf"\s*(?:(%{NAME}) = )?(?:(?:must|no)?tail )?(\w+) ?(.*)", re.DOTALL)
_ATTACHMENT = re.compile(r",? !([\w.]+) !(\d+)")
_SIMPLE_TYPE = re.compile(rf"ptr(?: addrspace\(\d+\))?|\w+|%{NAME}")
_BRACKET = re.compile(r'"[^"]*"|[(\[{<]|[)\]}>]|, ')
_FLAGS = re.compile(
    r"(?:(?:n[su]w|nusw|exact|inbounds|disjoint|nneg|samesign|volatile|atomic|weak|fast|nnan|ninf"
    r"|nsz|arcp|contract|afn|reassoc|inrange\([^)]*\)) )*"
)
_RESULT_ATTRIBUTES = re.compile(
    r"(?:(?:noundef|nonnull|noalias|zeroext|signext|inreg|\w*cc|align \d+|dso_local|hidden|internal"
    r"|private|protected|ptx_kernel|weak\w*|linkonce\w*|available_externally|fast|nnan|ninf|nsz|arcp|contract"
    r"|afn|reassoc|(?:dereferenceable\w*|range|nofpclass)\([^)]*\)) )*"
)
_CALLEE = re.compile(rf"([@%]{NAME})\(")
_LABEL = re.compile(rf"label (%{NAME})")
_NUMBERED = re.compile(r"%(?=\d)|^(?=\d+:)", re.MULTILINE)
_STRING = re.compile(r' c"[^"]*"')
_ESCAPE = re.compile(rb"\\(\\|..)")
_NODE = re.compile(r"!(\d+)")
# index64::host::current, which holds threadIdx and its kin.
BUILT_INS = "@_ZN7index644host7currentE"
# The user's line that has last made a call.
CALLER = "@index64_caller"


class Typed(NamedTuple):
    type: str
    value: str

    def __str__(self) -> str:
        return f"{self.type} {self.value}"


def _top_level(text: str) -> Iterator[re.Match[str]]:
    """Yields the commas, and the closing brackets, that no bracket encloses."""
    depth = 0
    for match in _BRACKET.finditer(text):
        depth += (match[0] in "([{<") - (match[0] in ")]}>")
        if depth <= 0 and match[0][0] != '"':
            yield match


def split(text: str) -> list[str]:
    cuts = [match for match in _top_level(text) if match[0] == ", "]
    starts, ends = [0, *(cut.end() for cut in cuts)], [*(cut.start() for cut in cuts), len(text)]
    return [text[start:end] for start, end in zip(starts, ends, strict=True)] if text else []


def typed(text: str) -> Typed:
    simple = _SIMPLE_TYPE.match(text)
    end = (simple or next(_top_level(text))).end()
    return Typed(text[:end], text[end + 1 :])


def _argument(text: str) -> Typed:
    """Returns an argument's type and value, without its attributes."""
    kind, rest = typed(text)
    constant = re.search(r"\b(getelementptr|inttoptr|ptrtoint|add|sub)\b[\w (),-]*\(.*\)$", rest)
    last = re.search(rf"[%@]{NAME}$|\S*$", rest)
    assert last
    return Typed(kind, (constant or last)[0])


class Call(NamedTuple):
    type: str
    callee: str
    arguments: list[Typed]
    # Each argument with its attributes.
    spelled: list[str]


def parse_call(text: str) -> Call:
    attributes = _RESULT_ATTRIBUTES.match(text)
    assert attributes
    kind, rest = typed(text[attributes.end() :])
    if rest.startswith("("):  # the type of a variadic function
        rest = rest[next(_top_level(rest)).end() + 1 :]
    if not (callee := _CALLEE.match(rest)):
        return Call(kind, "", [], [])
    rest = rest[callee.end() - 1 :]
    spelled = split(rest[1 : next(_top_level(rest)).start()])
    return Call(kind, callee[1], list(map(_argument, spelled)), spelled)


@dataclass(eq=False)
class Instruction:
    result: str | None
    opcode: str
    rest: str
    # The number of its DILocation.
    place: str | None = None

    def __str__(self) -> str:
        return f"{self.result + ' = ' if self.result else ''}{self.opcode} {self.rest}"

    @cached_property
    def flags(self) -> str:
        match = _FLAGS.match(self.rest)
        return match[0] if match else ""

    @cached_property
    def parts(self) -> list[str]:
        return split(self.rest[len(self.flags) :])

    @cached_property
    def call(self) -> Call:
        return parse_call(self.rest)

    @cached_property
    def uses(self) -> list[str]:
        """Returns the local names that the instruction uses, those of types and labels included."""
        return LOCAL.findall(self.rest)

    @property
    def operands(self) -> tuple[Typed, Typed]:
        """Returns the two operands of arithmetic or of a comparison."""
        first = typed(self.parts[0].partition(" ")[2] if "cmp" in self.opcode else self.parts[0])
        return first, Typed(first.type, self.parts[1])

    @property
    def cast(self) -> tuple[Typed, str]:
        source, _, target = self.parts[0].rpartition(" to ")
        return typed(source), target

    @property
    def incoming(self) -> tuple[str, list[tuple[str, str]]]:
        """Returns a phi's type, and each value with the label that it comes from."""
        kind, first = typed(self.parts[0])
        pairs = (each[2:-2].rpartition(", ") for each in (first, *self.parts[1:]))
        return kind, [(value, label) for value, _, label in pairs]


@dataclass(eq=False)
class Block:
    label: str
    instructions: list[Instruction] = field(default_factory=list)

    @cached_property
    def successors(self) -> list[str]:
        return list(dict.fromkeys(_LABEL.findall(self.instructions[-1].rest)))


class Function:
    def __init__(self, text: str) -> None:
        self.text = text
        head, _, self._body = text.partition("\n")
        self.head = _ATTACHMENT.sub("", head)
        self.name: str = GLOBAL.findall(head)[0]

    @cached_property
    def signature(self) -> Call:
        return parse_call(self.head.removeprefix("define "))

    @property
    def places(self) -> list[str]:
        """Returns the number of each instruction's DILocation."""
        return re.findall(r"!dbg !(\d+)", self._body)

    @cached_property
    def blocks(self) -> list[Block]:
        # Numbered values must stay in order, and named ones need not.
        body = _NUMBERED.sub(r"\g<0>$", self._body)
        blocks: list[Block] = []
        for line in re.sub(r"\n(?=    |  \])", " ", body).split("\n"):
            if line.startswith("  "):
                if not blocks:
                    blocks.append(Block("%$entry"))
                places = (at for kind, at in _ATTACHMENT.findall(line) if kind == "dbg")
                match = _INSTRUCTION.match(_ATTACHMENT.sub("", line))
                assert match
                if "metadata !" not in line:
                    made = Instruction(match[1], match[2], match[3], next(places, None))
                    blocks[-1].instructions.append(made)
            elif label := re.match(rf"({NAME}):", line):
                blocks.append(Block(f"%{label[1]}"))
        return blocks

    @cached_property
    def definitions(self) -> dict[str, Instruction]:
        found = (each for block in self.blocks for each in block.instructions)
        return {each.result: each for each in found if each.result}

    @property
    def parameters(self) -> list[Typed]:
        named = (each for each in self.signature.arguments if each.value.startswith("%"))
        return [Typed(kind, _NUMBERED.sub("%$", name)) for kind, name in named]

    def with_body(self, lines: Iterable[str]) -> str:
        return "\n".join([re.sub(r"%(?=\d)", "%$", self.head), *lines, "}"])


class Module:
    """A file of IR: its functions, variables and metadata by their names, and its other lines."""

    def __init__(self, text: str) -> None:
        self.functions: dict[str, Function] = {}
        self.variables: dict[str, str] = {}
        self.declared: dict[str, str] = {}
        self.metadata: dict[str, str] = {}
        self.others: list[str] = []
        for piece in text.split("\n}\n"):
            outside, is_defined, definition = f"\n{piece}".partition("\ndefine ")
            if is_defined:
                self.define(f"define {definition}\n}}")
            for line in outside.split("\n"):
                self.add(line)

    def define(self, text: str) -> None:
        function = Function(text)
        self.functions[function.name] = function

    def add(self, line: str) -> None:
        """Adds a line that is no part of a function."""
        if line.startswith("!"):
            name, _, node = line[1:].partition(" = ")
            self.metadata[name] = node
        elif line.startswith(("@", "declare ")):
            table = self.variables if line[0] == "@" else self.declared
            table[GLOBAL.findall(line)[0]] = line
        elif line and line[0] != ";":
            self.others.append(line)

    def uses_of(self, name: str) -> list[str]:
        if name in self.functions:
            return GLOBAL.findall(self.functions[name].text)
        return GLOBAL.findall(_STRING.sub("", self.variables.get(name, "")))

    def reached(self, roots: Iterable[str]) -> set[str]:
        found: set[str] = set()
        waiting = list(roots)
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                waiting += self.uses_of(name)
        return found

    def keep_only(self, roots: Iterable[str]) -> None:
        """Drops all that the roots cannot lead to."""
        used = self.reached(roots)
        for table in (self.functions, self.variables, self.declared):
            for name in table.keys() - used:
                del table[name]

    def text(self) -> str:
        """Returns the IR, with only the metadata that it refers to."""
        bodies = (each.text for each in self.functions.values())
        code = "\n".join([*self.others, *self.variables.values(), *self.declared.values(), *bodies])
        waiting = [*_NODE.findall(code), *(name for name in self.metadata if not name.isdecimal())]
        used = set()
        while waiting:
            if (name := waiting.pop()) not in used and name in self.metadata:
                used.add(name)
                waiting += _NODE.findall(self.metadata[name])
        nodes = (f"!{name} = {node}" for name, node in self.metadata.items() if name in used)
        return "\n".join([code, *nodes, ""])

    def outside_functions(self) -> list[str]:
        """Returns every line that is no part of a function, without metadata."""
        lines = *self.others, *self.variables.values(), *self.declared.values()
        return [line if ' c"' in line else _ATTACHMENT.sub("", line) for line in lines]


def without_metadata(function: Function) -> str:
    lines = (line for line in function.text.split("\n") if "metadata !" not in line)
    return _ATTACHMENT.sub("", "\n".join(lines))


def string_constant(name: str, text: bytes) -> str:
    """Returns the line that defines a C string."""
    escaped = "".join(f"\\{byte:02X}" for byte in text + b"\0")
    return f'{name} = private constant [{len(text) + 1} x i8] c"{escaped}"'


def unescaped(text: str) -> bytes:
    """Returns the bytes of a string as the IR writes it."""
    return _ESCAPE.sub(
        lambda match: match[1] if match[1] == b"\\" else bytes.fromhex(match[1].decode()),
        text.encode("latin-1"),
    )
