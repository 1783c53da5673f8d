"""Bad input to the command line, and `mutate` and `bench` on a user's file."""

import os
import sys

import pytest
import torch

from index64.cli import main


@pytest.fixture
def index64(monkeypatch, capsys, tmp_path):
    """Runs the command in this process, and gives its status and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def index64(*words):
        monkeypatch.setattr(sys, "argv", ["index64", *words])
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code, "".join(capsys.readouterr())

    return index64


def assert_one_line(ended, words):
    status, output = ended
    assert status == 2
    assert len(output.strip().splitlines()) == 1, output
    assert words in output


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("run repeat_arrange", "Did you mean repeat_arange?"),
        ("list nothing", "no operator is called 'nothing'"),
        ("run --memory lots", "'lots'"),
        ("run --device tpu", "no device is called 'tpu'"),
        ("run --device cuda:999", "cuda:999 cannot be used"),
        ("run --device auto --device host", "cannot be given with other devices"),
        ("run --split 3/2", "--split takes I/N"),
        ("run --timeout nan", "--timeout takes"),
        ("run -n many", "-n takes"),
        ("run -k (small -n 2", "-k takes"),
        ("run --tier weekly", "'weekly'"),
        ("run --known absent.toml", "absent.toml"),
        (f"run -n 2 --report {os.devnull}/report", "cannot write the report to"),
        ("bench -n 2", "benchmarks need a serial run"),
        ("mutate absent.py", "there is no file absent.py"),
        ("frobnicate", "frobnicate"),
    ],
)
def test_bad_input_gets_one_line(index64, tmp_path, command, words):
    assert_one_line(index64(*command.split()), words)
    assert not any(tmp_path.iterdir())


def test_a_missing_compiler_gets_one_line(index64, monkeypatch, project):
    monkeypatch.delenv("INDEX64_CXX", raising=False)
    monkeypatch.setenv("PATH", "")
    assert_one_line(index64("run", "--device", "host"), "install g++ or clang")
    project.environment["INDEX64_CXX"] = "no-such-compiler"
    done = project.run("index64", "bench", "repeat_arange", "--device", "host")
    assert_one_line((done.status, done.output), "INDEX64_CXX is 'no-such-compiler'")


def test_a_file_that_does_not_import_shows_only_its_error(project):
    project.write("broken.py", "def f(:")
    done = project.run("index64", "mutate", "broken.py")
    assert done.status == 2
    assert done.output.startswith("index64: cannot import broken.py:")
    assert "SyntaxError" in done.output
    assert "importlib" not in done.output


def test_a_gpu_that_does_not_start_is_explained(index64, monkeypatch):
    def too_old(device):
        raise RuntimeError("The driver is too old.\nUpdate it.")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_name", too_old)
    assert_one_line(
        index64("run", "--device", "cuda"), "cuda cannot be used: The driver is too old"
    )


def test_checking_nothing_is_no_pass_unless_other_parts_have_the_cases(project):
    done = project.run("index64", "run", "-k", "no_such_case")
    assert_one_line((done.status, done.output), "nothing was checked")
    done = project.run("index64", "run", "repeat_arange", "--split", "9999/9999")
    assert (done.status, done.cases) == (0, {})
    assert "Part 9999/9999 is empty" in done.output


KERNEL = """
#include <cstdint>
__global__ void gather(const uint8_t* x, uint8_t* out, int stride) {
  const int64_t row = blockIdx.x;
  out[blockIdx.x] = x[row * stride];
}
void launch(const uint8_t* x, uint8_t* out, int stride) {
  static_assert(sizeof(size_t) == 8, "pointers are wide");
  const long rows = 3;
  gather<<<rows, 1>>>(x, out, stride);
}
"""
GATHER = """
import torch
from index64 import Input, Kernel, Operator, Output, Size

gather = Operator(
    "gather",
    kernel=Kernel("gather.cu", "launch"),
    dtypes=[torch.uint8],
    tensors=lambda p: {
        "x": Input(p.dtype, (3,), strides=(p.stride,)),
        "out": Output(p.dtype, (3,)),
    },
    launch=lambda launch, t, p: launch(t.x, t.out, p.stride),
    golden=lambda t, p, box: t.x[box],
    sizes=[Size("small", {"stride": 5}), Size("far", {"stride": 2**30 + 9}, tier="nightly")],
)

def test_of_another_kind():
    raise AssertionError
"""


def test_mutants_are_caught_survive_or_are_excused(project):
    project.write("gather.cu", KERNEL)
    project.write("test_gather.py", GATHER)
    done = project.pytest("--index64-mutate", "--index64-mode=probe", "-k", "not unsigned")
    statuses = {mutant["location"]: mutant["status"] for mutant in done.report["mutants"]}
    assert statuses == {
        "gather.cu:4": "caught",
        "gather.cu:8": "invalid",
        "gather.cu:9": "survived",
    }
    assert done.status == 1
    assert "SURVIVED gather.cu:9" in done.output

    project.write("harmless.toml", '["gather.cu"]\n"const @ rows = 3;" = "It is 3."')
    done = project.run("index64", "mutate", "test_gather.py", "--device=host", "-k", "9:9-int")
    assert done.status == 0, done.output
    assert [(m["status"], m["reason"]) for m in done.report["mutants"]] == [
        ("harmless", "It is 3.")
    ]


def test_a_survivor_names_the_sizes_that_it_never_met(project):
    project.write("gather.cu", KERNEL)
    project.write("test_gather.py", GATHER.replace("    dtypes=", '    modes=["full"], dtypes='))
    words = ["index64", "mutate", "test_gather.py", "--device=host", "-k", "4:9-int"]
    done = project.run(*words, "--memory=1GiB")
    [mutant] = done.report["mutants"]
    assert (done.status, mutant["status"]) == (1, "survived")
    assert mutant["reason"].endswith("did not get one: gather[uint8-far]")
    assert mutant["reason"] in done.output


def test_bench_times_a_reference_kernel_and_its_plain_version(project):
    done = project.run("index64", "bench", "repeat_arange", "--device=host", "-k", "brief")
    timed = {(row["op"], row["variant"]) for row in done.report["benchmarks"] if row["seconds"] > 0}
    assert timed >= {
        (name, variant)
        for name in ("repeat_arange", "repeat_arange_plain")
        for variant in ("auto", "baseline", "copy")
    }
    assert done.status == 0


def test_bench_times_what_is_right_and_fails_on_what_is_wrong(project):
    operators = "[copier('good'), copier('bad', spoil)]"
    project.write("mine.py", f"from runner_operators import copier, spoil\nALL = {operators}")
    done = project.run("index64", "bench", "mine.py", "--device=host")
    timed = {(row["op"], row["variant"]): row for row in done.report["benchmarks"]}
    assert set(timed) == {("good", "auto"), ("good", "copy"), ("bad", "copy")}
    assert timed["good", "auto"]["seconds"] > 0
    assert timed["good", "auto"]["bytes_moved"] == 2 * 2 * 1001
    page = (done.folder / "index.html").read_text()
    assert "GB/s" in page
    assert "good" in page
    assert not (project.folder / ".benchmarks").exists()
    assert done.status == 1
    assert "auto is not timed: 1 element of out wrong" in done.output

    done = project.run("index64", "bench", "mine.py", "good", "goood", "--device=host")
    assert_one_line((done.status, done.output), "no operator is called 'goood'")
    done = project.pytest("--index64-bench", "-n", "2")
    assert "benchmarks need a serial run" in done.output
