"""The choice of index type, the grid cap and the launch check, up to 2^63 - 1."""

from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import index64.kernels
from index64 import Refused
from index64.backends.cuda.binding.function import load
from index64.backends.cuda.build.request import BuildRequest

INT32_MAX, INT64_MAX = 2**31 - 1, 2**63 - 1
quick = settings(max_examples=300, derandomize=True, deadline=None, database=None)


def near_powers(most):
    powers = st.integers(0, most.bit_length()).map(lambda power: 2**power)
    nudged = st.builds(lambda a, b: min(most, max(0, a + b)), powers, st.integers(-4, 1030))
    return nudged | st.integers(0, most)


counts = near_powers(INT64_MAX)


@pytest.fixture(scope="module")
def native():
    names = ("is_safe", "cap", "is_valid", "round_up", "product")
    wanted = (*names, "quotient<int32_t>", "quotient<int64_t>")
    source = Path(__file__).parent / "cuda" / "size_arithmetic.cu"
    functions = load(BuildRequest(source, wanted, "host", (Path(index64.kernels.__file__).parent,)))
    return SimpleNamespace(**{name: functions[name] for name in names}, all=functions)


@quick
@given(first=counts, second=counts, items=counts)
def test_int32_is_chosen_only_where_every_tensor_and_the_last_step_fit(
    native, first, second, items
):
    last_step = items + -(-items // 1024) * 1024
    if native.is_safe(first, second, items):
        assert max(first, second) < INT32_MAX
        assert last_step <= INT32_MAX
    else:
        assert max(first, second) >= INT32_MAX or items > 2**30 - 2048


def test_int32_stops_at_int_max_for_either_tensor(native):
    assert native.is_safe(INT32_MAX - 1, INT32_MAX - 1, 0)
    assert not native.is_safe(INT32_MAX, 0, 0)
    assert not native.is_safe(0, INT32_MAX, 0)
    assert not native.is_safe(0, 0, 2**30 + 1)


@quick
@given(
    blocks=counts | st.integers(-(2**63), 0),
    threads=st.integers(1, 1024),
    multiprocessors=st.integers(0, 300),
    rocm=st.booleans(),
)
def test_cap_grid_dim_x(native, blocks, threads, multiprocessors, rocm):
    limits = [INT32_MAX, *[64 * multiprocessors] * (multiprocessors > 0)]
    limits += [(2**32 - 1) // threads] * rocm
    assert native.cap(blocks, threads, multiprocessors, rocm) == max(1, min(blocks, *limits))


def test_a_block_count_past_2_32_is_capped_and_not_wrapped(native):
    assert native.cap(2**32 + 3, 256, 0, False) == INT32_MAX


@pytest.mark.parametrize(
    ("axis", "limit"), [(0, INT32_MAX), (1, 65535), (2, 65535), (3, 1024), (4, 1024), (5, 64)]
)
def test_the_launch_check_judges_each_axis_in_64_bits(native, axis, limit):
    def valid(size):
        launch = [1, 1, 1, 128 if axis < 3 else 2 if axis == 5 else 1, 1, 1]
        launch[axis] = size
        return native.is_valid(*launch)

    assert valid(limit)
    assert not any(map(valid, [0, -1, limit + 1, 2**32 + limit, INT64_MAX]))


@quick
@given(count=counts, size=st.integers(1, INT32_MAX))
def test_rounding_up_does_not_overflow(native, count, size):
    assert native.round_up(count, size) == -(-count // size)


@quick
@given(first=counts, second=counts)
def test_an_element_count_is_exact_or_refused(native, first, second):
    if first * second <= INT64_MAX:
        assert native.product(first, second) == first * second
    else:
        with pytest.raises(Refused):
            native.product(first, second)


@pytest.mark.parametrize("bits", [32, 64])
@quick
@given(data=st.data())
def test_division_by_multiplication_is_exact(native, bits, data):
    numbers = near_powers(2 ** (bits - 1) - 1)
    dividend, divisor = data.draw(numbers), max(1, data.draw(numbers))
    assert native.all[f"quotient<int{bits}_t>"](dividend, divisor) == dividend // divisor
