"""Runs a project's tests for their calls, and spends little on those that bring no new ones."""

import faulthandler
import math
import os
import random
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Any

import pytest

from index64.describe.project_folder import home_of
from index64.model import activity
from index64.model.errors import Index64Error
from index64.scan import session

_TEST_SECONDS, _KERNEL_SECONDS = 10, 20
# A test function is left once its parameters have brought nothing new for this long.
_IDLE_SECONDS, _FUNCTION_SECONDS, _MOST_PARAMETERS = 1.0, 15.0, 100
# Of one call that Python cannot interrupt.
_HUNG_SECONDS = 90
_HAS_ITS_CALLS = "index64 has this function's calls"


def _function(item: pytest.Item) -> str:
    return item.nodeid.partition("[")[0]


@dataclass
class _Spent:
    seconds: float = 0.0
    idle_seconds: float = 0.0
    tests: int = 0


class Recorder:
    """Records a run's calls. With --index64-record it also writes the project file at the end."""

    def __init__(self, config: pytest.Config) -> None:
        self._own_folder, self._before = None, dict(os.environ)
        if session.FOLDER not in os.environ:
            self._own_folder = tempfile.TemporaryDirectory()
            os.environ.update(session.settings(Path(self._own_folder.name), home_of(Path.cwd())))
        paths = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        os.environ["PYTHONPATH"] = os.pathsep.join(e for e in paths if e != str(session.STARTUP))
        self._folder, self._recording = Path(os.environ[session.FOLDER]), session.current()
        self._running = self._folder / f"{session.RUNNING}{os.getpid()}"
        self._root = config.rootpath
        self._spent: dict[str, _Spent] = {}
        self._ticks, self._summary = 0, list[str]()
        self._is_scanned = str(session.STARTUP) in paths
        self._deadline, self._building_since = math.inf, 0.0
        self._recording.notebook.before_work = self._keep_deadline
        activity.listeners.append(self._hear_of_build)

    def _hear_of_build(self, what: str) -> None:
        now = time.monotonic()
        self._deadline += now - (self._building_since or now)
        self._building_since = now if what else 0.0

    def _keep_deadline(self) -> None:
        """Skips a test that is out of time.

        One that spends all of it in kernels is never met by a tick.
        """
        if time.monotonic() > self._deadline:
            pytest.skip(f"index64 gives a test's kernels {_KERNEL_SECONDS} s")

    def pytest_configure(self, config: pytest.Config) -> None:
        config.option.maxfail, config.option.continue_on_collection_errors = 0, True
        if self._is_scanned:
            config.option.tbstyle = "line"
        if hasattr(config, "cache"):
            # The tests' verdicts mean nothing here, so --lf must not learn from them.
            vars(config.cache)["set"] = lambda key, value: None

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            lines = report.longreprtext.strip().split("\n")
            errors = [each[1:].strip() for each in lines if each.startswith("E ")]
            why = next((each for each in errors if "Error" in each), lines[-1].strip("E "))[:300]
            file = self._root / report.nodeid.partition("::")[0]
            session.append(self._folder / session.UNCOLLECTED, f"{file}\t{why}")
        elif report.skipped:
            self._note_stop(report, "the whole file")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not report.passed:
            self._note_stop(report, report.nodeid.partition("[")[0].partition("::")[2])

    def _note_stop(self, report: pytest.TestReport | pytest.CollectReport, test: str) -> None:
        """Keeps why a test did not get to its end, in case a kernel is then never called."""
        crash = getattr(report.longrepr, "reprcrash", None)
        why = report.longrepr[2] if isinstance(report.longrepr, tuple) else crash and crash.message
        why = " ".join(str(why).removeprefix("Skipped: ").split())[:200]
        # A failed comparison comes after the call, and so has cost nothing.
        if why != _HAS_ITS_CALLS and not why.startswith(("AssertionError", "assert ")):
            file = self._root / report.nodeid.partition("::")[0]
            what = f"{test} {'was skipped' if report.skipped else 'failed'} ({why})"
            session.append(self._folder / session.STOPPED, f"{file}\t{what}")

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[Any]) -> None:
        """Keeps the first parameters of each function, and then a shuffled share of the others."""
        functions: dict[str, list[pytest.Item]] = {}
        for item in items:
            functions.setdefault(_function(item), []).append(item)
        kept = []
        for first, *others in functions.values():
            random.Random(0).shuffle(others)
            kept += [first, *others[: _MOST_PARAMETERS - 1]]
        if self._is_scanned and functions:
            session.append(self._folder / session.PLANNED, "\n".join(functions))
        session.append(self._folder / session.COLLECTED, "\n".join({str(e.path) for e in items}))
        config.hook.pytest_deselected(items=list(set(items) - set(kept)))
        items[:] = kept

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        spent = self._spent[_function(item)]
        if spent.idle_seconds > _IDLE_SECONDS or spent.seconds > _FUNCTION_SECONDS:
            pytest.skip(_HAS_ITS_CALLS)

    def _tick(self, number: int, frame: FrameType | None) -> None:
        if self._is_scanned and sys.__stderr__:
            faulthandler.dump_traceback_later(_HUNG_SECONDS, exit=True, file=sys.__stderr__)
        files = [each.f_code.co_filename for each, _ in traceback.walk_stack(frame)]
        if self._recording.notebook.is_busy or any("<frozen importlib" in e for e in files):
            return
        self._ticks += 1
        is_in_test = any(each.endswith(("_pytest/python.py", "unittest/case.py")) for each in files)
        is_in_fixture = any(each.endswith("_pytest/fixtures.py") for each in files)
        if self._ticks > 10 * _TEST_SECONDS and (is_in_test or is_in_fixture):
            pytest.skip(f"index64 gives a test {_TEST_SECONDS} s to make its calls")

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        if (name := _function(item)) not in self._spent:
            self._running.write_text(name, errors="replace")
            if not self._is_scanned or session.claim(self._folder, name):
                session.append(self._folder / session.BEGUN, name)
            else:
                self._spent[name] = _Spent(math.inf)
        spent, notebook = self._spent.setdefault(name, _Spent()), self._recording.notebook
        ways, started, self._ticks = notebook.ways_seen, time.monotonic(), 0
        self._deadline = started + _KERNEL_SECONDS
        if can_interrupt := threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGALRM, self._tick)
            signal.setitimer(signal.ITIMER_REAL, 0.1, 0.1)
        try:
            return (yield)
        finally:
            if can_interrupt:
                signal.setitimer(signal.ITIMER_REAL, 0)
                faulthandler.cancel_dump_traceback_later()
            seconds, is_new = time.monotonic() - started, notebook.ways_seen > ways
            # The first pays for imports and builds.
            seconds = seconds if spent.tests else min(seconds, _IDLE_SECONDS * 0.75)
            spent.seconds, spent.tests = spent.seconds + seconds, spent.tests + 1
            spent.idle_seconds = 0.0 if is_new else spent.idle_seconds + seconds

    def _watched(self) -> Generator[None, object, object]:
        self._recording.resume()
        try:
            return (yield)
        finally:
            self._recording.pause()

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None, object, object]:
        return (yield from self._watched())

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_fixture_setup(self) -> Generator[None, object, object]:
        return (yield from self._watched()) if sys.gettrace() is None else (yield)

    def pytest_sessionfinish(self) -> None:
        self._running.unlink(missing_ok=True)
        if not self._own_folder:
            return
        from index64.scan.summary import update_project

        self._recording.close()
        session.current.cache_clear()
        os.environ.clear()
        os.environ.update(self._before)
        try:
            self._summary = update_project(self._folder, self._recording.notebook.home).lines()
        except Index64Error as error:
            self._summary = [str(error)]
        self._own_folder.cleanup()

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._summary:
            terminalreporter.section("index64")
            terminalreporter.write_line("\n".join(self._summary))
