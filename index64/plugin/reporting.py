"""Gathers results in the controlling process, and ends the run with a report whatever happens."""

import json
import signal
import threading
import time
from collections.abc import Callable
from types import FrameType
from typing import TYPE_CHECKING, Any

import pytest

from index64.errors import Index64Error
from index64.plugin.options import as_usage_error, settings_of
from index64.reports.record import CaseResult, Report, from_json
from index64.run_record import start_of

if TYPE_CHECKING:
    from index64.reports.store import Journal

RESULT_PROPERTY = "index64"
SETUP_PROPERTY = "index64_setup"


def _interrupt(number: int, frame: FrameType | None) -> None:
    raise KeyboardInterrupt(signal.strsignal(number))


class Reporter:
    """It does nothing until the first case, so other projects' runs are left alone."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._settings = settings_of(config)
        self._run = start_of(self._settings)
        self._started = time.monotonic()
        self._journal: Journal | None = None
        self._results: dict[str, CaseResult] = {}
        self.report: Report | None = None
        self.trouble: str | None = None
        # The command line draws its own progress from these.
        self.on_status: Callable[[str], None] = lambda status: None
        self.on_result: Callable[[CaseResult], None] = lambda result: None
        self._known = None
        if self._settings.known:
            from index64.reports.known import read_known

            with as_usage_error():
                self._known = read_known(self._settings.known)

    def show_status(self, status: str) -> None:
        self.on_status(status)

    def begin(self, setup: dict[str, Any]) -> "Journal":
        from index64.reports.store import Journal

        for key, value in setup.items():
            if key in ("devices", "notices"):
                self._run[key] += [entry for entry in value if entry not in self._run[key]]
            else:
                self._run[key] = value
        if self._journal:
            self._journal.update(self._run)
            return self._journal
        with as_usage_error():
            self._journal = Journal(self._settings.report, self._run)
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, _interrupt)
            self._config.add_cleanup(self._restore_sigterm)
        return self._journal

    def _restore_sigterm(self) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        properties = dict(report.user_properties) if report.when == "call" else {}
        if SETUP_PROPERTY in properties:
            self.begin(json.loads(str(properties[SETUP_PROPERTY])))
        if RESULT_PROPERTY in properties:
            result = from_json(json.loads(str(properties[RESULT_PROPERTY])))
            (self._journal or self.begin({})).append(result)
            self._results[report.nodeid] = result
            self.on_result(result)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if not self._journal:
            return
        from index64.reports.store import write_report

        order = {case_id: position for position, case_id in enumerate(self._run["planned"])}
        results = sorted(self._results.values(), key=lambda result: order.get(result.id, 0))
        self._run["seconds"] = round(time.monotonic() - self._started, 2)
        self._run["complete"] = set(order) <= {result.id for result in results}
        if self._known:
            self._run["notices"] += self._known.notices(results)
            self._run["known_passing"] = self._known.passing(results)
        self.report = Report(self._run, results)
        if self._settings.strict and self._run.get("known_passing") and not session.exitstatus:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        try:
            self._journal.close()
            write_report(self.report, self._settings.report)
        except Index64Error as error:
            self.trouble = str(error)
            session.exitstatus = session.exitstatus or pytest.ExitCode.INTERNAL_ERROR

    def summary(self) -> str:
        from index64.reports.terminal import kernel_table

        assert self.report is not None
        where = self.trouble or f"Report: {self._settings.report / 'index.html'}"
        return f"{where}\n\n{kernel_table(self.report)}".rstrip()

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self.report:
            terminalreporter.section("index64")
            terminalreporter.write_line(self.summary())
