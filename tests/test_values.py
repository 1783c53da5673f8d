"""With no golden, a kernel at a small size is its own. Untraced, that is all there is on a GPU."""

from dataclasses import dataclass

import pytest
import torch
from faults import blind, causes
from faults.common import cases, open_runner

from index64 import Input
from index64.memory import patterns


@pytest.fixture(scope="module")
def runner():
    with open_runner(memory=2**31) as runner:
        yield runner


@pytest.mark.parametrize(
    ("name", "size", "words"),
    [
        ("rounded", "past_float32", "as when a float holds an index"),
        ("hidden_read", "past_uint32", "read its input 2^32 elements earlier"),
        ("counted", "uint32_max_plus_1", "is 0 and should be 4294967296"),
    ],
)
def test_values_alone_catch_it_and_pass_its_twin(runner, name, size, words):
    faulty, twin = (
        runner.attempt(cases(causes, f"{each}_untraced", probed=True)[size]).verdict
        for each in (name, f"{name}_fixed")
    )
    assert (faulty.outcome, faulty.cause, faulty.values.against) == (
        "failed",
        "wrong_value",
        "self",
    )
    assert words in faulty.reason
    assert (twin.outcome, twin.values.against) == ("passed", "self")


@pytest.mark.parametrize("tracing", ["", "_untraced"])
@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("by_groups", None),
        ("by_size", None),
        ("unrepeatable", "not repeatable"),
        ("dropout", "not its result for that slice"),
        ("arange", "not its result for that slice"),
        ("causal", "not its result for that slice"),
        ("rotary", "depends on position"),
    ],
)
def test_a_kernel_that_obeys_no_law_raises_no_alarm_and_says_why(runner, name, why, tracing):
    result = runner.run(cases(causes, name + tracing, probed=True)["past_float32"])
    assert (result.outcome, result.values) == ("passed", "none" if why else "self"), result.reason
    assert why in result.values_reason if why else result.values_reason is None


def test_floats_added_by_atomics_raise_no_alarm(runner):
    result = runner.run(cases(causes, "float_atomics_untraced")["past_float32"])
    assert (result.outcome, result.values) == ("passed", "self")


@pytest.mark.parametrize("wraps", range(1, 12))
def test_no_wrap_inside_a_tensor_reads_equal_values(wraps):
    period = patterns.period_of(Input(torch.uint8, (wraps * 2**31 + 4099,)))
    assert all(count * 2**31 % period for count in range(1, wraps + 1))


def test_contents_may_be_a_frozen_dataclass_that_holds_a_list():
    @dataclass(frozen=True)
    class Cycle:
        values: list

        def __call__(self, position):
            return torch.tensor(self.values)[position % len(self.values)]

    for values in ([1, 2, 3], [4, 5, 6]):
        spec = Input(torch.int32, (2**22,), values=Cycle(values), period=3)
        assert patterns.one_period(spec, 0).tolist() == values


def test_a_law_that_holds_only_at_whole_ratios_raises_no_alarm_at_others(runner):
    sizes = cases(blind, "upsample_nearest_exact3d_backward", probed=True)
    results = [runner.run(case) for name, case in sizes.items() if "input_width" in name]
    assert {each.outcome for each in results} == {"passed"}
    assert {each.values for each in results} == {"self", "none"}
