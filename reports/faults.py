"""One entry for each fault, however many cases show it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from index64.model.results import CaseResult
from index64.reports.verdict import back_end

_ORDER = ("failed", "error", "known")


@dataclass(frozen=True)
class Fault:
    # The one that leads to the least memory comes first.
    cases: Sequence[CaseResult]

    @property
    def case(self) -> CaseResult:
        return self.cases[0]

    @property
    def least_bytes(self) -> int:
        return _least_bytes(self.case)


def _least_bytes(case: CaseResult) -> int:
    return case.tensor_bytes if case.least_bytes is None else case.least_bytes


def fault_key(case: CaseResult) -> object:
    """A fault is its line, in any kernel. With none it is its symptom; an error is its message."""
    what = case.reason if case.outcome == "error" else case.location or case.cause
    return (
        None if what and what == case.location else case.op,
        back_end(case.device),
        case.outcome,
        what,
        case.script,
    )


def faults(cases: Iterable[CaseResult]) -> list[Fault]:
    """Failures, errors and known failures, each kind by the least memory that shows them."""
    groups: dict[object, list[CaseResult]] = {}
    for case in cases:
        if case.outcome in _ORDER:
            for each in (case, *(replace(case, **vars(other)) for other in case.other_faults)):
                groups.setdefault(fault_key(each), []).append(each)
    found = (
        Fault(sorted(group, key=lambda case: (_least_bytes(case), case.tensor_bytes)))
        for group in groups.values()
    )
    return sorted(found, key=lambda fault: (_ORDER.index(fault.case.outcome), fault.least_bytes))
