"""Names the edit that should mend a fault, for a report. Nothing here checks that it does."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from index64.backends.widening import proposals
from index64.model.results import CaseResult, Fix
from index64.probe.diagnosis import likely_cause
from index64.repair.patch import edited
from index64.reports.excerpts import from_the_top


def with_fix(fault: CaseResult, files: Iterable[Path], home: Path) -> CaseResult:
    """Returns the fault with its edit, which takes the place of the likely cause."""
    found = proposals(fault, (each for each in files if "-packages/" not in str(each)))
    if not found:
        return fault
    lines = []
    for file, line in dict.fromkeys((Path(each.file), each.line) for each in found[0]):
        data = edited(file.read_bytes(), (each for each in found[0] if each.file == str(file)))
        text = data.splitlines()[line - 1].decode("utf-8-sig", errors="replace").strip()
        lines.append(f"Fix: make {file.name}:{line} read\n    {text}")
    edits = (replace(each, file=from_the_top(Path(each.file), home)) for each in found[0])
    fix, reason = Fix("\n".join(lines), tuple(edits)), fault.reason or ""
    [guess] = likely_cause(fault.cause, fault.overflow)
    return replace(fault, fix=fix, reason=reason.replace(guess, fix.text))
