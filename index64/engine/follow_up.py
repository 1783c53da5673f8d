"""Adds to a failure what a probe makes of it, where the kernel's limit lies, and a script."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from index64.backends import target_for
from index64.engine.bisection import Shrunk, shrink
from index64.engine.other_sizes import largest_that_fits
from index64.engine.scheduler import Attempt
from index64.model.cases import Case
from index64.model.results import OtherFault
from index64.model.verdict import Verdict

# For each fault.
_SHRINK_BY_PROBE_SECONDS = 15.0
_SHRINK_BY_LAUNCH_SECONDS = 45.0


class Diagnosed(NamedTuple):
    # With a longer reason.
    verdict: Verdict
    script: str | None = None
    least_bytes: int | None = None
    others: tuple[OtherFault, ...] = ()


@dataclass
class _Fault:
    """One faulty line, which many cases show."""

    smallest: Shrunk | None = None
    seconds: float = 0.0


def _bytes(case: Case, verdict: Verdict) -> int:
    return case.tensor_bytes + verdict.allocated


def _just_under(case: Case, nbytes: float) -> Case | None:
    """The largest size of the case's family whose tensors are smaller."""
    return largest_that_fits(case, lambda each: each.tensor_bytes < nbytes)


def _explained_by(probed: Verdict, whole: Verdict) -> Verdict:
    """Adds to the failure of a whole launch the faulty lines that a probe on the host has found."""
    if not probed.explanation:
        return whole
    heading = "A probe on the host shows"
    others = (replace(e, reason=f"{e.reason}\n{heading} this.") for e in probed.others)
    return replace(
        whole,
        reason=f"{whole.reason}\n{heading} why:\n{probed.explanation}",
        location=probed.location or whole.location,
        others=tuple(others),
    )


class FollowUp:
    def __init__(
        self, sample: Callable[[Case, bool], Verdict], attempt: Callable[[Case], Attempt]
    ) -> None:
        self._sample = sample
        self._attempt = attempt
        self._faults: dict[object, _Fault] = {}
        self._sampled: dict[object, Verdict] = {}

    def _sample_once(self, case: Case, values: bool) -> Verdict:
        """The faults of one kernel are mostly bisected through the same sizes."""
        key = case.origin, case.dtype, case.describe(), values
        if key not in self._sampled:
            self._sampled[key] = self._sample(case, values)
        return self._sampled[key]

    def diagnose(self, case: Case, attempt: Attempt) -> Diagnosed:
        try:
            host = target_for(case.operator, "cpu")
            by_probe = host.traceable and not host.excluded
            if by_probe and (attempt.mode != "probe" or attempt.devices[0].is_gpu):
                probed = self._sample(case, True)
                attempt = replace(attempt, verdict=_explained_by(probed, attempt.verdict))
                by_probe = probed.outcome == "failed"
            others = [
                self._diagnose(case, replace(attempt, verdict=each), by_probe)
                for each in attempt.verdict.others
            ]
            told = (OtherFault(v.location, v.cause, v.reason, least) for v, _, least, _ in others)
            return self._diagnose(case, attempt, by_probe)._replace(others=tuple(told))
        except Exception as error:
            # The operator's own resize and script run here. A slip in them must not hide a fault.
            reason = f"{attempt.verdict.reason}\nThe diagnosis stopped at {error!r}"
            told = (OtherFault(e.location, e.cause, e.reason, None) for e in attempt.verdict.others)
            return Diagnosed(replace(attempt.verdict, reason=reason), others=tuple(told))

    def _diagnose(self, case: Case, attempt: Attempt, by_probe: bool) -> Diagnosed:
        verdict = attempt.verdict
        lines = [verdict.reason or ""]
        shrunk = None
        if case.size.resize and not case.size.pinned and verdict.cause != "timeout":
            shrunk = self._shrink(case, verdict, by_probe)
            lines += [shrunk.describe()] if shrunk else []
        script = None
        if case.operator.script:
            failing, wrong = (
                (shrunk.failing, shrunk.verdict.wrong) if shrunk else (case, verdict.wrong)
            )
            name, index = (wrong[0], wrong[1].index) if wrong else (None, None)
            script = case.operator.script(
                failing.params, attempt.devices[0].torch.type, name, index
            )
        least = _bytes(shrunk.failing, shrunk.verdict) if shrunk else _bytes(case, verdict)
        return Diagnosed(replace(verdict, reason="\n".join(lines)), script, least)

    def _shrink(self, case: Case, verdict: Verdict, by_probe: bool) -> Shrunk | None:
        line, by_values = (
            verdict.location,
            verdict.location is None or verdict.cause == "wrong_value",
        )

        def judge(smaller: Case) -> Verdict:
            found = (
                self._sample_once(smaller, by_values)
                if by_probe
                else self._attempt(replace(smaller, probed=False)).verdict
            )
            if not by_probe or found.outcome != "failed":
                return found
            absent = Verdict("skipped", "not_probed") if found.cut_short else Verdict()
            return next((e for e in (found, *found.others) if e.location == line), absent)

        # Only a line tells that two failures are one fault.
        key = case.origin, case.dtype, line
        fault, started = self._faults.setdefault(key, _Fault()), time.monotonic()
        left = (_SHRINK_BY_PROBE_SECONDS if by_probe else _SHRINK_BY_LAUNCH_SECONDS) - fault.seconds
        known = fault.smallest if line else None
        if known and left > 0:
            # Another family of sizes matters only if it shows the fault in clearly less memory.
            nbytes = 0.98 * known.failing.tensor_bytes
            rival = case if case.tensor_bytes < nbytes else _just_under(case, nbytes)
            if rival and rival is not case:
                verdict = judge(rival)
            case, left = rival or case, left if rival and verdict.outcome == "failed" else 0
        if left > 0:
            fault.smallest = known = shrink(case, verdict, judge, left)
        fault.seconds += time.monotonic() - started
        return known
