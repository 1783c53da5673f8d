"""Writes one function again, with room for new instructions and blocks between the old."""

import itertools
from collections.abc import Callable
from functools import reduce

from index64.emulator.instrument.hooks import CORRECTION, Sites
from index64.emulator.instrument.module import Function, Instruction, Typed
from index64.emulator.instrument.places import Places
from index64.emulator.instrument.shortcuts import reasons_to_call

WIDTHS = {"i1": 1, "i8": 8, "i16": 16, "i32": 32, "i64": 64, "ptr": 64}
_BYTES = {"i1": 1, "i8": 1, "i16": 2, "i32": 4, "i64": 8, "ptr": 8, "float": 4, "double": 8}


def size_of(kind: str) -> str:
    return str(_BYTES.get(kind) or f"ptrtoint (ptr getelementptr ({kind}, ptr null, i64 1) to i64)")


class Writer:
    def __init__(self, function: Function, places: Places, sites: Sites, is_hot: bool) -> None:
        self.function, self.places, self._sites = function, places, sites
        self._is_hot = is_hot
        # A phi is written last, when its predecessors' final labels are known.
        self._lines: list[str | Callable[[], str]] = []
        self._numbers = itertools.count()
        self.label = ""
        # By an old edge's two labels, the block in which it now starts.
        self.edges: dict[tuple[str, str], str] = {}

    def fresh(self) -> str:
        return f"%$t{next(self._numbers)}"

    def line(self, text: str | Callable[[], str]) -> None:
        self._lines.append(text)

    def value(self, text: str, name: str | None = None) -> str:
        name = name or self.fresh()
        self.line(f"{name} = {text}")
        return name

    def start(self, label: str) -> None:
        self.label = label
        self.line(f"{label[1:]}:")

    def phi(self, name: str, kind: str, incoming: list[tuple[str, str]], block: str) -> None:
        def written() -> str:
            pairs = (f"[ {value}, {self.edges[label, block]} ]" for value, label in incoming)
            return f"{name} = phi {kind} {', '.join(pairs)}"

        self.line(written)

    def word(self, operand: Typed) -> str:
        """Returns the operand's bits as an i64, or 0 for a type that is not followed."""
        kind, value = operand
        if kind == "i64":
            return value
        if kind == "ptr":
            return self.value(f"ptrtoint {operand} to i64")
        if kind in WIDTHS and value.lstrip("-").isdecimal():
            return str(int(value) % 2 ** WIDTHS[kind])
        return self.value(f"zext {operand} to i64") if kind in WIDTHS else "0"

    def hook(
        self,
        name: str,
        at: Instruction | None,
        traits: int,
        *arguments: str,
        to: str | None = None,
        correction: str | None = None,
    ) -> str:
        """Calls a hook of the runtime, and returns the name of its result.

        Arguments are i64 unless they start with another type. `correction` names a value for how
        far the hook wants the access moved.
        """
        site = self._sites.add(self.places.of(at.place if at else None), traits)
        listed = (a if a.startswith(("ptr ", "double ")) else f"i64 {a}" for a in arguments)
        call = f"call i64 @index64_{name}(ptr {site}, {', '.join(listed)})"
        reasons = reasons_to_call(name, traits, arguments, self.value) if self._is_hot else None
        if reasons is None:
            result = self.value(call, to)
            if correction:
                self.value(f"load i64, ptr {CORRECTION}", correction)
            return result
        any_reason = reduce(lambda a, b: self.value(f"or i64 {a}, {b}"), reasons or ["0"])
        before, slow, after = self.label, self.fresh(), self.fresh()
        self.line(
            f"br i1 {self.value(f'icmp ne i64 {any_reason}, 0')}, label {slow}, label {after}"
        )
        self.start(slow)
        result = self.value(f"{call} cold")
        moved = correction and self.value(f"load i64, ptr {CORRECTION}")
        self.line(f"br label {after}")
        self.start(after)
        if correction:
            self.value(f"phi i64 [ 0, {before} ], [ {moved}, {slow} ]", correction)
        usual = arguments[0] if name == "branch" else "0"
        return self.value(f"phi i64 [ {usual}, {before} ], [ {result}, {slow} ]", to)

    def text(self) -> str:
        return self.function.with_body(e if isinstance(e, str) else e() for e in self._lines)
