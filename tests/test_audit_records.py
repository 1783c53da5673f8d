"""Every record agrees with torch at ordinary sizes, and its sizes pass the boundaries they name."""

import math
import random
from types import SimpleNamespace

import pytest
import torch

from index64.suites.audit import RECORDS
from index64.suites.audit.data import MIXED, OTHER, PERIOD, TINY, Formula
from index64.suites.audit.record import ORDINARY
from index64.suites.goldens import slabs

CPU = torch.device("cpu")
each_record = pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.name)


def run(call):
    t = call.allocate(CPU)
    return t, {**vars(t), **dict(zip(call.returned, call.run(t, 1), strict=True))}


def random_box(rng, shape):
    starts = [rng.randrange(size) for size in shape]
    return tuple(slice(a, rng.randint(a + 1, n)) for a, n in zip(starts, shape, strict=True))


def assert_agrees(call, rng, rtol=0.0):
    t, names = run(call)
    for name, expected in call.outputs.items():
        actual = names[name]
        assert actual.shape == tuple(expected.shape)
        for box in [slabs.whole(actual.shape), *(random_box(rng, actual.shape) for _ in range(4))]:
            ours = expected.slab(t, box)
            assert ours.dtype == actual.dtype
            assert torch.isclose(ours, actual[box], rtol, 0).all(), (call.code, box)
        right = eval(expected.right, {"torch": torch, **names})
        corners = [(0,) * actual.ndim, tuple(size - 1 for size in actual.shape)]
        for at in [*corners, *(tuple(map(rng.randrange, actual.shape)) for _ in range(6))]:
            assert math.isclose(right(*at), actual[at].item(), rel_tol=rtol), (expected.right, at)


@each_record
def test_golden_and_script_agree_with_torch(record):
    rng = random.Random(record.name)
    for label in record.all_layouts:
        for dtype in record.dtypes:
            assert_agrees(record.call(label, dtype, ORDINARY), rng, record.rtol)


@each_record
def test_shrinking_meets_no_size_that_is_wrong_in_itself(record):
    rng = random.Random(record.name)
    for label in record.all_layouts:
        for n in (1, 37):
            assert_agrees(record.call(label, record.dtypes[0], n), rng, record.rtol)


@pytest.mark.parametrize(
    "name", ["cumsum", "bincount", "histc", "count_nonzero", "unique_consecutive", "nonzero"]
)
def test_goldens_that_rest_on_the_period_hold_across_it(name):
    (record,) = (record for record in RECORDS if record.name == name)
    for label in record.all_layouts:
        assert_agrees(record.call(label, record.dtypes[0], 2 * PERIOD + 11), random.Random(0))


@each_record
def test_sizes_reach_their_boundaries(record):
    operator = record.operator()
    reached = set()
    for size in operator.sizes[1:]:
        specs = operator.tensors(SimpleNamespace(dtype=record.dtypes[0], **size.params))
        assert max(spec.span for spec in specs.values()) >= size.extent, size.name
        assert (size.tier == "nightly") == (size.extent > 2**31)
        reached.add(size.extent.bit_length() - 1)
    assert reached >= {23 if record.rtol else 16, 31}


@pytest.mark.parametrize("text", [MIXED, OTHER, TINY])
def test_data_shows_a_read_from_the_wrong_place(text):
    values, here = Formula(text, PERIOD), torch.arange(PERIOD)
    assert (values(here) != values(here + 1)).all()
    for bits in (15, 16, 31, 32):
        assert (values(here) != values(here + 2**bits)).float().mean() > 0.7


def test_names_are_torch_s_own():
    names = [record.name for record in RECORDS]
    assert len(set(names)) == len(names) >= 40
    assert [
        name
        for name in (e.alias if e.rtol else e.name for e in RECORDS)
        if not hasattr(torch.ops.aten, name)
    ] == []
