"""Each kernel's narrow operations with their final states, and its source marked by them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from index64.model.results import CaseResult, Operation, OperationState, OtherFault

# The gravest comes first, and gives a line its colour.
STATES: dict[OperationState, str] = {
    "overflows": "a fault",
    "unchecked": "not driven to its limit",
    "bounded": "held as far as the call's limits allow",
    "ruled_out": "turned off by the call's arguments",
}


class MarkedLine(NamedTuple):
    number: int
    text: str
    operations: Sequence[Operation]

    @property
    def state(self) -> str:
        return next((e for e in STATES if any(each.state == e for each in self.operations)), "")


def operations_of(cases: Sequence[CaseResult]) -> list[Operation]:
    """Returns those of one kernel. A faulty line of any of its cases has one that overflows."""
    failed = (case for case in cases if case.outcome in ("failed", "known"))
    faults: list[CaseResult | OtherFault] = []
    for case in failed:
        faults += [case, *case.other_faults]
    lines = {each.location for each in faults if each.cause != "invalid_launch"}
    listed = [each for case in cases for each in case.operations]
    faulty = set()
    for line in lines:
        here = [each for each in listed if each.location == line]
        past = [e for e in here if (e.largest or 0) >> e.bits - (e.operation != "to float")]
        faulty.update(past or sorted(here, key=lambda each: each.largest or 0)[-1:])
    return [replace(e, state="overflows", reason=None) if e in faulty else e for e in listed]


def marked_listings(cases: Sequence[CaseResult]) -> Iterator[tuple[str, list[MarkedLine]]]:
    by_line = defaultdict[str, list[Operation]](list)
    for each in operations_of(cases):
        by_line[each.location].append(each)
    for listing in (each for case in cases for each in case.listings):
        lines = enumerate(listing.lines, listing.first_line)
        yield listing.file, [MarkedLine(n, e, by_line[f"{listing.file}:{n}"]) for n, e in lines]


def described(operation: Operation) -> str:
    """Returns one line about it, without its place."""
    reach = f", at most {operation.largest:,} at {operation.sizes}" if operation.sizes else ""
    reason = f"; {operation.reason}" if operation.reason else ""
    return f"{operation.operation} {operation.state.replace('_', ' ')}{reach}{reason}"
