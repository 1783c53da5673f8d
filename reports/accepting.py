"""Turns a report's new faults and gaps into entries of index64-known.toml."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from index64.model.results import CaseResult, Gap, LineId, Report
from index64.reports.faults import each_fault
from index64.reports.files import append_tables, toml_value
from index64.reports.folder import exclusive
from index64.reports.gate import open_gaps
from index64.reports.known import (
    FORMAT,
    NAME,
    Entry,
    GapEntry,
    KnownFailures,
    LineEntry,
    SymptomEntry,
    known_in,
)

_HEAD = f"""\
# The faults and gaps that this project has accepted. `index64 accept` adds to the end.
# Each entry excuses one line or one gap. Delete it once that is mended.
format = {FORMAT}
"""


def _keys(line: LineId) -> dict[str, Any]:
    return {name: value for name, value in vars(line).items() if name != "extra"}


def _for_faults(found: Sequence[CaseResult], reason: str) -> Iterator[Entry]:
    groups: dict[object, list[CaseResult]] = {}
    for each in found:
        groups.setdefault(each.line_id or (each.op, each.cause), []).append(each)
    for group in groups.values():
        if line := group[0].line_id:
            kernels = tuple(sorted({each.op for each in group}))
            yield LineEntry(**_keys(line), seen_in=kernels, reason=reason)
        elif cause := group[0].cause:
            cases = tuple(dict.fromkeys(each.id for each in group))
            yield SymptomEntry(cause=cause, cases=cases, reason=reason)


def _for_gap(gap: Gap, reason: str) -> Entry:
    entry = GapEntry(gap=gap.kind, kernel=gap.kernel, file=gap.file, reason=reason)
    return replace(entry, **_keys(gap.line_id)) if gap.line_id else entry


def _new_entries(report: Report, known: KnownFailures, reason: str) -> list[Entry]:
    found = [each for case in report.cases for each in each_fault(case) if each.outcome == "failed"]
    found = [each for each in found if known.apply(each).outcome == "failed"]
    gaps = (_for_gap(each, reason) for each in open_gaps(report) if not known.accepts(each))
    faults = sorted(_for_faults(found, reason), key=str)
    return list(dict.fromkeys([*faults, *gaps]))


def accept(report: Report, home: Path, reason: str) -> list[Entry]:
    """Appends what the project's list lacks to it, and returns those entries."""
    with exclusive(home / NAME):
        entries = _new_entries(report, known_in([home]), reason)
        tables = (
            ["[[known]]", *(f"{key} = {toml_value(value)}" for key, value in each.table().items())]
            for each in entries
        )
        append_tables(home / NAME, "known", _HEAD, list(tables))
    return entries
