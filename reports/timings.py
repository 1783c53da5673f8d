"""Benchmarks of the same data, side by side."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import get_args

from index64.model.results import BenchmarkResult, Variant
from index64.reports.verdict import back_end


@dataclass(frozen=True)
class Ratio:
    """One variant's time over another's: above 1, the first is slower."""

    first: BenchmarkResult
    second: BenchmarkResult

    @property
    def name(self) -> str:
        return f"{self.first.variant}/{self.second.variant}"

    @property
    def value(self) -> float:
        return self.first.seconds / self.second.seconds

    @property
    def bounds(self) -> tuple[float, float]:
        """Returns the least and the most that any pair of repeats gives."""
        first, second = (
            [time for time in (side.seconds, *side.repeats) if time > 0]
            for side in (self.first, self.second)
        )
        return min(first) / max(second), max(first) / min(second)

    @property
    def unstable(self) -> bool:
        return self.first.unstable or self.second.unstable


@dataclass(frozen=True)
class Timings:
    """The variants of one case, in one dtype, on one device."""

    op: str
    case: str
    dtype: str
    device: str
    variants: dict[Variant, BenchmarkResult]

    @property
    def title(self) -> str:
        return f"{self.op} {self.case} {self.dtype}".strip()

    @property
    def on_host(self) -> bool:
        return back_end(self.device) in ("host", "cpu")

    @property
    def ordered(self) -> list[BenchmarkResult]:
        return [self.variants[name] for name in get_args(Variant) if name in self.variants]

    @property
    def ratios(self) -> list[Ratio]:
        """Returns what 64 bits cost, and how the kernel as shipped stands to the best yardstick."""
        timed = {name: result for name, result in self.variants.items() if result.seconds > 0}
        pairs = [
            (timed.get("int64"), timed.get("int32")),
            (timed.get("auto") or timed.get("int64"), timed.get("baseline") or timed.get("copy")),
        ]
        return [Ratio(first, second) for first, second in pairs if first and second]

    def share_of_copy(self, result: BenchmarkResult) -> float | None:
        copy = self.variants.get("copy")
        limit = gigabytes_per_second(copy) if copy else 0
        return gigabytes_per_second(result) / limit if limit else None


def gigabytes_per_second(result: BenchmarkResult) -> float:
    return result.bytes_moved / result.seconds / 1e9 if result.seconds > 0 else 0.0


def variant_name(result: BenchmarkResult) -> str:
    return result.variant if result.label in ("", result.variant) else result.label


def side_by_side(benchmarks: Iterable[BenchmarkResult]) -> list[Timings]:
    groups: dict[tuple[str, str, str, str], Timings] = {}
    for result in benchmarks:
        key = (result.op, result.case, result.dtype, result.device)
        groups.setdefault(key, Timings(*key, {})).variants[result.variant] = result
    return list(groups.values())


def format_seconds(seconds: float) -> str:
    for unit, scale in (("us", 1e6), ("ms", 1e3)):
        if seconds * scale < 999.5:
            return f"{seconds * scale:.3g} {unit}"
    return f"{seconds:.3g} s" if seconds < 99 else f"{seconds:,.0f} s"
