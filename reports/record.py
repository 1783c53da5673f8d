"""A run's results, to and from JSON."""

from typing import Any

from index64.model.results import BenchmarkResult, CaseResult, KernelResources, MutantResult
from index64.reports.schema import decode, encode

_REQUIRED_OF_A_CASE = (
    "reason",
    "location",
    "max_offset",
    "tensor_bytes",
    "peak_bytes",
    "seconds",
)


def to_json(
    result: CaseResult | MutantResult | BenchmarkResult | KernelResources,
) -> dict[str, Any]:
    return encode(result)


def from_json(data: object, where: str = "case") -> CaseResult:
    """Undoes `to_json` for a case. An Index64Error names the field at fault."""
    return decode(CaseResult, data, where, also_required=_REQUIRED_OF_A_CASE)
