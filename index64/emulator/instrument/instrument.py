"""Makes a module tell the runtime of its accesses, its branches, its loops and its shadows."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from index64.emulator.instrument.aggregates import forward_members
from index64.emulator.instrument.gpu_arithmetic import as_on_a_gpu
from index64.emulator.instrument.hooks import MOST_ARGUMENTS, PASSED, Sites, Trait
from index64.emulator.instrument.loops import COUNTER_TYPES, Loop, loops_of
from index64.emulator.instrument.module import (
    GLOBAL,
    Block,
    Function,
    Instruction,
    Module,
    Typed,
    typed,
    without_metadata,
)
from index64.emulator.instrument.operations import Operations
from index64.emulator.instrument.places import Places
from index64.emulator.instrument.shadows import Shadows, makes_float_of_integer
from index64.emulator.instrument.shortcuts import DECLARATIONS
from index64.emulator.instrument.writer import WIDTHS, Writer, size_of

# The runtime first looks at a loop in this iteration. As `LoopState` in emulator/runtime/loops.cpp.
_FIRST_LOOK = 2
_STATE_WORDS, _COUNTER_WORDS, _TEST_WORDS = 8, 6, 3
# In `index64_passed`: whom the arguments are for, who returned the result, and its shadow.
_CALLEE, _RETURNER, _RESULT, _FIRST_ARGUMENT = range(4)
# The supplied files through which a count can go on its way to a launch.
_LAUNCHES = re.compile(r"/(cuda|cub|thrust|cccl)/|/cuda_runtime\.h$|/emulator/include/")


def _passed(slot: int) -> str:
    return f"ptr getelementptr (i64, ptr {PASSED}, i64 {slot})"


def _with_pointer(access: Instruction, old: str, new: str) -> str:
    """Returns the access with another address. A store has its value first, and an atomic last."""
    text = str(access)
    uses = list(re.finditer(rf"{re.escape(old)}(?![\w.$-])", text))
    start, stop = uses[-1 if access.opcode == "store" else 0].span()
    return text[:start] + new + text[stop:]


class _Instrumenter:
    def __init__(
        self,
        function: Function,
        places: Places,
        sites: Sites,
        on_device: bool,
        received: defaultdict[str, dict[int, str]],
    ) -> None:
        """`received` has, for each callee, the arguments that depend on data or on a position."""
        self._function, self._on_device = function, on_device
        self._received = received
        self._writer = Writer(function, places, sites, is_hot=on_device)
        self._loops = loops_of(function) if on_device else []
        self._shadows = Shadows(self._writer, self._loops, received[function.name])
        self._operations = Operations(self._writer, self._shadows, sites, on_device)
        self._states = {id(loop): self._writer.fresh() for loop in self._loops if loop.tests}

    def text(self) -> str:
        writer = self._writer
        for block in self._function.blocks:
            writer.start(block.label)
            if block is self._function.blocks[0]:
                self._enter()
            phis = [each for each in block.instructions if each.opcode == "phi"]
            self._phis(block, phis)
            is_entering = block is self._function.blocks[0]
            for each in block.instructions[len(phis) :]:
                # Only in the first block do variables get a fixed place on the stack.
                if is_entering and each.opcode != "alloca":
                    self._operations.enter()
                    is_entering = False
                self._operations.note(each)
                self._instruction(block, each)
            for label in block.successors:
                writer.edges.setdefault((block.label, label), writer.label)
        return writer.text()

    def _enter(self) -> None:
        writer, function = self._writer, self._function
        for loop in filter(lambda loop: loop.tests, self._loops):
            writer.value(f"alloca i64, i64 {self._test_slot(loop, None)}", self._states[id(loop)])
        for_us = self._is(_CALLEE, function.name)
        writer.line(f"store ptr null, {_passed(_CALLEE)}")
        parameters = zip(function.parameters, function.signature.spelled, strict=False)
        for at, ((_, name), spelled) in enumerate(parameters):
            if (shadow := self._shadows.of(name)) == "0":
                continue
            slot = _FIRST_ARGUMENT + at
            sent = writer.value(f"load i64, {_passed(slot)}") if at < MOST_ARGUMENTS else "0"
            sent = writer.value(f"select i1 {for_us}, i64 {sent}, i64 0")
            if copied := re.search(r"byval\((.*)\)", spelled):
                # The struct was copied out of sight. Its slot says from where.
                source = writer.value(f"inttoptr i64 {sent} to ptr")
                arguments = f"ptr {name}", f"ptr {source}", size_of(typed(copied[1]).type)
                writer.hook("inherit", None, 0, *arguments, to=shadow)
            else:
                writer.value(f"or i64 {sent}, 0", shadow)

    def _is(self, slot: int, function: str) -> str:
        marked = self._writer.value(f"load ptr, {_passed(slot)}")
        return self._writer.value(f"icmp eq ptr {marked}, {function}")

    def _phis(self, block: Block, phis: list[Instruction]) -> None:
        writer, shadow_of = self._writer, self._shadows.of
        loop = next((e for e in self._loops if e.header is block and e.tests), None)
        # A counter's own name goes to what it is after the runtime has had the chance to move it.
        before: dict[str, str] = {}
        for each in phis:
            assert each.result
            (kind, incoming), shadow = each.incoming, shadow_of(each.result)
            if loop and each in loop.counters:
                before |= {each.result: writer.fresh(), shadow: writer.fresh()}
            writer.phi(before.get(each.result, each.result), kind, incoming, block.label)
            if shadow != "0":
                shadows = [(shadow_of(value), label) for value, label in incoming]
                writer.phi(before.get(shadow, shadow), "i64", shadows, block.label)
        if loop:
            self._look_at(loop, before)

    def _word(self, loop: Loop, slot: int) -> str:
        state = self._states[id(loop)]
        return "ptr " + self._writer.value(f"getelementptr i64, ptr {state}, i64 {slot}")

    @staticmethod
    def _test_slot(loop: Loop, test: Instruction | None) -> int:
        position = loop.tests.index(test) if test else len(loop.tests)
        return _STATE_WORDS + _COUNTER_WORDS * len(loop.counters) + _TEST_WORDS * position

    def _look_at(self, loop: Loop, before: dict[str, str]) -> None:
        """Counts the iterations. When the runtime asked to look, it may move the counters ahead."""
        writer, header = self._writer, loop.header.label
        iterations, more, due, next_due, look, body = (writer.fresh() for _ in range(6))
        edges = [label for _, label in loop.counters[0].incoming[1]]
        for name, inside, outside in ((iterations, more, "0"), (due, next_due, str(_FIRST_LOOK))):
            incoming = [(inside if label in loop.labels else outside, label) for label in edges]
            writer.phi(name, "i64", incoming, header)
        writer.value(f"add i64 {iterations}, 1", more)
        is_due = writer.value(f"icmp eq i64 {iterations}, {due}")
        writer.line(f"br i1 {is_due}, label {look}, label {body}")
        writer.start(look)
        merged = []
        for number, each in enumerate(loop.counters):
            assert each.result
            kind, shadow = each.incoming[0], self._shadows.of(each.result)
            nature = COUNTER_TYPES[kind] | (each in loop.fed_by_data) << 8
            words = str(nature), writer.word(Typed(kind, before[each.result])), before[shadow]
            slots = [self._word(loop, _STATE_WORDS + _COUNTER_WORDS * number + n) for n in range(3)]
            for word, slot in zip(words, slots, strict=True):
                writer.line(f"store i64 {word}, {slot}")
            merged += [(each.result, kind, slots[1]), (shadow, "i64", slots[2])]
        counts = str(len(loop.counters)), str(len(loop.tests)), iterations
        traits = Trait.STANDS_ALONE * loop.iterations_stand_alone
        asked = writer.hook("loop", loop.tests[0], traits, f"ptr {self._states[id(loop)]}", *counts)
        moved = [writer.value(f"load {kind}, {slot}") for _, kind, slot in merged]
        writer.line(f"br label {body}")
        writer.start(body)
        writer.line(f"{next_due} = phi i64 [ {due}, {header} ], [ {asked}, {look} ]")
        for (name, kind, _), value in zip(merged, moved, strict=True):
            writer.line(f"{name} = phi {kind} [ {before[name]}, {header} ], [ {value}, {look} ]")

    def _instruction(self, block: Block, each: Instruction) -> None:
        opcode, writer = each.opcode, self._writer
        if opcode in ("load", "store", "atomicrmw", "cmpxchg"):
            self._access(each)
        elif opcode in ("call", "invoke") and not each.call.callee.startswith("@llvm."):
            self._call(block, each)
        elif opcode == "call" and each.call.callee.startswith(("@llvm.mem", "@llvm.assume")):
            self._bulk(each)
        elif opcode in ("br", "switch") and not each.rest.startswith("label"):
            self._branch(block, each)
        elif makes_float_of_integer(each):
            self._shadows.to_float(each, self._on_device)
        else:
            if opcode == "ret" and self._shadows.follows(typed(each.rest).type):
                writer.line(f"store ptr {self._function.name}, {_passed(_RETURNER)}")
                shadow = self._shadows.of(typed(each.rest).value)
                writer.line(f"store i64 {shadow}, {_passed(_RESULT)}")
            for line in as_on_a_gpu(each) if self._on_device else [str(each)]:
                writer.line(line)
            self._shadows.define(each)
            self._note_test(each)

    def _note_test(self, each: Instruction) -> None:
        writer = self._writer
        for loop in (loop for loop in self._loops if each in loop.tests):
            widen = "sext" if each.parts[0].startswith("s") else "zext"
            left, right = (
                writer.word(side)
                if WIDTHS[side.type] == 64
                else writer.value(f"{widen} {side} to i64")
                for side in each.operands
            )
            gap = writer.value(f"sub i64 {left}, {right}")
            writer.line(f"store i64 {gap}, {self._word(loop, self._test_slot(loop, each))}")

    def _access(self, each: Instruction) -> None:
        writer, shadows, parts = self._writer, self._shadows, each.parts
        operation = ""
        if each.opcode == "load":
            value, pointer = Typed(parts[0], each.result or ""), typed(parts[1])
        elif each.opcode == "store":
            value, pointer = typed(parts[0]), typed(parts[1])
        else:
            operation, _, first = (
                parts[0].partition(" ") if "rmw" in each.opcode else ("", "", parts[0])
            )
            pointer, value = typed(first), typed(parts[1])
        is_atomic = "atomic" in each.flags or each.opcode not in ("load", "store")
        if is_atomic:  # the ordering follows the last operand
            pointer, value = (Typed(k, re.sub(r"( [a-z_]+)+$", "", v)) for k, v in (pointer, value))
        is_local = shadows.is_local(pointer.value)
        name = shadows.of(each.result or "")
        wanted = name != "0" or (each.opcode == "store" and shadows.is_kept(value.type))
        text = str(each)
        if not shadows.is_built_in(pointer.value) and (wanted or not is_local):
            may_stray = self._on_device and not is_local and shadows.of(pointer.value) != "0"
            moved = writer.fresh() if may_stray else None
            aligned = int(parts[-1].removeprefix("align ")).bit_length() - 1
            traits = WIDTHS.get(value.type, 0) | aligned << 8 | Trait.LOCAL * is_local
            traits |= shadows.provenance.get(pointer.value, 0) & Trait.OF_DATA
            where = str(pointer), shadows.of(pointer.value), size_of(value.type)
            result = name if name != "0" else None
            if is_atomic:
                traits |= Trait.POLLS * (each.opcode == "load")
                adds = operation in ("add", "sub")
                amount = shadows.pair(value) if adds else ["0", "0"]
                traits |= Trait.SIGNED * (operation == "sub") | Trait.ADDS * adds
                writer.hook("atomic", each, traits, *where, *amount, to=result, correction=moved)
            elif each.opcode == "load":
                traits |= Trait.POLLS * ("volatile" in each.flags)
                writer.hook("load", each, traits, *where, to=result, correction=moved)
            else:
                stored = shadows.pair(value) if shadows.is_kept(value.type) else ["0", "0"]
                if value.type in ("float", "double"):
                    bits = "i32" if value.type == "float" else "i64"
                    stored = [
                        writer.word(Typed(bits, writer.value(f"bitcast {value} to {bits}"))),
                        "0",
                    ]
                writer.hook("store", each, traits, *where, *stored, correction=moved)
            if moved:
                corrected = writer.value(f"getelementptr i8, {pointer}, i64 {moved}")
                text = _with_pointer(each, pointer.value, corrected)
        writer.line(text)

    def _bulk(self, each: Instruction) -> None:
        """Hands a copy or a fill to the runtime, which makes it and moves the shadows with it."""
        call, shadows = each.call, self._shadows
        if "assume" in call.callee:
            return
        target, source, count = call.arguments[:3]
        alignments = [int(n) for text in call.spelled for n in re.findall(r"align (\d+)", text)]
        traits = (min(alignments, default=1).bit_length() - 1) << 8
        fills = "memset" in call.callee
        what = [self._writer.word(source)] if fills else [str(source), shadows.of(source.value)]
        arguments = str(target), shadows.of(target.value), *what, *shadows.pair(count)
        self._writer.hook("fill" if fills else "copy", each, traits, *arguments)

    def _branch(self, block: Block, each: Instruction) -> None:
        writer, test = self._writer, typed(each.parts[0])
        chosen = test.value
        if self._shadows.of(test.value) != "0" and test.type in WIDTHS:
            inside = [loop.labels for loop in self._loops if block.label in loop.labels]
            leaves = any(not labels.issuperset(block.successors) for labels in inside)
            traits = WIDTHS[test.type] | Trait.LEAVES_LOOP * leaves
            chosen = writer.hook("branch", each, traits, *self._shadows.pair(test))
            if test.type != "i64":
                chosen = writer.value(f"trunc i64 {chosen} to {test.type}")
        if self._on_device:
            chosen = self._operations.chosen(block, chosen, self._loops)
        writer.line(f"{each.opcode} {test.type} {chosen}{each.rest[len(each.parts[0]) :]}")

    def _call(self, block: Block, each: Instruction) -> None:
        writer, call = self._writer, each.call
        received = self._received[call.callee]
        for at, (_, value) in enumerate(call.arguments if self._on_device else ()):
            if (source := self._shadows.sources.as_argument(value)) and received.get(
                at
            ) != "stored":
                received[at] = source
        sent = [
            writer.word(argument) if "byval(" in spelled else self._shadows.of(argument.value)
            for argument, spelled in zip(
                call.arguments[:MOST_ARGUMENTS], call.spelled, strict=False
            )
        ]
        if set(sent) - {"0"}:
            writer.line(f"store ptr {call.callee}, {_passed(_CALLEE)}")
            for at, shadow in enumerate(sent):
                writer.line(f"store i64 {shadow}, {_passed(_FIRST_ARGUMENT + at)}")
        shadow = self._shadows.of(each.result or "")
        if call.type in ("float", "double") or shadow == "0":
            writer.line(str(each))
            self._shadows.define(each)
            return
        if each.opcode == "invoke":
            normal, unwind = block.successors
            landing = writer.fresh()
            writer.line(str(each).replace(f"to label {normal} ", f"to label {landing} "))
            writer.edges[block.label, unwind] = writer.label
            writer.start(landing)
        else:
            writer.line(str(each))
        returned = writer.value(f"load i64, {_passed(_RESULT)}")
        from_it = self._is(_RETURNER, call.callee or "undef")
        writer.value(f"select i1 {from_it}, i64 {returned}, i64 0", shadow)
        if each.opcode == "invoke":
            writer.line(f"br label {normal}")


def _callers_first(functions: Mapping[str, Function]) -> list[Function]:
    """Orders the functions so that each comes before those that it names, recursion aside."""
    finished: list[Function] = []
    seen: set[str] = set()

    def visit(name: str) -> None:
        if name in functions and name not in seen:
            seen.add(name)
            for named in GLOBAL.findall(functions[name].text):
                visit(named)
            finished.append(functions[name])

    for name in functions:
        visit(name)
    return finished[::-1]


def instrumented(text: str, supplied: Sequence[str], on_device: bool) -> str:
    """Returns the module with its hooks. Of a launcher, libraries' own functions are left alone."""
    module, sites, functions = Module(text), Sites(), []
    places = Places(module.metadata, supplied)
    received = defaultdict[str, dict[int, str]](dict)
    for function in _callers_first(module.functions) if on_device else module.functions.values():
        lines = map(places.of, function.places)
        if on_device or any(each.is_users or _LAUNCHES.search(each.file) for each in lines):
            forward_members(function)
            instrumenter = _Instrumenter(function, places, sites, on_device, received)
            functions.append(instrumenter.text())
        else:
            functions.append(without_metadata(function))
    parts = *module.outside_functions(), *functions, *sites.declarations(), *DECLARATIONS
    return "\n".join([*parts, ""])
