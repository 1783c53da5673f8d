"""One entry for each fault, however many cases show it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace

from index64.model.results import CaseResult, OtherFault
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


def each_fault(case: CaseResult) -> list[CaseResult]:
    """Returns the case once for each of its faults, as if it had no other."""
    first = replace(case, other_faults=())

    def alone(other: OtherFault) -> CaseResult:
        own = {name: value for name, value in vars(other).items() if name != "known"}
        for name in ("sizes", "rerun", "regression"):
            own[name] = own[name] or getattr(first, name)
        return replace(first, **own, outcome="known" if other.known else case.outcome)

    return [first, *map(alone, case.other_faults)]


def as_one_case(parts: Sequence[CaseResult]) -> CaseResult:
    """Undoes `each_fault`. A fault that is not accepted goes first, and fails the case."""
    first, *others = sorted(parts, key=lambda each: each.outcome == "known")
    names = [each.name for each in fields(OtherFault) if each.name != "known"]
    told = (
        OtherFault(**{name: getattr(each, name) for name in names}, known=each.outcome == "known")
        for each in others
    )
    return replace(first, other_faults=tuple(told))


def fault_key(case: CaseResult) -> object:
    """Returns what is equal for the cases that show one fault.

    A fault is its line, in any kernel. With none it is its symptom; an error is its message.
    """
    what = case.reason if case.outcome == "error" else case.location or case.cause
    return (
        None if what and what == case.location else case.op,
        back_end(case.device),
        case.outcome,
        what,
        case.script,
    )


def _rank(fault: Fault) -> tuple[int, bool, int]:
    return _ORDER.index(fault.case.outcome), fault.case.cause == "invalid_launch", fault.least_bytes


def faults(cases: Iterable[CaseResult]) -> list[Fault]:
    """Failures, errors and known failures, each kind by the least memory that shows them.

    A launch limit is loud, so it comes after the faults that corrupt results in silence.
    """
    groups: dict[object, list[CaseResult]] = {}
    for case in cases:
        if case.outcome in _ORDER:
            for each in each_fault(case):
                groups.setdefault(fault_key(each), []).append(each)
    found = (
        Fault(sorted(group, key=lambda case: (_least_bytes(case), case.tensor_bytes)))
        for group in groups.values()
    )
    return sorted(found, key=_rank)
