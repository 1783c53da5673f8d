"""Runs a source's operators under pytest, with our own display in place of pytest's."""

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from io import StringIO
from pathlib import Path
from typing import Any

import click
import pytest

import index64
from index64.cli.options import RunOptions
from index64.cli.preflight import check_options
from index64.cli.progress import ProgressDisplay
from index64.fixtures.session import PREFIX
from index64.model.errors import Index64Error
from index64.model.options import joined
from index64.model.origin import OperatorSource
from index64.model.results import CaseResult, Report
from index64.plugin.collection import SourceCollection
from index64.plugin.reporting import Reporter
from index64.reports import terminal
from index64.reports.faults import fault_key, faults
from index64.reports.gate import exit_code
from index64.reports.ownership import claim
from index64.reports.text import first_line
from index64.reports.verdict import fails_strictly


@dataclass(frozen=True)
class Finished:
    exit_code: int
    report: Report


class _Display:
    """A pytest plugin that shows progress, and each fault as it is found."""

    def __init__(self, progress: ProgressDisplay, strict: bool, about: Mapping[str, Any]) -> None:
        self._about = about
        self._progress = progress
        self._strict = strict
        self._current = ""
        self._told: set[object] = set()
        self.reporter: Reporter | None = None
        self.problems: list[str] = []

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self.reporter = reporter = session.config.pluginmanager.get_plugin("index64-reporter")
        assert isinstance(reporter, Reporter)
        reporter.about(self._about)
        reporter.on_status = lambda status: self._progress.doing(
            f"{self._current} {status}".strip()
        )
        reporter.on_result = self._show
        reporter.on_failure = self._progress.say

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._progress.expect(len(session.items))

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._progress.expect(len(ids))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            # Of a traceback, only the error itself: pytest marks its lines with E.
            lines = re.findall(r"^E   (.*)$", report.longreprtext, re.MULTILINE)
            error = "\n".join([f"cannot import {report.nodeid}:", *lines])
            self.problems.append(error if lines else report.longreprtext)

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> bool:
        self.problems.append(excinfo.exconly())
        return True

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._current = nodeid.partition("::")[2]
        self._progress.doing(self._current)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "teardown":
            self._progress.advance()

    def _show(self, result: CaseResult) -> None:
        """Prints one line for a new fault. Its whole entry follows when the run ends."""
        if result.outcome == "failed" and fault_key(result) not in self._told:
            self._told.add(fault_key(result))
            self._progress.say(f"found in {result.id}: {result.location or result.cause}")
        elif self._strict and fails_strictly(result):
            why = first_line(result.reason or result.caveat)
            self._progress.say(f"{result.outcome.upper()} {result.id}  {why}")


def _pytest_options(options: RunOptions) -> Iterator[str]:
    yield from joined(options.settings, PREFIX)
    yield from [f"-k={options.keyword}"] if options.keyword else []
    yield from [f"--numprocesses={options.workers}"] if options.workers else []
    yield from (f"--tx={gateway}" for gateway in options.gateways)
    yield from ["-x"] if options.stops_early else []
    # Then a kernel's cases mostly stay in one process, which keeps its account.
    shares = "worksteal" if options.settings.budget_each else "load"
    yield from (
        [f"--dist={shares}"] if options.gateways or options.workers not in (None, "0") else []
    )


@contextmanager
def _isolated_pytest() -> Iterator[None]:
    """Keeps the user's own pytest options and plugins out of our commands."""
    before = dict(os.environ)
    home = str(Path(index64.__file__).parent.parent)
    os.environ.update(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", PYTEST_ADDOPTS="", PYTEST_PLUGINS="")
    os.environ.pop("PYTEST_XDIST_WORKER", None)  # inherited, it would switch benchmarks off
    # A checkout that is not installed is found only through this process's own path.
    if "site-packages" not in home and home in map(os.path.abspath, sys.path):
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [home, before.get("PYTHONPATH")]))
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def _call_pytest(
    source: Sequence[OperatorSource] | Path, arguments: Sequence[str], plugins: Sequence[object]
) -> int:
    """Runs pytest with none of its own output on the terminal, and returns its status."""
    if isinstance(source, Path):
        fixed = [str(source.absolute()), f"--rootdir={source.absolute().parent}"]
    else:
        fixed = [SourceCollection.argument(source), "--rootdir=."]
    fixed += [f"--config-file={os.devnull}", "--noconftest", "-s"]
    fixed += ["-pindex64.plugin", "-pxdist", "-pno:cacheprovider"]
    fixed += ["-pno:faulthandler", "-pno:logging", "--assert=plain", "--tb=line"]
    with _isolated_pytest(), redirect_stdout(StringIO()):
        return int(pytest.main([*fixed, *arguments], list(plugins)))


def run_pytest(
    source: Sequence[OperatorSource] | Path,
    options: RunOptions,
    operators: Sequence[str] = (),
    extra: Sequence[str] = (),
    about: Mapping[str, Any] | None = None,
) -> Finished:
    """Runs the cases of a source's operators, or of those named, and prints the verdicts."""
    check_options(options)
    options = replace(options, settings=claim(options.settings))
    known, report = options.settings.known, options.settings.report
    options = options.with_settings(known=known and known.absolute(), report=report.absolute())
    arguments = [
        *_pytest_options(options),
        *extra,
        *(f"--index64-operator={name}" for name in operators),
    ]
    with ProgressDisplay() as progress:
        display = _Display(progress, options.settings.strict, about or {})
        status = _call_pytest(source, arguments, [display])
    reporter = display.reporter
    if display.problems:
        raise Index64Error(display.problems[0])
    if status == pytest.ExitCode.USAGE_ERROR:
        raise click.exceptions.Exit(2)  # pytest has said why
    if reporter is None or reporter.report is None:
        interrupted = status == pytest.ExitCode.INTERRUPTED
        raise Index64Error("interrupted" if interrupted else "nothing was checked: no case matches")
    found = (each for each in faults(reporter.report.cases) if each.case.outcome != "known")
    progress.say("\n" + "\n\n".join([*map(terminal.fault_text, found), reporter.summary()]))
    code = exit_code(reporter.report, options.settings.strict)
    if reporter.wrong_benchmark:
        code = 1
    elif reporter.empty_part and reporter.report.complete:
        code = 0
    return Finished(code or 2 * bool(reporter.trouble), reporter.report)
