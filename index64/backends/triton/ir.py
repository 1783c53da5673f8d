"""Reads Triton's IR, in which the compiler has given every integer its width and its line."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from index64.emulator.instrument.places import Place

# The attribute that says whether a sum or a product has no sign.
UNSIGNED = "index64.unsigned"
_OPERATION = re.compile(r'(?:(%[^=]*) = )?"?(\w+\.[\w.]+)"?(.*)')
_NAME = re.compile(r"%[\w$.#-]+")
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
_PLACE = re.compile(r'"((?:[^"\\]|\\.)*)":(\d+):(\d+)|#loc\d*')
# The text leaves some of these out, so they cannot be matched with the compiler's list.
_UNTYPED = ("builtin.module", "scf.yield")


class Type(NamedTuple):
    # As "i32", "bf16" or "!tt.ptr<f32>".
    kind: str
    shape: tuple[int, ...] = ()

    @classmethod
    @cache
    def read(cls, text: str) -> "Type":
        if tensor := re.fullmatch(r"tensor<((?:\d+x)*)(.*)>", text):
            return cls(tensor[2], tuple(map(int, tensor[1].split("x")[:-1])))
        return cls(text)


@dataclass
class Block:
    label: str
    parameters: list[str]
    # Those of its parameters, if it has a label.
    types: list[Type] = field(default_factory=list)
    operations: "list[Operation]" = field(default_factory=list)


@dataclass(eq=False)
class Operation:
    name: str
    # All after its name, which is where its attributes are.
    text: str
    results: list[str]
    operands: list[str]
    regions: list[list[Block]] = field(default_factory=list)
    types: list[Type] = field(default_factory=list)
    operand_types: list[Type] = field(default_factory=list)
    # In the user's code, though it be in a function of Triton's that this calls.
    place: Place | None = None

    def attribute(self, name: str) -> str:
        found = re.search(rf'\b{name} = (?:array<i32: ([^>]*)>|"([^"]*)"|([-\w]+))', self.text)
        return found[found.lastindex or 0] if found else ""

    def within(self) -> "Iterator[Operation]":
        """Yields the operations in its regions and then itself, in the compiler's order."""
        for block in (block for region in self.regions for block in region):
            for each in block.operations:
                yield from each.within()
        yield self


def _operation(line: str) -> tuple[Operation, list[str]]:
    """Returns the operation on a line, with the names that it binds in its first region."""
    match = _OPERATION.fullmatch(line)
    assert match, line
    results: list[str] = []
    for name, count in re.findall(r"(%[\w$.-]+)(?::(\d+))?", match[1] or ""):
        results += [f"{name}#{number}" for number in range(int(count))] if count else [name]
    bare = _STRING.sub("", match[3])
    names = _NAME.findall(bare)
    bound = names if match[2] == "tt.func" else re.findall(r"(%[\w$.-]+) = ", bare)
    return Operation(match[2], match[3], results, [e for e in names if e not in bound]), bound


def _places(text: str, aliases: dict[str, str]) -> Iterator[tuple[str, str, str]]:
    """Yields the file, line and column of each call in a location, the innermost first."""
    for each in _PLACE.finditer(text):
        if each[1] is None:
            yield from _places(aliases.get(each[0], ""), aliases)
        else:
            escaped = each[1].replace("\\\\", "\\5C").encode()
            file = re.sub(rb"\\(\w\w)", lambda byte: bytes.fromhex(byte[1].decode()), escaped)
            yield file.decode(), each[2], each[3]


def read_module(module: Any, library: str) -> dict[str, Operation]:
    """Returns the module's functions, the kernel first.

    `library` is the folder of Triton's own source.
    """
    lines = [line.strip() for line in module.str().split("\n")]
    aliases = dict(line.split(" = ", 1) for line in lines if line.startswith("#loc"))

    @cache
    def users_place(location: str) -> Place | None:
        own = (each for each in _places(location, aliases) if not each[0].startswith(library))
        places = (Place(file, int(line), int(column), is_users=True) for file, line, column in own)
        return next(places, None)

    open_ = [Operation("builtin.module", "", [], [], [[Block("", [])]])]
    for line in lines:
        if line.startswith("^"):
            label, region = re.split(r"[(:]", line)[0], open_[-1].regions[-1]
            names = _NAME.findall(_STRING.sub("", line))
            kinds = [Type.read(each) for each in re.findall(r"%\S+: (.*?) loc\(", line)]
            region[:] = [*(each for each in region if each.operations), Block(label, names, kinds)]
        elif line.startswith("}") and line.endswith("{"):
            open_[-1].regions.append([Block("", [])])
        elif line.startswith("}") and len(open_) > 1:
            open_.pop().text += line
        elif line and not line.startswith(("#", "module", "}")):
            operation, bound = _operation(line)
            open_[-1].regions[-1][-1].operations.append(operation)
            if line.endswith("{"):
                operation.regions.append([Block("", bound)])
                open_.append(operation)
    everything, typed = list(open_[0].within()), list[Any]()
    module.walk(typed.append)
    typed = [each for each in typed if each.get_name() not in _UNTYPED]
    for ours, theirs in zip((e for e in everything if e.name not in _UNTYPED), typed, strict=True):
        results = map(theirs.get_result, range(theirs.get_num_results()))
        operands = map(theirs.get_operand, range(theirs.get_num_operands()))
        ours.types = [Type.read(str(each.get_type())) for each in results]
        ours.operand_types = [Type.read(str(each.get_type())) for each in operands]
        ours.place = users_place(ours.text.rpartition(" loc(")[2])
    functions = sorted(open_[0].regions[0][0].operations, key=lambda e: "public @" not in e.text)
    return {symbol(each): each for each in functions}


def symbol(operation: Operation) -> str:
    return str(re.findall(r'@("[^"]*"|[^(]*)', operation.text)[0])
