"""What only a GPU reaches, against stand-ins for torch's and Triton's side of it."""

import os
import time
from types import SimpleNamespace

import pytest
import torch
from triton.runtime import Autotuner

from index64 import Operator, Refused, Size
from index64.backends import target_for
from index64.backends.python import requirement, triton_clock
from index64.backends.python.called import Called
from index64.backends.target import Invocation
from index64.engine import outcomes
from index64.engine.isolation import Worker, warming
from index64.engine.phases import launching
from index64.memory import buffers
from index64.model import activity
from index64.model.errors import ToolchainError
from index64.model.verdict import Ending

GPU = torch.device("cuda", 0)


@pytest.mark.parametrize("strides", [(2**18, 1), (1, 2**16), (0, 2)])
def test_a_backward_pass_gets_the_strides_that_were_asked_for(strides):
    seen, x = [], torch.zeros(2**20).as_strided((4, 8), strides)

    def double(given):
        seen.append((given.stride(), given.data_ptr() == x.data_ptr()))
        return 2 * given

    _, gradient = Called(double, backward=True)(Invocation([x], {}, {}, 2**30))
    assert seen == [(strides, False)]
    assert torch.equal(gradient, torch.full((4, 8), 4.0))


@pytest.mark.parametrize(("is_dead", "outcome"), [(False, "refused"), (True, "failed")])
def test_an_error_that_leaves_the_context_dead_is_a_failure(monkeypatch, is_dead, outcome):
    def synchronize(device):
        if is_dead:
            raise RuntimeError("the device is lost")

    def decline(*_):
        raise Refused("a library did not like it")

    monkeypatch.setattr(torch.cuda, "synchronize", synchronize)
    case = SimpleNamespace(operator=SimpleNamespace(launch=decline), params=None)
    verdict = outcomes.launch(case, None, None, GPU).verdict
    assert (verdict.outcome, verdict.ending is Ending.FATAL) == (outcome, is_dead)


def test_a_triton_that_the_host_cannot_run_stops_only_the_host(monkeypatch):
    monkeypatch.setattr(requirement.metadata, "version", lambda name: "9.0.0")
    kernel, sizes = Called(abs, backward=False), [Size("small", {})]
    operator = Operator("f", kernel=kernel, tensors=dict, launch=abs, golden=None, sizes=sizes)
    host = target_for(operator, "cpu")
    assert (host.cpu_name, host.traceable, list(host.files())) == ("host", False, [])
    assert target_for(operator, GPU).missing_tool() is None
    with pytest.raises(ToolchainError, match=r"Triton 9\.0\.0 cannot run on the host"):
        host.load(torch.float32)


def sleep_in_a_launch(announced):
    with launching(), activity.doing("compiling" * announced):
        time.sleep(0.5 if announced else 60)
    return "ended"


def test_announced_work_does_not_count_against_the_timeout():
    worker = Worker()
    try:
        assert worker.call(sleep_in_a_launch, True, timeout=0.25) == "ended"
        assert worker.call(sleep_in_a_launch, False, timeout=0.25).cause == "timeout"
    finally:
        worker.close()


def test_tuning_is_announced_but_for_one_run_of_each_configuration(monkeypatch):
    told = []
    monkeypatch.setattr(activity, "listeners", [told.append])
    monkeypatch.setattr(torch.accelerator, "synchronize", lambda: None)
    triton_clock.leave_out_of_timeouts()
    tuner = Autotuner.__new__(Autotuner)
    vars(tuner).update(
        nargs={},
        base_fn=abs,
        fn=SimpleNamespace(run=lambda **_: told.append("run")),
        pre_hook=lambda *_: None,
        post_hook=lambda *_, **__: None,
        do_bench=lambda call, quantiles: call(),
    )
    tuner._bench(config=SimpleNamespace(kwargs={}, all_kwargs=dict, pre_hook=None))
    assert told == ["run", "tuning", "run", ""]


def note(what):
    os.environ["NOTES"] = f"{os.environ.get('NOTES', '')}{what} "
    return os.environ["NOTES"].split()


class SecondGpu:
    is_current_by_default = False

    def make_current(self):
        note("device")


def test_a_worker_chooses_its_gpu_before_it_imports_anything():
    worker = Worker(device=SecondGpu())
    try:
        with warming(note, "import"):
            assert worker.call(note, "import") == ["device", "import"]
    finally:
        worker.close()


def test_rocm_gets_plain_tensors(monkeypatch):
    monkeypatch.setattr(torch.version, "hip", "7.0")
    monkeypatch.setattr(buffers, "PlainRange", lambda nbytes, device: "plain")
    assert buffers._address_range(8, GPU) == "plain"
