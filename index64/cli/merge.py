"""index64 merge"""

from pathlib import Path

import click

from index64.reports import terminal
from index64.reports.merge import merge_reports
from index64.reports.store import read_report, write_report
from index64.reports.verdict import exit_code, fails_strictly


@click.command()
@click.argument("parts", metavar="DIR...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--report",
    "folder",
    metavar="DIR",
    type=click.Path(path_type=Path),
    default="index64-report",
    show_default=True,
    help="Where the merged report goes.",
)
@click.option(
    "--strict", is_flag=True, help="Also fail on a skip, a refusal or a known failure that passes."
)
@click.pass_context
def merge(ctx: click.Context, parts: tuple[Path, ...], folder: Path, strict: bool) -> None:
    """Join the parts of a run, or recover a killed one.

    Each DIR is a report folder or its JSON file. Missing parts and cases are named.
    """
    report = merge_reports([(str(part), read_report(part)) for part in parts])
    report.run["options"]["strict"] = strict
    write_report(report, folder)
    blocks = [
        terminal.failure_text(case)
        for case in report.cases
        if case.outcome in ("failed", "error") or (strict and fails_strictly(case))
    ]
    blocks += [
        f"Report: {click.format_filename(folder / 'index.html')}",
        terminal.mutant_table(report),
        terminal.benchmark_table(report),
        terminal.resource_table(report),
        terminal.kernel_table(report),
    ]
    click.echo("\n\n".join(filter(None, blocks)))
    ctx.exit(exit_code(report, strict))
