"""Where C++ leaves a result undefined, x86 and a GPU give different ones. This gives the GPU's."""

import itertools
import re
from collections.abc import Iterator

from index64.emulator.instrument.module import Instruction, Module, without_metadata

_names = itertools.count()
_FLOATS = {"float": "f32", "double": "f64"}


def as_on_a_gpu(instruction: Instruction) -> Iterator[str]:
    result, opcode = instruction.result, instruction.opcode
    if opcode in ("shl", "lshr", "ashr"):
        (kind, value), (_, count) = instruction.operands
        if kind in ("i32", "i64") and not (count.isdecimal() and int(count) < int(kind[1:])):
            # PTX clamps the count, and x86 masks it.
            name, top = f"%$g{next(_names)}", int(kind[1:]) - 1
            yield f"{name}.fits = icmp ule {kind} {count}, {top}"
            yield f"{name}.count = select i1 {name}.fits, {kind} {count}, {kind} {top}"
            if opcode == "ashr":
                yield f"{result} = ashr {kind} {value}, {name}.count"
            else:
                yield f"{name} = {opcode} {kind} {value}, {name}.count"
                yield f"{result} = select i1 {name}.fits, {kind} {name}, {kind} 0"
            return
    elif opcode in ("fptosi", "fptoui"):
        source, kind = instruction.cast
        if source.type in _FLOATS and kind in ("i8", "i16", "i32", "i64"):
            # PTX saturates, and to no fewer than 32 bits here. Intrinsics need no declaration.
            wide, name = "i64" if kind == "i64" else "i32", f"%$g{next(_names)}"
            call = f"call {wide} @llvm.{opcode}.sat.{wide}.{_FLOATS[source.type]}({source})"
            yield f"{result if kind == wide else name} = {call}"
            if kind != wide:
                yield f"{result} = trunc i32 {name} to {kind}"
            return
    yield str(instruction)


def for_whole_launches(text: str) -> str:
    """Returns a kernel's module with a GPU's arithmetic.

    Its signed overflows wrap. Else the optimiser may widen an `int` that overflows, and so erase
    the fault.
    """
    module, functions = Module(text), []
    for function in module.functions.values():
        if re.search(r"= (shl|[la]shr|fpto)", function.text):
            lines = []
            for block in function.blocks:
                lines.append(f"{block.label[1:]}:")
                lines += (line for each in block.instructions for line in as_on_a_gpu(each))
            functions.append(function.with_body(lines))
        else:
            functions.append(without_metadata(function))
    code = "\n".join(functions).replace(" nsw ", " ")
    return "\n".join([*module.outside_functions(), code, ""])
