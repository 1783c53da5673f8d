"""index64 accept"""

from datetime import date
from pathlib import Path

import click

from index64.describe import project_folder
from index64.model.errors import Index64Error
from index64.model.results import Report
from index64.model.settings import Settings
from index64.reports import accepting, gate, known
from index64.reports.store import read_report
from index64.reports.text import counted, one_line


def _home(report: Report) -> Path:
    """Returns the folder of the project that the run has checked, which may not be this one."""
    named = Path(report.run.get("project", "."))
    has_project_file = named != Path() and any(named.glob("*.toml"))
    return named if has_project_file else project_folder.home_of(Path.cwd())


@click.command()
@click.argument(
    "folder", metavar="[REPORT]", default=Settings.report, type=click.Path(path_type=Path)
)
@click.option("--reason", metavar="TEXT", help="why they may stay, for each new entry")
def accept(folder: Path, reason: str | None) -> None:
    """List a run's faults and gaps in index64-known.toml, so that only new ones fail a check.

    REPORT is a report's folder or its JSON file, by default that of the last run.
    """
    if reason is not None and not reason.strip():
        raise Index64Error("--reason is empty")
    report = read_report(folder)
    if not report.complete:
        raise Index64Error(f"the run in {folder} is incomplete, so it does not show what to accept")
    if not report.checks:
        raise Index64Error(f"{folder} lists no checked call: run `index64 check` or `scan` first")
    home = _home(report)
    entries = accepting.accept(report, home, (reason or f"Accepted on {date.today()}.").strip())
    gaps = sum(isinstance(each, known.GapEntry) for each in entries)
    told = f"{counted(len(entries) - gaps, 'fault')} and {counted(gaps, 'gap')}"
    lines = [
        f"{home / known.NAME}: accepted {told}" if entries else "There is nothing new to accept."
    ]
    lines += [f"  {each}" for each in entries]
    lines += [f"No longer needed, so delete it: {each}" for each in gate.unneeded(report)]
    click.echo("\n".join(map(one_line, lines)))
