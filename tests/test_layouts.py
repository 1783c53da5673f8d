"""Python mirrors some C++ structures and enumerations. The compiler holds the two together."""

import ctypes
import subprocess

from index64.backends.cuda.binding import function, values
from index64.backends.cuda.build import recipes
from index64.backends.cuda.build.toolkit import toolkit
from index64.emulator import tracer
from index64.emulator.build.toolchain import host_compiler
from index64.emulator.instrument import hooks
from index64.emulator.library import INCLUDE, RUNTIME
from index64.emulator.tiles import steps
from index64.probe.tracer import Access, Kind, Sink

STRUCTURES = {
    "binding::Type": values.CType,
    "binding::Argument": values.CArgument,
    "binding::Launch": function._CLaunch,
    "host::probe::Event": tracer._Event,
    "host::probe::Observed": tracer._Observed,
    "host::probe::TraceOptions": tracer._TraceOptions,
    "host::probe::Limits": tracer.RawLimits,
    "host::LaunchConfig": tracer.LaunchConfig,
    "host::probe::Site": steps.RawSite,
    "host::probe::Operation": steps.RawOperation,
    "host::probe::OperationTable": steps.RawOperationTable,
    **{
        f"host::tiles::{name}": getattr(steps, f"Raw{name}")
        for name in ("Step", "Register", "Carried", "Loop", "Program", "Launch")
    },
}
ENUMERATIONS = {
    "binding::Event": function._Event,
    "host::probe::EventKind": Kind,
    "host::probe::AccessKind": Access,
    "host::probe::Sink": Sink,
    "host::probe::Trait": hooks.Trait,
    "host::probe::Predicate": hooks.Predicate,
    "host::probe::FloatOp": hooks.FloatOp,
    **{
        f"host::tiles::{name}": getattr(steps, name)
        for name in ("Op", "Format", "Update", "Outcome", "BitCount")
    },
}


def claims():
    for name, structure in STRUCTURES.items():
        relation = ">=" if structure is tracer.LaunchConfig else "=="
        yield f"sizeof({name}) {relation} {ctypes.sizeof(structure)}"
        for field, _ in structure._fields_:
            yield f"offsetof({name}, {field}) == {getattr(structure, field).offset}"
            yield f"sizeof({name}::{field}) == {getattr(structure, field).size}"
    for name, members in ENUMERATIONS.items():
        for member in members:
            yield f"int({name}::k{member.name.title().replace('_', '')}) == {member.value}"


def test_every_field_and_number_agrees():
    source = '#include <cuda_runtime.h>\n#include "index64_entry.h"\n'
    source += '#include "tiles.h"\nusing namespace index64;\n'
    source += "".join(f'static_assert({claim}, "{claim}");\n' for claim in claims())
    folders = [f"-I{each}" for each in (recipes.BINDING, RUNTIME, INCLUDE, *toolkit().folders)]
    command = [host_compiler().path, "-std=c++17", "-w", "-fsyntax-only", *folders, "-xc++", "-"]
    done = subprocess.run(command, input=source, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
