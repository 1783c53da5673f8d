"""Lowers the device half of a file, which is NVPTX IR, to IR for the host.

Address spaces go, and shared memory becomes thread-local, since a block runs on one CPU thread.
Each kernel gets a function that loads its arguments and runs a block's threads in turn.
"""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from index64.backends.cuda.lowering.launchers import mark_foreign_variables
from index64.backends.cuda.lowering.operations import Operations
from index64.backends.cuda.lowering.symbols import (
    DEVICE,
    bare,
    between_halves,
    is_for_other_files,
    is_librarys,
    kernel_number,
    note_calls,
)
from index64.emulator.instrument.module import GLOBAL, NAME, Function, Module
from index64.emulator.instrument.places import Places

# In characters of IR. Up to this, one build of all kernels is quicker than a second one of some.
_SMALL_FILE = 300_000
_DYNAMIC_SHARED = "@index64_dynamic_shared"
_MOST_SHARED_BYTES = 2**18
_LINKAGE = re.compile(
    r"^(define |\S+ = )((?:(?:internal|private|linkonce\w*|weak\w*|available_externally|dso_local"
    r"|hidden|protected|ptx_kernel) )*)"
)
_SPACE = r"ptr(?: addrspace\(\d+\))?"
# Each is applied in turn to every function.
_RETARGETING = [
    (
        r"ptrtoint ptr addrspace\(3\) (%\S+) to (i\d+)",
        r'call \2 asm "cvta.to.shared.u64 $0, $1;", "=l,l"(ptr \1)',
    ),
    (
        r"inttoptr (i\d+ %\S+) to ptr addrspace\(3\)",
        r'call ptr asm "cvta.shared.u64 $0, $1;", "=l,l"(\1)',
    ),
    (rf"addrspacecast \({_SPACE} (@{NAME}) to {_SPACE}\)", r"\1"),
    (rf"= addrspacecast {_SPACE} (.*) to {_SPACE}", r"= getelementptr i8, ptr \1, i64 0"),
    (r' addrspace\(\d+\)| syncscope\("\w*"\)|, !invariant.load !\d+', ""),
    (r",? comdat(\([^)]*\))?(?=[ ,]|$)", ""),
]
_ATTRIBUTES = re.compile(r' "(target-cpu|target-features|frame-pointer|nvvm\.[\w.]+)"="[^"]*"')
# What the C library has for a kernel as it has for a launcher.
_OF_THE_C_LIBRARY = ("@malloc", "@free", "@memcpy", "@memset", "@llvm.", "@index64_")
# The functions of cooperative groups that wait for what the host does not run at the same time.
_NEEDING_A_GPU = {
    re.compile(r"18cooperative_groups.*10grid_group(4sync|14barrier_arrive)"): "a grid-wide sync",
    re.compile(r"18cooperative_groups.*7details\d+sync_warps"): "a tile of more than 32 threads",
}
# A probe follows no bits through cuRAND's mixing, so it judges the numbers that go in.
_SEEDS_A_GENERATOR = re.compile(r"@_ZL?\d+(curand_init|skipahead(_sequence|_subsequence)?)y")
_NOTE_COUNTER = "@index64_note_counter"


class Lowered(NamedTuple):
    ir: str
    # What defines the operations that the IR calls.
    cpp: str


def lower_kernels(
    text: str,
    file: int,
    supplied: Sequence[str],
    is_linked: bool,
    wanted: Collection[int] | None,
) -> Lowered:
    """Turns a file's device IR into IR for the host.

    Only the `wanted` kernels are kept, unless that is None.
    """
    module = Module(text)
    kernels = [name for name, each in module.functions.items() if " ptx_kernel " in each.head]
    if wanted is not None and len(text) > _SMALL_FILE:
        kernels = [name for name in kernels if kernel_number(file, name) in wanted]
    definitions = module.variables | {name: each.head for name, each in module.functions.items()}
    for_launchers = [n for n, line in module.variables.items() if "externally_initialized" in line]
    for_others = [
        name
        for name, line in definitions.items()
        if is_linked and is_for_other_files(line) and not re.search(r"ptx_kernel|appending", line)
    ]
    module.keep_only([*kernels, *for_launchers, *for_others])

    operations = Operations(module)
    module.add(f"declare void {_NOTE_COUNTER}(i64)")
    names = _retarget_variables(module)
    for function in list(module.functions.values()):
        module.define(_retargeted(function, operations))
    places = Places(module.metadata, supplied)
    loops = [_thread_loop(module, module.functions[name], file, places) for name in kernels]
    module.keep_only([*loops, *for_launchers, *for_others])
    missing = [name for name in module.declared if not name.startswith(_OF_THE_C_LIBRARY)]
    ending = _callers_of(module, [*operations.ending, *missing])
    note_calls(module, supplied, lambda _, callee: callee in ending)

    foreign = [*missing, *(n for n, line in module.variables.items() if "= external" in line)]
    names |= {n: f'@"{DEVICE}{bare(n)}"' for n in foreign if not n.startswith(_OF_THE_C_LIBRARY)}
    for name in for_launchers:
        module.add(f"{between_halves(file, name)} = hidden alias i8, ptr {name}")
    for name in for_others:
        kind = "void ()" if name in module.functions else "i8"
        module.add(f'@"{DEVICE}{bare(name)}" = weak hidden alias {kind}, ptr {name}')
    for table in (module.variables, module.declared):
        for name in table.keys() & names.keys():
            table[name] = table[name].replace(name, names[name], 1)
    shared = f"thread_local global [{_MOST_SHARED_BYTES} x i8] zeroinitializer, align 1024"
    module.add(f"{_DYNAMIC_SHARED} = linkonce_odr hidden {shared}")
    module.others = [
        _ATTRIBUTES.sub("", re.sub(r" addrspace\(\d+\)", "", line))
        for line in module.others
        if not line.startswith(("target ", "$"))
    ]
    module.metadata.pop("nvvm.annotations", None)
    mark_foreign_variables(module)
    ir = GLOBAL.sub(lambda name: names.get(name[0], name[0]), module.text())
    return Lowered(ir, operations.cpp)


