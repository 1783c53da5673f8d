"""Takes a case to its result: builds it, probes or launches it, and has a failure diagnosed."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from index64.backends import target_for
from index64.emulator.device import GPU
from index64.engine import allowance
from index64.engine.aimed_case import aimed
from index64.engine.architectures import Architectures, named
from index64.engine.follow_up import Diagnosed, FollowUp
from index64.engine.isolation import OutOfTime, Worker
from index64.engine.other_sizes import largest_that_fits, past_a_whole_block
from index64.engine.prebuilding import prepare
from index64.engine.probed_launch import outgrows_its_room
from index64.engine.probers import (
    PROBE_SECONDS,
    Helpers,
    aims_in,
    prepared,
    probe_in,
    spare_helpers,
)
from index64.engine.rehearsal import objection
from index64.engine.scheduler import Attempt, Scheduler, first_mode
from index64.engine.selection import probe_policy
from index64.engine.surveys import Aims, suspects_at_corners
from index64.engine.whole_values import Learnt, learn
from index64.fixtures.devices import Device
from index64.laws.demand import safe_versions
from index64.model.cases import Case, all_cases
from index64.model.origin import Origin
from index64.model.results import CaseResult, Mode
from index64.model.settings import Settings
from index64.model.verdict import Suspicion, ValueCheck, Verdict

_HOST = Device("host")
_MOST_UNFOLDED = 2**29
# Under this many elements, a whole launch costs next to nothing.
_CHEAP = 2**22
_Answer = TypeVar("_Answer")


def _result(case: Case, attempt: Attempt, told: Diagnosed, seconds: float = 0.0) -> CaseResult:
    verdict, names = told.verdict, ",".join(device.name for device in attempt.devices)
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
        reached=verdict.measures.reached,
        tensor_bytes=case.tensor_bytes,
        peak_bytes=verdict.measures.peak_bytes,
        values_compared=bool(case.goldens)
        and not (verdict.outcome == "passed" and verdict.values.against == "none"),
        values=verdict.values.against or ("golden" if case.goldens else "none"),
        values_reason=verdict.values.why_none,
        sizes=case.describe(),
        shards=attempt.shards,
        grids=verdict.measures.grids,
        seconds=seconds,
        script=told.script,
        least_bytes=told.least_bytes,
        other_faults=told.others,
        operations=attempt.operations,
        overflow=verdict.diagnosis.overflow,
        limit=verdict.diagnosis.limit,
    )


class Runner:
    def __init__(
        self,
        settings: Settings,
        devices: Sequence[Device],
        run_id: str,
        on_status: Callable[[str], None] = lambda status: None,
        deadline: float = math.inf,
    ) -> None:
        self._settings = settings
        self._first = devices[0]
        # The run's, by `time.time`, and the present operator's, by our clock.
        self._deadline, self._own_deadline = deadline, math.inf
        self._spent: defaultdict[Origin, float] = defaultdict(float)
        self._workers = {each: Worker(on_status, self._is_late, each) for each in [*devices, _HOST]}
        self._prober = self._workers[_HOST if self._first.is_gpu else self._first]
        self._scheduler = Scheduler(settings, devices, self._workers, run_id, on_status)
        self._follow_up = FollowUp(self.sample, self._corners, self.attempt)
        self._status = on_status
        self._architectures = Architectures(
            self._prober, lambda capability: Worker(on_status, self._is_late, None, capability)
        )
        self._rehearsals: dict[Origin, tuple[Case, Attempt, Verdict | None]] = {}
        self._too_slow: set[Origin] = set()
        self._helpers = Helpers(0, settings.timeout)
        self._after_rehearsal: defaultdict[Origin, list[Case]] = defaultdict(list)

    def expect(self, cases: Sequence[Case]) -> None:
        """Starts work ahead on the cases that will be run.

        It is for a process that has the machine to itself.
        """
        self._helpers = Helpers(spare_helpers(self._settings.memory), self._settings.timeout)
        at_once: list[Case] = []
        for case in cases:
            target = target_for(case.operator, self._first.torch)
            is_probed = case.probed and "probe" in case.operator.modes
            is_usual = not case.operator.architectures
            if is_probed and is_usual and target.traceable and not target.excluded:
                if not case.origin.source.rehearsed:
                    at_once.append(case)
                elif case.size.tier != "small":
                    self._after_rehearsal[case.origin].append(case)
        self._helpers.begin(at_once)

    def close(self) -> None:
        self._helpers.close()
        for worker in self._all_workers():
            worker.close()

    def _all_workers(self) -> set[Worker]:
        return {*self._workers.values(), *self._architectures.workers}

    def run(self, case: Case) -> CaseResult:
        return self.run_as(case)[0]

    def run_as(self, case: Case) -> tuple[CaseResult, list[Case]]:
        """Runs a case.

        With its result it returns the case at that result's size, and at each further fault's.
        """
        started, origin, self._helpers.seconds = self._clock(), case.origin, 0.0
        self._own_deadline = (
            started + (self._settings.budget_each or math.inf) - self._spent[origin]
        )
        try:
            attempt = self._rehearsed(case) or (
                self._aimed(case) if case.aim else self._with_reach(case, self._at_its_sizes(case))
            )
        except OutOfTime:
            flag = "--budget" if time.time() > self._deadline else "--budget-each"
            verdict = Verdict("skipped", "budget", f"{flag} was spent")
            attempt = Attempt(verdict, self._mode(case), [self._first])
        if attempt.verdict.cause == "timeout" and origin.source.may_be_slow:
            reason = f"it may hang, or only be slow: {attempt.verdict.reason}"
            attempt = replace(attempt, verdict=Verdict("skipped", "not_probed", reason))
        self._helpers.drop(case)
        seconds = self._clock() - started + self._helpers.seconds
        case, told = attempt.case or case, Diagnosed(attempt.verdict)
        if attempt.verdict.outcome == "failed":
            self._status("diagnosing")
            self._own_deadline = math.inf  # a diagnosis has limits of its own
            told = self._follow_up.diagnose(case, attempt)
        self._spent[origin] += self._clock() - started
        for worker in self._all_workers():
            worker.close_if_grown()
        result = _result(case, attempt, told, round(seconds, 4))
        if case.aim:
            result = replace(
                result, architectures=tuple(map(named, self._architectures.known_for(case)))
            )
        return result, [case, *(each.case for each in attempt.further if each.case)]

    def _aimed(self, case: Case) -> Attempt:
        self._status("aiming")

        def aims_as(capability: int) -> Aims | Verdict:
            early = self._helpers.take_aims(case) if capability == GPU.capability else None
            worker = self._architectures.worker(capability)
            return early or aims_in(worker, case, self._settings.timeout)

        found = aimed(case, map(aims_as, self._architectures.of(case)), self.sample)
        first, *rest = (
            Attempt(verdict, "probe", [self._first], case=e) for e, verdict in found.probed
        )
        if first.verdict.outcome == "passed" and (
            gap := self._architectures.left_out.get(case.origin)
        ):
            first = replace(first, verdict=gap.measured(reached=first.verdict.measures.reached))
        return replace(first, further=tuple(rest), operations=tuple(found.operations))

    def _is_late(self, is_building: bool) -> bool:
        is_spent = not is_building and self._clock() > self._own_deadline
        return is_spent or time.time() > self._deadline

    def _clock(self) -> float:
        """Returns the seconds on a clock that stands still during builds."""
        return time.monotonic() - sum(each.named_seconds for each in self._all_workers())

    def _at_its_sizes(self, case: Case) -> Attempt:
        attempt = self.attempt(case)
        traceable = target_for(case.operator, self._first.torch).traceable
        if attempt.verdict.cause == "up_to" and traceable:
            if fitting := largest_that_fits(case, self._fits):
                attempt = replace(self.attempt(fitting), case=fitting)
        elif attempt.verdict.outcome == "passed" and (
            larger := past_a_whole_block(case, attempt.verdict.measures.grids)
        ):
            can_probe = traceable and "probe" in case.operator.modes
            by_probe = can_probe and probe_policy(case).is_routine
            if by_probe or case.probed or self._settings.tier == "nightly":
                verdict = self.sample(larger, False) if by_probe else self.attempt(larger).verdict
                if verdict.outcome == "failed":
                    mode = "probe" if by_probe else attempt.mode
                    return replace(attempt, verdict=verdict, mode=mode, case=larger)
        return attempt

    def _with_reach(self, case: Case, attempt: Attempt) -> Attempt:
        """Adds how far a call's kernels go, from a probe on the host, since a whole launch traces
        nothing.
        """
        verdict, host = attempt.verdict, target_for(case.operator, "cpu")
        is_wanted = case.origin.source.rehearsed and case.size.tier != "small"
        if not (is_wanted and verdict.outcome == "passed" and verdict.measures.reached is None):
            return attempt
        probed = self.sample(attempt.case or case, False) if host.traceable else verdict
        reached = probed.measures.reached if probed.outcome == "passed" else None
        return replace(attempt, verdict=verdict.measured(reached=reached))

    def _fits(self, case: Case) -> bool:
        return self._ask_prober(outgrows_its_room, case) is not True

    def _corners(self, case: Case) -> set[str]:
        found = self._ask_prober(suspects_at_corners, case)
        return set() if isinstance(found, Verdict) else found

    def _ask_prober(self, question: Callable[[Case], _Answer], case: Case) -> _Answer | Verdict:
        prepared(self._prober, case)
        return self._prober.call(question, case, timeout=self._settings.timeout or PROBE_SECONDS)

    def unfinished(self, case: Case) -> CaseResult:
        """Returns what to record if `run` never returns."""
        verdict = Verdict("error", "harness", "the case did not finish")
        return _result(case, Attempt(verdict, self._mode(case), [self._first]), Diagnosed(verdict))

    def attempt(self, case: Case) -> Attempt:
        """Runs a case, and returns its outcome with no diagnosis."""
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
        verdict = self._follow_up.probe(case)
        if verdict.suspicion and case.max_offset <= probe_policy(case).confirm_limit:
            return self._confirmed(case, verdict, verdict.suspicion)
        return Attempt(verdict, mode, first)

    def _confirmed(self, case: Case, verdict: Verdict, suspicion: Suspicion) -> Attempt:
        """Runs the case as a whole launch, if that can settle what its probe left open."""
        is_harmless = case.max_offset < _CHEAP and suspicion.allocated < 2**31
        needs_law = suspicion.needs_values and not (case.goldens or is_harmless)
        why = allowance.objection(case) if self._settings.tier == "quick" else None
        if case.origin in self._too_slow and case.max_offset >= _CHEAP:
            why = why or "a whole launch of it has already run out of time"
        if needs_law and not why and self._learn(case, self._first).is_empty:
            why = "a whole launch would have no values to compare"
        if not why:
            self._status("confirming a suspicion")
            # With no golden only its windows are looked at, and the rest can be folded.
            folds = not (case.goldens or suspicion.needs_whole_output or suspicion.unread)
            asked = "probe" if folds and case.tensor_bytes > _MOST_UNFOLDED else "auto"
            confirmed = self._launch_whole(case, asked, suspicion)
            whole = confirmed.verdict
            if whole.cause == "timeout":
                self._too_slow.add(case.origin)
            is_blind = needs_law and whole.values.against != "self"
            if whole.outcome in ("failed", "refused") or (
                whole.outcome == "passed" and not is_blind
            ):
                return confirmed
            why = whole.reason or "a whole launch shows nothing wrong, but compares no values"
        return Attempt(replace(verdict, reason=f"{verdict.reason}; {why}"), "probe", [self._first])

    def sample(self, case: Case, values: bool = True) -> Verdict:
        """Probes the case on the host, whatever the run's devices are."""

        def probe(capability: int) -> Verdict:
            early = self._helpers.take(case, values) if capability == GPU.capability else None
            worker = self._architectures.worker(capability)
            return early or probe_in(worker, case, values, self._settings.timeout)

        return self._architectures.worst(case, probe)

    def _rehearsed(self, case: Case) -> Attempt | None:
        """Returns the case's outcome, if the rehearsal of its operator settles that."""
        origin = case.origin
        if not origin.source.rehearsed:
            return None
        if origin not in self._rehearsals:
            # A probe sees a stray access that lands too near its tensor to crash.
            traced = target_for(case.operator, self._first.torch).traceable
            small = replace(next(all_cases(origin)), probed=traced)
            attempt = self.attempt(small)
            problem = objection(small, attempt.verdict, traced)
            if attempt.verdict.outcome == "failed" and self._works_with_smaller_pins(small):
                problem = None
            self._rehearsals[origin] = small, attempt, problem
            if not problem:
                self._helpers.begin(self._after_rehearsal.pop(origin, ()))
        small, attempt, problem = self._rehearsals[origin]
        if problem:
            return replace(attempt, verdict=problem)
        return attempt if case == small else None

    def _works_with_smaller_pins(self, small: Case) -> bool:
        tiny = replace(small, miniature=True).resized(0) if small.size.miniature else None
        return tiny is not None and not objection(tiny, self.attempt(tiny).verdict, small.probed)

    def _mode(self, case: Case) -> Mode:
        return first_mode("probe" if case.probed else self._settings.mode)

    def _prepare(self, case: Case, device: Device) -> Verdict:
        return self._workers[device].call(prepare, case, device.torch, False)

    def _launch_whole(self, case: Case, asked: str, suspicion: Suspicion | None = None) -> Attempt:
        lead = self._scheduler.next_lead()
        ready = self._prepare(case, lead)
        if ready.outcome != "passed":
            return Attempt(ready, first_mode(asked), [lead])
        if case.goldens:
            return self._scheduler.launch(case, lead, asked, suspicion, None)
        return self._launch_against_itself(case, lead, asked, suspicion)

    def _learn(self, case: Case, lead: Device) -> Learnt:
        self._prepare(case, lead)
        timeout = self._scheduler.timeout(case)
        learnt = self._workers[lead].call(learn, case, lead.torch, timeout=timeout)
        return (
            Learnt(why_not="a small version of it crashes")
            if isinstance(learnt, Verdict)
            else learnt
        )

    def _launch_against_itself(
        self, case: Case, lead: Device, asked: str, suspicion: Suspicion | None
    ) -> Attempt:
        learnt = self._learn(case, lead)
        attempt = self._scheduler.launch(case, lead, asked, suspicion, learnt)
        verdict, why = attempt.verdict, learnt.why_not
        if (
            verdict.outcome == "failed"
            and verdict.values.against == "self"
            and not verdict.diagnosis.wrong
        ):
            controls = (
                self._scheduler.launch(safe, lead, "auto", None, self._learn(safe, lead))
                for safe in safe_versions(case)
            )
            if any(each.verdict.outcome == "failed" for each in controls):
                why = "its result depends on position, though not at the smallest sizes"
                attempt = self._scheduler.launch(case, lead, asked, suspicion, None)
        if attempt.verdict.outcome == "passed" and learnt.constant is not None:
            counting = replace(case, constant=learnt.constant)
            counted = self._launch_against_itself(counting, lead, asked, suspicion)
            if counted.verdict.outcome == "failed":
                reason = f"{counted.verdict.reason}\n{counting.describe_data()}"
                return replace(counted, verdict=replace(counted.verdict, reason=reason))
            attempt = attempt if attempt.verdict.values.against else counted
        if attempt.verdict.values.against:
            return attempt
        values = ValueCheck(why_none=why or "no law that it obeys reaches these outputs")
        return replace(attempt, verdict=replace(attempt.verdict, values=values))
