"""A report as Markdown, for a CI job's summary."""

import re

from index64.model.results import Report
from index64.reports import tables
from index64.reports.faults import faults
from index64.reports.terminal import fault_text
from index64.reports.text import one_line

# GitHub drops a summary of more than 1 MiB.
_MOST_FAILURES = 40
_MOST_CHARACTERS = 4000
_MOST_ITEMS = 100
# An underscore inside a word is not markup.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~#$@!]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|^[-+=]")


def summary_markdown(report: Report) -> str:
    blocks = [
        f"## index64: {tables.headline(report)}",
        _list(tables.notices(report) + tables.unchecked(report)),
    ]
    blocks += _table(tables.kernels(report))
    if failures := faults(report.cases):
        blocks.append("### Failures")
        blocks += [_fenced(fault_text(fault)) for fault in failures[:_MOST_FAILURES]]
        if len(failures) > _MOST_FAILURES:
            blocks.append(f"{len(failures) - _MOST_FAILURES:,} more are in index.html.")
    for title, table in (
        ("Mutants", tables.mutants(report)),
        ("Benchmarks", tables.benchmarks(report)),
        ("Compiled kernels", tables.resources(report)),
    ):
        if table.rows:
            blocks += [f"### {title}", *_table(table)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", one_line(text).strip())


def _list(items: list[str]) -> str:
    lines = [f"- {_escaped(item[:_MOST_CHARACTERS])}" for item in items[:_MOST_ITEMS]]
    if len(items) > _MOST_ITEMS:
        lines.append(f"- {len(items) - _MOST_ITEMS:,} more are in index.html.")
    return "\n".join(lines)


def _table(table: tables.Table) -> list[str]:
    if not table.rows:
        return []
    rule = ["---" if column < table.first_number else "--:" for column in range(len(table.header))]
    rows = [table.header, rule, *([_escaped(cell) for cell in row] for row in table.rows)]
    return ["\n".join(f"| {' | '.join(row)} |" for row in rows), _list(list(table.notes))]


def _fenced(text: str) -> str:
    if len(text) > _MOST_CHARACTERS:
        text = f"{text[:_MOST_CHARACTERS]}\n[The rest is in index.html.]"
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"
