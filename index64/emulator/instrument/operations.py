"""Lists a function's narrow operations with the branches before them, and notes their peaks."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from index64.emulator.instrument.hooks import (
    OPERATION_TYPE,
    PROBE_NUMBER,
    Operation,
    Sites,
    Trait,
)
from index64.emulator.instrument.loops import Loop
from index64.emulator.instrument.module import Block, Function, Instruction, Typed, typed
from index64.emulator.instrument.shadows import Shadows, makes_float_of_integer
from index64.emulator.instrument.writer import WIDTHS, Writer

_SIGNS = {"add": "+", "sub": "-", "mul": "*", "shl": "<"}
_NARROW = ("i16", "i32")
_SIZE_TYPES = ("i32", "i64")
# A test against a constant this large chooses between widths, so to force it would prove nothing.
_WIDTH_LIMIT = 2**24
# As `Leaving` in runtime/operations.cpp.
_STAYS, _LEAVES_IF_TRUE, _LEAVES_IF_FALSE = range(3)


def dominators(function: Function) -> dict[str, str]:
    """Returns, for each block but the first, the nearest one that every way to it goes through."""
    blocks = {block.label: block for block in function.blocks}
    entry, finished = function.blocks[0].label, dict[str, int]()
    before: dict[str, list[str]] = {entry: []}
    path = [(entry, iter(blocks[entry].successors))]
    while path:
        if (successor := next(path[-1][1], None)) is None:
            finished[path.pop()[0]] = len(finished)
            continue
        is_new = successor not in before
        before.setdefault(successor, []).append(path[-1][0])
        if is_new:
            path.append((successor, iter(blocks[successor].successors)))
    nearest, has_changed = {entry: entry}, True
    while has_changed:
        has_changed = False
        for label in list(finished)[-2::-1]:
            common, *others = (each for each in before[label] if each in nearest)
            for other in others:
                while common != other:
                    common, other = sorted((common, other), key=finished.__getitem__)
                    common = nearest[common]
            has_changed |= nearest.get(label) != common
            nearest[label] = common
    del nearest[entry]
    return nearest


class Operations:
    """The table of one function, and the code that keeps it."""

    def __init__(self, writer: Writer, shadows: Shadows, sites: Sites, on_device: bool) -> None:
        self._writer, self._shadows, self._on_device = writer, shadows, on_device
        self._numbers: dict[Instruction, int] = {}
        # The operands of each comparison, with their entries.
        self._compared = defaultdict[Instruction, list[tuple[int, Typed]]](list)
        self._entries: list[Operation] = []
        blocks = writer.function.blocks
        self._blocks = {block.label: block for block in blocks}
        own = [(b, e) for b in blocks for e in b.instructions if writer.places.of(e.place).is_own]
        self._dominators: Mapping[str, str] = dominators(writer.function) if own else {}
        # The blocks that every way to an operation or to an access of a tensor goes through.
        self._leading: set[str] = set()
        for block, each in own:
            if kind := self._kind(each):
                self._add(each, *kind, self._guard_of(block))
            for side in self._sides(each):
                self._compared[each].append((len(self._entries), side))
                self._entries.append(Operation(writer.places.of(each.place), "=", 0, -1))
            if kind or self._touches_a_tensor(each):
                label = block.label
                while label and label not in self._leading:
                    self._leading.add(label)
                    label = self._dominators.get(label, "")
        self._table, self._all = sites.add_operations(self._entries) if self._entries else ("", "")

    def _kind(self, each: Instruction) -> tuple[str, int] | None:
        if each.opcode in _SIGNS and each.operands[0].type in _NARROW:
            varies = any(side.value.startswith("%") for side in each.operands)
            return (_SIGNS[each.opcode], WIDTHS[each.operands[0].type]) if varies else None
        if each.opcode == "trunc" and each.cast[0].type == "i64" and each.cast[1] in _NARROW:
            return None if self._shadows.is_packing(each) else ("n", WIDTHS[each.cast[1]])
        is_single = makes_float_of_integer(each) and each.cast[1] == "float"
        return ("f", 24) if is_single and self._shadows.may_index(each) else None

    def _sides(self, each: Instruction) -> list[Typed]:
        """Returns, in pairs, the integers by which the instruction may choose an algorithm."""
        if each.opcode == "switch":
            tested = typed(each.parts[0])
            cases = re.findall(r"i\d+ (\d+), label", each.rest)
            pairs = [(tested, Typed(tested.type, case)) for case in cases]
        else:
            pairs = [each.operands] if each.opcode == "icmp" else []
        return [side for pair in pairs if self._may_test_a_size(*pair) for side in pair]

    def _may_test_a_size(self, left: Typed, right: Typed) -> bool:
        constants = [int(each.value) for each in (left, right) if each.value.isdecimal()]
        traits = (self._shadows.provenance.get(each.value, 0) for each in (left, right))
        if left.type not in _SIZE_TYPES or 0 in constants:
            return False
        # Most of a kernel's tests hold a position to a size, and choose nothing.
        return not self._on_device or (
            max(constants, default=0) > 1 and not any(each & Trait.OF_DATA for each in traits)
        )

    def _touches_a_tensor(self, each: Instruction) -> bool:
        if each.opcode in ("load", "store"):
            pointer = typed(each.parts[1]).value
            return not (self._shadows.is_local(pointer) or self._shadows.is_built_in(pointer))
        return each.opcode == "atomicrmw"

    def _is_on_data(self, branch: Instruction) -> bool:
        return bool(self._shadows.provenance.get(typed(branch.parts[0]).value, 0) & Trait.OF_DATA)

    def _add(self, each: Instruction, sign: str, bits: int, guard: int) -> None:
        self._numbers[each] = len(self._entries)
        place, is_on_data = (
            self._writer.places.of(each.place),
            sign == "?" and self._is_on_data(each),
        )
        self._entries.append(Operation(place, sign, bits, guard, is_on_data))

    def _guard_of(self, block: Block) -> int:
        """Returns the number of the nearest branch before the block, which is listed if need be."""
        chain, label = [], block.label
        while label := self._dominators.get(label, ""):
            last = self._blocks[label].instructions[-1]
            if last.opcode in ("br", "switch") and len(self._blocks[label].successors) > 1:
                chain.append(last)
                if last in self._numbers:
                    break
        guard = -1
        for branch in reversed(chain):
            if branch not in self._numbers:
                self._add(branch, "?", 0, guard)
            guard = self._numbers[branch]
        return guard

    def enter(self) -> None:
        """Writes what tells the runtime of the table, once in each probe."""
        if not self._table:
            return
        writer = self._writer
        last, now = (writer.value(f"load i64, ptr {each}") for each in (self._table, PROBE_NUMBER))
        is_first, first, after = (
            writer.value(f"icmp ne i64 {last}, {now}"),
            writer.fresh(),
            writer.fresh(),
        )
        writer.line(f"br i1 {is_first}, label {first}, label {after}")
        writer.start(first)
        writer.line(f"call void @index64_enter(ptr {self._table})")
        writer.line(f"br label {after}")
        writer.start(after)

    def note(self, each: Instruction) -> None:
        """Writes what keeps the largest magnitude of a listed instruction's exact result."""
        for number, side in self._compared.get(each, ()):
            is_wide = side.type == "i64"
            value = side.value if is_wide else self._writer.value(f"sext {side} to i64")
            self._keep_peak(number, value, is_signed=True)
        if (listed := self._numbers.get(each)) is None:
            return
        writer, sign = self._writer, self._entries[listed].sign
        if sign == "?":
            writer.line(f"store i64 1, {self._peak(listed)}")
            return
        # Unsigned sums often add what is meant as a negative constant.
        is_signed = "nsw" in each.flags or sign in "-nf" or "-" in each.parts[-1]

        def wide(operand: Typed) -> str:
            extension = "sext" if is_signed else "zext"
            return (
                operand.value
                if operand.type == "i64"
                else writer.value(f"{extension} {operand} to i64")
            )

        if sign in "nf":
            exact = wide(each.cast[0])
        else:
            left, right = map(wide, each.operands)
            exact = writer.value(f"{each.opcode} i64 {left}, {right}")
        self._keep_peak(listed, exact, is_signed)

    def _peak(self, number: int) -> str:
        return f"ptr getelementptr ({OPERATION_TYPE}, ptr {self._all}, i64 {number}, i32 7)"

    def _keep_peak(self, number: int, exact: str, is_signed: bool) -> None:
        writer, peak = self._writer, self._peak(number)
        if is_signed:
            exact = writer.value(f"call i64 @llvm.abs.i64(i64 {exact}, i1 false)")
        sides = (
            f"i64 {writer.value(f'add i64 {exact}, 1')}, i64 {writer.value(f'load i64, {peak}')}"
        )
        writer.line(f"store i64 {writer.value(f'call i64 @llvm.umax.i64({sides})')}, {peak}")

    def chosen(self, block: Block, way: str, loops: Sequence[Loop]) -> str:
        """Returns the way to go at the block's branch. A survey may force a test of data."""
        writer, branch = self._writer, block.instructions[-1]
        test = writer.function.definitions.get(typed(branch.parts[0]).value)
        if not (test and branch.opcode == "br" and self._is_on_data(branch)):
            return way
        sides = [side.value.lstrip("-") for side in test.operands] if test.opcode == "icmp" else []
        if any(each.isdecimal() and int(each) >= _WIDTH_LIMIT for each in sides):
            return way
        inner = (each for each in block.successors if self._dominators.get(each) == block.label)
        if not (writer.places.of(branch.place).is_own and self._leading.intersection(inner)):
            return way
        around = [loop.labels for loop in loops if block.label in loop.labels]
        leaves = [any(each not in labels for labels in around) for each in block.successors]
        leaving = _LEAVES_IF_TRUE if leaves[0] else _LEAVES_IF_FALSE if leaves[-1] else _STAYS
        chosen = writer.hook("choose", branch, leaving << 8, writer.word(Typed("i1", way)))
        return writer.value(f"trunc i64 {chosen} to i1")
