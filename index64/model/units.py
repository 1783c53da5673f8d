"""Sizes and counts, as people type and read them."""

import re
from fractions import Fraction

from index64.model.errors import Index64Error

_PREFIXES = "KMGTPE"
_SIZE = re.compile(
    rf"(?P<number>\d{{1,30}}(\.\d{{0,30}})?|\.\d{{1,30}})\s*"
    rf"((?P<prefix>[{_PREFIXES}])i?)?(b|bytes?)?",
    re.IGNORECASE | re.ASCII,
)
_SMALLEST_BOUNDARY = 15


def parse_size(text: str) -> int:
    """Returns the bytes in "8GiB", "8 GB", "8g", "512M", "1.5gb" or "4096".

    Every unit is a power of 1024, as memory is sold: GB, GiB, Gi and g are all 2^30.
    """
    match = _SIZE.fullmatch(" ".join(text.split()))
    if not match:
        advice = "write a number and a unit, such as 8GiB, 512M or 1.5gb"
        if "," in text:
            advice = "a comma is ambiguous, so write 1.5GiB or 1500MiB"
        raise Index64Error(f"{text!r} is not a size: {advice}")
    power = _PREFIXES.index(match["prefix"].upper()) + 1 if match["prefix"] else 0
    size = Fraction(match["number"]) * 1024**power
    if power == 0 and size.denominator != 1:
        raise Index64Error(f"{text!r} is not a whole number of bytes: add a unit, such as GiB")
    if size < 1:
        raise Index64Error(f"{text!r} is less than one byte: give a size such as 8GiB")
    return int(size)


def format_size(n: int) -> str:
    """Bytes, to at most two decimals: "8 GiB", "1.5 MiB", "12 B"."""
    value, unit = float(n), "B"
    for prefix in _PREFIXES:
        if round(abs(value), 2) < 1024:
            break
        value, unit = value / 1024, f"{prefix}iB"
    return f"{value:.2f}".rstrip("0").rstrip(".") + f" {unit}"


def spell_size(n: int) -> str:
    """Returns bytes as an option takes them, exactly and in the largest whole unit: "8GiB"."""
    for power in range(len(_PREFIXES), 0, -1):
        if n and n % 1024**power == 0:
            return f"{n // 1024**power}{_PREFIXES[power - 1]}iB"
    return str(n)


def format_power(n: int) -> str:
    """Returns a count as a power of two, rounded down to a tenth: "2^31", "2^30.9"."""
    if n < 1:
        return "0"
    whole, tenths = divmod((n**10).bit_length() - 1, 10)
    return f"2^{whole}.{tenths}" if tenths else f"2^{whole}"


def format_count(n: int) -> str:
    """Returns an exact count, measured from a power of two where one is near: "2^31 + 4,099",
    "1,000".
    """
    for power in (n.bit_length() - 1, n.bit_length()):
        if power >= _SMALLEST_BOUNDARY and abs(rest := n - 2**power) <= 2**power // 256:
            return f"2^{power} {'+' if rest > 0 else '-'} {abs(rest):,}" if rest else f"2^{power}"
    return f"{n:,}"


def nearest_boundary(position: int, itemsize: int) -> str:
    marks = [(2**power, f"2^{power}") for power in (15, 16, 23, 24, 31, 32, 33, 34, 35, 36, 40)]
    marks += [(2**power // itemsize, f"2^{power} bytes") for power in (31, 32)]
    mark, name = min([(0, "the start"), *marks], key=lambda entry: abs(entry[0] - position))
    if mark == position:
        return f"exactly at {name}"
    return f"{format_count(abs(position - mark))} {'past' if position > mark else 'before'} {name}"
