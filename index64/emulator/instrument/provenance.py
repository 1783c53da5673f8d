"""Says where the operands of integer arithmetic come from, which tells an index from a hash.

Both languages describe their code as a graph of nodes. Each value in it is fixed for the launch,
or depends on the position of its thread or iteration, or depends on data.
"""

import enum
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from index64.emulator.instrument.hooks import Trait

Name = TypeVar("Name", bound=Hashable)
# These hand their operand on unchanged, but for its width or its lanes.
_COPIES = ("move", "permute", "sext", "zext", "trunc", "freeze")
# A stride is hardly ever both odd and this large.
_LARGE = 2**19


class _Source(enum.IntFlag):
    FIXED = 0
    POSITION = 1
    DATA = 2
    # A product with a large odd constant, and what is made of one.
    SCRAMBLED = 4
    # Data that was read from a tensor, and not made by a call or by mixing.
    STORED = 8


_VARYING = _Source.POSITION | _Source.DATA


@dataclass(frozen=True)
class Node(Generic[Name]):
    """How a value is made. An operand that has no node is fixed.

    The operation is LLVM's name for it, "shr" for either shift to the right, "phi" only for what a
    loop carries, or else "position", "data" or "stored" for a value that comes from elsewhere.
    """

    operation: str
    operands: tuple[Name, ...] = ()
    # The value of an operand that is a constant.
    constant: int = 0


def _source(node: Node[Name], of_operands: _Source) -> _Source:
    operation = node.operation
    if operation in ("position", "phi"):
        return of_operands | _Source.POSITION
    if operation == "stored" or (operation == "load" and of_operands & _VARYING):
        return _Source.DATA | _Source.STORED
    if operation == "data" or (operation == "xor" and of_operands & _VARYING):
        return _Source.DATA | of_operands & _Source.STORED
    is_scrambling = operation == "mul" and node.constant % 2 and abs(node.constant) >= _LARGE
    return of_operands | _Source.SCRAMBLED if is_scrambling else of_operands


class Provenance(Generic[Name]):
    """Holds where each value of one function comes from."""

    def __init__(self, nodes: Mapping[Name, Node[Name]]) -> None:
        self._nodes = nodes
        self._users = defaultdict[Name, list[Name]](list)
        for name, node in nodes.items():
            for operand in node.operands:
                self._users[operand].append(name)
        self._sources = defaultdict[Name, _Source](lambda: _Source.FIXED)
        waiting = list(reversed(list(nodes)))
        while waiting:
            node = nodes[name := waiting.pop()]
            inherited = _Source.FIXED
            for operand in node.operands:
                inherited |= self._sources[operand]
            if (source := self._sources[name] | _source(node, inherited)) != (self._sources[name]):
                self._sources[name] = source
                waiting += self._users[name]

    def _varies(self, name: Name) -> _Source:
        return self._sources[name] & _VARYING

    def _original(self, name: Name) -> Name:
        seen = {name}
        while (node := self._nodes.get(name)) and node.operation in _COPIES and node.operands:
            if (name := node.operands[0]) in seen:
                break
            seen.add(name)
        return name

    def _uses(self, name: Name) -> Iterator[Name]:
        """Yields what is made from the value, or from a copy of it."""
        seen, waiting = {name}, [name]
        while waiting:
            for user in set(self._users[waiting.pop()]) - seen:
                seen.add(user)
                yield user
                if self._nodes[user].operation in _COPIES:
                    waiting.append(user)

    def _goes_into(self, name: Name, *operations: str) -> bool:
        return any(self._nodes[each].operation in operations for each in self._uses(name))

    def _keeps_upper_bits(self, name: Name) -> bool:
        """Tells whether what a narrowing or a shift drops goes on by another way."""
        operand = self._nodes[name].operands[0]
        shifts = (e for e in self._uses(self._original(operand)) if e != name)
        joins = ("or", "xor") if self._nodes[name].operation == "shl" else ()
        if any(self._nodes[each].operation == "shr" for each in shifts):
            return not joins or self._goes_into(name, *joins)
        return False

    def _is_no_counter(self, name: Name) -> bool:
        """Tells whether a wrap here leaves different positions with different values."""
        node = self._nodes[name]
        if node.operation in ("add", "sub"):
            of_positions = all(self._varies(e) == _Source.POSITION for e in node.operands)
            return not (of_positions or self._goes_into(name, "phi"))
        if node.operation == "trunc":
            return bool(self._sources[name] & _Source.DATA) or self._keeps_upper_bits(name)
        if node.operation == "shl":
            return self._keeps_upper_bits(name) or self._goes_into(name, "xor")
        return False

    def as_argument(self, name: Name) -> Literal["stored", "position"] | None:
        """Returns what a parameter that receives the value is, unless it can be taken as fixed."""
        if self._sources[name] & _Source.STORED:
            return "stored"
        return "position" if self._varies(name) == _Source.POSITION else None

    def traits(self) -> dict[Name, int]:
        """Returns the traits of each value.

        Of arithmetic that can lose bits, `LEFT_FIXED` and `RIGHT_FIXED` say that an operand is the
        same throughout a launch, and `SCRAMBLES` that it is or follows a hash's multiplication.
        `OF_POSITION` says that the result depends on a position and on no data, as an index does.
        `NO_COUNTER` says that its wrap cannot make a random generator repeat itself. Any other
        value, such as an address, has `OF_DATA` if a tensor's contents decide it.
        """
        return {name: self._traits(name) for name in self._nodes}

    def _traits(self, name: Name) -> int:
        if self._nodes[name].operation not in ("add", "sub", "mul", "shl", "trunc"):
            return Trait.OF_DATA * bool(self._sources[name] & _Source.STORED)
        left, right = (self._nodes[name].operands * 2)[:2]
        traits: int = Trait.LEFT_FIXED * (not self._varies(left))
        traits |= Trait.RIGHT_FIXED * (not self._varies(right))
        traits |= Trait.SCRAMBLES * bool(self._sources[name] & _Source.SCRAMBLED)
        traits |= Trait.OF_POSITION * (self._varies(name) == _Source.POSITION)
        return traits | Trait.NO_COUNTER * self._is_no_counter(name)
