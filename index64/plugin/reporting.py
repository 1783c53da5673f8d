"""Gathers results in the controlling process, and ends the run with a report whatever happens."""

import json
import signal
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from types import FrameType
from typing import TYPE_CHECKING, Any

import pytest

from index64.fixtures.session import as_usage_error, settings_of
from index64.model.errors import Index64Error
from index64.model.results import (
    BenchmarkResult,
    CaseResult,
    KernelResources,
    MutantResult,
    Report,
)
from index64.plugin.outset import hand_to, outset_of
from index64.plugin.run_record import start_of
from index64.reports.schema import decode

if TYPE_CHECKING:
    from index64.reports.store import Journal

# The names of the user_properties in which items send JSON text.
SETUP_PROPERTY = "index64_setup"
STARTED_PROPERTY = "index64_started"
WRONG_PROPERTY = "index64_wrong"
CODE_PROPERTY = "index64_code"
CASE_PROPERTY = "index64_case"
MUTANT_PROPERTY = "index64_mutant"
BENCHMARK_PROPERTY = "index64_benchmark"
RESOURCES_PROPERTY = "index64_resources"
_RECORDS: dict[str, Any] = {
    CASE_PROPERTY: CaseResult,
    MUTANT_PROPERTY: MutantResult,
    BENCHMARK_PROPERTY: BenchmarkResult,
    RESOURCES_PROPERTY: KernelResources,
}


def _interrupt(number: int, frame: FrameType | None) -> None:
    raise KeyboardInterrupt(signal.strsignal(number))


