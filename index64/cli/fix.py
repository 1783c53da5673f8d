"""index64 fix"""

import os
import sys
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import redirect_stdout
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import click

from index64.cli.check import requests_from
from index64.cli.options import RunOptions, flags_of, run_options
from index64.describe.request import Request
from index64.engine import nursery
from index64.model.errors import Index64Error
from index64.model.lifetime import end_with_parent
from index64.model.results import Report
from index64.reports.text import counted, printable, some_of


def _checked(requests: Sequence[Request], options: RunOptions) -> Report:
    from index64.cli.front import run_pytest

    nursery.fork_now()
    return run_pytest(requests, options).report


def _quietly(function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls a function with its output dropped, since standard output is for the patch alone."""
    end_with_parent()
    warnings.simplefilter("ignore")
    with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):
        os.dup2(nowhere.fileno(), 1)
        return function(*arguments)


class _Checker:
    """This process never imports the user's code, so each fork of it sees the files as they are."""

    def __init__(self, options: RunOptions, scratch: Path) -> None:
        self._options, self._scratch, self._rounds = options, scratch, 0

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            with ProcessPoolExecutor(1, get_context("fork")) as pool:
                return pool.submit(_quietly, function, *arguments).result()
        except BrokenProcessPool:
            raise Index64Error(
                "a process that ran the code has died; nothing was written"
            ) from None

    def tell(self, what: str) -> None:
        click.echo(what, err=True)

    def check(self, requests: Sequence[Request]) -> Report:
        what = f"the patch, round {self._rounds}," if self._rounds else "the code"
        self.tell(f"checking {what} with {counted(len(requests), 'call')}")
        self._rounds += 1
        options = self._options.with_settings(report=self._scratch / f"report-{self._rounds}")
        report: Report = self.call(_checked, requests, options)
        if not report.complete:
            raise Index64Error("a check did not finish; nothing was written")
        return report


@click.command()
@click.argument("words", metavar="[FILE... | NAME...]", nargs=-1)
@click.option("--apply", is_flag=True, help="write the patch, as well as print it")
@flags_of(Request)
@run_options(is_a_run=lambda values: False, forks=False)
def fix(words: tuple[str, ...], apply: bool, options: RunOptions, **typed: Any) -> None:
    """Print a patch that widens what overflows, once it has been checked in a copy.

    It takes what `index64 check` takes. Exit status 1 means that something is left to mend.
    """
    requests = requests_from(words, typed)
    nursery.import_for_good("index64.repair.search")
    from index64.repair.search import Search
    from index64.repair.summary import summary, unmended
    from index64.repair.workspace import scratch_folder

    with scratch_folder(requests) as scratch:
        checker = _Checker(replace(options, stops_early=False), scratch)
        search = Search(requests, checker, scratch / "copy")
        repair = search.run()
        left = list(unmended(repair, search.line_of))
        told = summary(repair)
    sys.stdout.buffer.writelines(repair.patch.unified(requests[0].home))
    sys.stdout.flush()
    told += ["Not mended:\n" + "\n".join(left)] if left else []
    if apply and (stale := repair.patch.apply()):
        names = some_of([os.path.relpath(each) for each in stale])
        left.append(f"Not written, since they have changed since the check: {names}.")
        told.append(left[-1])
    elif repair.patch.files:
        told.append("It is written." if apply else "Nothing was written. --apply writes it.")
    click.echo(printable("\n" + "\n\n".join(told)).replace(str(scratch / "copy"), ""), err=True)
    sys.exit(1 if left else 0)
