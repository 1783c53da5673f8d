"""index64 merge"""

import sys
from pathlib import Path

import click

from index64.cli.options import RunOptions, run_options
from index64.reports import terminal
from index64.reports.faults import faults
from index64.reports.gate import exit_code
from index64.reports.merge import merge_reports
from index64.reports.ownership import write_merged
from index64.reports.store import read_report
from index64.reports.verdict import fails_strictly


@click.command()
@click.argument("parts", metavar="DIR...", nargs=-1, required=True, type=click.Path(path_type=Path))
@run_options("report", "strict", is_a_run=lambda values: False)
def merge(parts: tuple[Path, ...], options: RunOptions) -> None:
    """Join the parts of a run, or recover a killed one.

    Each DIR is a report folder or its JSON file. Missing parts and cases are named.
    """
    folder, strict = options.settings.report, options.settings.strict
    report = merge_reports([(str(part), read_report(part)) for part in parts])
    report.run["options"]["strict"] = strict
    write_merged(report, folder, parts)
    blocks = [
        terminal.fault_text(each) for each in faults(report.cases) if each.case.outcome != "known"
    ]
    blocks += [
        terminal.failure_text(case) for case in report.cases if strict and fails_strictly(case)
    ]
    where = f"Report: {click.format_filename(folder / 'index.html')}"
    click.echo("\n\n".join([*blocks, terminal.summary(report, where)]))
    sys.exit(exit_code(report, strict))
