"""Finds the smallest extent at which a case still fails."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from index64.model.cases import Case
from index64.model.verdict import Verdict


@dataclass(frozen=True)
class Shrunk:
    failing: Case
    verdict: Verdict
    passing: Case | None
    # False if its work ran out, or some size between the two could not be judged.
    exact: bool
    # The least one at which it was seen to fail.
    extent: int

    def describe(self) -> str:
        passes = f"; passes at {self.passing.describe()}" if self.passing else ""
        label = "Smallest failing size" if self.exact else "Smallest failing size found"
        return f"{label}: {self.failing.describe()}{passes}"


def _next_extent(low: int, high: int) -> int:
    """Returns the next extent to try: cheap ones first, then the power of two at which limits tend
    to lie, then halves.
    """
    if high > 4 * max(low, 1):
        return math.isqrt(max(low, 1) * high)
    power = 1 << (high.bit_length() - 1)
    for extent in (power, power + 1, power - 1):
        if low < extent < high:
            return extent
    return (low + high) // 2


def shrink(
    case: Case,
    verdict: Verdict,
    judge: Callable[[Case], Verdict],
    goes_on: Callable[[], bool],
    guess: Shrunk | None = None,
) -> Shrunk:
    """Bisects the case's family. The two sides of a guess are tried first."""
    failing, passing, exact = case, None, True
    verdicts = {case.describe(): verdict}
    low, high = 0, case.present_extent
    guessed = [guess.extent, guess.extent - 1] if guess else []
    while high - low > 1 and goes_on():
        extent = next((e for e in guessed if low < e < high), None) or _next_extent(low, high)
        smaller = case.resized(extent)
        result = None
        if smaller:
            # Many extents can give the same size, as the area of a square does.
            size = smaller.describe()
            result = verdicts[size] = verdicts.get(size) or judge(smaller)
        if smaller and result and result.outcome == "failed":
            failing, verdict, high = smaller, result, extent
            continue
        low = extent
        exact = result is None or result.outcome in ("passed", "refused")
        if result and result.outcome == "passed":
            passing = smaller
    return Shrunk(failing, verdict, passing, exact and high - low <= 1, high)
