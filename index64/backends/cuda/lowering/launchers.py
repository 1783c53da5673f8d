"""Lowers the host half of a file, which calls the CUDA runtime to launch its kernels.

Each kernel is registered with the loop over its threads that kernels.py makes. A `__device__`
variable is that half's own, so the launcher's copies reach it.
"""

import re
from collections.abc import Sequence

from index64.backends.cuda.lowering.symbols import (
    between_halves,
    is_for_other_files,
    is_librarys,
    kernel_number,
    note_calls,
)
from index64.emulator.instrument.module import GLOBAL, NAME, Module, unescaped
from index64.emulator.instrument.places import Places

# Clang lists each kernel and variable: its stub or its shadow, its name, and a variable's size.
_ENTRY = re.compile(
    rf"__tgt_offload_entry {{.* ptr (@{NAME}), ptr (@.offloading.entry_name[.\d]*), i64 (\d+)"
)
_ENTRY_POINTS = "@index64_", "@__wrap_", "@PyInit_"
_CONSTRUCTOR = "@index64.register"
_CONSTRUCTORS = "@llvm.global_ctors"


def lower_launchers(text: str, file: int, supplied: Sequence[str], is_linked: bool) -> str:
    """Returns the IR, with only what the library's entry points or other files can lead to."""
    module, entries = Module(text), []
    for name, line in list(module.variables.items()):
        if entry := _ENTRY.search(line):
            own, string, size = entry.groups()
            other = unescaped(module.variables[string].split('"')[1])[:-1].decode("latin-1")
            entries.append((own, f"@{other}", int(size)))
            del module.variables[name]
    module.metadata.pop("llvm.offloading.symbols", None)
    roots = [name for name in module.functions if name.startswith(_ENTRY_POINTS)]
    if is_linked:
        roots += (name for name, each in module.functions.items() if is_for_other_files(each.head))
        roots += (name for name, line in module.variables.items() if is_for_other_files(line))
    module.keep_only([*roots, _CONSTRUCTORS, "@llvm.global_dtors"])
    # clang gives a kernel's stub the kernel's own line, which is not where it is launched.
    note_calls(module, supplied, lambda at, to: "__device_stub__" not in at and "@llvm." not in to)

    calls, shared, places = [], {}, Places(module.metadata, supplied)
    for own, name, size in entries:
        other = between_halves(file, name)
        if own in module.functions:
            module.add(f"declare extern_weak hidden void {other}(ptr)")
            number, flag = (
                kernel_number(file, name),
                int(is_librarys(module.functions[own], places)),
            )
            arguments = f"ptr {own}, i64 {number}, i1 zeroext {flag}, ptr {other}"
            calls.append(f"call void @index64_register_kernel({arguments})")
        elif module.variables.pop(own, None):
            module.add(f"{other} = extern_weak hidden global i8")
            calls.append(f"call void @index64_register_variable(ptr {other}, i64 {size})")
            shared[own] = other
    if calls:
        _run_at_start(module, calls)
    mark_foreign_variables(module)
    text = module.text()
    return GLOBAL.sub(lambda name: shared.get(name[0], name[0]), text) if shared else text


def _run_at_start(module: Module, calls: Sequence[str]) -> None:
    module.add("declare void @index64_register_kernel(ptr, i64, i1 zeroext, ptr)")
    module.add("declare void @index64_register_variable(ptr, i64)")
    body = "\n  ".join([*calls, "ret void"])
    module.define(f"define internal void {_CONSTRUCTOR}() {{\n  {body}\n}}")
    kind = "{ i32, ptr, ptr }"
    others = re.findall(r"{ i32 \d+, .*? }", module.variables.get(_CONSTRUCTORS, ""))
    items = [f"{kind} {each}" for each in (f"{{ i32 101, ptr {_CONSTRUCTOR}, ptr null }}", *others)]
    module.add(f"{_CONSTRUCTORS} = appending global [{len(items)} x {kind}] [{', '.join(items)}]")


def mark_foreign_variables(module: Module) -> None:
    """Gives their symbols a type, by which a missing one is told from a missing function."""
    for name, line in module.variables.items():
        if re.match(r"\S+ = external (?!.*thread_local)", line):
            symbol = name[1:].strip('"')
            module.others.append(f'module asm ".type {symbol}, %object"')
