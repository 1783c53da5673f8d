"""What a report says, as tables and sentences that the terminal, Markdown and HTML all share."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import get_args

from index64.model.results import (
    CaseResult,
    MutantResult,
    MutantStatus,
    OperationState,
    Outcome,
    Report,
)
from index64.model.units import format_count, format_power
from index64.reports import gate
from index64.reports.text import counted, first_line, some_of
from index64.reports.timings import (
    format_seconds,
    gigabytes_per_second,
    side_by_side,
    variant_name,
)
from index64.reports.verdict import KernelSummary, anything_checked, kernel_summaries

_SMALL = 2**22
# With more kernels than this, those that pass share a row on the terminal.
_MOST_ROWS = 12
_GRAVE_STATES: tuple[OperationState, ...] = ("overflows", "unchecked")
# What a scan or an audit has no verdict on, by its key in the report's `run`.
LEFT_OUT = {
    "not_covered": "Kernels that were called, but that no entry checks",
    "never_called": "Kernels that were never called",
    "not_grown": "Operators that cannot be grown",
}


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    # Columns from this one on hold numbers.
    first_number: int
    notes: Sequence[str] = ()


def headline(report: Report) -> str:
    """Returns the counts of a run, such as "40 passed, 1 failed"."""
    outcomes = Counter(case.outcome for case in report.cases)
    statuses = Counter(mutant.status for mutant in report.mutants)
    parts = [f"{outcomes[name]:,} {name}" for name in get_args(Outcome) if outcomes[name]]
    parts += [
        f"{counted(statuses[name], 'mutant')} {name}"
        for name in get_args(MutantStatus)
        if statuses[name]
    ]
    if partial := sum(kernel.verdict == "partial" for kernel in kernel_summaries(report)):
        parts.append(f"{counted(partial, 'kernel')} partial")
    if report.benchmarks:
        parts.append(counted(len(report.benchmarks), "timing"))
    if report.resources:
        parts.append(counted(len(report.resources), "compiled kernel"))
    return ", ".join(parts) or "no results"


def notices(report: Report) -> list[str]:
    """Returns what a reader must know before trusting the rest."""
    lines = []
    if not report.complete:
        lines.append("This run is incomplete.")
        if missing := report.unfinished:
            lines[0] += f" No result for {counted(len(missing), 'case')}: {some_of(missing)}."
    if not anything_checked(report):
        lines.append("Nothing was checked.")
    for key, heading in LEFT_OUT.items():
        if left_out := report.run.get(key):
            names = [each.partition(": ")[0] for each in left_out]
            lines.append(f"{heading} ({len(names):,}): {some_of(names)}.")
    lines += [f"No longer needed among the known failures: {e}." for e in gate.unneeded(report)]
    return [*lines, *report.run.get("notices", ())]


def unchecked(report: Report) -> list[str]:
    """Returns a line for each gap that nothing accepts."""
    return [f"Unchecked: {each.text}" for each in gate.open_gaps(report)]


def verdicts(report: Report) -> Table:
    """Returns the terminal's table: each kernel's verdict, and only the notes to act on."""
    summaries = kernel_summaries(report)
    rows: list[list[KernelSummary]] = []
    passing: dict[object, list[KernelSummary]] = {}
    for kernel in summaries:
        if kernel.verdict == "pass" and len(summaries) > _MOST_ROWS:
            alike = kernel.device, kernel.verified_to is None, kernel.probed_to is None
            passing.setdefault(alike, []).append(kernel)
        else:
            rows.append([kernel])
    header = ["kernel", "verdict", "device", "verified to", "probed to"]
    cells = [_verdict_row(each) for each in (*passing.values(), *rows)]
    if any(kernel.operations for kernel in summaries):
        header.append("narrow operations")
    notes = _shared_notes(summaries, _notes_to_act_on)
    return Table(header, [row[: len(header)] for row in cells], len(header), notes)


def _verdict_row(kernels: Sequence[KernelSummary]) -> list[str]:
    """Returns the row of kernels that share a verdict. It gives the least that each has reached."""

    def least(counts: Iterable[int | None]) -> str:
        found = [each for each in counts if each is not None]
        return format_power(min(found)) if found else "-"

    first, states = kernels[0], Counter(e.state for kernel in kernels for e in kernel.operations)
    operations = [f"{states[each]:,} {each}" for each in _GRAVE_STATES if states[each]]
    if states["bounded"] and not operations:
        operations = [f"all {states['bounded']:,} bounded"]
    return [
        counted(len(kernels), "kernel") if kernels[1:] else first.op,
        first.verdict,
        first.device,
        least(each.verified_to for each in kernels),
        least(each.probed_to for each in kernels),
        ", ".join(operations) or "-",
    ]


def kernels(report: Report) -> Table:
    """Returns the table of the report's files, with exact sizes, counts and every note."""
    summaries = kernel_summaries(report)
    present = {case.outcome for case in report.cases}
    rare: list[Outcome] = ["refused", "known", "error"]
    outcomes: list[Outcome] = ["passed", "failed", "skipped"]
    outcomes += [outcome for outcome in rare if outcome in present]
    rows = [
        [
            kernel.op,
            kernel.verdict,
            kernel.device,
            format_count(kernel.verified_to) if kernel.verified_to is not None else "-",
            format_count(kernel.probed_to) if kernel.probed_to is not None else "-",
            *(str(kernel.counts[outcome]) for outcome in outcomes),
        ]
        for kernel in summaries
    ]
    header = ["kernel", "verdict", "device", "verified to", "probed to", *outcomes]
    return Table(header, rows, 5, _shared_notes(summaries, _all_notes))


