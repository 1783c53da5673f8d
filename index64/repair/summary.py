"""Tells what a repair has mended, what that costs, and what is left."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from index64.backends.places import function_at
from index64.model.results import CaseResult, Report
from index64.repair.advice import advice
from index64.repair.result import Repair
from index64.repair.state import Line, failures
from index64.reports import gate, tables, terminal
from index64.reports.text import counted, first_line, some_of
from index64.reports.timings import format_seconds

_MOST_CHARACTERS = 400


def _in_brief(error: str) -> str:
    return " ".join(error.split())[:_MOST_CHARACTERS]


def _registers(repair: Repair) -> str:
    """Returns the table of the kernels that were edited, or that need other registers now."""
    before, after = repair.before.registers, repair.after.registers
    places = (function_at(file, line) for file, line in repair.patch.changed_lines)
    edited = {place[0].rpartition("::")[2] for place in places if place}
    rows = [
        [name, *(f"{a} -> {b}" for a, b in zip(before[name], after[name], strict=True))]
        for name in sorted(before.keys() & after.keys())
        if name in edited or before[name] != after[name]
    ]
    header = ["kernel, for sm_90", "registers", "bytes spilt"]
    return terminal.aligned(tables.Table(header, rows, first_number=1))


def _times(repair: Repair) -> str:
    before, after = repair.before.seconds, repair.after.seconds
    rows = [
        [name, f"{format_seconds(before[name])} -> {format_seconds(after[name])}"]
        for name in sorted(before.keys() & after.keys())
    ]
    return terminal.aligned(tables.Table(["call", "time on the GPU"], rows, first_number=1))


def unmended(repair: Repair, line_of: Callable[[CaseResult], Line]) -> Iterator[str]:
    """Yields each fault that is left, with its cure, and each gap in the check of the patch."""
    cases = [case for each in repair.cases.values() for case in each]
    faults: dict[object, CaseResult] = {}
    for fault in failures(cases):
        key = line_of(fault) if fault.location else (fault.op, fault.cause)
        faults[key] = fault if key not in faults or not faults[key].limit else faults[key]
    for fault in faults.values():
        file, line = line_of(fault)
        place = f"{os.path.relpath(file)}:{line}" if fault.location else fault.op
        what = first_line(fault.reason).removeprefix(f"{Path(file).name}:{line}: ")
        lines = [f"{place}: {what}", *advice(fault, (e for e in cases if e.op == fault.op))]
        if error := repair.errors.get((file, line)):
            lines.append(f"An edit did not build: {_in_brief(error)}")
        yield "\n  ".join(lines)
    for file, line in sorted(repair.unproven):
        yield f"{os.path.relpath(file)}:{line}: no size that showed this fault was settled again"
    lost = sorted(repair.lost)
    yield from (f"{each}: with the patch, it no longer compiles for sm_90" for each in lost)
    checks = {name: len(each) for name, each in repair.cases.items()}
    failing = {each.op for each in faults.values()}
    gaps = gate.all_gaps(Report({"checks": checks}, cases))
    yield from (f"Unchecked: {each.text}" for each in gaps if each.kernel not in failing)


def summary(repair: Repair) -> list[str]:
    """Returns the paragraphs that go with the patch."""
    mended, patch = len(repair.seen - repair.left - repair.unproven), repair.patch
    if not patch.files:
        paragraphs = ["There is no patch."]
    else:
        lines, files = counted(len(patch.changed_lines), "line"), counted(len(patch.files), "file")
        paragraphs = [f"The patch mends {counted(mended, 'fault')} with {lines} in {files}."]
        paragraphs += [_registers(repair), _times(repair)]
    unsure = repair.after.why_no_values.items()
    paragraphs.append("\n".join(f"Values were not compared for {e}: {why}." for e, why in unsure))
    uncounted = repair.after.why_no_registers.items()
    paragraphs += (f"Registers were not counted for {e}: {_in_brief(why)}" for e, why in uncounted)
    if repair.altered:
        paragraphs.append(f"Edits for {some_of(repair.altered)} changed values, and were dropped.")
    return list(filter(None, paragraphs))
