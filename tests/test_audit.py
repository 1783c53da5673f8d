"""`index64 audit` from end to end. The only fault that it relies on is planted here."""

import json
import os
import re
import subprocess
import sys
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from click.testing import CliRunner

from index64.cli.audit import audit
from index64.describe.modules import AUDIT
from index64.model.cases import all_cases
from index64.model.errors import Index64Error
from index64.model.origin import origins_in
from index64.reports.known import read_known
from index64.suites.audit import KNOWN_FILES, RECORDS

ROOT = Path(__file__).parent.parent

PLANTED = """
from dataclasses import replace

from index64.suites.audit.layouts import ONE_ROW
from index64.suites.audit.movement import flip
from index64.suites.audit.record import Record

CODE = {
    "wraps": "out = x.flip(0, 1)[:, torch.arange(x.shape[1]) % 40000]",
    "declines": "torch._check(x.numel() < 40000, lambda: 'needs 32-bit indexing'); out = x.flip(1)",
}
OPERATORS = [
    Record(
        name,
        lambda dtype, shape, code=code: replace(flip(dtype, shape), code=code),
        [ONE_ROW],
        past_int32=ONE_ROW,
    ).operator()
    for name, code in CODE.items()
]
"""


def python(folder, *arguments):
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def cases_in(folder):
    report = json.loads((folder / "report" / "report.json").read_text())
    return {case["id"]: case for case in report["cases"]}


def listed(*operators):
    output = CliRunner().invoke(audit, ["--list", *operators], catch_exceptions=False).output
    return [line.split()[0] for line in output.splitlines()]


def test_a_sound_operator_passes(tmp_path):
    options = ["--device=cpu", "-kordinary", "--known=torch-2.13", "--report=report"]
    finished = python(tmp_path, "-m", "index64", "audit", "flip", "max", *options)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    seen = {(case["op"], case["device"], case["outcome"]) for case in cases_in(tmp_path).values()}
    assert seen == {("flip", "cpu", "passed"), ("max", "cpu", "passed")}


def test_a_fault_is_shrunk_and_scripted_and_a_limit_is_refused(tmp_path):
    (tmp_path / "test_planted.py").write_text(PLANTED)
    options = ["--index64-device=cpu", "--index64-report=report"]
    chosen = "-k=uint8-one_row_ordinary or uint8-one_row_past_uint16_threaded"
    finished = python(tmp_path, "-m", "pytest", "-p", "index64.plugin", chosen, *options)
    assert finished.returncode == 1, finished.stdout + finished.stderr

    cases = cases_in(tmp_path)
    assert cases["wraps[uint8-one_row_ordinary]"]["outcome"] == "passed"
    refused = cases["declines[uint8-one_row_past_uint16_threaded]"]
    assert refused["outcome"] == "refused"
    assert "needs 32-bit indexing" in refused["reason"]
    failed = cases["wraps[uint8-one_row_past_uint16_threaded]"]
    assert "shape=(1, 40001)" in failed["reason"]
    printed = python(tmp_path, "-c", failed["script"]).stdout
    actual, right = re.fullmatch(r"\(0, 40000\) actual: (\d+) right: (\d+)\n", printed).groups()
    assert actual != right


def test_operators_are_chosen_by_name_or_by_function():
    assert listed() == [record.name for record in RECORDS]
    assert listed("flip", "upsample_nearest_exact1d") == ["_upsample_nearest_exact1d", "flip"]
    assert listed("grid_sample") == ["grid_sampler_2d", "grid_sampler_3d"]


def test_an_unknown_operator_is_named():
    with pytest.raises(Index64Error, match=r"'flipp'.*Did you mean flip\?"):
        listed("flipp")


@pytest.mark.parametrize("name", KNOWN_FILES)
def test_each_shipped_known_failure_names_a_case(name):
    ids = [case.id for origin in origins_in(AUDIT) for case in all_cases(origin)]
    entries = read_known(KNOWN_FILES[name]).entries
    assert entries
    for entry in entries:
        assert any(fnmatchcase(each, entry.id.replace("[", "[[]")) for each in ids), entry.id


def test_the_manual_names_every_operator():
    manual = (ROOT / "docs/reference/audit.md").read_text()
    assert [record.name for record in RECORDS if f"`{record.name}`" not in manual] == []