def _shared_notes(
    summaries: Sequence[KernelSummary], notes_of: Callable[[KernelSummary], Iterator[str]]
) -> list[str]:
    """Returns each note once, after the names of the kernels that have it."""
    times = Counter(kernel.op for kernel in summaries)
    subjects: dict[str, list[str]] = {}
    for kernel in summaries:
        name = f"{kernel.op} on {kernel.device}" if times[kernel.op] > 1 else kernel.op
        for note in notes_of(kernel):
            subjects.setdefault(note, []).append(name)
    return [f"{some_of(names)}: {note}" for note, names in subjects.items()]


def _notes_to_act_on(kernel: KernelSummary) -> Iterator[str]:
    """Yields a kernel's limit, and what keeps it from a pass. A fault comes before all that."""
    if kernel.verdict == "FAIL":
        return
    if refused := kernel.with_outcome("refused"):
        first = min(refused, key=lambda case: case.max_offset)
        yield f"refuses {first.sizes or first.id}: {first_line(first.reason)}"
    yield from _caveats(kernel)


def _all_notes(kernel: KernelSummary) -> Iterator[str]:
    """Yields how a kernel's values were compared, where it refuses, and its caveats."""
    passed = kernel.with_outcome("passed")
    if alike := sum(case.values == "self" for case in passed):
        yield f"in {counted(alike, 'case')}, values were compared with its own at small sizes"
    # Of a small size there is nothing smaller to learn from.
    blind = [case for case in passed if case.values == "none"]
    if blind and not (alike and all(case.max_offset < _SMALL for case in blind)):
        some = "" if len(blind) == len(passed) else f" in {counted(len(blind), 'case')}"
        why = max(blind, key=lambda case: case.max_offset).values_reason or "no golden"
        yield f"values were not compared{some} ({why}), which counts as probed"
    if refused := kernel.with_outcome("refused"):
        first = min(refused, key=lambda case: case.max_offset)
        largest, why = (
            max((case.max_offset for case in passed), default=-1),
            first_line(first.reason),
        )
        if largest > first.max_offset:
            some = counted(len(refused), "size")
            yield f"refuses {some}, such as {first.sizes or first.id}: {why}"
        else:
            limit = f"passes at {format_count(largest + 1)} and " if passed else ""
            yield f"{limit}refuses {format_count(first.max_offset + 1)} elements: {why}"
    yield from _caveats(kernel)


def _caveats(kernel: KernelSummary) -> Iterator[str]:
    if len(skipped := kernel.with_outcome("skipped")) == len(kernel.cases) and not kernel.unsettled:
        yield f"skipped: {first_line(skipped[0].reason)}"
    qualified = (e for e in kernel.operations if e.state == "bounded" and e.reason)
    for each in {each.location: each for each in qualified}.values():
        yield f"the {each.operation} at {each.location} is {each.reason}"
    yield from unsettled_notes(kernel)


