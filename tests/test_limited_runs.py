"""--budget, -x, --resume and --lf, and what a run leaves behind."""

import json
import os
import signal
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from user_project import is_alive, wait_until

EXAMPLES = Path(__file__).parent.parent / "examples"
OPERATOR = """
import pathlib, time
import torch
from index64 import Input, Operator, Output, Size

def launch(kernel, t, p):
    with open("launches", "a") as log:
        log.write(f"{p.n} ")
    if p.n == 3 and pathlib.Path("slow").exists():
        time.sleep(200)
    t.y.copy_(t.x + (p.n == 2))

copy = Operator(
    "copy",
    kernel=lambda: None,
    tensors=lambda p: {"x": Input(torch.int32, [p.n]), "y": Output(torch.int32, [p.n])},
    launch=launch,
    golden=lambda t, p, box: t.x[box],
    sizes=[Size(f"n{n}", {"n": n}) for n in (1, 2, 3, 4)],
    dtypes=[torch.int32],
)
"""
FILL = """
#include "index.h"
__global__ void fill_kernel(unsigned char* out, long n) {
  const Index i = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < n) out[i] = 1;
}
void fill(unsigned char* out, long n) { fill_kernel<<<(n + 1023) / 1024, 1024>>>(out, n); }
"""


@pytest.fixture
def copying(project):
    project.write("test_copy.py", OPERATOR)
    return project


def launched(project):
    log = project.folder / "launches"
    sizes = set(log.read_text().split())
    log.unlink()
    return sizes


def outcomes(done):
    return [case["cause"] or case["outcome"] for case in done.report["cases"]]


def test_a_budget_cuts_a_launch_short_and_resume_runs_only_the_rest(copying):
    copying.write("slow", "")
    done = copying.pytest("--index64-budget=6")
    # On a slow machine the first two may be left over as well.
    left = {str(n) for n, outcome in enumerate(outcomes(done), 1) if outcome == "budget"}
    assert left >= {"3", "4"}, done.output
    assert "not settled" in (done.folder / "summary.md").read_text()
    copying.write("launches", "")
    (copying.folder / "slow").unlink()
    done = copying.pytest("--index64-resume", "-n1")
    assert (done.status, outcomes(done)) == (1, ["passed", "wrong_value", "passed", "passed"])
    assert launched(copying) == left


@pytest.mark.parametrize("edited", ["header", "call", None])
def test_resume_keeps_no_pass_of_code_that_has_changed(project, edited):
    project.write("index.h", "using Index = long;")
    project.write("fill.cu", FILL)
    words = ["index64", "check", "fill.cu", "--device=host", "-k", "small or past_uint32"]
    call = "--call=fill(out(uint8[n]), n)"
    assert project.run(*words, call).status == 0
    leave_unfinished(project)
    if edited == "header":
        project.write("index.h", "using Index = unsigned;")
    done = project.run(*words, call + " " * (edited == "call"), "--resume")
    [notice] = [each for each in done.report["run"]["notices"] if "--resume" in each]
    cause = {"header": "index.h has changed", "call": "the command has changed", None: "came from"}
    assert cause[edited] in notice
    assert done.status == (edited == "header")


def test_resume_notices_an_edit_to_an_imported_module(project):
    project.write("spoilt.py", "SIZE = 0")
    text = OPERATOR.replace("p.n == 2", "p.n == spoilt.SIZE")
    project.write("test_copy.py", f"import spoilt\n{text}")
    assert project.pytest().status == 0
    leave_unfinished(project)
    project.write("spoilt.py", "SIZE = 0 + 1")
    done = project.pytest("--index64-resume")
    assert outcomes(done) == ["wrong_value", "passed", "passed", "passed"]


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_resume_notices_an_edit_to_a_module_that_only_a_launch_imports(project, workers):
    project.write("spoilt.py", "SIZE = 0")
    text = OPERATOR.replace("    t.y.copy_", "    import spoilt\n    t.y.copy_")
    project.write("test_copy.py", text.replace("p.n == 2", "p.n == spoilt.SIZE"))
    assert project.pytest(workers).status == 0
    leave_unfinished(project)
    launched(project)
    # This run launches nothing, so it knows of the module only from the one before.
    assert project.pytest("--index64-resume").status == 0
    assert not (project.folder / "launches").exists()
    leave_unfinished(project)
    project.write("spoilt.py", "SIZE = 0 + 1")
    done = project.pytest("--index64-resume", workers)
    assert outcomes(done) == ["wrong_value", "passed", "passed", "passed"]


