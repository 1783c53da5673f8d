"""The arithmetic of shards, windows, boxes and parts, none of which needs memory."""

import math
from itertools import pairwise

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from index64 import InOut, Input, Output, Workspace, by_rows
from index64.engine.boxes import boxes, unravel
from index64.engine.selection import split_evenly
from index64.memory import layouts
from index64.memory.patterns import GRANULE, fold_unit
from index64.model.operators import Tensors

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
lengths = st.builds(
    lambda power, more: max(0, 2**power + more), st.integers(0, 40), st.integers(-4099, 4099)
)
dtypes = st.sampled_from([torch.uint8, torch.float16, torch.float32, torch.int64])


def returned(dtype, shape):
    return Output(dtype, shape, returned=True)


def counting(dtype, shape):
    return Input(dtype, shape, values=abs)


def periodic(dtype, shape):
    return Input(dtype, shape, values=abs, period=7 * 2**14)


def specs_of(*kinds):
    one = st.builds(
        lambda kind, dtype, n: kind(dtype, (n,)), st.sampled_from(kinds), dtypes, lengths
    )
    return st.dictionaries(st.sampled_from("abc"), one, min_size=1)


any_specs = specs_of(Input, InOut, Output, Workspace, returned, counting, periodic)


def assert_tiles(spans, total):
    spans = sorted(spans)
    assert all(start < stop for start, stop in spans)
    assert [0, *(stop for _, stop in spans)] == [*(start for start, _ in spans), total]


def assert_sound(spec, layout):
    assert_tiles([*layout.real, *layout.folded], spec.nbytes)
    assert all(start % GRANULE == 0 for start, _ in [*layout.real, *layout.folded])
    assert all((stop - start) % layout.tile == 0 for start, stop in layout.folded)
    size = spec.dtype.itemsize
    for start, stop in layout.compared:
        assert not any(start * size < end and begin < stop * size for begin, end in layout.folded)
    if layout.folded:
        assert sum(stop - start for start, stop in layout.folded) // layout.tile <= 1024
        assert not isinstance(spec, Workspace)
        assert not layouts.is_returned(spec)
    if layout.folded and not layouts.is_output(spec):
        assert layout.tile % fold_unit(spec) == 0


@seeded
@given(any_specs, st.integers(1, 40))
def test_shards_compare_every_element_once_and_in_real_memory(specs, count):
    shards = [layouts.shard(specs, index, count) for index in range(count)]
    for name, spec in specs.items():
        for shard in shards:
            assert_sound(spec, shard[name])
        compared = [span for shard in shards for span in shard[name].compared]
        assert_tiles(compared, spec.numel if layouts.is_output(spec) else 0)


@seeded
@given(any_specs)
def test_a_full_launch_is_all_real_and_needs_at_least_its_tensors(specs):
    shard = layouts.full(specs)
    for name, spec in specs.items():
        assert_sound(spec, shard[name])
        assert not shard[name].folded
    assert layouts.memory_needed(specs, shard) >= sum(s.nbytes for s in specs.values())


