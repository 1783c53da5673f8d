"""A probe never fails a correct kernel, and never passes one that wraps."""

import pytest
from faults import idioms
from faults.common import cases, open_runner, source_at

# A probe settles these. With each, the cause that its wrapped version shows against a golden.
SETTLED = {
    "grid_2d": "unwritten",
    "transposed": "unwritten",
    "grid_3d": "unwritten",
    "reversed": "unwritten",
    "capped_grid": "unwritten",
    "small_grid": "unwritten",
    "chunked": "unwritten",
    "memset_then_fill": "unwritten",
    "reading": "wrong_value",
    "in_place": "wrong_value",
    "block_sums": "wrong_value",
    "hashed": "wrong_value",
}
CORRECT = [
    "copy_then_increment",
    "memset_then_scatter",
    "atomic_sum",
    "ticketed",
    "count_feeds_grid",
]
# Correct, but what they compute depends on blocks that a probe does not run.
UNSETTLED = {
    "copy_then_patch": "before the last launch",
    "flag_feeds_kernel": "unsampled blocks can change",
    "flag_feeds_grid": "unsampled blocks can change",
    "count_feeds_launcher": "under sampling, the launch crashed",
}

with_and_without_golden = pytest.mark.parametrize("blind", ["", "_blind"], ids=["golden", "blind"])


@pytest.fixture(scope="module")
def runner():
    with open_runner() as runner:
        yield runner


def probes(runner, name):
    return [(case, runner.sample(case)) for case in cases(idioms, name).values()]


@with_and_without_golden
@pytest.mark.parametrize("name", [*SETTLED, *CORRECT])
def test_a_correct_kernel_passes(runner, name, blind):
    for case, verdict in probes(runner, name + blind):
        assert verdict.outcome == "passed", f"{case.id}: {verdict.reason}"


@with_and_without_golden
@pytest.mark.parametrize("name", SETTLED)
def test_a_wrap_fails_past_2_32_and_not_before(runner, name, blind):
    causes = {"unread", "unwritten"} if blind else {SETTLED[name]}
    results = probes(runner, f"{name}_wrapped{blind}")
    assert any(case.max_offset >= 2**32 for case, _ in results)
    for case, verdict in results:
        expected = causes if case.max_offset >= 2**32 else {None}
        if (name, case.size.name) == ("grid_3d", "uint32_max"):
            expected = {"lost_bits"}  # its idle blocks wrap, and so pass the bound
        assert verdict.cause in expected, f"{case.id}: {verdict.reason}"


@with_and_without_golden
@pytest.mark.parametrize("name", UNSETTLED)
def test_what_depends_on_unsampled_blocks_is_not_probed(runner, name, blind):
    (_, small), *large = probes(runner, name + blind)
    assert small.outcome == "passed", small.reason
    for case, verdict in large:
        if not (blind and verdict.outcome == "passed"):
            assert (verdict.outcome, verdict.cause) == ("skipped", "not_probed"), case.id
            assert UNSETTLED[name] in verdict.reason


@pytest.mark.parametrize("name", ["copy_then_patch", "flag_feeds_kernel", "flag_feeds_grid"])
def test_a_whole_launch_clears_a_false_suspicion(runner, name):
    result = runner.run(cases(idioms, name, probed=True)["past_float32"])
    assert (result.outcome, result.mode) == ("passed", "full"), result.reason


def test_a_dropped_tail_is_confirmed_with_a_golden_and_is_no_fault_of_size_without(runner):
    sizes = cases(idioms, "drops_tail", probed=True)
    large = runner.attempt(sizes["past_float32"])
    assert (large.mode, large.verdict.cause) == ("full", "unwritten")
    small = runner.run(sizes["small"])
    assert small.cause == "unwritten"
    assert "Likely cause" not in small.reason
    assert {verdict.outcome for _, verdict in probes(runner, "drops_tail_blind")} == {"passed"}


@with_and_without_golden
def test_a_narrowed_bound_needs_no_whole_launch(runner, blind):
    verdict = runner.sample(cases(idioms, f"narrowed_bound{blind}")["past_uint32"])
    assert verdict.outcome == "failed"
    assert "bounded_kernel<<<" in source_at(verdict.location)


@with_and_without_golden
def test_a_wrap_in_a_later_launch_fails(runner, blind):
    sizes = cases(idioms, f"copy_then_increment_wrapped{blind}")
    assert runner.sample(sizes["uint32_max"]).outcome == "passed"
    assert runner.sample(sizes["past_uint32"]).outcome == "failed"


def test_a_wrapped_read_under_an_atomic_sum_shows_without_a_golden(runner):
    verdict = runner.sample(cases(idioms, "atomic_sum_wrapped_blind")["past_uint32"])
    assert (verdict.outcome, verdict.cause) == ("failed", "unread")


@with_and_without_golden
@pytest.mark.parametrize("name", ["endless", "endless_odd_stride"])
def test_an_unsigned_counter_that_cannot_reach_its_bound(runner, name, blind):
    sizes = cases(idioms, name + blind)
    assert runner.sample(sizes["int32_max"]).outcome == "passed"
    for size in ("uint32_max", "past_uint32"):
        verdict = runner.sample(sizes[size])
        assert (verdict.outcome, verdict.cause) == ("failed", "endless_loop")


def test_a_hash_is_not_blamed_for_what_an_offset_does(runner):
    verdict = runner.sample(cases(idioms, "hashed_wrapped")["past_uint32"])
    assert verdict.outcome == "failed"
    assert "2654435761" not in verdict.reason
    assert "Offset place =" in source_at(verdict.location)


def test_a_counter_is_followed_to_the_end_of_a_huge_row(runner):
    verdict = runner.sample(cases(idioms, "long_row")["int32_max"])
    assert verdict.outcome == "failed"
    assert "int c = threadIdx.x" in source_at(verdict.location)
