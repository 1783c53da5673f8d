"""Tells arithmetic that loses bits by mistake from a hash, and from a loss that changes nothing."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

from index64.model.cases import Case, all_cases
from index64.probe.calibration import small_versions
from index64.probe.options import Sampling, TraceOptions
from index64.probe.trace import Trace
from index64.probe.tracer import LOSSES, Event, Kind, Sink

# Runs a case's launcher, and returns what that showed.
Tracing = Callable[[Case, TraceOptions], Trace]

_SPARE_ACCESSES = 20_000
# What a loss decides at these sinks may come to the same, as a bound that is never reached does.
_MAY_BE_HARMLESS = (Sink.BRANCH, Sink.FLOAT)
# A hash's first wrap hides its later ones, which show only once that is set aside.
_MOST_LAYERS = 8


def _small_traces(case: Case, tracing: Tracing, options: TraceOptions) -> list[Trace]:
    return [tracing(each, options) for each in small_versions(case)]


def _wrapping_when_small(case: Case, tracing: Tracing, options: TraceOptions) -> set[str]:
    if case.size.tier == "small":
        traces = [tracing(case, options)]
    elif not (traces := _small_traces(case, tracing, options)):
        small = (each for each in all_cases(case.origin) if each.size.tier == "small")
        alike = (replace(each, dtype=case.dtype, constant=case.constant) for each in small)
        traces = [tracing(each, options) for each in islice(alike, 1)]
    losses = [e for each in traces for e in each.events if e.kind in LOSSES]
    return {e.site for e in losses} - {e.site for e in losses if e.is_plain}


def hash_sites(case: Case, tracing: Tracing) -> frozenset[str]:
    """Returns the arithmetic that wraps at small sizes too, and does not look like an index."""
    usual = frozenset[str]()
    for _ in range(_MOST_LAYERS):
        if (
            more := _wrapping_when_small(
                case, tracing, TraceOptions(Sampling.EVERY_BLOCK, hash_sites=usual)
            )
        ) <= usual:
            break
        usual |= more
    return usual


class Examination:
    """One case's trace, and the losses in it that are faults."""

    def __init__(self, case: Case, tracing: Tracing, options: TraceOptions) -> None:
        self.case, self._tracing = case, tracing
        self._options = options
        self.trace = tracing(case, self._options)
        if any(event.sink and not event.is_plain for event in self.trace.events):
            self._set_hashes_aside()
        self.reached = self.trace.reached
        self.faults = self._decisive(lambda event: bool(event.sink))
        if self.faults and all(each.sink in _MAY_BE_HARMLESS for each in self.faults):
            self.faults = self.faults if self._widening_matters() else []
        if self.faults and any(event.kind == Kind.ENDLESS_LOOP for event in self.trace.events):
            # Only a run in which the loop ends can show what comes after it.
            after = tracing(case, self._options._replace(widened=True)).events
            self.faults = self._decisive(lambda event: bool(event.sink), after)

    def _widening_matters(self) -> bool:
        """Tells whether a run in which no bits are lost touches other bytes or writes others."""
        options = self._options._replace(values=True)
        usual = self.trace if self.trace.has_values else self._tracing(self.case, options)
        # A run that does far more work has taken another course, and need not finish.
        budget = 2 * usual.accesses + _SPARE_ACCESSES
        widened = self._tracing(self.case, options._replace(widened=True, budget=budget))
        decides_more = {e.sink for e in widened.events} - {Sink.NO_SINK, *_MAY_BE_HARMLESS}
        return _course(widened) != _course(usual) or bool(decides_more)

    def smalls(self) -> list[Trace]:
        """Returns whole runs of small versions of the case."""
        ended = (
            each
            for each in _small_traces(self.case, self._tracing, TraceOptions(Sampling.EVERY_BLOCK))
            if each.launched.outcome == "passed"
        )
        return [each for each in ended if each.whole and not each.unsettled]

    @cached_property
    def _hash_sites(self) -> frozenset[str]:
        return hash_sites(self.case, self._tracing)

    def _set_hashes_aside(self) -> None:
        self._options = self._options._replace(hash_sites=self._hash_sites)
        if any(event.site in self._hash_sites for event in self.trace.events):
            # A later loss may have been put down to the hash, so the case runs again without it.
            self.trace = self._tracing(self.case, self._options)

    def _decisive(self, counts: Callable[[Event], bool], more: Sequence[Event] = ()) -> list[Event]:
        """Returns one loss for each line: the first that says most."""
        events = [e for e in (*self.trace.events, *more) if e.kind in LOSSES and counts(e)]
        chosen: dict[str | None, Event] = {}
        for event in (e for e in events if e.site not in self._options.hash_sites):
            if (
                chosen.setdefault(event.users_location, event).sink == Sink.BRANCH
                and event.sink != Sink.BRANCH
            ):
                chosen[event.users_location] = event
        return list(chosen.values())

    def suspects(self) -> list[Event]:
        """Losses that were not followed anywhere, which may yet explain a symptom."""
        if not any(event.kind in LOSSES for event in self.trace.events):
            return []
        usual = self._hash_sites
        return self._decisive(lambda event: event.site not in usual and not event.in_library)


def _course(trace: Trace) -> object:
    """Returns what is equal for two runs that touched the same bytes and wrote the same values."""
    endings = [event.kind for event in trace.events if event.kind not in LOSSES]
    fills = [each.rows.tolist() for each in trace.launches if not each.grid]
    return trace.digest, endings, fills, trace.launched.outcome, trace.launched.measures.grids
