"""Adds to a failure what a probe makes of it, where the kernel's limit lies, and a script."""

import time
from collections.abc import Callable
from dataclasses import replace

from index64.backends import target_for
from index64.engine.bisection import Shrunk, shrink
from index64.engine.scheduler import Attempt
from index64.model.cases import Case
from index64.model.verdict import Verdict

# For all the failures of one operator together.
_SHRINK_BY_PROBE_SECONDS = 4.0
_SHRINK_BY_LAUNCH_SECONDS = 45.0


class FollowUp:
    def __init__(
        self, sample: Callable[[Case], Verdict], attempt: Callable[[Case], Attempt]
    ) -> None:
        self._sample = sample
        self._attempt = attempt
        self._seconds_used: dict[str, float] = {}

    def diagnose(self, case: Case, attempt: Attempt) -> tuple[Verdict, str | None]:
        """The verdict with a longer reason, and the operator's script."""
        try:
            return self._diagnose(case, attempt)
        except Exception as error:
            # The operator's own resize and script run here. A slip in them must not hide a fault.
            reason = f"{attempt.verdict.reason}\nThe diagnosis stopped at {error!r}"
            return replace(attempt.verdict, reason=reason), None

    def _diagnose(self, case: Case, attempt: Attempt) -> tuple[Verdict, str | None]:
        verdict, host = attempt.verdict, target_for(case.operator, "cpu")
        by_probe = host.traceable and not host.excluded
        lines = [verdict.reason or ""]
        if by_probe and (attempt.mode != "probe" or attempt.devices[0].is_gpu):
            probed = self._sample(case)
            if probed.explanation:
                lines += ["A probe on the host shows why:", probed.explanation]
                verdict = replace(verdict, location=probed.location or verdict.location)
            by_probe = probed.outcome == "failed"
        shrunk = None
        if case.size.resize and verdict.cause != "timeout":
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
        return replace(verdict, reason="\n".join(lines)), script

    def _shrink(self, case: Case, verdict: Verdict, by_probe: bool) -> Shrunk | None:
        def launch(smaller: Case) -> Verdict:
            return self._attempt(replace(smaller, probed=False)).verdict

        used = self._seconds_used.get(case.origin.name, 0.0)
        left = (_SHRINK_BY_PROBE_SECONDS if by_probe else _SHRINK_BY_LAUNCH_SECONDS) - used
        if left <= 0:
            return None
        started = time.monotonic()
        shrunk = shrink(case, verdict, self._sample if by_probe else launch, left)
        self._seconds_used[case.origin.name] = used + time.monotonic() - started
        return shrunk
