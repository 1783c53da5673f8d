"""Probes a case as each architecture that its code tells apart, in a worker for each."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from index64.emulator.device import GPU, told_apart
from index64.engine.isolation import Worker
from index64.engine.probed_launch import trace_case
from index64.engine.probers import PROBE_SECONDS, prepared
from index64.model.cases import Case, all_cases, at_listed_pins
from index64.model.origin import Origin
from index64.model.verdict import Ending, Verdict
from index64.probe.options import Sampling, TraceOptions


def _conduct(origin: Origin) -> list[object] | Verdict:
    """Returns what is equal for two architectures that run the same code on the same grids.

    If the small size does not run, it returns why.
    """
    small = next(all_cases(origin))
    large = min(all_cases(origin), key=lambda each: abs(each.max_offset - 2**31))
    cases = small, large, *at_listed_pins(small)
    traces = [trace_case(each, TraceOptions(Sampling.CORNERS, surveys=True)) for each in cases]
    if traces[0].launched.outcome != "passed":
        return replace(traces[0].launched, ending=Ending.CUT_SHORT)
    return [
        (e.launched.cause, e.launched.measures.grids, e.coverage, {*e.operations}, e.variants)
        for e in traces
    ]


def _others_told_apart(origin: Origin) -> tuple[object, list[int]]:
    return _conduct(origin), told_apart()


def named(capability: int) -> str:
    return f"sm_{capability}"


class Architectures:
    """The architectures of each operator, and their workers."""

    def __init__(self, usual: Worker, new_worker: Callable[[int], Worker]) -> None:
        self._workers, self._new_worker = {GPU.capability: usual}, new_worker
        self._chosen: dict[Origin, list[int]] = {}
        # Why an operator cannot be probed as an architecture that it tells apart.
        self.left_out: dict[Origin, Verdict] = {}

    @property
    def workers(self) -> Iterable[Worker]:
        return self._workers.values()

    def worker(self, capability: int) -> Worker:
        if capability not in self._workers:
            self._workers[capability] = self._new_worker(capability)
        return self._workers[capability]

    def known_for(self, case: Case) -> list[int]:
        """Returns those that have been chosen so far, with no work."""
        return self._chosen.get(case.origin) or [*case.operator.architectures] or [GPU.capability]

    def of(self, case: Case) -> list[int]:
        if case.origin not in self._chosen and case.size.tier != "small":
            is_open = case.operator.space and not case.operator.architectures
            self._chosen[case.origin] = self._differing(case) if is_open else self.known_for(case)
        return self.known_for(case)

    def _call(self, capability: int, function: Callable[[Origin], object], case: Case) -> object:
        worker = self.worker(capability)
        ready = prepared(worker, case)
        is_ready = ready.outcome == "passed"
        return worker.call(function, case.origin, timeout=PROBE_SECONDS) if is_ready else ready

    def _differing(self, case: Case) -> list[int]:
        found = self._call(GPU.capability, _others_told_apart, case)
        usual, others = found if isinstance(found, tuple) else (None, [])
        conducts = {GPU.capability: usual}
        for each in others:
            conduct = self._call(each, _conduct, case)
            if not isinstance(conduct, Verdict):
                conducts |= {} if conduct in conducts.values() else {each: conduct}
            elif conduct.outcome != "refused" and each > GPU.capability:
                # Code often needs a newer GPU than the oldest, but nothing forbids a newer one.
                why = f"not probed as {named(each)}: {conduct.reason}"
                gap = Verdict("skipped", "unsupported", why, conduct.location)
                self.left_out.setdefault(case.origin, gap)
        return list(conducts)

    def worst(self, case: Case, probe: Callable[[int], Verdict]) -> Verdict:
        """Returns the first failure, or else the first verdict that is no pass."""
        verdicts, capabilities = [], self.of(case)
        for each in capabilities:
            verdict = probe(each)
            if verdict.outcome != "passed" and each != GPU.capability:
                verdict = _as(verdict, each)
            verdicts.append(verdict)
        failures = [each for each in verdicts if each.outcome == "failed"]
        if not failures:
            return min(verdicts, key=lambda each: {"passed": 1, "refused": 2}.get(each.outcome, 0))
        faults = {e.location: e for each in failures[::-1] for e in (each, *each.others)}
        others = (
            replace(e, others=()) for line, e in faults.items() if line != failures[0].location
        )
        return replace(failures[0], others=tuple(others))


def _as(verdict: Verdict, capability: int) -> Verdict:
    others = tuple(_as(each, capability) for each in verdict.others)
    return replace(verdict, reason=f"{verdict.reason}\nAs {named(capability)}.", others=others)
