"""Says what to do about a fault that no wider integer mends."""

from collections.abc import Iterable
from pathlib import Path

from index64.backends.widening import is_curable
from index64.model.results import CaseResult


def _cure(fault: CaseResult) -> str:
    overflow = fault.overflow
    if overflow and overflow.kind == "rounding":
        return "An index goes through a float32. Work it out in integers, or in a double."
    if overflow and overflow.in_library:
        return "The count is a library's. Give it 64-bit types, or call it on parts."
    if is_curable(fault):
        return "No widening that index64 tried both built and mended it."
    if fault.cause == "invalid_launch":
        return "The grid has a limit. Cap it and stride over the rest, or move the size to its x."
    return "No arithmetic was seen to lose bits, so widening is no cure."


def advice(fault: CaseResult, cases: Iterable[CaseResult]) -> list[str]:
    """Returns the cure, and the guard that would refuse the size if its limit is known.

    For a fault with no line, the operations of its entry's `cases` tell the guard's language.
    """
    if not (limit := fault.limit):
        return [_cure(fault)]
    test = f"{limit.name} <= {limit.most}"
    places = (each.location for case in cases for each in case.operations)
    place = fault.location or next(filter(None, places), "")
    is_python = Path(place.rpartition(":")[0]).suffix == ".py"
    guard = f"assert {test}" if is_python else f"if (!({test})) throw std::length_error(...)"
    return [
        _cure(fault),
        f"To refuse the size{f' at {limit.sizes}' if limit.sizes else ''}: {guard}",
    ]
