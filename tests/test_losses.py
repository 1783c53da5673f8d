"""Lost bits are followed through remainders, generators, floats and a launcher's own tensors."""

import math
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from faults.common import open_runner, source_at
from hypothesis import given, settings
from hypothesis import strategies as st

from index64.describe.request import Request
from index64.emulator import formulas
from index64.engine.isolation import Worker
from index64.engine.probed_launch import trace_case
from index64.engine.selection import select_cases
from index64.fixtures.devices import Device
from index64.model.origin import origins_in
from index64.model.settings import Settings
from index64.probe.options import TraceOptions
from index64.scan.trials import Trials

FAULTS = Path(__file__).with_name("faults")
ROWS, WRITTEN, TABLE = "float32[n, 256]", "out(float32[n, 256])", "float32[1000]"
PAST_UINT32 = 2**24 + 1
TOKENS = "float16[n, 1024]"


@pytest.fixture(scope="module")
def runner():
    with open_runner() as runner:
        yield runner


def check(runner, file, call, n):
    [origin] = origins_in(Request(str(FAULTS / file), call, (f"n={n}",)))
    return runner.run([*select_cases(origin, Settings(), Device("host"))][-2])


def assert_twins(faulty, fixed):
    assert faulty.outcome == "failed", faulty.reason
    assert source_at(faulty.location).endswith(" here\n"), faulty.reason
    assert fixed.outcome == "passed", fixed.reason


@pytest.mark.parametrize(
    ("name", "tensors", "n"),
    [
        ("remainder_of", f"{TABLE}, {WRITTEN}", PAST_UINT32),
        ("page_of", f"{TABLE}, {WRITTEN}", PAST_UINT32),
        ("partner_of", f"{ROWS}, {WRITTEN}", PAST_UINT32),
        ("noise", WRITTEN, PAST_UINT32),
        ("share", WRITTEN, 2**23),
        ("early_wrap", f"{ROWS}, {WRITTEN}", 10_000),
    ],
)
def test_a_roundabout_loss_is_a_fault(runner, name, tensors, n):
    calls = (f"{name}<{wide}>({tensors}, n)" for wide in ("false", "true"))
    assert_twins(*(check(runner, "losses.cu", call, n) for call in calls))


@pytest.mark.parametrize(
    ("call", "n"),
    [
        (f"hashed({TABLE}, {WRITTEN}, n)", 2**25 + 3),
        (f"block_scaled({ROWS}, float32[cdiv(n, 128)], {WRITTEN}, n)", 2**22 + 10),
        (f"block_scaled({ROWS}, float32[cdiv(n, 128)], {WRITTEN}, n)", 2**23 + 77),
    ],
)
def test_correct_code_raises_no_alarm(runner, call, n):
    result = check(runner, "losses.cu", call, n)
    assert result.outcome == "passed", result.reason


def test_reading_only_the_start_is_no_failure_and_no_pass(runner):
    result = check(runner, "losses.cu", f"first_rows({ROWS}, out(float32[()]), n)", 2**22)
    assert (result.outcome, result.cause) == ("skipped", "not_probed")
    assert "never read past its start" in result.reason


@pytest.mark.parametrize(
    "call",
    [
        f"repeated({TOKENS}, uniform(int64[n], 0, 3)",
        f"sorted_by_expert({TOKENS}, index(int64[n], 8)",
        f"scattered({TOKENS}, index(int64[n], n, unique=True)",
        f"scattered_by_sort({TOKENS}, index(int64[n], 8)",
        f"counted({TOKENS}, index(int64[n], 8)",
        f"counted_by_scatter({TOKENS}, index(int64[n], 8)",
        f"unsorted({TOKENS}, index(int64[n], 8)",
        f"packed({TOKENS}, lengths(int32[n], 1024)",
        f"summed_offsets({TOKENS}, lengths(int32[n], 1024)",
        f"read_back({TOKENS}",
        f"one_long_loop({TOKENS}",
        f"listed_starts({TOKENS}",
    ],
    ids=lambda call: call.partition("(")[0],
)
def test_a_launcher_that_works_on_its_tensors_is_settled(runner, call):
    pytest.importorskip("triton")
    calls = (f"{call}, {wide})" for wide in (False, True))
    assert_twins(*(check(runner, "launchers.py", each, 2**25 + 5) for each in calls))


@pytest.mark.parametrize(
    "call",
    [f"wrapped_and_undone({TOKENS}, True)", f"first_of_segments({TOKENS}, offsets(int64[9], n))"],
)
def test_a_correct_launcher_raises_no_alarm(runner, call):
    pytest.importorskip("triton")
    result = check(runner, "launchers.py", call, 2**23)
    assert result.outcome == "passed", result.reason


