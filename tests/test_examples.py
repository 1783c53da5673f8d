"""`index64 check` and pytest catch the fault in each example, and pass its fix."""

import json
import os
import re
import shlex
from pathlib import Path

import forked
import pytest
from user_project import PATIENCE

ROOT = Path(__file__).resolve().parent.parent
SCALE = "scale(float32[rows, cols], out(float32[rows, cols]), rows, cols, 0.5)"
TWICE = ["tests/sources/bare.cu", "--call", "twice(float32[n], out(float32[n]), n)"]
TWICE += ["--grid", "cdiv(n, 256)", "--block", "256"]


@pytest.fixture
def run(tmp_path):
    """Runs a command on the host, and gives its status, its output and its cases."""

    def run(*words):
        prefix = "--index64-" if words[0] == "pytest" else "--"
        options = [f"{prefix}report={tmp_path}", f"{prefix}device=host"]
        status, output = forked.run([*words, *options], ROOT, dict(os.environ), PATIENCE)
        assert "Traceback" not in output
        report = tmp_path / "report.json"
        cases = json.loads(report.read_text())["cases"] if report.exists() else []
        return status, output, cases

    return run


def failures(cases):
    return [case for case in cases if case["outcome"] == "failed"]


def largest_pass(cases):
    return max(case["max_offset"] for case in cases if case["outcome"] == "passed")


def test_a_plain_kernel_is_caught_and_its_rerun_fails_alike(run):
    status, output, cases = run(
        "index64",
        "check",
        "examples/scale.cu",
        "--call",
        SCALE,
        "-k",
        "small or last_row_starts or rows_uint32",
    )
    assert status == 1
    assert re.search(r"(524288 \* 4096|4096 \* 524288) does not fit in int", output)
    assert any(case["values"] == "self" for case in cases)
    assert {case["location"] for case in failures(cases)} == {"examples/scale.cu:7"}
    assert any(case["outcome"] == "refused" for case in cases)

    first = failures(cases)[0]
    status, _, cases = run(*shlex.split(first["rerun"]))
    assert status == 1
    assert [case["outcome"] for case in cases] == ["passed", "failed", "failed"]
    assert cases[1]["reason"].splitlines()[0] == first["reason"].splitlines()[0]


def test_the_fixed_plain_kernel_passes(run):
    arguments = ["examples/scale_fixed.cu", "--call", SCALE, "--where", "cols=4096", "-k", "total"]
    status, _, cases = run("index64", "check", *arguments)
    assert status == 0
    assert largest_pass(cases) > 2**34


@pytest.mark.parametrize(("file", "expected"), [("gate.cu", 1), ("gate_fixed.cu", 0)])
def test_an_extension_is_caught_and_its_fix_passes(run, file, expected):
    arguments = [f"examples/{file}", "--call", "gate(float16[n])", "--mode", "probe"]
    status, _, cases = run("index64", "check", *arguments)
    assert status == expected
    assert all(case["max_offset"] >= 2**32 for case in failures(cases))
    assert (largest_pass(cases) > 2**32) == (expected == 0)


def test_a_suite_catches_a_wrong_read_and_passes_its_fix(run):
    status, _, cases = run("pytest", "examples/test_embed.py", "-k", "small or last_row_starts")
    assert status == 1
    assert [case["id"] for case in failures(cases)] == [
        "embed[float16-table_last_row_starts_past_uint32]"
    ]
    assert largest_pass([case for case in cases if case["op"] == "embed_fixed"]) > 2**32


@pytest.mark.parametrize(("index", "expected"), [("unsigned", 1), ("int64_t", 0)])
def test_a_bare_kernel_takes_a_grid_and_a_block(run, index, expected):
    options = ["-D", f"INDEX={index}", "--where", "n=2**32+999", "--mode", "probe"]
    status, _, cases = run("index64", "check", *TWICE, *options)
    assert status == expected
    assert cases[-1]["grids"] == [[2**24 + 4, 1, 1]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            SCALE.replace(", 0.5", ""),
            "takes 5 arguments, not 4: a is missing\n  void scale(const float*",
        ),
        (SCALE.replace("cols, 0.5", "cols + 1, 0.5"), "makes no sense"),
    ],
)
def test_a_wrong_call_is_one_message_and_no_verdict(run, call, message):
    status, output, cases = run("index64", "check", "examples/scale.cu", "--call", call)
    assert status == 2
    assert all(case["outcome"] == "error" for case in cases)
    assert output.count(message.partition("\n")[0]) == 1
    assert message in output


def test_finding_nothing_to_run_is_not_a_pass(run):
    arguments = ["tests/sources/bare.cu", "--call", "idle(out(float32[n]), n)", "-D", "INDEX=int"]
    status, output, _ = run("index64", "check", *arguments, "--mode", "probe")
    assert status == 2
    assert "launches no kernel" in output


def test_a_grid_that_outgrows_its_limit_is_not_blamed_on_an_idle_narrowing(run, tmp_path):
    (source := tmp_path / "tall.cu").write_text(
        """#include <cstdint>
        __global__ void fill(float* x, unsigned step) { x[blockIdx.x * step + blockIdx.y] = 0; }
        void tall(float* x, int64_t n) {
          const unsigned step = n * 100000;
          fill<<<dim3(1, n), 1>>>(x, step);
        }"""
    )
    call = ["--call", "tall(out(float32[n]), n)", "--where=n=2**24"]
    failure, _ = failures(run("index64", "check", source, *call)[2])
    assert failure["cause"] == "invalid_launch"
    assert failure["location"].endswith("tall.cu:5")
