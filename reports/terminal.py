"""A report as plain text."""

from textwrap import indent

from index64.model.results import CaseResult, Report
from index64.model.units import format_size
from index64.reports import gate, tables
from index64.reports.faults import Fault, each_fault
from index64.reports.text import one_line, printable, some_of


def fault_text(fault: Fault) -> str:
    return failure_text(fault.case, reach(fault))


def reach(fault: Fault) -> str:
    """Says how much memory it takes to meet a fault, and how many cases did."""
    if fault.case.outcome == "error":
        return f"So it is for {len(fault.cases):,} cases." if fault.cases[1:] else ""
    others = f"; {len(fault.cases):,} cases show it" if fault.cases[1:] else ""
    kernels = sorted({case.op for case in fault.cases})
    others += f", in {some_of(kernels, 4)}" if kernels[1:] else ""
    return f"Least memory: {format_size(fault.least_bytes)} of tensors{others}"


def case_text(result: CaseResult) -> str:
    """Returns each fault of one case, but for those that are accepted while another is not."""
    shown = (each for each in each_fault(result) if each.outcome == result.outcome)
    return "\n\n".join(map(failure_text, shown))


def failure_text(result: CaseResult, reach: str = "") -> str:
    """Describes a case that did not pass: why, how to rerun it, and its script if it has one."""
    lines = [
        one_line(f"{result.outcome.upper()} {result.id}  {conditions(result)}"),
        indent(diagnosis(result), "  "),
        indent(reach, "  "),
    ]
    if result.rerun:
        lines.append(f"  Rerun: {printable(result.rerun)}")
    if result.script:
        # Not indented, so that it can be pasted.
        lines += ["  Or run this script:", printable(result.script).rstrip()]
    return "\n".join(filter(None, lines))


def conditions(result: CaseResult) -> str:
    return f"{result.device}, {result.mode}{f'; {result.sizes}' if result.sizes else ''}"


def diagnosis(result: CaseResult) -> str:
    """Returns the reason, with the location if the reason does not give it."""
    reason = (result.reason or result.caveat or "").rstrip()
    if result.location and result.location.rpartition("/")[2] not in reason:
        reason += f"\nAt {result.location}"
    return printable(reason)


def kernel_table(report: Report) -> str:
    """Returns the run's notices, then the verdicts, then what the user must act on."""
    notices = "\n".join(map(printable, tables.notices(report)))
    return "\n\n".join(filter(None, [notices, aligned(tables.verdicts(report))]))


def aligned(table: tables.Table) -> str:
    if not table.rows:
        return ""
    rows = [[one_line(cell) for cell in row] for row in (table.header, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(
            cell.ljust(width) if column < table.first_number else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]
    if table.notes:
        lines += ["", *map(one_line, table.notes)]
    return "\n".join(lines)


def _gaps(report: Report) -> str:
    if not (found := gate.open_gaps(report)):
        return ""
    names = some_of(list(dict.fromkeys(str(each.kernel or each.file) for each in found)))
    return printable(f"Unchecked: {names}. Close each gap, or list it with `index64 accept`.")


def summary(report: Report, where: str) -> str:
    """Returns the text with which a run ends."""
    others = (tables.mutants, tables.resources, tables.benchmarks)
    blocks = [
        f"{tables.headline(report)}. {where}",
        *(aligned(table(report)) for table in others),
        kernel_table(report),
        _gaps(report),
    ]
    return "\n\n".join(filter(None, blocks))
