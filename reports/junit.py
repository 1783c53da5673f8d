"""A report as JUnit XML, for CI systems."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from index64.model.results import Report
from index64.reports import gate, tables
from index64.reports.known import KnownFailures
from index64.reports.terminal import case_text
from index64.reports.text import first_line, printable
from index64.reports.verdict import anything_checked, kernel_summaries

# JUnit has no word for a refusal, a known failure or a partial verdict. None may look like a pass.
_TAGS = {
    "failed": "failure",
    "survived": "failure",
    "error": "error",
    "refused": "skipped",
    "known": "skipped",
    "skipped": "skipped",
    "partial": "skipped",
    "harmless": "skipped",
    "invalid": "skipped",
}


def junit_xml(report: Report) -> str:
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name="index64")
    notices, known = tables.notices(report), KnownFailures.of_run(report.run)
    for case in report.cases:
        test = _add(suite, "testcase", classname=case.op, name=case.id, time=f"{case.seconds:.3f}")
        properties = SubElement(test, "properties")
        for name in ("device", "mode", "max_offset", "values_compared", "values"):
            _add(properties, "property", name=name, value=str(getattr(case, name)))
        gap = gate.gap_in(case) if case.op in report.checks else None
        is_accepted = case.outcome == "error" and gap and known.accepts(gap)
        _mark(test, "known" if is_accepted else case.outcome, case.reason, case_text(case))

    for gap in gate.open_gaps(report):
        name = f"{gap.kernel or gap.file}: {gap.kind}"
        test = _add(suite, "testcase", classname=gap.kernel or "index64", name=name)
        _mark(test, "error", f"unchecked: {gap.text}", gap.text)
    for kernel in (each for each in kernel_summaries(report) if each.verdict == "partial"):
        test = _add(suite, "testcase", classname=kernel.op, name=f"{kernel.op} on {kernel.device}")
        notes = "\n".join(tables.unsettled_notes(kernel))
        _mark(test, "partial", f"partial: {notes}", notes)
    for mutant in report.mutants:
        name = f"{mutant.location}: {mutant.change}"
        test = _add(suite, "testcase", classname=f"{mutant.op}.mutants", name=name)
        _mark(test, mutant.status, mutant.reason or name, mutant.reason or name)
    if not report.complete or not anything_checked(report):
        test = _add(suite, "testcase", classname="index64", name="run")
        _mark(test, "error", notices[0], "\n".join(notices))
    suite.set("tests", str(len(suite)))
    for attribute, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(attribute, str(len(suite.findall(f"testcase/{tag}"))))
    suite.set("time", f"{report.run.get('seconds') or 0:.3f}")
    if notices:
        SubElement(suite, "system-out").text = printable("\n".join(notices))
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add(parent: Element, tag: str, **attributes: str) -> Element:
    return SubElement(parent, tag, {name: printable(text) for name, text in attributes.items()})


def _mark(test: Element, outcome: str, reason: str | None, details: str) -> None:
    if tag := _TAGS.get(outcome):
        _add(test, tag, type=outcome, message=first_line(reason)).text = printable(details)
