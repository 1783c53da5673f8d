"""index64 compare"""

import sys
from pathlib import Path

import click

from index64.reports.compare import compare_reports
from index64.reports.store import read_report


@click.command()
@click.argument("old", type=click.Path(path_type=Path))
@click.argument("new", type=click.Path(path_type=Path))
def compare(old: Path, new: Path) -> None:
    """List what got worse or better between two reports.

    OLD and NEW are report folders or their JSON files. The exit code is 1 for a new failure, lost
    coverage, or a benchmark ratio that is slower beyond the noise.
    """
    changes = compare_reports(read_report(old), read_report(new))
    click.echo(changes.text())
    sys.exit(1 if changes.regressions else 0)
