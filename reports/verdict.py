"""What a report amounts to: an exit code, and a summary for each kernel."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from index64.model.results import CaseResult, Outcome, Report

_VERDICTS: dict[Outcome, str] = {
    "failed": "FAIL",
    "error": "error",
    "known": "known",
    "refused": "refused",
    "passed": "pass",
    "skipped": "skipped",
}
_STRICT_KEYS = ("known_passing", "not_covered")


def exit_code(report: Report, strict: bool = False) -> int:
    """0: nothing failed. 1: something did. 2: the run does not show either."""
    outcomes = {case.outcome for case in report.cases}
    statuses = {mutant.status for mutant in report.mutants}
    if "failed" in outcomes or "survived" in statuses:
        return 1
    if strict and (
        any(map(fails_strictly, report.cases)) or any(map(report.run.get, _STRICT_KEYS))
    ):
        return 1
    if "error" in outcomes or not report.complete or not anything_checked(report):
        return 2
    return 0


def fails_strictly(case: CaseResult) -> bool:
    return case.outcome == "refused" or is_unsettled(case)


def is_unsettled(case: CaseResult) -> bool:
    """Whether a fault at this size could have gone unseen, though it was meant to be checked."""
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
    """Whether the code under test ran and gave an answer, right or wrong."""
    return case.outcome not in ("skipped", "error")


def is_verified(case: CaseResult) -> bool:
    """Whether every output element was compared, and right."""
    return case.outcome == "passed" and case.mode != "probe" and case.values_compared


def back_end(device: str) -> str:
    """The kind of device: "cuda" for "cuda:0,cuda:1"."""
    return ",".join(sorted({name.strip().partition(":")[0] for name in device.split(",")}))


@dataclass(frozen=True)
class KernelSummary:
    """The cases of one operator on one kind of device. Sizes are counts of elements."""

    op: str
    cases: Sequence[CaseResult]
    # Some planned case has no result.
    unfinished: bool = False

    @property
    def counts(self) -> Counter[Outcome]:
        return Counter(case.outcome for case in self.cases)

    @property
    def verdict(self) -> str:
        counts = self.counts
        verdict = next(verdict for outcome, verdict in _VERDICTS.items() if counts[outcome])
        if self.unfinished and verdict not in ("FAIL", "error"):
            return "incomplete"
        return "partial" if verdict in ("pass", "refused") and self.unsettled else verdict

    @property
    def unsettled(self) -> list[CaseResult]:
        return [case for case in self.cases if is_unsettled(case)]

    @property
    def device(self) -> str:
        names = {name.strip() for case in self.cases for name in case.device.split(",")}
        return ",".join(sorted(names))

    @property
    def verified_to(self) -> int | None:
        return _largest(filter(is_verified, self.cases))

    @property
    def probed_to(self) -> int | None:
        return _largest(case for case in self.with_outcome("passed") if not is_verified(case))

    def with_outcome(self, outcome: Outcome) -> list[CaseResult]:
        return [case for case in self.cases if case.outcome == outcome]


def kernel_summaries(report: Report) -> list[KernelSummary]:
    groups: dict[tuple[str, str], list[CaseResult]] = {}
    for case in report.cases:
        groups.setdefault((case.op, back_end(case.device)), []).append(case)
    unfinished = {each.rpartition("[")[0] for each in report.unfinished}
    return [KernelSummary(op, cases, op in unfinished) for (op, _), cases in sorted(groups.items())]


def _largest(cases: Iterable[CaseResult]) -> int | None:
    return max((case.max_offset + 1 for case in cases), default=None)
