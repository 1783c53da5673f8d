"""The arithmetic under a probe, held to plain sets and loops."""

import math
from types import SimpleNamespace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from index64.engine.bisection import shrink
from index64.model.verdict import Verdict
from index64.probe import intervals
from index64.probe.search import Search
from index64.probe.tracer import Access

seeded = settings(derandomize=True, max_examples=100, deadline=None, database=None)
runs = st.lists(st.builds(lambda at, n: (at, at + n), st.integers(0, 50), st.integers(1, 9)))


def array(pairs):
    return np.array(pairs, dtype=np.int64).reshape(-1, 2)


def bytes_of(pairs):
    return [byte for start, stop in pairs for byte in range(start, stop)]


@seeded
@given(runs, runs, st.integers(0, 60))
def test_intervals_behave_as_sets_of_bytes(pairs, others, nbytes):
    merged, members = intervals.merged(array(pairs)), set(bytes_of(pairs))
    assert bytes_of(merged.tolist()) == sorted(members)
    assert (merged[1:, 0] > merged[:-1, 1]).all()
    assert {byte for byte in range(-1, 61) if intervals.holds(merged, byte)} == members
    assert intervals.covers(merged, array(others)) == (set(bytes_of(others)) <= members)
    assert intervals.first_gap(merged, nbytes) == min(set(range(nbytes)) - members, default=None)
    assert intervals.reach(merged) == max(members, default=-1) + 1
    listed = bytes_of(pairs)
    repeated = (byte for byte in members if listed.count(byte) > 1)
    assert intervals.first_overlap(array(sorted(pairs))) == min(repeated, default=None)


@seeded
@given(
    st.lists(st.tuples(st.integers(0, 3), st.sampled_from(Access), st.integers(0, 99))),
    st.sets(st.sampled_from(Access)),
)
def test_rows_are_picked_by_region_and_access(touches, wanted):
    rows = np.array([(0, r, a, at, at + 1) for r, a, at in touches], dtype=np.int64).reshape(-1, 5)
    chosen = [(region, at) for region, access, at in touches if access in wanted]
    assert intervals.regions(rows, *wanted) == sorted({region for region, _ in chosen})
    assert intervals.of(rows, 2, *wanted)[:, 0].tolist() == sorted(a for r, a in chosen if r == 2)


@seeded
@given(
    shape=st.tuples(st.integers(1, 2**31 - 1), st.integers(1, 65535), st.integers(1, 200)),
    order=st.permutations(range(3)),
    backwards=st.sets(st.integers(0, 2)),
    tile=st.integers(1, 64),
    laps=st.integers(1, 3),
    data=st.data(),
)
def test_the_search_finds_the_block_in_any_order_of_axes(shape, order, backwards, tile, laps, data):
    lap, visited = math.prod(shape) * tile, set()

    def touched(point):
        assert all(0 <= at < size for at, size in zip(point, shape, strict=True))
        visited.add(point)
        number = 0
        for axis in order:
            step = shape[axis] - 1 - point[axis] if axis in backwards else point[axis]
            number = number * shape[axis] + step
        return array(
            [(n * lap + number * tile, n * lap + (number + 1) * tile) for n in range(laps)]
        )

    byte = data.draw(st.integers(0, laps * lap - 1))
    found = Search(shape, touched).find(byte)
    assert found is not None
    assert intervals.holds(touched(found), byte)
    assert len(visited) <= 64


@seeded
@given(st.integers(2, 2**31 - 1), st.integers(0, 2**42))
def test_the_search_finds_a_row_of_a_triangle_and_never_a_wrong_one(rows, byte):
    def touched(point):
        start = point[0] * (point[0] + 1) // 2
        return array([(start, start + point[0] + 1)])

    row = (math.isqrt(8 * byte + 1) - 1) // 2
    assert Search((rows,), touched).find(byte) == ((row,) if row < rows else None)


@seeded
@given(st.integers(2**24, 2**30), st.integers(2**32, 2**33))
def test_the_search_gives_up_on_a_byte_that_wrapped_blocks_never_reach(blocks, byte):
    def touched(point):
        start = point[0] * 256 % 2**32
        return array([(start, start + 256)])

    assert Search((blocks,), touched).find(byte) is None


def sized(extent):
    return SimpleNamespace(present_extent=extent, resized=sized, describe=lambda: f"n={extent}")


@seeded
@given(st.integers(2, 2**40), st.integers(0, 2**40), st.sampled_from(["passed", "skipped"]))
def test_shrinking_finds_the_limit_and_says_whether_it_is_exact(limit, beyond, below):
    def judge(case):
        return Verdict("failed" if case.present_extent >= limit else below)

    shrunk = shrink(sized(limit + beyond), Verdict("failed"), judge, lambda: True)
    assert shrunk.failing.present_extent == limit
    assert shrunk.exact == (below == "passed")
    assert (shrunk.passing and shrunk.passing.present_extent) == (
        limit - 1 if shrunk.exact else None
    )
