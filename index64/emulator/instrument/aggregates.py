"""Takes members straight from where they were put into a struct.

A kernel's functions return structs whole. Once one is inlined, `%s = insertvalue undef, %n, 0` and
`%m = extractvalue %s, 0` are left, which hide from every analysis that `%m` is `%n`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from index64.emulator.instrument.module import LOCAL, Function, Instruction, typed

_OPCODES = ("insertvalue", "extractvalue")


def _member(steps: Mapping[str, Instruction], whole: str, path: Sequence[str]) -> str | None:
    """Returns the value at that path of indices, if it was inserted in sight."""
    while path and (step := steps.get(whole)):
        whole = typed(step.parts[0]).value
        if step.opcode == "extractvalue":
            path = [*step.parts[1:], *path]
        elif list(path[: len(step.parts) - 2]) == step.parts[2:]:
            whole, path = typed(step.parts[1]).value, path[len(step.parts) - 2 :]
        elif list(path) == step.parts[2 : 2 + len(path)]:
            return None
    return None if path else whole


def forward_members(function: Function) -> None:
    if "insertvalue" not in function.text:
        return
    every = (each for block in function.blocks for each in block.instructions)
    steps = {each.result: each for each in every if each.result and each.opcode in _OPCODES}
    same = {
        name: value
        for name, each in steps.items()
        if each.opcode == "extractvalue"
        and (value := _member(steps, typed(each.parts[0]).value, each.parts[1:]))
    }

    def original(name: str) -> str:
        return original(same[name]) if name in same else name

    used: set[str] = set()
    for block in function.blocks:
        for at, each in enumerate(block.instructions):
            if not same.keys().isdisjoint(each.uses):
                rest = LOCAL.sub(lambda match: original(match[0]), each.rest)
                block.instructions[at] = each = replace(each, rest=rest)
            if each.result in steps:
                steps[each.result] = each
            else:
                used.update(each.uses)
    waiting = list(used & steps.keys())
    while waiting:
        fresh = (set(steps[waiting.pop()].uses) & steps.keys()) - used
        used |= fresh
        waiting += fresh
    for block in function.blocks:
        block.instructions = [
            each for each in block.instructions if each.result in used or each.result not in steps
        ]
