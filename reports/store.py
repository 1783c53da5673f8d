"""The report folder: the files of a finished run, and the journal of one under way."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from index64.model.errors import Index64Error
from index64.model.results import (
    BenchmarkResult,
    CaseResult,
    Gap,
    KernelResources,
    MutantResult,
    Report,
)
from index64.reports.faults import faults
from index64.reports.files import explained, without_format, write_atomically
from index64.reports.folder import JOURNAL, REGRESSIONS, REPORT
from index64.reports.junit import junit_xml
from index64.reports.known import KnownFailures
from index64.reports.markdown import summary_markdown
from index64.reports.page import index_html
from index64.reports.record import from_json, to_json
from index64.reports.regressions import regression_tests
from index64.reports.sarif import findings_sarif
from index64.reports.schema import checked, decode, encode
from index64.reports.verdict import kernel_summaries

FORMAT = 1
_OPTIONAL_LISTS = {
    "mutants": MutantResult,
    "benchmarks": BenchmarkResult,
    "resources": KernelResources,
}
_RUN_KEYS = {
    "versions": dict,
    "devices": list,
    "options": dict,
    "started": str | None,
    "seconds": float | None,
    "complete": bool,
    "planned": tuple[str, ...],
    "code": dict,
    "notices": tuple[str, ...],
    "known_passing": tuple[str, ...],
    "merge_notices": tuple[str, ...],
    "never_called": tuple[str, ...],
    "not_covered": tuple[str, ...],
    "unchanged": tuple[str, ...],
    "not_grown": tuple[str, ...],
    "parts": tuple[dict[str, Any], ...],
    "checks": dict,
    "assumed": dict,
    "project": str,
    "whole_project": bool,
    "accepted": tuple[dict[str, Any], ...],
    "recording_gaps": tuple[Gap, ...],
}


def write_report(report: Report, folder: Path | str) -> None:
    """Writes report.json and its other forms, and removes the journal."""
    folder = _make(folder)
    document = {"format": FORMAT, "run": report.run, "cases": [*map(to_json, report.cases)]}
    # The cases hold all that these are made from, so a reader of the report passes over them.
    if listed := {
        e.op: [*map(encode, e.operations)] for e in kernel_summaries(report) if e.operations
    }:
        document["operations"] = listed
    for name in _OPTIONAL_LISTS:
        if records := getattr(report, name):
            document[name] = [*map(to_json, records)]
    document |= {name: value for name, value in report.extra.items() if name not in document}
    write_atomically(folder / REPORT, json.dumps(document, indent=1, default=str) + "\n")
    write_atomically(folder / "junit.xml", junit_xml(report))
    write_atomically(folder / "summary.md", summary_markdown(report))
    write_atomically(folder / "index.html", index_html(report))
    write_atomically(folder / "findings.sarif", findings_sarif(report))
    # By this name pytest does not collect it before someone has chosen to keep it.
    if tests := regression_tests(faults(report.cases)):
        write_atomically(folder / REGRESSIONS, tests)
    else:
        with explained("remove", folder / REGRESSIONS):
            (folder / REGRESSIONS).unlink(missing_ok=True)
    with explained("remove", folder / JOURNAL):
        (folder / JOURNAL).unlink(missing_ok=True)


def resumable(folder: Path) -> Report | None:
    """Returns the report of the run in the folder, if that was killed, stopped or out of budget."""
    if not any((folder / name).exists() for name in (JOURNAL, REPORT)):
        return None
    earlier = read_report(folder)
    is_cut_short = not earlier.complete or any(case.cause == "budget" for case in earlier.cases)
    return earlier if is_cut_short else None


def read_report(path: Path | str) -> Report:
    """Returns the report in a folder or a JSON file, or what a killed run finished."""
    path = Path(path)
    if os.path.isdir(path):
        if not any(os.path.exists(path / name) for name in (REPORT, JOURNAL)):
            raise Index64Error(f"there is no {REPORT} in {path}; name a folder that --report made")
        path /= REPORT
    # A journal outlives only a run that never ended, so no report beside it has that run's cases.
    if path.name == REPORT and os.path.exists(path.with_name(JOURNAL)):
        path = path.with_name(JOURNAL)
    with explained("read the report", path):
        content = path.read_bytes()
        if not content.strip():
            raise Index64Error("it is empty")
        return _recover(content) if path.name == JOURNAL else _decode(json.loads(content))


class Journal:
    """A line for each finished case or mutant, which survives a SIGKILL."""

    def __init__(self, folder: Path | str, run: Mapping[str, Any]) -> None:
        self._path = _make(folder) / JOURNAL
        write_atomically(self._path, _line({"format": FORMAT, "run": run}))
        with explained("write", self._path):
            self._file = self._path.open("a", encoding="utf-8")

    def append(self, result: CaseResult | MutantResult) -> None:
        self._write({"case" if isinstance(result, CaseResult) else "mutant": to_json(result)})

    def update(self, run: Mapping[str, Any]) -> None:
        """Records keys of the run that were not known at its start, such as "planned"."""
        self._write({"run": run})

    def close(self) -> None:
        with explained("write", self._path):
            self._file.close()

    def _write(self, entry: Mapping[str, Any]) -> None:
        with explained("write", self._path):
            self._file.write(_line(entry))
            self._file.flush()


def _line(entry: Mapping[str, Any]) -> str:
    return json.dumps(entry, default=str) + "\n"


def _make(folder: Path | str) -> Path:
    folder = Path(folder)
    with explained("make the report folder", folder):
        folder.mkdir(parents=True, exist_ok=True)
    return folder


def _decode(document: object) -> Report:
    rest = without_format(document, FORMAT)
    for name in ("run", "cases"):
        if name not in rest:
            raise Index64Error(f'it has no "{name}"')
    run = _checked_run(rest.pop("run"))
    items = checked(list, rest.pop("cases"), "cases")
    cases = [from_json(item, f"cases[{i}]") for i, item in enumerate(items)]
    rest.pop("operations", None)
    lists: dict[str, Any] = {}
    for name, kind in _OPTIONAL_LISTS.items():
        items = checked(list, rest.pop(name, []), name)
        lists[name] = [decode(kind, item, f"{name}[{i}]") for i, item in enumerate(items)]
    return Report(run, cases, **lists, extra=rest)


def _checked_run(value: object) -> dict[str, Any]:
    run: dict[str, Any] = checked(dict, value, "run")
    for key, annotation in _RUN_KEYS.items():
        if key in run:
            checked(annotation, run[key], f"run.{key}")
    for name, count in run.get("checks", {}).items():
        checked(int, count, f"run.checks.{name}")
    KnownFailures.of_run(run)
    return run


def _recover(journal: bytes) -> Report:
    header, *lines = journal.rstrip().splitlines()
    run = _checked_run(without_format(json.loads(header), FORMAT).get("run"))
    cases, mutants = [], []
    for number, line in enumerate(lines, 2):
        try:
            entry = checked(dict, json.loads(line), f"line {number}")
        except ValueError:
            # A kill can tear the last line, and no other.
            if number == len(lines) + 1:
                break
            raise Index64Error(f"line {number} is damaged") from None
        if "run" in entry:
            run |= _checked_run(entry["run"])
        elif "mutant" in entry:
            mutants.append(decode(MutantResult, entry["mutant"], f"line {number}: mutant"))
        else:
            cases.append(from_json(entry.get("case"), f"line {number}: case"))
    seconds = run.get("seconds") or sum(case.seconds for case in cases)
    return Report(run | {"complete": False, "seconds": seconds}, cases, mutants)
