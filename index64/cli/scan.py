"""index64 scan"""

import shlex
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import click

from index64.cli.check import run_checks
from index64.cli.options import RunOptions, run_options
from index64.cli.progress import ProgressDisplay
from index64.describe import project_file, project_folder
from index64.model.errors import Index64Error
from index64.reports.files import write_atomically
from index64.reports.folder import RECORDING_LOG
from index64.reports.gate import recording_gaps
from index64.reports.known import known_in
from index64.reports.text import printable

_ENTRIES_FOR_A_WORKER = 4


@contextmanager
def _interrupted_by(*signals: signal.Signals) -> Iterator[None]:
    """Makes these signals act as Ctrl-C does, so that the command and its files go too."""
    wanted = [each for each in signals if signal.getsignal(each) == signal.SIG_DFL]
    for each in wanted:
        signal.signal(each, signal.default_int_handler)
    try:
        yield
    finally:
        for each in wanted:
            signal.signal(each, signal.SIG_DFL)


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", metavar="[-- COMMAND...]", nargs=-1)
@click.option("--record-only", is_flag=True, help="write index64.toml, and check nothing")
@run_options(is_a_run=lambda values: not values["record_only"])
def scan(command: tuple[str, ...], record_only: bool, options: RunOptions) -> None:
    """Record the calls that your tests make, write index64.toml, and check it.

    COMMAND is pytest by default, or any that runs Python. For that run, cuda means the host.
    """
    from index64.cli.preflight import check_options
    from index64.reports.ownership import claim
    from index64.scan.command import record
    from index64.scan.session import side_by_side
    from index64.scan.summary import update_project

    home, typed = project_folder.home_of(Path.cwd()), shlex.join(command) or "pytest"
    path = home / project_folder.NAME
    check_options(options)
    if path.exists():
        project_file.read_entries(path)
    known = known_in([home], options.settings.known)
    options = replace(options, settings=claim(options.settings, keeps_report=record_only))
    log = options.settings.report / RECORDING_LOG
    write_atomically(log, f"index64 scan: {printable(typed)}\n")
    with (
        _interrupted_by(signal.SIGTERM, signal.SIGHUP),
        ProgressDisplay() as progress,
        tempfile.TemporaryDirectory() as folder,
    ):
        status = record(command, Path(folder), log, options.settings.memory, progress.doing)
        summary = update_project(Path(folder), home, progress.doing)
    if not summary.called:
        last = log.read_text(errors="replace").strip().splitlines()[1:][-12:]
        what = f"`{typed}` launched no kernel, and ended with status {status}"
        lines = [what, *summary.about["notices"], *(f"  {each}" for each in last)]
        raise Index64Error(printable("\n".join(lines)))
    click.echo("\n".join([*summary.lines(), f"What the command printed is in {log}."]))
    if not path.exists():
        raise Index64Error("nothing to check: no recorded call could be made general")
    if record_only:
        gaps = recording_gaps(summary.about["recording_gaps"])
        sys.exit(0 if all(map(known.accepts, gaps)) else 2)
    entries = project_file.entries_to_check(path)
    workers = side_by_side(len(entries) // _ENTRIES_FOR_A_WORKER)
    if workers > 1 and not (options.workers or options.gateways):
        options = replace(options, workers=str(workers))
    run_checks(entries, options, summary.about)
