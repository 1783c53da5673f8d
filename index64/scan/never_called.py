"""Says why no recorded test reached a kernel, and what to do about it."""

import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from index64.backends.project_code import ProjectCode
from index64.model.noted import KernelName
from index64.reports.excerpts import in_project
from index64.scan import session

# From a kernel to its launcher, to a binding or an autograd function, and on to what users call.
_MOST_STEPS = 5


class NeverCalled:
    """Matches kernels with the test files that name them or their callers."""

    def __init__(self, code: ProjectCode, folder: Path) -> None:
        self._code, self._home = code, code.home
        self._uncollected = dict(session.fields_of(folder / session.UNCOLLECTED))
        self._stopped = dict.fromkeys(session.fields_of(folder / session.STOPPED))
        self._collected = set(session.lines_of(folder / session.COLLECTED))

    def _nearest_tests(self, kernel: KernelName) -> tuple[Sequence[Path], set[str]]:
        """Returns the test files that are closest to the kernel, and the names that link them."""
        names, seen = {kernel.name}, set[str]()
        for _ in range(_MOST_STEPS):
            if tests := self._code.tests_naming(names):
                return tests, names
            seen |= names
            names = self._code.callers_of(names) - seen
        return (), names

    def _troubles(self, tests: Sequence[Path], names: set[str]) -> Iterator[str]:
        """Yields what kept each test file from the kernel, the surest cause first."""
        for file in (each for each in tests if str(each) in self._uncollected):
            why = self._uncollected[str(file)]
            yield f"{self._name(file)} could not be imported ({why}). {_next_step(why)}"
        for file, why in ((Path(file), why) for file, why in self._stopped):
            if file in tests and self._code.is_named_by(names, file, re.split("[: ]", why)[0]):
                yield f"in {self._name(file)}, {why}. {_next_step(why)}"

    def _name(self, file: Path) -> str:
        return in_project(file, self._home)

    def _call(self, kernel: KernelName) -> str:
        if not (found := self._code.starter(kernel)):
            return "Write its entry by hand."
        file, starter = found
        words = ["index64", "check", self._name(file), "--call", starter.call]
        words += ["--grid", "cdiv(n, 256)", "--block", "256"] if starter.is_bare else []
        return f"Start from: {shlex.join(words)}"

    def reason(self, kernel: KernelName) -> str:
        tests, names = self._nearest_tests(kernel)
        if trouble := next(self._troubles(tests, names), None):
            return trouble
        if not tests:
            return f"no test calls it. {self._call(kernel)}"
        if ran := [each for each in tests if str(each) in self._collected]:
            return f"no test that ran in {self._name(ran[0])} goes that way. {self._call(kernel)}"
        return f"{self._name(tests[0])} was not part of this run. Scan it too."


def _next_step(why: str) -> str:
    if missing := re.search(r"(?:No module named|could not import) '(\w+)", why):
        return f"Install {missing[1]}, and scan again."
    return "Mend that and scan again, or write the entry by hand."
