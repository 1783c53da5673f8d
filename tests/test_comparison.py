"""Patterns, poisons, folded memory and the slab comparison."""

import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from index64 import Input, Output, axis_sizes, indices, matrix_sizes, span_sizes
from index64.engine.comparison import SLAB_BYTES, compare
from index64.engine.golden_inputs import golden_inputs
from index64.memory import layouts, patterns
from index64.memory.buffers import buffer
from index64.model.errors import Index64Error
from index64.model.units import nearest_boundary

quick = settings(max_examples=40, derandomize=True, deadline=None, database=None)
DTYPES = [torch.uint8, torch.int32, torch.int64, torch.float16, torch.bfloat16, torch.float32]
DEVICES = [torch.device("cpu"), *[torch.device("cuda", 0)] * torch.cuda.is_available()]


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_read_that_is_off_by_a_power_of_two_sees_other_values(dtype):
    with golden_inputs({"x": Input(dtype, [2**32 + 1000])}) as t:
        for shift in (2**16, 2**24, 2**31, 2**32):
            assert (t.x[:1000] != t.x[shift : shift + 1000]).sum() > 950


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("second", [False, True])
def test_a_float_poison_is_a_nan(dtype, second):
    tensor = torch.empty(1, dtype=dtype)
    patterns.as_bits(tensor).fill_(patterns.poison(dtype, second))
    assert tensor.isnan().all()


@pytest.mark.parametrize("device", DEVICES, ids=str)
@pytest.mark.parametrize("period", [None, 3])
def test_a_folded_input_holds_what_a_real_one_does(device, period):
    values = (lambda position: position + 5) if period else None
    specs = {"x": Input(torch.int16, [13_000_001], values=values, period=period)}
    folded, real = layouts.shard(specs, 0, 1)["x"], layouts.full(specs)["x"]
    assert folded.folded
    assert folded.nbytes < real.nbytes
    with (
        buffer(specs["x"], folded, device, 0, 1) as first,
        buffer(specs["x"], real, device, 0, 1) as second,
        golden_inputs(specs) as eager,
        golden_inputs(specs, lazily=True) as lazy,
    ):
        assert torch.equal(first.tensor, second.tensor)
        assert torch.equal(first.tensor.cpu(), eager.x)
        assert torch.equal(eager.x, lazy.x)


@pytest.mark.parametrize("device", DEVICES, ids=str)
def test_writes_outside_a_window_go_to_a_sink(device):
    specs = {"out": Output(torch.int32, [2**25])}
    layout = layouts.shard(specs, 3, 8)["out"]
    [(start, stop)] = layout.compared
    assert layout.nbytes < specs["out"].nbytes // 2
    with buffer(specs["out"], layout, device, 0, 7) as out:
        assert (out.tensor[start:stop] == 7).all()
        torch.arange(2**25, out=out.tensor)
        assert torch.equal(out.tensor[start:stop].cpu(), torch.arange(start, stop).int())


@pytest.mark.parametrize("device", DEVICES, ids=str)
@quick
@given(data=st.data(), dtype=st.sampled_from(DTYPES))
def test_every_wrong_element_is_counted_and_the_first_is_named(device, data, dtype):
    shape = (3, SLAB_BYTES // dtype.itemsize // 2 + 11)
    expected = torch.ones(shape, dtype=dtype)
    places = st.sets(st.integers(0, expected.numel() - 1), max_size=4)
    wrong, unwritten = data.draw(places), data.draw(places)
    actual = expected.clone()
    actual.view(-1)[list(wrong)] = 2
    patterns.as_bits(actual).view(-1)[list(unwritten)] = poison = patterns.poison(dtype)

    found = compare(actual.to(device), [(0, actual.numel())], expected.__getitem__, poison).mismatch
    if not wrong | unwritten:
        assert found is None
        return
    assert (found.count, found.unwritten) == (len(wrong | unwritten), len(unwritten))
    assert found.index == divmod(min(wrong | unwritten), shape[1])


def compared(actual, expected, **tolerance):
    actual, expected = torch.tensor(actual), torch.tensor(expected)
    poison = patterns.poison(actual.dtype)
    return compare(actual, [(0, len(actual))], expected.__getitem__, poison, **tolerance)


def test_nan_matches_only_nan_and_zeros_match_whatever_their_sign():
    assert compared([math.nan, -0.0], [math.nan, 0.0]).mismatch is None
    assert compared([math.nan, 1.0], [1.0, math.nan]).mismatch.count == 2


def test_a_tolerance_lets_rounding_through_but_no_more():
    assert compared([1.0001, 2.1], [1.0, 2.0], rtol=1e-3).mismatch.index == (1,)


def test_an_integer_within_the_tolerance_is_right_even_if_it_equals_the_poison():
    poison = patterns.poison(torch.int64)
    assert compared([poison], [poison - 1], atol=1).mismatch is None
    assert compared([poison], [poison - 1]).mismatch.unwritten == 1


def test_a_golden_that_gives_the_poison_asks_for_a_second_one():
    poison = patterns.poison(torch.int64)
    assert compared([poison], [poison]).ambiguous
    assert not compared([1], [1]).ambiguous


def test_a_golden_of_the_wrong_shape_is_an_error_and_not_a_pass():
    with pytest.raises(Index64Error, match=r"shape \(3,\) for a box of \(4,\)"):
        compare(torch.ones(4), [(0, 4)], lambda box: torch.ones(3), None)


@pytest.mark.parametrize(
    ("position", "itemsize", "text"),
    [
        (2**31, 1, "exactly at 2^31"),
        (2**32 - 1, 1, "1 before 2^32"),
        (2**29 + 5, 4, "5 past 2^31 bytes"),
        (3, 1, "3 past the start"),
    ],
)
def test_the_nearest_boundary_is_named(position, itemsize, text):
    assert nearest_boundary(position, itemsize) == text


def test_indices_reach_both_ends_of_their_table():
    with golden_inputs({"ids": indices(torch.int64, [100_000], 2**33)}) as t:
        assert (t.ids.min(), t.ids.max(), t.ids[-1]) == (0, 2**33 - 1, 2**33 - 1)


def test_the_families_hold_the_sizes_that_their_names_promise():
    lengths = {size.name: size.params["n"] for size in axis_sizes("", lambda n: {"n": n})}
    assert {limit + step for limit in (2**31, 2**32) for step in (-2, -1, 0)} < {*lengths.values()}
    assert lengths["past_float32"] == 2**24 + 2
    shapes = {size.name: size.params for size in matrix_sizes("", lambda r, c: {"r": r, "c": c})}
    for name, limit in [("int32", 2**31), ("uint32", 2**32)]:
        shape = shapes[f"last_row_starts_past_{name}"]
        assert (shape["r"] - 2) * shape["c"] < limit <= (shape["r"] - 1) * shape["c"]


def test_a_misspelt_size_is_an_error():
    with pytest.raises(Index64Error, match="no size is called past_int23"):
        span_sizes("x", lambda span: {}, quick=["past_int23"])
