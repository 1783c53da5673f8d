"""Scripts, refusals and the learning of temporaries, on operators made for the purpose."""

import re
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pytest
import torch

from index64 import Refused
from index64.model.errors import Unsupported
from index64.suites.audit import RECORDS, movement, temporaries
from index64.suites.audit.data import PERIOD
from index64.suites.audit.layouts import ONE_ROW
from index64.suites.audit.record import ORDINARY, Record
from index64.suites.audit.refusals import classified
from index64.suites.audit.script import write_script

CPU = torch.device("cpu")


@pytest.fixture
def run_script(capsys):
    def run(script):
        names, threads = {}, torch.get_num_threads()
        try:
            exec(script, names)
        finally:
            torch.set_num_threads(threads)
        line = re.fullmatch(r"(\(.*\)) actual: (\S+) right: (\S+)\n", capsys.readouterr().out)
        return SimpleNamespace(at=line[1], actual=float(line[2]), right=int(line[3]), names=names)

    return run


def flip_with(code, n=ORDINARY):
    return replace(movement.flip(torch.uint8, (1, n)), code=code)


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.name)
def test_a_script_needs_only_torch_and_holds_the_data_of_the_run(record, run_script):
    call = record.call(record.layouts[-1].label, record.dtypes[0], ORDINARY)
    for output, expected in call.outputs.items():
        script = write_script(call, 1, "cpu", output, (0,) * len(expected.shape))
        assert "index64" not in script
        assert len(script.splitlines()) <= 15
        shown = run_script(script)
        assert shown.actual == shown.right
    t = call.allocate(CPU)
    call.run(t, 1)
    for name in call.inputs:
        assert torch.equal(shown.names[name], getattr(t, name))
        assert shown.names[name].stride() == getattr(t, name).stride()


def test_a_script_repeats_its_data_as_the_run_does(run_script):
    call = flip_with("out = x.flip(1)", 2 * PERIOD + 5)
    shown = run_script(write_script(call, 1, "cpu", None, None))
    values = call.inputs["x"].values(torch.arange(2 * PERIOD + 5))
    assert torch.equal(shown.names["x"][0].long(), values)
    assert shown.at == f"(0, {2 * PERIOD + 4})"


@pytest.mark.parametrize("place", [("out", (0, 123)), (None, None)])
def test_a_script_shows_a_wrong_element(place, run_script):
    shown = run_script(
        write_script(flip_with("out = x.flip(1); out[0, 123] = 0"), 1, "cpu", *place)
    )
    assert (shown.at, shown.actual) == ("(0, 123)", 0)
    assert shown.right == shown.names["x"][0, -124] != 0


def test_a_script_names_its_device():
    script = write_script(flip_with("out = x.flip(1)"), 4, "cuda:1", None, None)
    assert '.to("cuda:1", torch.uint8)' in script
    assert "set_num_threads" not in script


@pytest.mark.parametrize(
    "words",
    [
        "input tensor must fit into 32-bit index math",
        "nonzero is not supported for tensors with more than INT_MAX elements",
        "Expected canUse32BitIndexMath(input) to be true, but got false.",
        "Expected h * w <= std::numeric_limits<integer_t>::max() to be true, but got false.",
        "value cannot be converted to type int without overflow",
        "integer out of range",
        "The input is too large",
    ],
)
def test_a_size_limit_is_a_refusal_in_torch_s_words(words):
    with pytest.raises(Refused) as refusal, classified():
        raise RuntimeError(f"{words}\nframe #0: ...")
    assert str(refusal.value) == words


@pytest.mark.parametrize(
    "words",
    [
        "CUDA error: invalid configuration argument",
        "numel <= INT_MAX INTERNAL ASSERT FAILED, please report a bug to PyTorch.",
        "Storage size calculation overflowed with sizes=[-2147483648]",
        "index 2147483648 is out of bounds for dimension 0",
        "DefaultCPUAllocator: can't allocate memory: you tried to allocate 2147483648 bytes.",
        "CUDA out of memory. The request is too large.",
        "Output size -2147483645 is too large",
        "shape mismatch",
    ],
)
def test_other_errors_are_left_as_they_are(words):
    error = RuntimeError(words)
    with pytest.raises(RuntimeError) as raised, classified():
        raise error
    assert raised.value is error


def test_a_missing_dtype_is_unsupported():
    with pytest.raises(Unsupported, match="Float"), classified():
        torch.bitwise_and(torch.ones(2), torch.ones(2))


@pytest.mark.parametrize(
    ("code", "low", "high"),
    [
        ("out = x.clone()", 0, 0.5),
        ("out = x.long().to(x.dtype)", 8, 8.5),
        ("untouched = x.new_empty(3 * x.numel()); out = x.clone()", 3, 3.5),
        ("fixed = x.new_ones(2**22); out = x.clone()", 2**-9, 0.5),
        ("not_from_torch = b'1' * (4 * x.numel()); out = x.clone()", 3.5, 4.5),
    ],
)
def test_temporaries_are_learnt_from_small_runs(code, low, high):
    call_at = partial(flip_with, code)
    assert low <= temporaries.estimate(call_at(2**31), call_at, 1, CPU) / 2**31 <= high


def test_a_launch_sets_the_thread_count_and_puts_it_back():
    def describe(dtype, shape):
        return flip_with("out = torch.tensor(torch.get_num_threads())")

    operator = Record("threads", describe, [ONE_ROW], past_int32=ONE_ROW).operator()
    before, seen = torch.get_num_threads(), set()
    for size in operator.sizes:
        p = SimpleNamespace(dtype=torch.uint8, **size.params)
        seen.add((size.name.endswith("threaded"), int(operator.launch(operator.kernel, p, p))))
        assert torch.get_num_threads() == before
    assert seen == {(False, 1), (True, 4)}
