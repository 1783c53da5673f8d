"""A report's findings in SARIF 2.1.0, from which code hosts mark lines.

GitHub refuses a whole file for one result with no location, shows a suppressed result as open, and
marks nothing from an unsuccessful run. So every result has a line, an accepted fault is only a
notification, and a run that found a fault counts as successful.
"""

import hashlib
import json
import re
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote

from index64.model.results import CaseResult, Fix, Report
from index64.reports import tables, terminal
from index64.reports.excerpts import faulty_line, line_number
from index64.reports.faults import Fault, faults
from index64.reports.text import first_line, printable
from index64.reports.verdict import anything_checked, kernel_summaries

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)

_WIDEN = "Work out the size, the index or the offset in 64 bits, from its first operand on."
# For each cause: what was seen, and what to do about it.
_RULES = {
    "signed_overflow": (
        "A signed sum, product or shift overflows, and its result is used.",
        _WIDEN,
    ),
    "lost_bits": ("An integer wraps, is narrowed or is rounded, and its result is used.", _WIDEN),
    "out_of_bounds": ("A kernel touches memory outside its tensor, or writes an input.", _WIDEN),
    "illegal_address": ("A kernel touches an address that the GPU does not allow.", _WIDEN),
    "wrong_value": ("An element of a result is wrong.", _WIDEN),
    "unwritten": ("Part of an output is never written.", _WIDEN),
    "unread": ("Part of an input is never read.", _WIDEN),
    "endless_loop": ("A loop's counter wraps before it reaches its bound.", _WIDEN),
    "invalid_launch": (
        "A launch passes one of CUDA's limits.",
        "Cap the grid and stride over the rest, or refuse the size with a check of your own.",
    ),
}
_OTHER_RULE = (
    "The code ends in an error that is no limit of its author's.",
    "Mend the path that large sizes take, or refuse the size with a check of your own.",
)
# For a fault in a report that says nothing of where its function is.
_LAST_RESORT = "index64.toml:1"


def _rule(name: str) -> dict[str, Any]:
    seen, cure = _RULES.get(name, _OTHER_RULE)
    return {
        "id": name,
        "shortDescription": {"text": f"A large tensor: {name.replace('_', ' ')}"},
        "fullDescription": {"text": f"{seen} It shows when a tensor is large."},
        "help": {"text": f"{cure} `index64 accept` lists a fault that is to stay for now."},
    }


def _message(text: str) -> dict[str, str]:
    """Returns a message with its square brackets escaped, since they would start a link."""
    return {"text": re.sub(r"[\[\]]", r"\\\g<0>", printable(text))}


def _artifact(file: str) -> dict[str, str]:
    uri = quote(file, errors="surrogateescape")
    return {"uri": f"file://{uri}" if PurePosixPath(file).is_absolute() else uri}


def _location(case: CaseResult) -> dict[str, Any]:
    location = case.location if line_number(case.location) else case.defined_at or _LAST_RESORT
    file = case.source.file if case.source else str(location).rpartition(":")[0]
    region = {"startLine": line_number(location) or 1}
    return {"physicalLocation": {"artifactLocation": _artifact(file), "region": region}}


def _fix(fix: Fix) -> dict[str, Any]:
    changes: dict[str, list[Any]] = {}
    for edit in fix.edits:
        columns = {"startColumn": edit.column, "endColumn": edit.column + len(edit.old)}
        region = {"startLine": edit.line, **columns}
        change = {"deletedRegion": region, "insertedContent": {"text": edit.new}}
        changes.setdefault(edit.file, []).append(change)
    files = [{"artifactLocation": _artifact(e), "replacements": changes[e]} for e in changes]
    return {"description": _message(fix.text), "artifactChanges": files}


def _result(fault: Fault) -> dict[str, Any]:
    case = fault.case
    lines = [terminal.diagnosis(case), terminal.reach(fault)]
    lines.append(f"Case: {case.id}; {terminal.conditions(case)}")
    result: dict[str, Any] = {
        "ruleId": case.cause or "fault",
        "level": "error",
        "message": _message("\n".join(filter(None, lines))),
        "properties": {"kernel": case.op, "leastBytes": fault.least_bytes},
        "locations": [_location(case)],
    }
    if case.fix:
        result["fixes"] = [_fix(case.fix)]
    if case.source:
        # It stays the same when lines are added above.
        text = [case.op, faulty_line(case)]
        digest = hashlib.sha256(ascii([case.source.file, text]).encode()).hexdigest()
        result["partialFingerprints"] = {"index64Line/v1": digest}
    return result


def findings_sarif(report: Report) -> str:
    found = faults(report.cases)
    results = [_result(each) for each in found if each.case.outcome == "failed"]
    firsts = [each.case for each in found]
    broken = (e for e in firsts if e.outcome == "error" and e.op not in report.checks)
    errors = [f"{e.op}: {first_line(e.reason)}" for e in broken] + tables.unchecked(report)
    if not (report.complete and anything_checked(report)):
        errors += tables.notices(report)[:1]
    notes = [f"Accepted: {first_line(e.reason)}" for e in firsts if e.outcome == "known"]
    warnings = tables.notices(report) + [
        f"{kernel.op}: {note}"
        for kernel in kernel_summaries(report)
        for note in tables.unsettled_notes(kernel)
    ]
    rules = [_rule(name) for name in sorted({each["ruleId"] for each in results})]
    invocation = {
        "executionSuccessful": bool(results) or not errors,
        "toolExecutionNotifications": [
            {"level": level, "message": _message(text)}
            for level, texts in (("error", errors), ("warning", warnings), ("note", notes))
            for text in texts
        ],
    }
    tool = {"driver": {"name": "index64", "rules": rules}}
    run: dict[str, Any] = {"tool": tool, "invocations": [invocation], "results": results}
    run |= {"columnKind": "unicodeCodePoints"} if results else {}
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=1) + "\n"
