"""Every planted fault passes a small size and is caught at a large one. Every twin passes."""

import re
from typing import NamedTuple

import pytest
import torch
from faults import planted
from faults.common import cases, open_runner, source_at

from index64.backends.cuda.build.library import build
from index64.backends.cuda.targets import build_request
from index64.emulator.build.toolchain import cuda_problem

GIB = 2**30


class Fault(NamedTuple):
    size: str
    cause: str
    # Part of the line that is blamed, and the smallest size that fails.
    line: str
    limit: str


PAST_ROWS = "last_row_starts_past_int32"
FAULTS = {
    "a": Fault(PAST_ROWS, "signed_overflow", "row * cols", "n=46341"),
    "b": Fault("past_uint32", "unwritten", "* blockDim.x", f"n={2**32 + 1}"),
    "c": Fault("int32_max", "signed_overflow", "i += stride", f"n={2**31 - 2**24 + 1}"),
    "d": Fault("int32_max", "invalid_launch", "n + (kTile - 1)", f"n={2**31 - 1023}"),
    "e": Fault("rows_past_grid_y", "invalid_launch", "copy_rows_by_y<<<", "n=65536"),
    "f": Fault("past_uint32", "unwritten", "count = c.n", f"n={2**32}"),
    "g": Fault("words_past_int32_bytes", "signed_overflow", "i * 4", f"n={2**29 + 1}"),
    "h": Fault("span_past_int32", "signed_overflow", "i * stride", f"n=5, cols={2**29}"),
    "i": Fault(PAST_ROWS, "signed_overflow", "] * cols", "rows=46341"),
    "j": Fault("square_past_uint32", "signed_overflow", "pairs = n * n", "n=46341"),
    "k": Fault("past_float32", "wrong_value", "i * scale", f"n={2**24 + 2}"),
    "pad": Fault("past_int32", "out_of_bounds", "Index column =", f"n={2**31 - 4}"),
    "upsample": Fault(PAST_ROWS, "signed_overflow", "plane * 4096", f"n={2**19 + 1}"),
    "contiguous": Fault("rows_past_uint32", "unwritten", "dim3 grid(1, c.n)", f"n={2**32 + 1}"),
    "batch": Fault("past_uint32", "assertion", "batch_size = c.n", f"n={2**32}"),
}
# Only a whole launch settles these.
COUNTERS = {
    "l": ("wrong_value", "is -2147481188 and should be 2147486108"),
    "select": ("unwritten", "2,460 elements of out never written; the first, out[2147483648]"),
}
OFFSETS = {
    "signed": ("past_int32", 31, "vector * 16", "does not fit in int"),
    "unsigned": ("past_uint32", 32, "* blockDim.x", "both write element"),
}
DEVICES = ["host", *(["cuda"] if torch.cuda.is_available() else [])]


@pytest.fixture(scope="module")
def runner():
    with open_runner() as runner:
        yield runner


def assert_caught(runner, name):
    fault, sizes = FAULTS[name], cases(planted, name, probed=True)
    assert runner.run(sizes["small"]).outcome == "passed"
    result = runner.run(sizes[fault.size])
    assert (result.outcome, result.mode, result.cause) == ("failed", "probe", fault.cause)
    assert re.search(rf"Smallest failing size: {fault.limit}\b.*; passes at", result.reason)
    assert fault.line in source_at(result.location)
    assert fault.line in result.reason


def assert_passes_every_probe(runner, name):
    for size, case in cases(planted, name, probed=True).items():
        result = runner.run(case)
        assert (result.outcome, result.mode) == ("passed", "probe"), f"{size}: {result.reason}"


def test_every_planted_fault_has_a_test():
    operators = [*planted.KINDS, *planted.REFERENCES, *planted.OFFSETS]
    names = {operator.name.removesuffix("_fixed") for operator in operators}
    assert names == {*FAULTS, *COUNTERS, *OFFSETS}


@pytest.mark.parametrize("name", FAULTS)
def test_a_probe_catches_the_fault_and_finds_its_limit(runner, name):
    assert_caught(runner, name)


@pytest.mark.parametrize("name", [*FAULTS, *OFFSETS])
def test_the_twin_passes_every_size(runner, name):
    assert_passes_every_probe(runner, f"{name}_fixed")


def test_a_narrowed_batch_leaves_the_values_right_and_shows_in_the_grid(runner):
    result = runner.attempt(cases(planted, "batch", probed=True)["past_uint32"]).verdict
    assert result.measures.grids == ((4099, 1, 1),)
    assert "4,294,971,395 rows got a grid of (4099, 1, 1)" in result.reason


@pytest.mark.parametrize("name", COUNTERS)
def test_a_32_bit_count_takes_a_whole_launch(runner, name):
    faulty, twin = cases(planted, name), cases(planted, f"{name}_fixed")
    for sizes in (faulty, twin):
        assert runner.run(sizes["small"]).outcome == "passed"
        assert runner.sample(sizes["past_int32"]).cause == "not_probed"
    # Not `run`, which would go on to shrink it by whole launches.
    verdict, (cause, text) = runner.attempt(faulty["past_int32"]).verdict, COUNTERS[name]
    assert (verdict.outcome, verdict.cause) == ("failed", cause)
    assert text in verdict.reason
    assert runner.run(twin["past_int32"]).outcome == "passed"


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("mode", "memory"), [("full", None), ("sharded", GIB)])
def test_32_bit_offsets_fail_in_whole_launches_and_a_probe_explains_them(device, mode, memory):
    with open_runner(device, mode=mode, memory=memory) as runner:
        for name, (size, power, line, sign) in OFFSETS.items():
            sizes = cases(planted, name)
            assert runner.run(sizes["small"]).outcome == "passed"
            result = runner.run(sizes[size])
            assert (result.outcome, result.mode, result.cause) == ("failed", mode, "unwritten")
            assert result.device.startswith(device)
            assert (result.shards > 1) == (mode == "sharded")
            assert 0 < result.peak_bytes <= (memory or result.tensor_bytes + GIB)

            first, _, why = result.reason.partition("\nA probe on the host shows why:\n")
            assert first.startswith(
                f"4,099 elements of out never written; the first, out[{2**power}]"
            )
            assert first.endswith(f"(exactly at 2^{power})")
            assert sign in why
            assert f"Smallest failing size: n={2**power + 1}; passes at n={2**power}" in why
            assert line in source_at(result.location)

        # The run goes on.
        twin = runner.run(cases(planted, "signed_fixed")["past_int32"])
        assert (twin.outcome, twin.mode) == ("passed", mode), twin.reason
        assert twin.peak_bytes <= (memory or twin.tensor_bytes + GIB)


def test_the_offset_faults_build_for_a_gpu():
    if problem := cuda_problem():
        pytest.skip(problem)
    assert build(build_request(planted.OFFSETS[0], "cuda")).exists()