def unsettled_notes(kernel: KernelSummary) -> Iterator[str]:
    """Yields, for each reason why sizes were not settled, the smallest and what would settle it."""
    groups: dict[object, list[CaseResult]] = {}
    for case in kernel.unsettled:
        groups.setdefault((case.cause, case.location, case.caveat), []).append(case)
    for group in groups.values():
        least = min(group, key=lambda case: case.tensor_bytes)
        how = "skipped for memory" if least.cause == "memory" else "not settled"
        sizes = f" ({least.sizes})" if least.sizes else ""
        cure = f" To settle it: {least.settle}" if least.settle else ""
        why = first_line(least.reason or least.caveat)
        yield f"{len(group):,} {how}; {least.id}{sizes}: {why}{'.' if cure else ''}{cure}"
    if (unchecked := kernel.unchecked) and not kernel.unsettled:
        more = f". So are {len(unchecked) - 1:,} more" if unchecked[1:] else ""
        yield gate.unchecked_text(unchecked[0]) + more
    if kernel.falls_short:
        yield gate.shortfall(kernel)


def benchmarks(report: Report) -> Table:
    rows = []
    groups = side_by_side(report.benchmarks)
    for group in groups:
        ratios = group.ratios
        for result in group.ordered:
            share = group.share_of_copy(result)
            ours = (ratio for ratio in ratios if ratio.first is result)
            rows.append(
                [
                    group.title,
                    f"{group.device}*" if group.on_host else group.device,
                    variant_name(result) + (" (unstable)" if result.unstable else ""),
                    format_seconds(result.seconds),
                    f"{gigabytes_per_second(result):,.2f}" if result.bytes_moved else "-",
                    "-" if share is None else f"{share:.0%}",
                    ", ".join(f"{ratio.name} {ratio.value:.2f}" for ratio in ours),
                ]
            )
    notes = ["A ratio is of times: above 1, the first is slower. GB/s is 10^9 bytes a second."]
    if any(group.on_host for group in groups):
        notes.append("* Timed on the host: these rows say nothing of a GPU.")
    if any(result.unstable for result in report.benchmarks):
        notes.append("unstable: the repeats disagree, so the row and its ratios are unreliable.")
    header = ["benchmark", "device", "variant", "time", "GB/s", "of copy", "ratio"]
    return Table(header, rows, 3, notes)


def resources(report: Report) -> Table:
    rows = [
        [
            kernel.op,
            kernel.kernel,
            str(kernel.index_bits or "-"),
            *map(str, (kernel.registers, kernel.spill_bytes, kernel.divisions_64)),
        ]
        for kernel in report.resources
    ]
    header = ["operator", "kernel", "index bits", "registers", "spill bytes", "64-bit divisions"]
    return Table(header, rows, 2)


def mutants(report: Report) -> Table:
    by_op: dict[str, list[MutantResult]] = {}
    for mutant in report.mutants:
        by_op.setdefault(mutant.op, []).append(mutant)
    rows = [_mutant_row(op, group) for op, group in sorted(by_op.items())]
    if len(rows) > 1:
        rows.append(_mutant_row("all", report.mutants))
    notes = [
        "Scores leave out harmless and invalid mutants. The single test is one case just past 2^31."
    ]
    notes += [
        f"SURVIVED {mutant.op}  {mutant.location}: {mutant.change}"
        + (f" ({mutant.reason})" if mutant.reason else "")
        for mutant in report.mutants
        if mutant.status == "survived"
    ]
    return Table(["kernel", "score", "single test", *get_args(MutantStatus)], rows, 1, notes)


def _mutant_row(name: str, group: Sequence[MutantResult]) -> list[str]:
    scored = [mutant for mutant in group if mutant.status in ("caught", "survived")]
    single = [mutant.caught_by_single_test for mutant in scored]
    statuses = Counter(mutant.status for mutant in group)
    return [
        name,
        _score(statuses["caught"], len(scored)),
        _score(single.count(True), len(single) - single.count(None)),
        *(str(statuses[status]) for status in get_args(MutantStatus)),
    ]


def _score(caught: int, total: int) -> str:
    # Rounded down, so that 100% means all.
    return f"{caught}/{total} ({100 * caught // total}%)" if total else "-"