class Reporter:
    """Writes the report. It does nothing until the first case, so other runs are left alone."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._settings = settings_of(config)
        self._run = start_of(self._settings)
        self._started = time.monotonic()
        self._journal: Journal | None = None
        self._records: dict[str, list[Any]] = {kind: [] for kind in _RECORDS}
        self._started_cases: dict[str, CaseResult] = {}
        self._lost = self._other_test_failed = False
        # A split into more parts than there are cases has left this one none.
        self.empty_part = False
        self.wrong_benchmark = False
        self.report: Report | None = None
        self.trouble: str | None = None
        # The command line draws its own progress from these.
        self.on_status: Callable[[str], None] = lambda status: None
        self.on_result: Callable[[CaseResult], None] = lambda result: None
        self.on_failure: Callable[[str], None] = lambda text: None
        if self._settings.known:
            from index64.reports.known import read_known

            with as_usage_error():
                read_known(self._settings.known)

        if self._settings.resume and (notice := outset_of(config).notice):
            self._run["notices"].append(notice)
            self._run["code"] = outset_of(config).code

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        hand_to(node)

    def about(self, keys: Mapping[str, Any]) -> None:
        """Adds keys to the report's `run`."""
        self._run |= keys

    def begin(self, setup: dict[str, Any]) -> "Journal":
        from index64.reports.store import Journal

        for key, value in setup.items():
            if key in ("devices", "notices"):
                self._run[key] += [entry for entry in value if entry not in self._run[key]]
            elif key == "empty_part":
                self.empty_part = value
            elif key == "code":
                # The first digest stands, so that an edit in the course of the run shows.
                self._run[key] = value | self._run.get(key, {})
            else:
                self._run[key] = value
        if self._journal:
            self._journal.update(self._run)
            return self._journal
        with as_usage_error():
            self._take_folder()
            self._journal = Journal(self._settings.report, self._run)
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, _interrupt)
            self._config.add_cleanup(lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))  # type: ignore[arg-type]
        return self._journal

    def _take_folder(self) -> None:
        from index64.reports.folder import is_taken, release
        from index64.reports.ownership import claim

        # A command of ours has claimed it already, and releases it too.
        if not is_taken(self._settings.report):
            self._settings = claim(self._settings)
            self._config.add_cleanup(lambda: release(self._settings.report))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        # The module may have held operators.
        self._lost |= report.failed

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if text := getattr(node, "workeroutput", {}).get(SETUP_PROPERTY):
            self.begin(json.loads(text))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # Each phase repeats the properties of those before it.
        kinds = {"setup": (SETUP_PROPERTY, STARTED_PROPERTY), "call": (CODE_PROPERTY, *_RECORDS)}
        wanted = kinds.get(report.when or "", ())
        sent = [(kind, text) for kind, text in report.user_properties if kind in wanted]
        for kind, text in sent:
            self._receive(report.nodeid, kind, json.loads(str(text)))
        is_case = any(kind == STARTED_PROPERTY for kind, _ in report.user_properties)
        self._other_test_failed |= report.failed and not is_case
        if report.passed or any(kind in _RECORDS for kind, _ in sent):
            return
        option = self._config.option
        why = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longreprtext
        why = why.removeprefix("Skipped: ").strip()
        if started := self._started_cases.pop(report.nodeid, None):
            # A mark skipped the case, or the xdist worker died.
            if report.skipped:
                self._add_case(replace(started, outcome="skipped", cause=None, reason=why))
            else:
                self._add_case(replace(started, reason=f"{started.reason}\n{why}"))
        elif option.index64_mutate or option.index64_bench:
            # These have no record in which to say that they did not run.
            notice = f"{report.nodeid.split('::')[1]}: {why}"
            if report.failed and notice not in self._run["notices"]:
                self.on_failure(notice)
            self.begin({"notices": [notice]})
            self._lost |= report.failed
            self.wrong_benchmark |= WRONG_PROPERTY in dict(report.user_properties)

    def _receive(self, node_id: str, kind: str, data: Any) -> None:
        if kind == SETUP_PROPERTY:
            self.begin(data)
        elif kind == CODE_PROPERTY:
            self.begin({"code": data})
        elif kind == STARTED_PROPERTY:
            self._started_cases[node_id] = decode(CaseResult, data, kind)
        elif kind == CASE_PROPERTY:
            self._started_cases.pop(node_id, None)
            self._add_case(decode(CaseResult, data, kind))
        else:
            self._records[kind].append(record := decode(_RECORDS[kind], data, kind))
            if isinstance(record, MutantResult):
                with as_usage_error():
                    (self._journal or self.begin({})).append(record)

    def _add_case(self, result: CaseResult) -> None:
        self._records[CASE_PROPERTY].append(result)
        with as_usage_error():
            (self._journal or self.begin({})).append(result)
        self.on_result(result)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        stopped = exitstatus in (pytest.ExitCode.INTERRUPTED, pytest.ExitCode.INTERNAL_ERROR)
        if not self._journal:
            # It never got to its cases, so an earlier verdict must not pass for its own.
            names_project = any("index64.toml" in each for each in self._config.args)
            is_ours = self._config.option.index64_report or names_project
            has_ended_early = stopped or self._lost or exitstatus == pytest.ExitCode.USAGE_ERROR
            if is_ours and has_ended_early and self._settings.report.is_dir():
                with suppress(Index64Error):
                    self._take_folder()
            return
        from index64.reports.gate import exit_code
        from index64.reports.known import KnownFailures
        from index64.reports.store import write_report

        order = {case_id: position for position, case_id in enumerate(self._run["planned"])}
        results = sorted(self._records[CASE_PROPERTY], key=lambda result: order.get(result.id, 0))
        self._run["seconds"] = round(time.monotonic() - self._started, 2)
        cut_short = self._lost or (not order and (stopped or bool(session.shouldfail)))
        if self.empty_part:
            split = self._run["options"]["split"]
            self._run["notices"].append(f"Part {split} is empty: the other parts have every case.")
            if exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
                session.exitstatus = pytest.ExitCode.OK
        self._run["complete"] = not cut_short and set(order) <= {result.id for result in results}
        if (known := KnownFailures.of_run(self._run)).entries:
            self._run["notices"] += known.notices(results)
            self._run["known_passing"] = known.passing(results)
        if seen := dict.fromkeys(each for result in results for each in result.architectures):
            self._run.setdefault("assumed", {})["architectures"] = list(seen)
        mutants = sorted(self._records[MUTANT_PROPERTY], key=lambda each: (each.op, each.location))
        timed = self._records[BENCHMARK_PROPERTY], self._records[RESOURCES_PROPERTY]
        self.report = Report(self._run, results, mutants, *timed)
        if self._settings.strict and self._run.get("known_passing") and not session.exitstatus:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        is_judged = exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
        if self.report.checks and is_judged and not (self._other_test_failed or self.empty_part):
            session.exitstatus = exit_code(self.report, self._settings.strict)
        try:
            self._journal.close()
            write_report(self.report, self._settings.report)
        except Index64Error as error:
            self.trouble = str(error)
            session.exitstatus = session.exitstatus or pytest.ExitCode.INTERNAL_ERROR

    def summary(self) -> str:
        from index64.reports import terminal

        assert self.report is not None
        where = self.trouble or f"Report: {self._settings.report / 'index.html'}"
        return terminal.summary(self.report, where)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self.report:
            terminalreporter.section("index64")
            terminalreporter.write_line(self.summary())
