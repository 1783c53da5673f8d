"""What a report amounts to for each kernel."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from index64.model.results import CaseResult, Operation, Outcome, Report
from index64.reports.operations import operations_of

_VERDICTS: dict[Outcome, str] = {
    "failed": "FAIL",
    "error": "error",
    "known": "known",
    "refused": "refused",
    "passed": "pass",
    "skipped": "skipped",
}
# The offset of the last of 2^31 elements.
_FAR = 2**31 - 1


def fails_strictly(case: CaseResult) -> bool:
    return case.outcome == "refused" or is_unsettled(case)


def is_unsettled(case: CaseResult) -> bool:
    """Tells whether a fault at this size could have gone unseen, though it was meant to
    be checked.
    """
    return bool(case.caveat) or (
        case.outcome == "skipped" and case.cause not in ("gpu_only", "up_to")
    )


def anything_checked(report: Report) -> bool:
    return (
        any(map(was_checked, report.cases))
        or any(mutant.status != "invalid" for mutant in report.mutants)
        or bool(report.benchmarks or report.resources)
    )


def was_checked(case: CaseResult) -> bool:
    """Tells whether the code under test ran and gave an answer, right or wrong."""
    return case.outcome not in ("skipped", "error")


def is_verified(case: CaseResult) -> bool:
    """Tells whether every output element was compared, and right."""
    return case.outcome == "passed" and case.mode != "probe" and case.values_compared


def offset_reached(case: CaseResult) -> int:
    """Returns the largest offset that a kernel touched or, where nothing was traced, that its
    tensors have.
    """
    return case.max_offset if case.reached is None else case.reached


def back_end(device: str) -> str:
    """Returns the kind of device: "cuda" for "cuda:0,cuda:1"."""
    return ",".join(sorted({name.strip().partition(":")[0] for name in device.split(",")}))


@dataclass(frozen=True)
class KernelSummary:
    """The cases of one operator on one kind of device. Sizes are counts of elements."""

    op: str
    cases: Sequence[CaseResult]
    # Some planned case has no result.
    unfinished: bool = False
    # It is a call's, and these are all its cases. So some case must have taken it to 2^31 elements.
    must_reach: bool = False

    @property
    def counts(self) -> Counter[Outcome]:
        return Counter(case.outcome for case in self.cases)

    @property
    def verdict(self) -> str:
        counts = self.counts
        verdict = next(verdict for outcome, verdict in _VERDICTS.items() if counts[outcome])
        if self.unfinished and verdict not in ("FAIL", "error"):
            return "incomplete"
        is_partial = self.unsettled or self.falls_short or self.unchecked
        return "partial" if verdict in ("pass", "refused") and is_partial else verdict

    @property
    def reach(self) -> int:
        """Returns the most elements that any case took it to."""
        ran = (e for e in self.cases if e.outcome == "passed" or e.reached is not None)
        return max(map(offset_reached, ran), default=-1) + 1

    @property
    def falls_short(self) -> bool:
        """Tells whether no case took it to 2^31 elements, though no limit or fault stopped it."""
        if not self.must_reach or self.reach > _FAR or self.counts["error"]:
            return False
        large = [case for case in self.cases if case.max_offset >= _FAR and was_checked(case)]
        passed = [case for case in large if case.outcome == "passed"]
        # A stencil stops a little before the end. A kernel that stops halfway has ignored the size.
        has_ignored = any(2 * offset_reached(case) < case.max_offset for case in passed)
        return has_ignored or len(passed) == len(large)

    @property
    def unsettled(self) -> list[CaseResult]:
        return [case for case in self.cases if is_unsettled(case)]

    @cached_property
    def operations(self) -> list[Operation]:
        return operations_of(self.cases)

    @property
    def unchecked(self) -> list[Operation]:
        return [each for each in self.operations if each.state == "unchecked"]

    @property
    def device(self) -> str:
        names = {name.strip() for case in self.cases for name in case.device.split(",")}
        return ",".join(sorted(names))

    @property
    def verified_to(self) -> int | None:
        return max((case.max_offset + 1 for case in self.cases if is_verified(case)), default=None)

    @property
    def probed_to(self) -> int | None:
        probed = (case for case in self.with_outcome("passed") if not is_verified(case))
        return max((offset_reached(case) + 1 for case in probed), default=None)

    def with_outcome(self, outcome: Outcome) -> list[CaseResult]:
        return [case for case in self.cases if case.outcome == outcome]


def kernel_summaries(report: Report) -> list[KernelSummary]:
    groups: dict[tuple[str, str], list[CaseResult]] = {}
    for case in report.cases:
        groups.setdefault((case.op, back_end(case.device)), []).append(case)
    unfinished = {each.rpartition("[")[0] for each in report.unfinished}
    # One part of a split run has only some of each kernel's sizes.
    judged = () if report.run.get("options", {}).get("split") else report.checks
    return [
        KernelSummary(op, cases, op in unfinished, op in judged and op not in unfinished)
        for (op, _), cases in sorted(groups.items())
    ]