def test_the_code_of_a_run_includes_packages_that_share_a_name(project):
    files = {
        "__init__.py": "",
        "helper.py": "K = 1",
        "ops.py": "from .helper import K\ndef f(x): return x + K",
    }
    for home in "abc":
        (project.folder / home / "pkg").mkdir(parents=True)
        for name, text in files.items():
            project.write(f"{home}/pkg/{name}", text)
    entry = '[[check]]\nname = "{0}"\nfiles = ["{0}/pkg/ops.py"]\ncall = "f(float32[n])"\n'
    project.write("index64.toml", "".join(map(entry.format, "abc")))
    code = project.run("index64", "check").report["run"]["code"]
    assert {f"{home}/pkg/{name}" for home in "abc" for name in files} <= code.keys()


def leave_unfinished(project):
    file = project.folder / "index64-report" / "report.json"
    report = json.loads(file.read_text())
    report["run"]["complete"] = False
    file.write_text(json.dumps(report))


def test_a_kernel_that_has_spent_its_own_budget_gets_no_pass(project):
    call = "scale(float32[rows, 4096], out(float32[rows, 4096]), rows, 4096, 0.5)"
    words = [EXAMPLES / "scale_fixed.cu", "--call", call, "--budget-each=1e-9"]
    done = project.run("index64", "check", *words)
    assert (done.status, set(outcomes(done))) == (2, {"budget"}), done.output


def test_last_failed_runs_only_the_failed_cases(copying):
    copying.environment["PYTEST_ADDOPTS"] = "-p index64.plugin"
    copying.pytest()
    launched(copying)
    done = copying.pytest("--lf")
    assert launched(copying) == {"2"}
    assert done.report["run"]["complete"]
    assert not (copying.folder / ".benchmarks").exists()


def test_x_stops_at_the_first_fault(project):
    call = "scale(float32[rows, 4096], out(float32[rows, 4096]), rows, 4096, 0.5)"
    done = project.run("index64", "check", EXAMPLES / "scale.cu", "--call", call, "-x")
    assert done.status == 1
    assert [case["outcome"] for case in done.report["cases"]].count("failed") == 1
    assert not done.report["run"]["complete"]


def test_a_killed_mutation_keeps_its_results(project):
    words = ["index64", "mutate", EXAMPLES / "test_embed.py", "--mode=probe", "--device=host"]
    journal = project.folder / "index64-report" / "journal.jsonl"
    with project.start(*words) as process:
        wait_until(lambda: journal.exists() and '{"mutant"' in journal.read_text())
        os.killpg(process.pid, signal.SIGKILL)
    [first, *_] = [line for line in journal.read_text().splitlines() if '{"mutant"' in line]
    journal.write_text(journal.read_text().replace(first, first.replace('"op": "', '"op": "kept ')))
    done = project.run(*words, "--resume")
    assert done.report["run"]["complete"]
    assert [each["op"].startswith("kept") for each in done.report["mutants"]].count(True) == 1


def test_no_compiler_outlives_a_killed_run(project):
    # A header that never ends holds the compiler for as long as the test needs.
    os.mkfifo(pipe := project.folder / "endless")
    project.write("slow.cu", f'#define ENDLESS "{pipe}"\n#include ENDLESS\nvoid f(float* x) {{}}')

    words = ["index64", "check", "slow.cu", "--call=f(float32[n])", "--device=host"]
    with project.start(*words) as process, pipe.open("w"):
        family = psutil.Process(process.pid).children(recursive=True)
        # The compiler cannot end before the kill, though another of the family may.
        assert "zig" in map(name_of, family)
        process.kill()
        wait_until(lambda: not any(map(is_alive, family)))


def name_of(process):
    with suppress(psutil.NoSuchProcess):
        return process.name()


def test_resume_keeps_no_pass_of_a_part_that_ran_older_code(project):
    words = ["index64", "check", "scale.cu", "--device=host", "-k", "small or past_uint32"]
    words.append("--call=scale(float32[rows, 4096], out(float32[rows, 4096]), rows, 4096, 0.5)")
    for part, example in enumerate(["scale_fixed.cu", "scale.cu"], 1):
        project.write("scale.cu", (EXAMPLES / example).read_text())
        project.run(*words, f"--split={part}/3", f"--report={part}")
    project.run("index64", "merge", "1", "2", "--report=index64-report")
    notices = project.run(*words, "--resume").report["run"]["notices"]
    assert "--resume kept no result, since scale.cu has changed." in notices
