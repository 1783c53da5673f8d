"""A recorded call on its way to being a general one, in which numbers give way to names."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from index64.describe.request import Request
from index64.model.noted import NotedCall, NotedStruct, NotedTensor, Word

# The name of each of a bare kernel's grid sizes. No argument can have it.
GRID = "grid "
# The kinds of contents that divide a total into segments.
SEGMENTS = ("offsets", "starts")


class Leaf(NamedTuple):
    """A tensor or a whole number, be it an argument or within one."""

    name: str
    value: NotedTensor | int


class Slot(NamedTuple):
    """A place for a size: an axis of a tensor, or with no axis a number."""

    leaf: int
    axis: int | None = None


class Formula(NamedTuple):
    factor: int
    names: tuple[str, ...] = ()
    addend: int = 0
    # If set, the formula is that slot's size divided by `factor`, rounded up.
    dividend: Slot | None = None

    @property
    def is_constant(self) -> bool:
        return not self.names and self.dividend is None


class Contents(NamedTuple):
    # As a call spells it, or "unique".
    kind: str
    numbers: tuple[Any, ...] = ()
    bound: Slot | None = None


def _leaves(name: str, value: Any) -> Iterator[Leaf]:
    if isinstance(value, NotedTensor) or type(value) is int:
        yield Leaf(name, value)
    elif isinstance(value, NotedStruct):
        yield from (leaf for member in value.members for leaf in _leaves(*member))
    elif isinstance(value, tuple):
        yield from (leaf for each in value for leaf in _leaves(name, each))


def leaves_of(call: NotedCall) -> list[Leaf]:
    found = [leaf for each in call.arguments for leaf in _leaves(each.name, each.value)]
    return found + [Leaf(GRID, size) for size in call.grid]


def sizes_of(call: NotedCall) -> dict[Slot, int]:
    sizes: dict[Slot, int] = {}
    for at, (_, value) in enumerate(leaves_of(call)):
        if isinstance(value, NotedTensor):
            sizes |= {Slot(at, axis): size for axis, size in enumerate(value.shape)}
        else:
            sizes[Slot(at)] = value
    return sizes


def _product(*factors: object) -> str:
    texts = [each for factor in map(str, factors) for each in _factors(factor)]
    number = math.prod(int(each) for each in texts if each.lstrip("-").isdecimal())
    others = [each for each in texts if not each.lstrip("-").isdecimal()]
    return " * ".join(([str(number)] if number != 1 or not others else []) + others)


def _factors(text: str) -> list[str]:
    return [f"({text})"] if "+" in text else [text] if "(" in text else text.split(" * ")


def _strides(tensor: NotedTensor, sizes: Sequence[str]) -> list[str]:
    """Spells a view's strides.

    Each stays the same multiple of, or as much more than, the span within it.
    """
    texts, span, spelt = ["0"] * len(sizes), 1, "1"
    for axis in sorted(range(len(sizes)), key=lambda at: (tensor.strides[at], -at)):
        if stride := tensor.strides[axis]:
            if stride % span == 0:
                texts[axis] = _product(stride // span, spelt)
            else:
                texts[axis] = f"{spelt} + {stride - span}" if stride > span else str(stride)
            if tensor.shape[axis] > 1 or not sizes[axis].isdecimal():
                span, spelt = stride * tensor.shape[axis] or 1, _product(texts[axis], sizes[axis])
    return texts


def _nested(values: Sequence[Any], shape: Sequence[int]) -> Any:
    if not shape:
        return values[0]
    step = len(values) // shape[0]
    return [_nested(values[at : at + step], shape[1:]) for at in range(0, len(values), step)]


def _literal(value: Any) -> str:
    if isinstance(value, Word):
        return value.text
    return repr(value).replace("inf", "1e999") if isinstance(value, float) else ascii(value)


@dataclass(frozen=True)
class Draft:
    call: NotedCall
    home: str
    backward: bool = False
    needs_search_path: bool = False
    formulas: Mapping[Slot, Formula] = field(default_factory=dict)
    # Each name that grows, with its recorded value.
    free: Mapping[str, int] = field(default_factory=dict)
    # Pins, and the rules of names that take only some values.
    where: Mapping[str, int | str | list[int]] = field(default_factory=dict)
    # By leaf. With no roles yet, every tensor may be written.
    contents: Mapping[int, Contents] = field(default_factory=dict)
    roles: Mapping[int, str] | None = None
    # The axes that should grow, and that could not be given a name.
    frozen: tuple[str, ...] = ()

    @cached_property
    def leaves(self) -> list[Leaf]:
        return leaves_of(self.call)

    @cached_property
    def tensors(self) -> dict[int, NotedTensor]:
        values = enumerate(each.value for each in self.leaves)
        return {at: each for at, each in values if isinstance(each, NotedTensor)}

    @cached_property
    def sizes(self) -> dict[Slot, int]:
        return sizes_of(self.call)

    def formula(self, slot: Slot) -> Formula:
        return self.formulas.get(slot, Formula(self.sizes[slot]))

    def holding(self, leaf: int, contents: Contents) -> "Draft":
        return replace(self, contents={**self.contents, leaf: contents})

    def new_name(self, *wishes: str) -> str:
        usable = [each for each in wishes if re.fullmatch(r"[A-Za-z]\w*", each, re.ASCII)]
        names = [*usable, *(f"{usable[-1]}{number}" for number in range(2, 10))]
        return next(each for each in names if each not in (*self.free, *self.where, "dtype"))

    def _size(self, slot: Slot) -> str:
        factor, names, addend, dividend = self.formula(slot)
        if dividend is not None:
            return f"cdiv({self._size(dividend)}, {factor})"
        return _product(factor, *names) + (f" + {addend}" if addend else "")

    def _tensor(self, leaf: int) -> str:
        tensor = self.tensors[leaf]
        sizes = [self._size(Slot(leaf, axis)) for axis in range(len(tensor.shape))]
        text = f"{tensor.dtype}[{', '.join(sizes) or '()'}]"
        if tensor.strides:
            text = f"strided({text}, [{', '.join(_strides(tensor, sizes))}])"
        match self.contents.get(leaf):
            case Contents("tensor", numbers):
                text = f"tensor({tensor.dtype}, {_nested(numbers, tensor.shape)})"
            case Contents("unique", _, Slot() as bound):
                text = f"index({text}, {self._size(bound)}, unique=True)"
            case Contents("index", (column,), Slot() as bound):
                text = f"index({text}, {self._size(bound)}, column={column})"
            case Contents(kind, _, Slot() as bound):
                text = f"{kind}({text}, {self._size(bound)})"
            case Contents(kind, numbers):
                text = f"{kind}({text}, {', '.join(map(_literal, numbers))})"
        role = "inout" if self.roles is None else self.roles.get(leaf)
        return f"{role}({text})" if role else text

    def _spelt(self, value: Any, numbers: Iterator[int]) -> str:
        if isinstance(value, NotedTensor):
            return self._tensor(next(numbers))
        if type(value) is int:
            return self._size(Slot(next(numbers)))
        if isinstance(value, NotedStruct):
            members = (f"{name}={self._spelt(each, numbers)}" for name, each in value.members)
            return f"{value.type}({', '.join(members)})"
        if isinstance(value, tuple):
            return f"[{', '.join(self._spelt(each, numbers) for each in value)}]"
        return _literal(value)

    def request(self, **values: int) -> Request:
        callee, numbers = self.call.callee, iter(range(len(self.leaves)))
        arguments = [
            (f"{each.name}=" if each.is_keyword else "") + self._spelt(each.value, numbers)
            for each in self.call.arguments
        ]
        grid = [self._size(Slot(at)) for at in numbers]
        while grid[1:] and grid[-1] == "1":
            grid.pop()
        return Request(
            callee.files[0] if callee.files else "",
            f"{callee.function}({', '.join(arguments)})",
            tuple(f"{name}={each}" for name, each in {**self.where, **values}.items()),
            grid=", ".join(grid) or None,
            include=(*callee.include, *callee.search_path * self.needs_search_path),
            define=callee.define,
            module=callee.module,
            backward=self.backward,
            other_files=callee.files[1:],
            folder=self.home,
        )

    def at(self, **values: int) -> Request:
        """Returns the request at these values, with the other names as they were recorded."""
        return replace(self, where={}).request(**{**self.free, **values})
