"""The gate as a maintainer meets it: check, accept, edit, and check again."""

import json
import resource
import subprocess
import sys

import pytest

CUDA = """
__global__ void copy_kernel(const float* x, float* y, int cols) {
  const int row = blockIdx.x, c = threadIdx.x;
  const float value = x[row * cols + c];
  y[(long)row * cols + c] = value;
}
void copy(const float* x, float* y, int rows) { copy_kernel<<<rows, 256>>>(x, y, 256); }

__global__ void fill_kernel(float* y, long n) {
  const long at = blockIdx.x * 256L + threadIdx.x;
  if (at < n) y[at] = 1;
}
void outer(const float*, long n) {
  float* y;
  cudaMalloc(&y, n * n * sizeof(float));
  fill_kernel<<<(n * n + 255) / 256, 256>>>(y, n * n);
}
"""
TRITON = """
import torch, triton, triton.language as tl

@triton.jit
def copy_kernel(x, y, x_step, y_step):
    row, c = tl.program_id(0), tl.arange(0, 256)
    value = tl.load(x + row * x_step + c)
    tl.store(y + row.to(tl.int64) * y_step + c, value)

def copy(x, y, rows):
    copy_kernel[(rows,)](x, y, x.stride(0), y.stride(0))

@triton.jit
def head_kernel(x, y):
    c = tl.arange(0, 256)
    tl.store(y + c, tl.load(x + c))

def head(x):
    y = torch.zeros_like(x)
    head_kernel[(1,)](x, y)
"""
COPY = "copy(float32[rows, 256], out(float32[rows, 256]), rows)"
FEW = "-k", "small or total_past_int32"


def entry(file, call):
    return f'[[check]]\nfiles = ["{file}"]\ncall = "{call}"\n'


@pytest.mark.parametrize(
    ("file", "text", "widening", "comment"),
    [
        pytest.param("k.cu", CUDA, "(long)", "//", id="cuda"),
        pytest.param("k.py", TRITON, ".to(tl.int64)", "#", id="triton"),
    ],
)
def test_an_accepted_fault_outlives_edits_and_hides_no_new_one(
    project, file, text, widening, comment
):
    def check():
        return project.run("index64", "check", "--device=host", *FEW)

    project.write("index64.toml", entry(file, COPY))
    project.write(file, text)
    assert check().status == 1
    accepted = project.run("index64", "accept", "--reason", "It is old.")
    assert (accepted.status, "1 fault and 0 gaps" in accepted.output) == (0, True), accepted.output

    project.write(file, f"{comment} One more line.\n{text}")
    assert check().status == project.pytest("index64.toml", *FEW).status == 0

    project.write(file, text.replace(widening, ""))
    done = check()
    assert (done.status, done.output.count("FAILED")) == (1, 1), done.output
    line = next(n for n, each in enumerate(text.split("\n"), 1) if widening in each)
    assert f"  {file}:{line}: " in done.output
    assert f"{file}:{line - 1}" not in done.output


def test_a_kernel_that_ignores_the_size_is_not_passed(project):
    project.write("k.py", TRITON)
    project.write("index64.toml", entry("k.py", "head(float32[n])"))
    few = "-k", "small or n_past_uint32"
    done = project.run("index64", "check", "--device=host", *few)
    assert (done.status, "head    partial" in done.output) == (2, True), done.output
    assert {each["reached"] for each in done.cases.values()} == {255}
    assert project.run("index64", "merge", "index64-report", "--report=all").status == 2
    assert project.pytest("index64.toml", *few).status == 2
    project.run("index64", "accept")
    assert project.pytest("index64.toml", *few).status == 0


def test_what_the_launcher_allocates_counts_as_reached(project):
    project.write("k.cu", CUDA)
    call = "--call=outer(float32[n], n)", "-k", "small or n_past_uint16"
    done = project.run("index64", "check", "k.cu", *call, "--device=host")
    assert done.status == 0, done.output
    assert done.cases["outer[float32-n_past_uint16]"]["reached"] == (2**16 + 3) ** 2 - 1


def test_an_entry_that_the_budget_never_reached_is_no_pass(project):
    project.write("k.py", TRITON)
    project.write("index64.toml", entry("k.py", COPY))
    done = project.run("index64", "check", "--device=host", "--budget=0.01")
    assert (done.status, "Unchecked: copy" in done.output) == (2, True), done.output


def test_a_keyword_opens_only_the_entries_that_it_can_match(project):
    project.write("k.py", TRITON)
    project.write("loud.py", "open('imported', 'w')")
    others = (f'{entry("loud.py", "f(float32[n])")}name = "other{n}"\n' for n in range(1000))
    project.write("index64.toml", "".join(others) + entry("k.py", COPY))
    done = project.run("index64", "check", "--device=host", "-k", "copy and not past")
    assert "copy[float32-small]" in done.cases
    assert not (project.folder / "imported").exists()


@pytest.mark.parametrize("command", [["merge", "part"], ["check", "k.py", "--call=f(int8[n])"]])
def test_a_full_disk_leaves_no_earlier_report(project, command):
    green = {"format": 1, "run": {"complete": True}, "cases": []}
    for name in ("part", "index64-report"):
        (project.folder / name).mkdir()
        project.write(f"{name}/report.json", json.dumps(green))
    project.write("index64-report/junit.xml", '<testsuite name="index64" errors="0"/>')
    done = subprocess.run(
        [sys.executable, "-B", "-m", "index64", *command],
        cwd=project.folder,
        env=project.environment,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)),
    )
    assert (done.returncode, "cannot write" in done.stderr) == (2, True), done.stderr
    assert list((project.folder / "index64-report").iterdir()) == []
