import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from index64.model.errors import Index64Error
from index64.model.units import format_count, format_power, format_size, parse_size, spell_size

GIB = 2**30


@pytest.mark.parametrize(
    ("text", "size"),
    [
        *((text, 8 * GIB) for text in ("8GiB", "8 GB", "8g", "8Gi", " 8\u00a0gib\n", "8.G")),
        ("512M", 2**29),
        ("1.5gb", 3 * 2**29),
        (".5T", 2**39),
        ("4096", 4096),
        ("12 bytes", 12),
        ("9007199254740993", 2**53 + 1),
    ],
)
def test_sizes_are_read_as_people_type_them(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        *((text, "such as 8GiB") for text in ("", "GiB", "-1G", "8 GiBs", "nan", "1e9", "8 8G")),
        ("9" * 5000, "not a size"),
        ("1,5GB", "comma"),
        ("1.5", "add a unit"),
        ("0G", "less than one byte"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_size_says_what_to_write(text, advice):
    with pytest.raises(Index64Error, match=advice):
        parse_size(text)


def test_sizes_are_written_short():
    sizes = [0, 1000, 1536, GIB - 1, 8 * GIB, 100 * GIB, 2**40 + 2**38]
    texts = ["0 B", "1000 B", "1.5 KiB", "1 GiB", "8 GiB", "100 GiB", "1.25 TiB"]
    assert [format_size(size) for size in sizes] == texts


def test_counts_are_measured_from_a_near_boundary():
    counts = [0, 1000, 4096, 2**31 + 4099, 2**32 - 1, 2**40, 3 * 2**30]
    texts = ["0", "1,000", "4,096", "2^31 + 4,099", "2^32 - 1", "2^40", "3,221,225,472"]
    assert [format_count(count) for count in counts] == texts


def test_a_power_is_never_rounded_up_to_a_boundary():
    counts = [1, 2**31 - 1, 2**31, 2**31 + 4099, 10_737_418_240]
    assert [format_power(each) for each in counts] == ["2^0", "2^30.9", "2^31", "2^31", "2^33.3"]


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 63), st.integers(0, 10**6), st.sampled_from([-1, 1]))
def test_a_count_is_exact_and_a_size_reads_back(power, distance, sign):
    n = max(2**power + sign * distance, 1)
    assert eval(format_count(n).replace("^", "**").replace(",", "")) == n
    assert parse_size(format_size(n)) == pytest.approx(n, rel=0.005)
    assert (parse_size(spell_size(n)), spell_size(3 * GIB)) == (n, "3GiB")
