"""Gives each integer and pointer a shadow: how far it is from its value in unbounded arithmetic.

runtime/shadow.h says what a shadow holds. Here each instruction gets the call that works out
its result's shadow, and a value that can have none gets no call. So `row * cols`, which is

    %mul = mul nsw i32 %row, %cols

keeps that line, and gains these (with plainer names than the real ones):

    %a = zext i32 %row to i64
    %b = zext i32 %cols to i64
    %mul.shadow = call i64 @index64_mul(ptr @site, i64 %a, i64 0, i64 %b, i64 %cols.shadow)

`@site` has the source line and the type. `%row` is `blockIdx.x`, which has no shadow. In a kernel
the call stands behind a test from shortcuts.py, so a small product never makes it.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from index64.emulator.instrument.hooks import BINARY, BITWISE, FloatOp, Predicate, Trait
from index64.emulator.instrument.loops import Loop
from index64.emulator.instrument.module import BUILT_INS, CALLER, Instruction, Typed, split, typed
from index64.emulator.instrument.provenance import Node, Provenance
from index64.emulator.instrument.writer import WIDTHS, Writer, size_of

# The bit of a shadow that marks data which the probe does not know.
_UNKNOWN = 1 << 15
_FLOATS = ("float", "double")
_INTEGERS = ("i16", "i32", "i64")
_PASS_THROUGH = ("ptrtoint", "inttoptr", "freeze")
# Small structs travel in one i64. clang names the steps that pack and unpack them.
_PACKING = re.compile(r"\.(?:insert|extract)\.(ext|shift|mask|insert|trunc)\d*|coerce\.val\.(ii)")
_LIBRARY = {"fmin": "minnum", "fmax": "maxnum", "nearbyint": "rint"}


def _float_step(each: Instruction) -> tuple[FloatOp, list[Typed]] | None:
    if each.opcode in ("fadd", "fsub", "fmul", "fdiv"):
        return FloatOp[each.opcode.upper()], list(each.operands)
    if each.opcode in ("fpext", "fptrunc"):
        return FloatOp.SAME, [each.cast[0]]
    if each.opcode == "fneg":
        return FloatOp.FNEG, [typed(each.parts[0])]
    if each.opcode == "call" and each.call.type in _FLOATS:
        name = each.call.callee.removeprefix("@llvm.").lstrip("@").partition(".")[0]
        name = name.removesuffix("f")
        if step := FloatOp.__members__.get(_LIBRARY.get(name, name).upper()):
            return step, each.call.arguments
    return None


def _is_pair(kind: str) -> bool:
    """Tells whether it is what a launcher passes a small struct as."""
    return kind.startswith("{ ") and len(split(kind[2:-2])) <= 2 and kind.count("{") == 1


def makes_float_of_integer(each: Instruction) -> bool:
    return each.opcode in ("sitofp", "uitofp") and each.cast[0].type in _INTEGERS


def result_type(each: Instruction) -> str:
    if each.opcode in ("call", "invoke"):
        return each.call.type
    if each.opcode.endswith("cmp"):
        return "i1" if each.operands[0].type[0] != "<" else ""
    if each.opcode in ("getelementptr", "alloca"):
        return "ptr"
    if " to " in each.parts[0] and len(each.parts) == 1:
        return each.cast[1]
    return typed(each.parts[each.opcode in ("select", "atomicrmw") and 1]).type


class Shadows:
    def __init__(self, writer: Writer, loops: Sequence[Loop], received: Mapping[int, str]) -> None:
        """`received` says, by a parameter's place, what its callers pass that is not fixed."""
        self._writer, self._definitions = writer, writer.function.definitions
        carried = {each for loop in loops for each in loop.header.instructions}
        nodes = {
            name: self._node(each, each in carried) for name, each in self._definitions.items()
        }
        parameters = enumerate(writer.function.parameters)
        nodes |= {name: Node(received[at]) for at, (_, name) in parameters if at in received}
        self.sources = Provenance(nodes | self._read_back(nodes))
        self.provenance = self.sources.traits()
        self._names: dict[str, str] = {}
        for kind, name in writer.function.parameters:
            if self.follows(kind):
                self._names[name] = writer.fresh()
        # Floats are followed only on their way to an integer.
        self._floats: set[str] = set()
        waiting = [each for each in self._definitions.values() if each.opcode.startswith("fpto")]
        while waiting:
            for name in set(waiting.pop().uses) - self._floats:
                source = self._definitions.get(name)
                if source and source.parts and result_type(source) in _FLOATS:
                    self._floats.add(name)
                    if source.opcode in ("phi", "select") or _float_step(source):
                        waiting.append(source)

    def _read_back(self, nodes: Mapping[str, Node[str]]) -> dict[str, Node[str]]:
        """Returns better nodes for the loads of variables that are passed by reference.

        Such a one holds what this function stored there, or what a callee made of its arguments.
        """
        written = defaultdict[str, list[str]](list)
        for each in (e for block in self._writer.function.blocks for e in block.instructions):
            if each.opcode == "store":
                written[typed(each.parts[1]).value].append(typed(each.parts[0]).value)
            elif each.opcode == "call" and not each.call.callee.startswith("@llvm."):
                for pointer in filter(self._is_on_stack, each.uses):
                    written[pointer] += each.uses
        better: dict[str, Node[str]] = {}
        for name, each in self._definitions.items():
            pointer = typed(each.parts[1]).value if each.opcode == "load" else ""
            is_variable = pointer not in self._definitions or self._is_on_stack(pointer)
            if pointer.startswith("%") and is_variable and written[pointer]:
                better[f"{name} unwritten"] = nodes[name]
                better[name] = Node("merge", (f"{name} unwritten", *written[pointer]))
        return better

    def _node(self, each: Instruction, is_carried: bool) -> Node[str]:
        opcode = each.opcode
        if opcode == "load" and self.is_built_in(pointer := typed(each.parts[1]).value):
            return Node("position")
        if opcode == "load":
            return Node("data") if self._is_on_stack(pointer) else Node(opcode, (pointer,))
        if opcode in (*BINARY, *BITWISE):
            operands = tuple(side.value for side in each.operands)
            constant = next((int(e) for e in operands if e.lstrip("-").isdecimal()), 0)
            return Node("shr" if opcode.endswith("shr") else opcode, operands, constant)
        if opcode == "trunc":
            return Node(opcode, (each.cast[0].value,))
        is_call = opcode in ("call", "invoke") and not each.call.callee.startswith("@llvm.")
        if is_call or opcode in ("atomicrmw", "cmpxchg"):
            return Node("data", tuple(each.uses))
        return Node("merge" if opcode == "phi" and not is_carried else opcode, tuple(each.uses))

    @staticmethod
    def follows(kind: str) -> bool:
        return kind in WIDTHS or kind.startswith(("{ ", "[", "%"))

    @staticmethod
    def is_kept(kind: str) -> bool:
        """Tells whether a value keeps its shadow in memory."""
        return kind in WIDTHS or _is_pair(kind)

    def of(self, value: str) -> str:
        """Returns the name of a value's shadow, or "0" if it can have none."""
        if value not in self._names:
            each = self._definitions.get(value)
            # Code that cannot be reached may define a value by itself.
            self._names[value] = "0"
            self._names[value] = self._name(each) if each else "0"
        return self._names[value]

    def base(self, pointer: str) -> str:
        """Returns what a pointer is an offset from."""
        while each := self._definitions.get(pointer):
            if each.opcode == "getelementptr":
                pointer = typed(each.parts[1]).value
            elif each.opcode == "call" and "threadlocal" in each.call.callee:
                pointer = each.call.arguments[0].value
            else:
                break
        return pointer

    def is_built_in(self, pointer: str) -> bool:
        return self.base(pointer) in (BUILT_INS, CALLER)

    def is_local(self, pointer: str) -> bool:
        """Tells whether a pointer is known not to point into a tensor."""
        return self.base(pointer).startswith("@") or self._is_on_stack(pointer)

    def _is_on_stack(self, pointer: str) -> bool:
        each = self._definitions.get(self.base(pointer))
        return each is not None and each.opcode == "alloca"

    @staticmethod
    def is_packing(each: Instruction) -> bool:
        return bool(_PACKING.search(each.result or ""))

    def may_index(self, conversion: Instruction) -> bool:
        """Tells whether the float that an integer becomes goes on to an integer again."""
        return conversion.result in self._floats

    def _name(self, each: Instruction) -> str:
        opcode = each.opcode
        if opcode in ("alloca", "landingpad", "va_arg", "fcmp", "extractelement", "bitcast"):
            return "0"
        if opcode == "extractvalue":
            return "0" if self.of(typed(each.parts[0]).value) == "0" else self._writer.fresh()
        kind = result_type(each)
        if kind in _FLOATS:
            known = opcode in ("phi", "select", "sitofp", "uitofp") or _float_step(each)
            return self._writer.fresh() if known and each.result in self._floats else "0"
        if opcode == "phi":
            return self._writer.fresh() if self.follows(kind) else "0"
        if not self.follows(kind) or self._writer.places.of(each.place).is_number_format:
            return "0"
        if opcode == "load":
            is_kept = self.is_kept(kind) and not self.is_built_in(typed(each.parts[1]).value)
            return self._writer.fresh() if is_kept else "0"
        if opcode in _PASS_THROUGH:
            return self.of(typed(each.parts[0].partition(" to ")[0]).value)
        if opcode == "getelementptr":
            base, *indices = (self.of(typed(part).value) for part in each.parts[1:])
            return base if set(indices) <= {"0"} else self._writer.fresh()
        is_intrinsic = opcode == "call" and each.call.callee.startswith("@llvm.")
        can_lose = opcode in ("add", "sub", "mul", "shl", "trunc", "atomicrmw") or "fpto" in opcode
        if can_lose or (opcode in ("call", "invoke") and not is_intrinsic):
            return self._writer.fresh()
        return self._writer.fresh() if {self.of(name) for name in each.uses} - {"0"} else "0"

    def pair(self, operand: Typed) -> list[str]:
        return [self._writer.word(operand), self.of(operand.value)]

    def to_float(self, each: Instruction, on_device: bool) -> None:
        """Writes a conversion to a float. In a launcher, a widened run converts the ideal."""
        writer, (source, kind), name = self._writer, each.cast, self.of(each.result or "")
        if name != "0" or self.of(source.value) != "0":
            is_signed = each.opcode == "sitofp"
            traits = WIDTHS[source.type] | (kind == "double") << 8 | Trait.SIGNED * is_signed
            moved, to = None if on_device else writer.fresh(), None if name == "0" else name
            writer.hook("to_float", each, traits, *self.pair(source), to=to, correction=moved)
            if moved and source.type != "i64":
                wide = writer.value(f"{'sext' if is_signed else 'zext'} {source} to i64")
                writer.value(
                    f"sitofp i64 {writer.value(f'add i64 {wide}, {moved}')} to {kind}", each.result
                )
                return
        writer.line(str(each))

    def define(self, each: Instruction) -> None:
        """Writes what works out the shadow of an instruction that touches no memory."""
        writer, opcode = self._writer, each.opcode
        name = self.of(each.result or "")
        if opcode == "bitcast" and each.cast[1] in _FLOATS:
            if (shadow := self.of(each.cast[0].value)) != "0" and each.cast[0].type in _INTEGERS:
                writer.hook("reinterpret", each, 0, shadow)
        elif name == "0" or opcode in _PASS_THROUGH:
            return
        elif opcode == "getelementptr":
            self._offset(each, name)
        elif opcode in ("insertvalue", "extractvalue") and not _is_pair(typed(each.parts[0]).type):
            self._member(each, name)
        elif opcode in ("insertvalue", "extractvalue") or self.is_packing(each):
            self._packing(each, name)
        elif opcode in (*BINARY, *BITWISE) and each.operands[0].type in ("i1", *_INTEGERS):
            left, right = each.operands
            traits = WIDTHS[left.type] | Trait.SIGNED * ("nsw" in each.flags or opcode == "ashr")
            # Which operands are constants, whose sign is as it is printed.
            traits |= sum(1 << 8 + n for n, e in enumerate((left, right)) if e.value[0] != "%")
            traits |= self.provenance.get(each.result or "", 0)
            writer.hook(opcode, each, traits, *self.pair(left), *self.pair(right), to=name)
        elif opcode == "icmp" and each.operands[0].type in WIDTHS:
            left, right = each.operands
            test = each.parts[0].partition(" ")[0]
            traits = WIDTHS[left.type] | Predicate[test[-2:].upper()] << 8
            traits |= Trait.SIGNED * test.startswith("s")
            writer.hook("compare", each, traits, *self.pair(left), *self.pair(right), to=name)
        elif opcode in ("trunc", "sext", "zext") and {each.cast[0].type, each.cast[1]} <= {*WIDTHS}:
            source, kind = each.cast
            traits = WIDTHS[source.type] | WIDTHS[kind] << 8
            traits |= self.provenance.get(each.result or "", 0)
            writer.hook(opcode, each, traits, *self.pair(source), to=name)
        elif opcode == "select" and each.parts[0].startswith("i1 "):
            pairs = [word for part in each.parts for word in self.pair(typed(part))]
            writer.hook("select", each, WIDTHS.get(typed(each.parts[1]).type, 0), *pairs, to=name)
        elif opcode.startswith("fpto") and each.cast[0].type in _FLOATS:
            source, kind = each.cast
            result = writer.word(Typed(kind, each.result or ""))
            traits = WIDTHS[kind] | Trait.SIGNED * (opcode == "fptosi")
            writer.hook("from_float", each, traits, *self._real(source), result, to=name)
        elif (step := _float_step(each)) and step[1][0].type in _FLOATS:
            result = self._real(Typed(result_type(each), each.result or ""))[0]
            first, last = self._real(step[1][0]), self._real(step[1][-1])
            writer.hook("float", each, step[0] << 8, *first, *last, result, to=name)
        else:
            joined = "0"
            for shadow in {self.of(used) for used in each.uses} - {"0"}:
                joined = writer.value(f"or i64 {joined}, {shadow}")
            writer.value(f"and i64 {joined}, {_UNKNOWN}", name)

    def _real(self, operand: Typed) -> list[str]:
        wide = operand.type == "double"
        value = operand.value if wide else self._writer.value(f"fpext {operand} to double")
        return [f"double {value}", self.of(operand.value)]

    def _offset(self, each: Instruction, name: str) -> None:
        kind, base, *indices = each.parts
        shadow = self.of(typed(base).value)
        moving = [at for at, part in enumerate(indices) if self.of(typed(part).value) != "0"]
        for at in moving:
            steps = ", ".join([*["i32 0"] * at, "i32 1"])
            stride = f"ptrtoint (ptr getelementptr ({kind}, ptr null, {steps}) to i64)"
            arguments = shadow, self.of(typed(indices[at]).value), stride if at else size_of(kind)
            shadow = self._writer.hook("offset", each, 0, *arguments, to=name * (at == moving[-1]))

    def _member(self, each: Instruction, name: str) -> None:
        """Reads or replaces the shadow of a member, which may lie in other members."""
        hook, inserts = self._writer.hook, each.opcode == "insertvalue"
        wholes, path = [self.of(typed(each.parts[0]).value)], each.parts[1 + inserts :]
        for index in path[:-1]:
            wholes.append(hook("member", each, 0, wholes[-1], index))
        if inserts:
            shadow = self.of(typed(each.parts[1]).value)
            for whole, index in zip(reversed(wholes), reversed(path), strict=True):
                shadow = hook("with_member", each, 0, whole, shadow, index)
        else:
            shadow = hook("member", each, 0, wholes[-1], path[-1])
        self._writer.value(f"or i64 {shadow}, 0", name)

    def _packing(self, each: Instruction, name: str) -> None:
        """Writes the shadow of a step that packs or unpacks a small struct.

        A pack holds the shadows of two parts: a word's halves, or an aggregate's members.
        """
        hook, opcode, parts = self._writer.hook, each.opcode, each.parts
        first = self.of(typed(parts[0].partition(" to ")[0]).value)
        if opcode == "insertvalue":
            hook("pack", each, 0, first, self.of(typed(parts[1]).value), parts[2], to=name)
        elif opcode == "extractvalue":
            hook("unpack", each, 0, first, parts[1], "0", to=name)
        elif opcode == "zext":
            hook("pack", each, 0, "0", first, "0", to=name)
        elif opcode == "trunc":
            hook("unpack", each, 0, first, "0" if each.cast[1] == "i32" else "2", "0", to=name)
        elif opcode == "or":
            hook("pack", each, 0, first, self.of(parts[1]), "-1", to=name)
        else:
            # A shift moves one half, and a mask keeps one.
            moves = {("shl", "32"): ("0", "1"), ("lshr", "32"): ("1", "0")}
            moves |= {("and", str(2**32 - 1)): ("0", "0"), ("and", str(-(2**32))): ("1", "1")}
            source, target = moves.get((opcode, parts[-1]), ("2", "2"))
            hook("pack", each, 0, "0", hook("unpack", each, 0, first, source, "0"), target, to=name)
