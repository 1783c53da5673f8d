"""Shows how far a long command has come: a live bar on a terminal, plain lines in a log."""

import os
import sys
import time

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

_LOG_EVERY_SECONDS = 10.0


class ProgressDisplay:
    def __init__(self) -> None:
        self._console = Console(
            file=sys.stdout, highlight=False, soft_wrap=True, markup=False, emoji=False
        )
        self._bar = Progress(
            BarColumn(bar_width=20),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
            console=self._console,
            transient=True,
            redirect_stdout=False,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task("collecting", total=None)
        self._done = self._total = 0
        self._logged = time.monotonic()

    def __enter__(self) -> "ProgressDisplay":
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._console.is_terminal:
            self._bar.stop()

    def expect(self, total: int) -> None:
        self._total = total
        self._bar.update(self._task, total=total)

    def doing(self, text: str) -> None:
        self._bar.update(self._task, description=text)
        if not self._console.is_terminal and time.monotonic() - self._logged > _LOG_EVERY_SECONDS:
            self._logged = time.monotonic()
            self.say(f"[{self._done}/{self._total}] {text}" if self._total else text)

    def advance(self) -> None:
        self._done += 1
        self._bar.advance(self._task)

    def say(self, text: str) -> None:
        if self._console.is_terminal:
            self._console.print(text)
            return
        try:
            print(text, file=self._console.file, flush=True)
        except BrokenPipeError:
            # The reader has left, as `head` does. The run goes on to its report and its status.
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self._console.file.fileno())
