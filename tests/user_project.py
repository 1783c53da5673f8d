"""A folder outside the checkout, in which tests run pytest and index64 as a user would."""

import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

import forked
import psutil

TESTS = Path(__file__).resolve().parent
PATIENCE = 240


@dataclass
class Done:
    status: int
    output: str
    folder: Path

    @property
    def report(self):
        return json.loads((self.folder / "report.json").read_text())

    @property
    def cases(self):
        return {case["id"]: case for case in self.report["cases"]}


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(map(str, (TESTS.parent, TESTS))),
            "INDEX64_LEDGER": str(folder.with_name(f"{folder.name}-ledger")),
            "PYTEST_ADDOPTS": "-p index64.plugin -p no:cacheprovider -p no:hypothesispytest",
        }

    def write(self, name, text):
        (self.folder / name).write_text(dedent(text))

    def start(self, *words):
        return subprocess.Popen(
            [sys.executable, "-m", *words],
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            # A shell starts background jobs with Ctrl-C ignored, and children inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def finish(self, process, report="index64-report"):
        try:
            output = process.communicate(timeout=PATIENCE)[0]
        finally:
            process.kill()
        return self._done(process.returncode, output, report)

    def _done(self, status, output, report):
        assert "Traceback" not in output, output
        assert "INTERNALERROR" not in output, output
        return Done(status, output, self.folder / report)

    def run(self, *words, report="index64-report"):
        """For what depends on how the interpreter starts, use `start` and `finish`."""
        return self._done(*forked.run(words, self.folder, self.environment, PATIENCE), report)

    def pytest(self, *words, report="index64-report"):
        options = ["--index64-device=host", f"--index64-report={report}"]
        return self.run("pytest", *words, *options, report=report)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
