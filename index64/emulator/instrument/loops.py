"""Finds a function's loops, and in each what counts its way to the end."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from index64.emulator.instrument.module import Block, Function, Instruction

COUNTER_TYPES = {"i16": 16, "i32": 32, "i64": 64, "ptr": 64}
_LINEAR = {"add", "sub", "mul", "shl", "sext", "zext", "trunc", "getelementptr", "ptrtoint"}
# A loop that is compared with a constant below this is short whatever the size.
_SHORT = 4096


@dataclass
class Loop:
    header: Block
    labels: set[str]
    # The header's integers and pointers, and those of them that the data can change.
    counters: list[Instruction] = field(default_factory=list)
    fed_by_data: set[Instruction] = field(default_factory=set)
    # Comparisons whose two sides approach or part by the same amount in each iteration.
    tests: list[Instruction] = field(default_factory=list)
    # No iteration leaves anything for the next, so skipping some changes no other's values.
    iterations_stand_alone: bool = False


def loops_of(function: Function) -> list[Loop]:
    blocks = {block.label: block for block in function.blocks}
    before: dict[str, list[str]] = {label: [] for label in blocks}
    for block in function.blocks:
        for label in block.successors:
            before[label].append(block.label)
    loops: dict[str, Loop] = {}
    for latch, header in _back_edges(function.blocks[0].label, blocks):
        labels, waiting = loops.setdefault(header, Loop(blocks[header], {header})).labels, [latch]
        while waiting:
            if (label := waiting.pop()) not in labels:
                labels.add(label)
                waiting += before[label]
    # One that can be entered past its header reaches back to the function's start.
    found = [loop for loop in loops.values() if function.blocks[0].label not in loop.labels]
    for loop in found:
        body = [each for label in loop.labels for each in blocks[label].instructions]
        _describe(loop, body, lambda phi: _chooser(phi, blocks, before))
    return found


def _chooser(
    phi: Instruction, blocks: dict[str, Block], before: dict[str, list[str]]
) -> Instruction | None:
    """Returns the branch that decides which value a phi takes, if one does so alone, as
    in `min`.
    """
    forks = set()
    for _, label in phi.incoming[1]:
        while len(blocks[label].successors) == len(before[label]) == 1:
            label = before[label][0]
        forks.add(label)
    return blocks[forks.pop()].instructions[-1] if len(forks) == 1 else None


def _back_edges(entry: str, blocks: dict[str, Block]) -> Iterator[tuple[str, str]]:
    seen, path = {entry}, {entry: iter(blocks[entry].successors)}
    while path:
        label = next(reversed(path))
        if (successor := next(path[label], None)) is None:
            del path[label]
        elif successor in path:
            yield label, successor
        elif successor not in seen:
            seen.add(successor)
            path[successor] = iter(blocks[successor].successors)


def _describe(
    loop: Loop, body: list[Instruction], chooser: Callable[[Instruction], Instruction | None]
) -> None:
    users: dict[str, list[Instruction]] = {}
    for each in body:
        for name in each.uses:
            users.setdefault(name, []).append(each)

    def reached(
        starts: Iterable[Instruction], through: Callable[[Instruction], bool] = lambda _: True
    ) -> set[Instruction]:
        found, waiting = set(starts), list(starts)
        while waiting:
            fresh = [e for e in users.get(waiting.pop().result or "", ()) if e not in found]
            waiting += (fresh := list(filter(through, fresh)))
            found.update(fresh)
        return found

    phis = [each for each in loop.header.instructions if each.opcode == "phi"]
    moving = reached(phis)
    data = reached(
        [
            each
            for each in body
            if (each.opcode in ("load", "call", "invoke") and each in moving)
            or each.opcode in ("atomicrmw", "cmpxchg")
        ]
    )
    # A phi that merges branches counts as data, unless it is the same in every iteration.
    merging = [e for e in body if e.opcode == "phi" and e not in phis and len(e.parts) > 1]
    alike = {e: by for e in merging if (by := chooser(e)) and not {e, by} & moving}
    data |= reached([each for each in merging if each not in alike])
    while fed := [each for each, by in alike.items() if by in data and each not in data]:
        data |= reached(fed)
    loop.counters = [each for each in phis if each.incoming[0] in COUNTER_TYPES]
    loop.fed_by_data = data.intersection(loop.counters)
    counting = [each for each in loop.counters if each not in data]
    crooked = reached(
        [e for e in reached(counting) if e.opcode not in (*_LINEAR, "icmp", "phi")],
        lambda each: each not in phis,
    )
    linear = reached(counting, lambda each: each.opcode in (*_LINEAR, "icmp")) - crooked - data
    tests = [e for e in body if e in linear and e.opcode == "icmp" and _is_open(e)]
    loop.tests = sorted(tests, key=lambda each: each.result or "")
    changes_memory = any(
        (each.opcode == "store" and each.parts[1].split()[-1] not in {e.result for e in moving})
        or (each.opcode in ("call", "invoke") and not each.call.callee.startswith("@llvm."))
        for each in body
    )
    loop.iterations_stand_alone = len(counting) == len(phis) and not changes_memory


def _is_open(test: Instruction) -> bool:
    left, right = test.operands
    is_short = any(
        side.value.isdecimal() and 1 < int(side.value) < _SHORT for side in (left, right)
    )
    return left.type in COUNTER_TYPES and not is_short