@seeded
@given(any_specs)
def test_a_probe_compares_both_ends_and_both_sides_of_each_boundary(specs):
    for name, layout in layouts.probe(specs).items():
        spec = specs[name]
        assert_sound(spec, layout)
        assert all(a[1] <= b[0] for a, b in pairwise(layout.compared))
        marks = [0, spec.numel, 2**31, 2**32, 2**31 // spec.dtype.itemsize]
        for at in (mark + side for mark in marks for side in (-1, 0)):
            if layouts.is_output(spec) and 0 <= at < spec.numel - (at + 1 in marks[2:]):
                assert any(start <= at < stop for start, stop in layout.compared)


@seeded
@given(specs_of(Input, InOut, Output), st.integers(1, 24), st.integers(1, 3))
def test_the_chosen_shards_fit_whenever_the_finest_would(specs, count, devices):
    def need(shards):
        return max(layouts.memory_needed(specs, each) for each in shards)

    windowed = sum(spec.nbytes for spec in specs.values() if layouts.is_output(spec))
    # Windows are rounded to tiles, so the need does not fall with every single shard more.
    budget = need(layouts.shard(specs, index, count) for index in range(count)) * 5 // 4
    budget += 32 * GRANULE
    shards = layouts.fewest_shards(specs, budget, devices)
    assert need(shards) <= budget
    assert min(devices, windowed // GRANULE) <= len(shards) <= max(count, devices) + 2


def test_2_33_elements_fit_in_4_gib():
    specs = {"x": Input(torch.float16, (2**33 + 1,)), "out": Output(torch.float16, (2**33 + 1,))}
    shards = layouts.fewest_shards(specs, 4 * 2**30)
    assert len(shards) == 5
    assert all(layouts.memory_needed(specs, each) <= 4 * 2**30 for each in shards)


@pytest.mark.parametrize("period", [None, 1_000_003])
def test_an_input_that_cannot_be_folded_counts_twice(period):
    specs = {"x": Input(torch.uint8, (2**31,), values=abs, period=period)}
    assert layouts.memory_needed(specs, layouts.shard(specs, 0, 1)) >= 2**32


@seeded
@given(st.lists(st.integers(1, 6), max_size=4), st.integers(1, 50), st.data())
def test_boxes_tile_a_run_in_order(shape, most, data):
    total = math.prod(shape)
    start = data.draw(st.integers(0, total))
    stop = data.draw(st.integers(start, total))
    positions = torch.arange(total).view(shape)
    seen = []
    for first, box in boxes(shape, start, stop, most):
        inside = positions[box].flatten().tolist()
        assert inside[0] == first == positions[unravel(first, shape)]
        assert len(inside) <= most
        seen += inside
    assert seen == list(range(start, stop))


@seeded
@given(st.lists(st.integers(1, 1000), max_size=30), st.integers(1, 8))
def test_parts_are_complete_disjoint_and_even(costs, count):
    parts = [split_evenly([*enumerate(costs)], part + 1, count) for part in range(count)]
    assert sorted(item for part in parts for item in part) == list(range(len(costs)))
    loads = [sum(costs[item] for item in part) for part in parts]
    assert max(loads) - min(loads) <= max(costs, default=0)


@seeded
@given(
    st.lists(st.integers(1, 5), min_size=1, max_size=3),
    st.sampled_from([lambda x, w: x.cumsum(-1) * w, lambda x, w: (x * w).sum(-1)]),
    st.booleans(),
    st.integers(1, 30),
)
def test_by_rows_gives_any_box_of_the_whole_result(shape, function, broadcast, most):
    x = torch.arange(math.prod(shape)).view(shape) ** 2
    w = torch.arange(shape[-1]) + 1
    t = Tensors(x=x, w=w.view(*[1] * (len(shape) - 1), -1) if broadcast else w)
    whole, golden = function(x, w), by_rows(function, "x", "w")
    for _, box in boxes(whole.shape, 0, whole.numel(), most):
        assert torch.equal(golden(t, None, box), whole[box])


def test_by_rows_bounds_its_work_and_computes_a_long_row_once():
    sizes = []

    def total(x):
        sizes.append(x.numel())
        return x.cumsum(-1)

    golden, x = by_rows(total, "x"), torch.ones(5, 2**19, dtype=torch.int8)
    assert golden(Tensors(x=x), None, (slice(0, 5), slice(6, 7))).tolist() == [[7]] * 5
    assert max(sizes) <= 2**20
    sizes.clear()
    for start in range(3):
        assert golden(Tensors(x=x), None, (slice(2, 3), slice(start, start + 1))) == start + 1
    assert sizes == [2**19]
    assert golden(Tensors(x=2 * x), None, (slice(2, 3), slice(0, 1))) == 2
