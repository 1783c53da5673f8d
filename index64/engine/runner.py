"""Takes a case to its result: builds it, probes or launches it, and has a failure diagnosed."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from index64.backends import target_for
from index64.engine.follow_up import FollowUp
from index64.engine.isolation import Worker
from index64.engine.prebuilding import prepare
from index64.engine.probed_launch import probe
from index64.engine.rehearsal import objection
from index64.engine.scheduler import Attempt, Scheduler, first_mode
from index64.engine.selection import HOST_VERIFY_LIMIT
from index64.fixtures.devices import Device
from index64.model.cases import Case, all_cases
from index64.model.origin import Origin
from index64.model.results import CaseResult, Mode
from index64.model.settings import Settings
from index64.model.verdict import Doubt, Verdict

_HOST = Device("host")
# Just past 2^33, so that the wrap of an index of pairs can be confirmed too.
_CONFIRM_LIMIT = HOST_VERIFY_LIMIT + 2**20


def _result(case: Case, attempt: Attempt) -> CaseResult:
    verdict, names = attempt.verdict, ",".join(device.name for device in attempt.devices)
    return CaseResult(
        id=case.id,
        op=case.origin.name,
        device=names.replace("host", target_for(case.operator, "cpu").cpu_name),
        mode=attempt.mode,
        outcome=verdict.outcome,
        reason=verdict.reason,
        cause=verdict.cause,
        location=verdict.location,
        max_offset=case.max_offset,
        tensor_bytes=case.tensor_bytes,
        peak_bytes=verdict.peak_bytes,
        values_compared=bool(case.goldens),
        shards=attempt.shards,
        grids=verdict.grids,
    )


class Runner:
    def __init__(
        self,
        settings: Settings,
        devices: Sequence[Device],
        run_id: str,
        on_status: Callable[[str], None] = lambda status: None,
    ) -> None:
        self._settings = settings
        self._first = devices[0]
        self._workers = {device: Worker() for device in [*devices, _HOST]}
        self._scheduler = Scheduler(settings, devices, self._workers, run_id, on_status)
        self._follow_up = FollowUp(self.sample, self.attempt)
        self._status = on_status
        self._build_seconds = 0.0
        self._rehearsals: dict[Origin, tuple[Case, Attempt, Verdict | None]] = {}

    def close(self) -> None:
        for worker in self._workers.values():
            worker.close()

    def run(self, case: Case) -> CaseResult:
        started = time.monotonic()
        self._build_seconds = 0.0
        attempt, script = self._rehearsed(case) or self.attempt(case), None
        seconds = time.monotonic() - started - self._build_seconds
        if attempt.verdict.outcome == "failed":
            self._status("diagnosing")
            verdict, script = self._follow_up.diagnose(case, attempt)
            attempt = replace(attempt, verdict=verdict)
        return replace(_result(case, attempt), seconds=round(seconds, 4), script=script)

    def unfinished(self, case: Case) -> CaseResult:
        """What to record if `run` never returns."""
        verdict = Verdict("error", "harness", "the case did not finish")
        return _result(case, Attempt(verdict, self._mode(case), [self._first]))

    def attempt(self, case: Case) -> Attempt:
        """The case's outcome, undiagnosed."""
        mode, first = self._mode(case), [self._first]
        target = target_for(case.operator, self._first.torch)
        if target.excluded:
            return Attempt(target.excluded, mode, first)
        if not case.probed:
            return self._launch_whole(case, self._settings.mode)
        if "probe" not in case.operator.modes:
            return Attempt(Verdict("skipped", "mode", "it cannot be probed"), mode, first)
        if not target.traceable:
            return self._launch_whole(case, "probe")
        verdict = self.sample(case)
        if verdict.doubt and case.max_offset <= _CONFIRM_LIMIT:
            self._status("confirming a suspicion")
            confirmed = self._launch_whole(case, "auto", verdict.doubt)
            if confirmed.verdict.outcome not in ("skipped", "error"):
                return confirmed
            verdict = replace(verdict, reason=f"{verdict.reason}; {confirmed.verdict.reason}")
        return Attempt(verdict, mode, first)

    def sample(self, case: Case) -> Verdict:
        """A probe on the host, whatever the run's devices are."""
        host = _HOST if self._first.is_gpu else self._first
        ready = self._prepare(case, host, traced=True)
        if ready.outcome != "passed":
            return ready
        timeout = self._settings.timeout or 120.0
        verdict = self._workers[host].call(probe, case, timeout=timeout)
        if verdict.cause in ("crash", "timeout"):
            # Blocks' faults are caught in the worker. This was the launcher, which may have been
            # misled by a count that the sampled blocks left incomplete.
            reason = f"not probed: under sampling, {verdict.reason}"
            return Verdict("skipped", "not_probed", reason, doubt=Doubt())
        return verdict

    def _rehearsed(self, case: Case) -> Attempt | None:
        """The case's outcome, if the rehearsal of its operator settles that."""
        origin = case.origin
        if not origin.source.rehearsed:
            return None
        if origin not in self._rehearsals:
            # A probe sees a stray access that lands too near its tensor to crash.
            traced = target_for(case.operator, self._first.torch).traceable
            small = replace(next(all_cases(origin)), probed=traced)
            attempt = self.attempt(small)
            self._rehearsals[origin] = small, attempt, objection(small, attempt.verdict, traced)
        small, attempt, problem = self._rehearsals[origin]
        if problem:
            return replace(attempt, verdict=problem)
        return attempt if case == small else None

    def _mode(self, case: Case) -> Mode:
        return first_mode("probe" if case.probed else self._settings.mode)

    def _prepare(self, case: Case, device: Device, traced: bool) -> Verdict:
        self._status("building")
        started = time.monotonic()
        verdict = self._workers[device].call(prepare, case, device.torch, traced)
        self._build_seconds += time.monotonic() - started
        self._status("")
        return verdict

    def _launch_whole(self, case: Case, asked: str, doubt: Doubt | None = None) -> Attempt:
        lead = self._scheduler.next_lead()
        ready = self._prepare(case, lead, traced=False)
        if ready.outcome != "passed":
            return Attempt(ready, first_mode(asked), [lead])
        return self._scheduler.launch(case, lead, asked, doubt)
