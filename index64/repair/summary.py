"""Tells what a repair has mended, what that costs, and what is left."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from index64.model.results import CaseResult, Report
from index64.repair.advice import advice
from index64.repair.search import Line, Repair, failures
from index64.reports import gate, tables, terminal
from index64.reports.text import counted, first_line, some_of


def _costs(repair: Repair) -> str:
    rows = [
        [name, *(f"{a} -> {b}" for a, b in zip(old, repair.after.registers[name], strict=True))]
        for name, old in sorted(repair.before.registers.items())
        if name in repair.after.registers
    ]
    header = ["kernel, for sm_90", "registers", "bytes spilt"]
    return terminal.aligned(tables.Table(header, rows, first_number=1))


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
        yield "\n  ".join([f"{place}: {what}", *advice(fault)])
    checks = {name: len(each) for name, each in repair.cases.items()}
    failing = {each.op for each in faults.values()}
    gaps = gate.all_gaps(Report({"checks": checks}, cases))
    yield from (f"Unchecked: {each.text}" for each in gaps if each.kernel not in failing)


def summary(repair: Repair) -> list[str]:
    """Returns the paragraphs that go with the patch."""
    mended, patch = len(repair.seen - repair.left), repair.patch
    if not patch.files:
        paragraphs = ["There is no patch."]
    else:
        lines, files = counted(patch.changed_lines, "line"), counted(len(patch.files), "file")
        paragraphs = [f"The patch mends {counted(mended, 'fault')} with {lines} in {files}."]
        paragraphs.append(_costs(repair))
    if unsure := [name for name, digest in repair.after.values.items() if digest is None]:
        paragraphs.append(
            f"Values were not compared for {some_of(unsure)}: no size is small enough."
        )
    if repair.altered:
        paragraphs.append(f"Edits for {some_of(repair.altered)} changed values, and were dropped.")
    return list(filter(None, paragraphs))