def _internal(definition: str) -> str:
    """Gives a definition internal linkage.

    Both halves may have a function or a variable of one name, and so may two files.
    """
    return _LINKAGE.sub(r"\1internal ", definition, count=1)


def _plain(text: str) -> str:
    for pattern, replacement in _RETARGETING:
        text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
    return text


def _retarget_variables(module: Module) -> dict[str, str]:
    """Returns the new name of each variable that has become another."""
    names = {}
    for name, line in list(module.variables.items()):
        head = line.partition('"')[0] if ' c"' in line else line
        is_shared = bool(re.match(r"\S+ = [\w ]*addrspace\(3\)", head))
        if is_shared and "= external" in head:
            names[name] = _DYNAMIC_SHARED
            del module.variables[name]
        elif "= extern_weak" in head:
            # threadIdx and its kin are empty objects, whose members are intrinsics.
            module.variables[name] = f"{name} = internal global i8 0"
        else:
            new = _plain(head).replace("externally_initialized constant", "global")
            new = new.replace("externally_initialized ", "")
            new = new if "= external" in new else _internal(new)
            if is_shared:
                new = new.replace("internal ", "internal thread_local ", 1)
                new = re.sub(r" (undef|poison)(,|$)", r" zeroinitializer\2", new)
            rest = re.sub(r", comdat(\([^)]*\))?(?=,|$)", "", line[len(head) :])
            module.variables[name] = new + rest
    return names


def _retargeted(function: Function, operations: Operations) -> str:
    text = _internal(_plain(function.text))
    for pattern, what in _NEEDING_A_GPU.items():
        if pattern.search(function.name):
            refusal = operations.needing_gpu(what)
            return f"{Function(text).head}\n  call void {refusal}()\n  unreachable\n}}"
    if _SEEDS_A_GENERATOR.match(function.name):
        counters = (each for each in function.signature.arguments if each.type == "i64")
        notes = "".join(f"  call void {_NOTE_COUNTER}({each})\n" for each in counters)
        text = re.sub(
            r"^entry:\n(  \S+ = alloca .*\n)*",
            lambda start: start[0] + notes,
            text,
            count=1,
            flags=re.M,
        )
    return operations.lowered(text)


def _thread_loop(module: Module, kernel: Function, file: int, places: Places) -> str:
    """Defines the function that runs a block's threads, given `cudaLaunchKernel`'s arguments."""
    name, loads, arguments = between_halves(file, kernel.name), [], []
    for number, spelled in enumerate(kernel.signature.spelled):
        kind = kernel.signature.arguments[number].type
        loads.append(f"%slot{number} = getelementptr ptr, ptr %arguments, i64 {number}")
        loads.append(f"%at{number} = load ptr, ptr %slot{number}, align 8")
        value = f"%at{number}"
        if "byval(" not in spelled:
            loads.append(f"%value{number} = load {'i8' if kind == 'i1' else kind}, ptr {value}")
            value = f"%value{number}"
        if kind == "ptr" and "byval(" not in spelled and is_librarys(kernel, places):
            loads.append(f"call void @index64_note_library_argument(ptr {value})")
        if kind == "i1":
            loads.append(f"%bit{number} = icmp ne i8 {value}, 0")
            value = f"%bit{number}"
        arguments.append(f"{spelled.rpartition(' ')[0]} {value}")
    lines = [
        f"define hidden void {name}(ptr %arguments) {{\nentry:",
        *(f"  {each}" for each in loads),
        "  br label %next\nnext:",
        "  %is_started = call zeroext i1 @index64_start_thread()",
        "  br i1 %is_started, label %thread, label %end\nthread:",
        f"  call void {kernel.name}({', '.join(arguments)}) alwaysinline",
        "  call void @index64_end_thread()",
        "  br label %next\nend:\n  ret void\n}",
    ]
    module.add("declare zeroext i1 @index64_start_thread()")
    module.add("declare void @index64_end_thread()")
    module.add("declare void @index64_note_library_argument(ptr)")
    module.define("\n".join(lines))
    return name


def _callers_of(module: Module, callees: Collection[str]) -> set[str]:
    """Returns these functions, and those that can lead to one."""
    callers: dict[str, list[str]] = {}
    for name in module.functions if callees else ():
        for used in module.uses_of(name):
            callers.setdefault(used, []).append(name)
    found, waiting = set(), list(callees)
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += callers.get(name, ())
    return found
