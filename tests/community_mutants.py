"""Narrows each 64-bit index in a copy of kernels-community, and aims at the result.

python -m community_mutants COPY NAME..., from tests/, takes the calls of those names from
examples/kernels_community/calls.toml. It edits the copy in place, and puts each file back.

A mutant is one widening taken out, or one 64-bit type made `int`, in a function that the call runs.
It is caught if the aimed case alone fails at an operation that the unchanged kernel does not have.
Each survivor is printed with the narrow operations that it gained, to be read.
"""

import ast
import os
import runpy
import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from unittest import mock

import tomllib
from faults.common import open_runner

from index64 import Kernel
from index64.backends.cuda import narrowing as cuda
from index64.backends.cuda.source.outline import functions
from index64.backends.cuda.source.reach import names_reached
from index64.backends.triton import narrowing as triton
from index64.describe.request import Request
from index64.engine.follow_up import FollowUp
from index64.engine.probed_launch import trace_case
from index64.model.cases import all_cases
from index64.model.origin import origins_in
from index64.model.space import Aim
from index64.probe.options import TraceOptions

EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "kernels_community"


def _small_case(entry):
    first, *others = entry.get("files", [""])
    request = Request(
        first,
        entry["call"],
        tuple(f"{name}={value}" for name, value in entry.get("where", {}).items()),
        include=tuple(entry.get("include", ())),
        define=tuple(entry.get("define", ())),
        module=entry.get("module"),
        backward=entry.get("backward", False),
        arch=("sm_89",),
        other_files=tuple(others),
    )
    return replace(next(all_cases(origins_in(request)[0])), probed=True)


def _aimed(small):
    """The result of the aimed case, from workers that read the sources afresh."""
    with open_runner() as runner, mock.patch.object(FollowUp, "_shrink", return_value=None):
        return runner.run(replace(small, aim=Aim()))


def _functions(file, call):
    """The lines of each, and whether it is a CUDA kernel that the called function names."""
    text = file.read_text()
    if file.suffix == ".py":
        found = (each for each in ast.parse(text).body if isinstance(each, ast.FunctionDef))
        return [(range(e.lineno, e.end_lineno + 1), False) for e in found if e.decorator_list]
    named = names_reached(call.partition("(")[0], {file: text})

    def lines(each):
        first, last = (text.count("\n", 0, at) + 1 for at in (each.first.start, each.last.end))
        return range(first, last + 1)

    found = functions({file: text})
    return [(lines(each), each.says("__global__") and each.name in named) for each in found]


def _mutants(small, unchanged):
    places = {
        *trace_case(small, TraceOptions()).coverage,
        *(e.location for e in unchanged.operations),
    }
    ran = {(Path(file).resolve(), line) for file, _, line in (e.rpartition(":") for e in places)}
    for file in sorted({file for file, _ in ran if file.is_file() and Path.cwd() in file.parents}):
        run = [
            lines
            for lines, is_kernel in _functions(file, small.origin.source.call)
            if is_kernel or any((file, str(line)) in ran for line in lines)
        ]
        if file.suffix == ".py":
            found = triton.mutants_in(file, file.read_text())
        else:
            found = (e for e in cuda.mutants_of(Kernel(file, "")) if e.new == "int")
        yield from (e for e in found if e.file == file and any(e.line in each for each in run))


def _faulty_lines(result):
    faults = (result, *result.other_faults) if result.outcome == "failed" else ()
    return {each.location for each in faults}


def _gained(result, unchanged):
    """The operations on lines that have more of their kind than before, or a larger value."""

    def by_line(operations):
        return Counter(
            (e.location, e.operation, e.largest >= 2**31) for e in operations if e.largest
        )

    new = by_line(result.operations) - by_line(unchanged.operations)
    ran = (each for each in result.operations if each.largest)
    return [e for e in ran if (e.location, e.operation, e.largest >= 2**31) in new]


def _status(result, unchanged):
    if result.outcome == "error":
        return "invalid"
    overflowing = {e.location for e in _gained(result, unchanged) if e.largest >= 2**31}
    if _faulty_lines(result) - (_faulty_lines(unchanged) - overflowing):
        return "caught"
    return "survived" if _gained(result, unchanged) else "no effect"


def trial(entry):
    small = _small_case(entry)
    unchanged = _aimed(small)
    print(f"{entry['name']}: {unchanged.outcome} {sorted(map(str, _faulty_lines(unchanged)))}")
    if unchanged.outcome not in ("passed", "failed"):
        print(f"  {unchanged.reason}")
    for mutant in _mutants(small, unchanged):
        text, started = mutant.file.read_text(), time.monotonic()
        try:
            mutant.file.write_text(mutant.applied_to(text))
            result = _aimed(small)
        finally:
            mutant.file.write_text(text)
        yield (status := _status(result, unchanged))
        print(f"  {status} in {time.monotonic() - started:.0f} s, {mutant.name}: {mutant.site}")
        for each in _gained(result, unchanged) if status == "survived" else ():
            line = Path(each.location).name
            print(f"    {line} {each.operation} {each.state} {each.largest:,} at {each.sizes}")


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    prepare = runpy.run_path(str(EXAMPLE / "check.py"))["prepare"]
    entries = tomllib.loads((EXAMPLE / "calls.toml").read_text())["check"]
    tally = Counter()
    for each in (each for each in entries if each["name"].startswith(tuple(sys.argv[2:]))):
        prepare(Path.cwd(), each)
        os.environ.update(each.get("environment", {}))
        tally.update(trial(each))
    print(dict(tally))
