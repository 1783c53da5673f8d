"""Sizes that only a run can choose: from the shape of its launch, and from what it allocates."""

from collections.abc import Callable, Sequence

from index64.model.cases import Case

_LEAST_BOUNDARY = 2**29
_FEWEST_BLOCKS = 16


def past_a_whole_block(case: Case, grids: Sequence[Sequence[int]]) -> Case | None:
    """Returns a size just past a boundary made so much larger that its last block starts past it
    too.
    """
    span = case.max_offset + 1
    boundary = 1 << (span.bit_length() - 1)
    is_just_past = boundary >= _LEAST_BOUNDARY and 0 < span - boundary < boundary // 256
    blocks = min((size for grid in grids for size in grid if size >= _FEWEST_BLOCKS), default=0)
    if not (is_just_past and blocks) or case.size.pinned or span // blocks <= span - boundary:
        return None
    extent = case.present_extent
    # A multiple of 12 keeps what the size leaves over from vectors.
    larger = extent + -(-2 * extent // (12 * blocks)) * 12
    # An extent just under a limit of its own, such as a length in an int32, stays there.
    return None if extent < 2**31 <= larger or extent < 2**32 <= larger else case.resized(larger)


def largest_that_fits(case: Case, fits: Callable[[Case], bool], slack: float = 0.01) -> Case | None:
    """Returns the largest size of the case's family that fits, to within a share of `slack`."""
    low, high, best = 0, case.present_extent, None
    while high - low > max(1, low * slack) and not case.size.pinned:
        extent = (
            (low + high) // 2 if high < 4 * low else max(int((max(low, 1) * high) ** 0.5), low + 1)
        )
        smaller = case.resized(extent)
        if smaller is None or fits(smaller):
            low, best = extent, smaller or best
        else:
            high = extent
    return best
