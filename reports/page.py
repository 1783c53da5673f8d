"""A report as one HTML page that needs no other file and runs no script."""

import json
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import jinja2

from index64.model.results import CaseResult, Report
from index64.model.units import format_count, format_size
from index64.reports import operations, tables, terminal, timings
from index64.reports.excerpts import numbered
from index64.reports.faults import faults
from index64.reports.gate import exit_code
from index64.reports.regressions import regression_tests
from index64.reports.text import first_line, printable, some_of
from index64.reports.verdict import KernelSummary, is_verified, kernel_summaries, offset_reached

# A column holds the cases whose largest offset is at least this power of two, and below the next.
_POWERS = (15, 24, 29, 30, 31, 32, 33, 36, 39)
_MOST_ROWS = 5000
# A cell takes the colour of the first of these that it holds.
_STATES = {
    "failed": "the kernel is wrong",
    "error": "the case could not be run",
    "known": "a listed failure",
    "refused": "the size was declined cleanly",
    "verified": "every output element was compared",
    "probed": "sampled, or run with no golden",
    "skipped": "not run",
}


@dataclass(frozen=True)
class Cell:
    # Each state that occurs, with its number of cases, the gravest first.
    states: list[tuple[str, int]]
    tooltip: str


def state(case: CaseResult) -> str:
    if case.outcome == "passed":
        return "verified" if is_verified(case) else "probed"
    return case.outcome


def grid_row(kernel: KernelSummary) -> list[Cell]:
    """Returns the cell for small cases, then one for each boundary."""
    boundaries = [2**power for power in _POWERS]
    columns: list[list[CaseResult]] = [[] for _ in range(len(boundaries) + 1)]
    for case in kernel.cases:
        offset = offset_reached(case) if state(case) == "probed" else case.max_offset
        columns[bisect_right(boundaries, offset)].append(case)
    cells = []
    for cases in columns:
        counts = Counter(map(state, cases))
        states = [(name, counts[name]) for name in _STATES if counts[name]]
        lines = (
            f"{name}: {some_of([case.id for case in cases if state(case) == name], 4)}"
            for name, _ in states
        )
        cells.append(Cell(states, "\n".join(lines)))
    return cells


def _listed(kernels: Sequence[KernelSummary]) -> Callable[[KernelSummary], list[CaseResult]]:
    """Returns what picks a kernel's cases for the page: in a very large run, the gravest and
    largest.
    """
    is_large = sum(len(each.cases) for each in kernels) > _MOST_ROWS
    most, order = max(1, _MOST_ROWS // len(kernels)) if is_large else None, list(_STATES)
    return lambda kernel: sorted(
        kernel.cases, key=lambda case: (order.index(state(case)), -case.max_offset)
    )[:most]


def index_html(report: Report) -> str:
    kernels = kernel_summaries(report)
    return _template().render(
        listed=_listed(kernels),
        report=report,
        code=exit_code(report, strict=report.run.get("options", {}).get("strict") is True),
        kernels=[(kernel, grid_row(kernel)) for kernel in kernels],
        faults=faults(report.cases),
        numbered=numbered,
        operations=operations,
        regression_tests=regression_tests,
        powers=_POWERS,
        states=_STATES,
        tables=tables,
        terminal=terminal,
        timings=timings,
    )


def _plain(value: object, name: str = "") -> str:
    """Returns a value of the run's record, as a person would say it."""
    if isinstance(value, list):
        return ", ".join(map(_plain, value))
    if isinstance(value, int) and name == "memory":
        return format_size(value)
    if value is None or isinstance(value, bool):
        return {None: "none", True: "yes", False: "no"}[value]
    return value if isinstance(value, str) else json.dumps(value, default=str)


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Markup, which macros return, must keep its type or it would be escaped again.
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters.update(
        elements=format_count,
        size=format_size,
        seconds=timings.format_seconds,
        first_line=first_line,
        state=state,
        plain=_plain,
    )
    return environment.get_template("index.html")
