"""Whether a run lets a merge through: its gaps, what is accepted, and its exit code.

A run of `check` or `scan` must account for every kernel. What it left unchecked is a gap, and a gap
that no list accepts makes the exit code 2. The report holds the accepted entries, so a merge of
parts comes to the same result as one run.
"""

from collections import Counter
from collections.abc import Iterable, Iterator

from index64.model.results import CaseResult, Gap, Operation, Report
from index64.model.units import format_power
from index64.reports.faults import each_fault
from index64.reports.known import CaseEntry, Entry, GapEntry, KnownFailures
from index64.reports.schema import decode
from index64.reports.text import counted, first_line
from index64.reports.verdict import (
    KernelSummary,
    anything_checked,
    fails_strictly,
    is_unsettled,
    kernel_summaries,
)

NO_ENTRY, NOT_RECORDED = "no_entry", "not_recorded"


def gap_in(case: CaseResult) -> Gap | None:
    """Returns what a skip, an error or a weak pass leaves unchecked."""
    if not (case.outcome == "error" or is_unsettled(case)):
        return None
    kind = case.cause or ("weak_probe" if case.caveat else "skipped")
    return Gap(kind, first_line(case.reason or case.caveat), case.op, line_id=case.line_id)


def shortfall(kernel: KernelSummary) -> str:
    """Says how far a kernel that falls short has come, and what would take it further."""
    largest = max((case.max_offset + 1 for case in kernel.with_outcome("passed")), default=0)
    text = f"no case took it as far as 2^31 elements; the most was {format_power(kernel.reach)}"
    if largest >= 2**31:
        return f"{text}, in tensors of {format_power(largest)}. Let what sets its grid grow too"
    return f"{text}. Give it larger sizes: see --where, --up-to and -k"


def unchecked_text(operation: Operation) -> str:
    return f"the {operation.operation} at {operation.location} is unchecked: {operation.reason}"


def _gaps_of(kernel: KernelSummary) -> Iterator[Gap]:
    groups: dict[object, list[Gap]] = {}
    for gap in filter(None, map(gap_in, sorted(kernel.cases, key=lambda e: e.tensor_bytes))):
        groups.setdefault((gap.kind, gap.line_id), []).append(gap)
    for first, *others in groups.values():
        text = f"{first.kernel}, in {counted(1 + len(others), 'case')}: {first.text}"
        yield Gap(first.kind, text, first.kernel, line_id=first.line_id)
    for each in {each.location: each for each in kernel.unchecked}.values():
        text = f"{kernel.op}: {unchecked_text(each)}"
        yield Gap("unchecked_operation", text, kernel.op, line_id=each.line_id)
    if kernel.falls_short:
        yield Gap("not_reached", f"{kernel.op}: {shortfall(kernel)}", kernel.op)


def recording_gaps(tables: Iterable[object]) -> list[Gap]:
    return [decode(Gap, each, "run.recording_gaps") for each in tables]


def all_gaps(report: Report) -> list[Gap]:
    kernels = (each for each in kernel_summaries(report) if each.op in report.checks)
    of_cases = [gap for kernel in kernels for gap in _gaps_of(kernel)]
    return recording_gaps(report.run.get("recording_gaps", ())) + of_cases


def open_gaps(report: Report) -> list[Gap]:
    known = KnownFailures.of_run(report.run)
    return [each for each in all_gaps(report) if not known.accepts(each)]


def unneeded(report: Report) -> list[Entry]:
    """Returns the accepted faults and gaps that this run would have met, and did not."""
    entries = KnownFailures.of_run(report.run).entries
    if not (entries and report.complete):
        return []
    gaps, ran = all_gaps(report), Counter(case.op for case in report.cases)
    found = [e for c in report.cases if c.outcome in ("failed", "known") for e in each_fault(c)]
    whole = {op for op, count in report.checks.items() if ran[op] >= count}
    # A size that was left out for time or memory, or an entry that did not build, shows nothing.
    whole -= {c.op for c in report.cases if c.outcome == "error" or c.cause in ("budget", "memory")}
    whole -= {gap.kernel for gap in gaps if gap.kind == "not_reached"}
    is_whole_project = report.run.get("whole_project") and not report.run["options"].get("split")

    def were_checked(kernels: Iterable[str]) -> bool:
        return all(e in whole or (is_whole_project and e not in report.checks) for e in kernels)

    def is_needless(entry: Entry) -> bool:
        if isinstance(entry, CaseEntry):
            return False  # `known_passing` and the run's notices tell of these
        if not isinstance(entry, GapEntry):
            is_judged = were_checked(entry.seen_in or report.checks)
            return is_judged and not any(map(entry.excuses, found))
        of_a_scan = entry.gap in (NO_ENTRY, NOT_RECORDED)
        is_judged = (
            "recording_gaps" in report.run if of_a_scan else were_checked([str(entry.kernel)])
        )
        return is_judged and not any(map(entry.covers, gaps))

    return list(filter(is_needless, entries))


def exit_code(report: Report, strict: bool = False) -> int:
    """Returns 0 if nothing failed, 1 if something did, and else 2 if something went unchecked."""
    has_survivor = any(mutant.status == "survived" for mutant in report.mutants)
    if has_survivor or any(case.outcome == "failed" for case in report.cases):
        return 1
    if strict and _fails_strictly(report):
        return 1
    has_error = any(e.outcome == "error" and e.op not in report.checks for e in report.cases)
    is_short = has_error or not report.complete or not anything_checked(report)
    return 2 if is_short or open_gaps(report) else 0


def _fails_strictly(report: Report) -> bool:
    return bool(
        any(map(fails_strictly, report.cases))
        or any(each.falls_short or each.unchecked for each in kernel_summaries(report))
        or any(map(report.run.get, ("known_passing", "not_covered")))
        or unneeded(report)
    )
