"""A report's findings in SARIF 2.1.0, from which code hosts mark lines."""

import hashlib
import json
import re
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote

from index64.model.results import CaseResult, Report
from index64.reports import tables, terminal
from index64.reports.excerpts import line_number, numbered
from index64.reports.faults import Fault, faults
from index64.reports.text import first_line, printable
from index64.reports.verdict import anything_checked, kernel_summaries

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)


def _message(text: str) -> dict[str, str]:
    """Square brackets would start a link."""
    return {"text": re.sub(r"[\[\]]", r"\\\g<0>", printable(text))}


def _location(case: CaseResult) -> dict[str, Any]:
    file = case.source.file if case.source else str(case.location).rpartition(":")[0]
    uri = quote(file, errors="surrogateescape")
    where = {"uri": f"file://{uri}" if PurePosixPath(file).is_absolute() else uri}
    region = {"startLine": line_number(case.location)}
    return {"physicalLocation": {"artifactLocation": where, "region": region}}


def _result(fault: Fault) -> dict[str, Any]:
    case = fault.case
    lines = [terminal.diagnosis(case), terminal.reach(fault)]
    lines.append(f"Case: {case.id}; {terminal.conditions(case)}")
    result: dict[str, Any] = {
        "ruleId": case.cause or "fault",
        "level": "error" if case.outcome == "failed" else "note",
        "message": _message("\n".join(filter(None, lines))),
        "properties": {"kernel": case.op, "leastBytes": fault.least_bytes},
    }
    if line_number(case.location):
        result["locations"] = [_location(case)]
    if case.source:
        # It stays the same when lines are added above.
        text = [case.op, *(line.strip() for _, line, is_it in numbered(case) if is_it)]
        digest = hashlib.sha256(ascii([case.source.file, text]).encode()).hexdigest()
        result["partialFingerprints"] = {"index64Line/v1": digest}
    if case.outcome == "known":
        result["suppressions"] = [{"kind": "external"}]
    return result


def findings_sarif(report: Report) -> str:
    found = faults(report.cases)
    results = [_result(each) for each in found if each.case.outcome != "error"]
    errors = [
        f"{e.case.op}: {first_line(e.case.reason)}" for e in found if e.case.outcome == "error"
    ]
    warnings = tables.notices(report) + [
        f"{kernel.op}: {note}"
        for kernel in kernel_summaries(report)
        for note in tables.unsettled_notes(kernel)
    ]
    rules = [
        {"id": name, "shortDescription": {"text": f"A large tensor: {name.replace('_', ' ')}"}}
        for name in sorted({each["ruleId"] for each in results})
    ]
    invocation = {
        "executionSuccessful": report.complete and anything_checked(report) and not errors,
        "toolExecutionNotifications": [
            {"level": level, "message": _message(text)}
            for level, texts in (("error", errors), ("warning", warnings))
            for text in texts
        ],
    }
    tool = {"driver": {"name": "index64", "rules": rules}}
    run = {"tool": tool, "invocations": [invocation], "results": results}
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=1) + "\n"
