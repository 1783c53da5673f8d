"""One runner meets crashes, faults and tight memory in turn, and goes on after each."""

import os
import re
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest
import runner_operators as planted
import torch

from index64 import Input, Kernel, Size, axis_sizes, indices
from index64.describe.modules import ModuleSource
from index64.engine import isolation
from index64.engine.runner import Runner
from index64.engine.selection import HOST_VERIFY_LIMIT, select_cases
from index64.fixtures.devices import Device, resolve_devices
from index64.model.cases import Case
from index64.model.errors import Index64Error
from index64.model.origin import Origin
from index64.model.settings import Settings
from index64.model.units import format_size

MIB = planted.MIB


def case_of(name):
    origin = Origin(ModuleSource(planted.__name__, planted.__file__), name)
    return Case(origin, 0, origin.operator.dtypes[0])


def runner_with(*names, **settings):
    return closing(Runner(Settings(**settings), [*map(Device, names or ["host"])], "test_runner"))


@pytest.fixture(scope="module")
def runner():
    # Longer than any wait that the system can count.
    with runner_with(timeout=1e18) as runner:
        yield runner


@pytest.mark.parametrize(
    ("name", "outcome", "cause", "words"),
    [
        ("exits", "failed", "exception", "SystemExit"),
        ("declines", "refused", "declined", "too long"),
        ("golden_raises", "error", "harness", r"ZeroDivisionError.*runner_operators.py:\d+"),
        ("golden_crashes", "error", "harness", "outside the launch.*signal 11"),
        ("golden_misshapen", "error", "harness", r"shape \(2,\) for a box of \(1001,\)"),
        ("script_raises", "failed", "wrong_value", r"out\[5\], is 252(?s:.*)ZeroDivisionError"),
        ("writes_input", "failed", "crash", "signal 11"),
        ("overruns", "failed", "out_of_bounds", "past the end of out, at element 0"),
        ("writes_poison", "passed", None, "^$"),
        ("leaves_poison", "failed", "unwritten", r"^1 element of out never written.*out\[1000\]"),
    ],
)
def test_each_fault_is_named_and_ends_one_case(runner, name, outcome, cause, words):
    result = runner.run(case_of(name))
    assert (result.outcome, result.cause) == (outcome, cause)
    assert re.search(words, result.reason or "")
    assert runner.run(case_of("sound")).outcome == "passed"


def test_an_out_of_memory_kill_is_not_blamed_on_the_kernel(runner, monkeypatch):
    monkeypatch.setattr(isolation, "oom_kills", iter(range(100)).__next__)
    result = runner.run(case_of("killed"))
    assert (result.outcome, result.cause) == ("error", "out_of_memory")


def test_auto_runs_in_full_what_fits(runner):
    result = runner.run(case_of("wide"))
    assert (result.outcome, result.mode, result.shards) == ("passed", "full", 1)
    assert result.tensor_bytes == 2 * planted.WIDE
    assert 0.9 * result.tensor_bytes < result.peak_bytes < result.tensor_bytes + 256 * MIB


def test_shards_spread_over_devices_and_their_wrong_values_add_up():
    with runner_with("host:0", "host:1", memory=184 * MIB) as runner:
        sound, spoiled, whole = map(
            runner.run, map(case_of, ["wide", "wide_spoiled", "wide_whole"])
        )
    assert (sound.outcome, sound.mode, sound.device) == ("passed", "sharded", "cpu:0,cpu:1")
    assert sound.shards > 2
    assert sound.peak_bytes <= 184 * MIB
    assert (spoiled.outcome, spoiled.mode) == ("failed", "sharded")
    assert spoiled.reason.startswith("3 elements of out wrong; the first, out[5], is 252")
    assert (whole.outcome, whole.cause, whole.mode) == ("skipped", "memory", "full")
    assert whole.reason == f"needs {format_size(2 * planted.WIDE + 128 * MIB)}, and 184 MiB is free"


@pytest.mark.parametrize("tier", ["quick", "nightly"])
def test_the_host_verifies_no_size_past_its_limit(tier):
    sizes = axis_sizes("", lambda n: {"n": n}, quick=["past_int32"])
    operator = planted.copier("any", Kernel("any.cu", "any"), sizes=sizes)
    cases = list(
        select_cases(
            SimpleNamespace(operator=operator, source=ModuleSource),
            Settings(tier=tier),
            Device("host"),
        )
    )
    verified = [case for case in cases if not case.probed]
    assert len(cases) == len(sizes)
    if tier == "quick":
        assert [case.size.name for case in verified] == ["past_int32"]
    else:
        assert verified == [case for case in cases if case.max_offset <= HOST_VERIFY_LIMIT]


@pytest.mark.parametrize(
    ("describe", "words"),
    [
        (lambda op: replace(op, kernel="scale.cu"), "must be a Kernel"),
        (lambda op: replace(op, sizes=[[Size("a", {})]]), "sizes must be a flat list"),
        (lambda op: replace(op, sizes=[Size("a", {})] * 2), "more than one size"),
        (lambda op: replace(op, dtypes=torch.float32), "dtypes must be a flat list"),
        (lambda op: replace(op, modes=["quick"]), "no mode is called"),
        (lambda op: replace(op, atol=-1), "0 or more"),
        (lambda op: Input(torch.uint8, 5), r"such as \(5,\)"),
        (lambda op: Input(torch.uint8, (5,), offset=-1), "offset"),
        (lambda op: Input(torch.uint8, (5,), values=[1, 2]), "must be a range"),
        (lambda op: Input(torch.uint8, (5,), strides=(1, 1)), "do not suit"),
        (lambda op: indices(torch.int32, (5,), 2**31 + 1), "cannot hold"),
        (lambda op: indices(torch.float32, (5,), 9), "cannot hold"),
    ],
)
def test_a_wrong_description_is_named(describe, words):
    operator = planted.copier("any")
    with pytest.raises(Index64Error, match=words):
        describe(operator)


@pytest.fixture
def gpu_without_nvcc(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "a GPU")


def test_a_gpu_with_no_toolkit_serves_python_callables_only(gpu_without_nvcc):
    assert resolve_devices(["auto"]) == ([Device("cuda:0")], None)
    notice = "there is a GPU, but this run uses the host: no nvcc"
    assert resolve_devices(["auto"], lambda: "no nvcc") == ([Device("host")], notice)


def test_a_worker_is_replaced_once_it_keeps_much_memory(monkeypatch):
    monkeypatch.setattr(isolation, "_MOST_GROWTH", 64 * MIB)
    pids = []
    with closing(isolation.Worker()) as worker:
        for kept in (0, MIB, 128 * MIB):
            worker.call(exec, f"import sys; sys.kept = b'x' * {kept}")
            worker.close_if_grown()
            pids.append(worker.call(os.getpid))
    assert pids[0] == pids[1] != pids[2]
