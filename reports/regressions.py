"""For each finding, a pytest test that fails until it is fixed."""

import re
from collections.abc import Sequence

from index64.reports.faults import Fault

HEAD = '''"""Regression tests that index64 wrote. Keep the file anywhere within the project."""

import json
import subprocess
import sys
from pathlib import Path


def check(report, landmark, *arguments):
    folders = Path(__file__).resolve().parents
    home = next((each for each in folders if (each / landmark).exists()), None)
    command = [sys.executable, "-m", "index64", *arguments, f"--report={report}"]
    done = subprocess.run(command, cwd=home, capture_output=True, text=True)
    # One size need not reach 2^31 elements, so the report decides and not the exit status.
    told, found = done.stdout + done.stderr, report / "report.json"
    cases = json.loads(found.read_text())["cases"] if found.exists() else []
    assert cases and json.loads(found.read_text())["run"]["complete"], told
    # To refuse the size is a fix too. To skip it, or to accept the fault, is not.
    for case in cases:
        assert case["outcome"] in ("passed", "refused") and not case["caveat"], told
'''


def _test(fault: Fault, name: str) -> str:
    words = fault.case.regression
    landmark = "index64.toml" if words[1].startswith("-") else words[1]
    listed = "".join(f"        {each!r},\n" for each in (landmark, *words))
    return f"\n\ndef {name}(tmp_path):\n    check(\n        tmp_path,\n{listed}    )\n"


def regression_tests(found: Sequence[Fault]) -> str | None:
    tests: dict[str, str] = {}
    for fault in (each for each in found if each.case.regression[1:]):
        place = (fault.case.location or fault.case.cause or "").rpartition("/")[2]
        name = re.sub(r"\W+", "_", f"test_{fault.case.op}_{place}", flags=re.ASCII)
        if name in tests:
            name += f"_{len(tests)}"
        tests[name] = _test(fault, name)
    return HEAD + "".join(tests.values()) if tests else None