def test_a_long_loop_of_torch_operators_is_cut_short_and_is_no_pass(runner):
    pytest.importorskip("triton")
    result = check(runner, "launchers.py", f"row_by_row({TOKENS})", 2**23)
    assert (result.outcome, "2,048 torch operators" in result.reason) == ("skipped", True)


def test_a_loop_over_chunks_is_sampled_with_its_torch_operators(runner):
    pytest.importorskip("triton")
    calls = (f"by_chunks({TOKENS}, {wide})" for wide in (False, True))
    assert_twins(*(check(runner, "launchers.py", each, 2**22 + 5) for each in calls))


@pytest.mark.parametrize("name", ["by_chunks_with_a_counter", "by_chunks_with_a_list"])
def test_a_loop_that_carries_a_value_along_still_reaches_its_last_chunk(runner, name):
    pytest.importorskip("triton")
    result = check(runner, "launchers.py", f"{name}({TOKENS})", 2**21 + 2**13 + 5)
    assert result.outcome == "failed", result.reason
    assert source_at(result.location).endswith(" here\n"), result.reason


def test_a_tensor_that_no_sampled_block_has_touched_is_unknown_and_raises_no_alarm(runner):
    pytest.importorskip("triton")
    result = check(runner, "launchers.py", f"noted_by_one_block({TOKENS})", 2**23)
    assert result.outcome in ("passed", "skipped"), result.reason


def test_the_unread_end_of_a_tiny_input_leaves_nothing_in_doubt(runner):
    pytest.importorskip("triton")
    result = check(runner, "launchers.py", f"first_of_few({TOKENS}, index(int64[5], n))", 2**22)
    assert result.outcome == "passed", result.reason


def test_a_size_that_triton_would_unroll_for_hours_is_left_at_once_and_is_no_pass(runner):
    pytest.importorskip("triton")
    result = check(runner, "launchers.py", "unrolled(out(uint8[n]))", 2**30)
    assert (result.outcome, "unroll over 2,048" in result.reason) == ("skipped", True)


def test_the_grid_of_a_bare_kernel_is_blamed_on_no_line_of_the_command(runner):
    pytest.importorskip("triton")
    call = "fill_unrolled(out(uint8[64]), 64)"
    [origin] = origins_in(Request(str(FAULTS / "launchers.py"), call, ("n=70000",), grid="1, n"))
    result = runner.run([*select_cases(origin, Settings(), Device("host"))][-2])
    assert (result.cause, result.location) == ("invalid_launch", None), result.reason


def test_old_builds_are_freed_and_made_again(monkeypatch):
    compiler = pytest.importorskip("index64.backends.triton.compiler")
    monkeypatch.setattr(compiler, "_MOST_KEPT_BYTES", 0)
    [origin] = origins_in(Request(str(FAULTS / "launchers.py"), "unrolled(out(uint8[n]))"))
    small = next(select_cases(origin, Settings(), Device("host")))
    last = []
    for n in (128, 192, 192, 256, 320, 128):
        assert trace_case(small.aimed_at({"n": n}), TraceOptions(), False).reached == n - 1
        assert len(compiler._builds) <= 2
        last += compiler.last_probes_builds()
    assert last[1] is last[2]
    assert last[0] is not last[-1]


def test_a_scan_sees_the_kernel_that_follows_a_count_read_back():
    pytest.importorskip("triton")
    request = Request(str(FAULTS / "launchers.py"), f"read_back({TOKENS}, True)")
    with closing(Worker()) as worker:
        marks = Trials(worker).coverage(request, set())
    assert any("name='number'" in each for each in marks)


tables = st.lists(st.integers(0, 9), min_size=1, max_size=7)
parts = st.lists(st.tuples(tables, st.integers(0, 2), st.integers(1, 60)), min_size=1, max_size=3)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(parts, st.booleans())
def test_sums_and_sorts_by_formula_are_those_of_the_elements(parts, descending):
    def repeating(table, rise):
        piece = formulas.Piece(0, 1, torch.tensor(table), rise)
        return formulas.Formula(lambda at: formulas.Elements(piece.at(at)), len(table))

    length = sum(count for *_, count in parts)
    joined = formulas.end_to_end([(repeating(*how), count) for *how, count in parts], torch.int64)
    every = torch.arange(length)
    values = joined.at(every).actual
    period = math.lcm(*(len(table) for table, *_ in parts))
    pieces = formulas.pieces_of(replace(joined, period=period), length, pytest.fail)
    assert torch.equal(formulas.running_sums(pieces).at(every).actual, values.cumsum(0))
    if not any(each.rise for each in pieces):
        in_order, positions = formulas.in_order(pieces, descending)
        ours = [each.at(every).actual for each in (in_order, positions, positions.inverse[1])]
        theirs = values.sort(stable=True, descending=descending)
        assert all(map(torch.equal, ours, (*theirs, theirs.indices.argsort())))
