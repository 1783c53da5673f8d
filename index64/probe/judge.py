"""Judges a probe. It fails a kernel only on proof, and otherwise says what it could not settle.

A run has a symptom, such as a stray access or a wrong value, and it has losses: arithmetic whose
result its type could not hold. The first of these that applies decides:

1. A loss has decided an address, a bound or a launch. That is a fault, even with no symptom.
2. There is a symptom, but the run read data that unsampled blocks can change. It is not settled.
3. There is a symptom. That is a fault, and any loss is offered as its explanation.
4. Counts or sums were left short. The case runs again on constant data, to take them to full size.

For example, block 524,288 works out `524288 * 4096` in an `int` and reads from there. The loss has
decided an address, so the verdict names that product's line, and the stray read follows as "then".
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from index64.model.cases import Case
from index64.model.results import Cause
from index64.model.tensors import Input, with_constant
from index64.model.verdict import Ending, Measures, Suspicion, ValueCheck, Verdict, display_location
from index64.probe import diagnosis
from index64.probe.constant_data import CONSTANTS
from index64.probe.coverage import fill_is_overwritten, gaps, went_far_in
from index64.probe.losses import Examination, Tracing
from index64.probe.options import Sampling, TraceOptions
from index64.probe.trace import Approximation, Trace
from index64.probe.tracer import Access, Event, Kind, Sink

_MOST_LINES = 2
# Below this no offset outgrows even 16 bits, so a fault is not one of width.
_HARMLESS_OFFSET = 2**15
# These end a run through no fault of the kernel.
_TRAPS = (Kind.UNSUPPORTED, Kind.UNFOLLOWED)
_CAUSES: dict[Kind, Cause] = {
    Kind.OUT_OF_BOUNDS: "out_of_bounds",
    Kind.WRITE_TO_INPUT: "out_of_bounds",
    Kind.WILD_ACCESS: "out_of_bounds",
    Kind.MISALIGNED: "illegal_address",
    Kind.TRAP: "assertion",
    Kind.ENDLESS_LOOP: "endless_loop",
}


def ending_of(trace: Trace) -> Verdict:
    """Returns what stopped the run, if anything did, with no search for its cause."""
    for event in trace.events:
        if event.kind in _TRAPS:
            return diagnosis.trap_verdict(event.kind, event.text, event.location)
        if event.kind in _CAUSES:
            return Verdict("failed", _CAUSES[event.kind], diagnosis.consequence(event, trace))
    return trace.launched


def _not_probed(
    why: str, suspicion: Suspicion | None = None, location: str | None = None
) -> Verdict:
    return Verdict("skipped", "not_probed", f"not probed: {why}", location, suspicion=suspicion)


def _suspicion(
    trace: Trace, unread: tuple[str, int] | None = None, needs_values: bool = False
) -> Suspicion:
    outputs = [index for index, region in trace.regions.items() if region.role == "output"]
    reads_output = any(len(trace.touched(index, Access.READ)) for index in outputs)
    return Suspicion(reads_output, unread, trace.allocated, needs_values)


def _symptom(seen: Examination) -> Verdict:
    """Returns what the run shows, whatever its cause."""
    trace = seen.trace
    if trap := next((event for event in trace.events if event.kind in _TRAPS), None):
        return diagnosis.trap_verdict(trap.kind, trap.text, trap.location)
    if ending := next((event for event in trace.events if event.kind in _CAUSES), None):
        # A correct loop that makes many passes over exactly 2^32 elements looks the same.
        if ending.kind == Kind.ENDLESS_LOOP and not seen.faults:
            return _not_probed("a loop has very many iterations", location=ending.location)
        reason = diagnosis.consequence(ending, trace)
        return Verdict("failed", _CAUSES[ending.kind], reason, ending.location)
    if trace.launched.cause in ("invalid_launch", "assertion") and not trace.has(
        Approximation.MISLED_LAUNCHER
    ):
        return trace.launched
    if trace.wrong:
        return trace.wrong
    if trace.unsettled:
        return _not_probed(trace.unsettled, _suspicion(trace, needs_values=True))
    if trace.launched.outcome != "passed":
        return trace.launched
    if trace.missing_data:
        first = trace.missing_data[0]
        where = f" at {Path(first.location).name}" if first.location else ""
        why = f"an address or a loop{where} depends on {first.text}, which takes the whole launch"
        return _not_probed(why, _suspicion(trace, needs_values=True), first.location)
    return _in_coverage(seen)


def _in_coverage(seen: Examination) -> Verdict:
    """Returns the symptom in what a run that ended well has left untouched, or left wrong."""
    case, trace = seen.case, seen.trace
    found = sorted(gaps(trace, bool(case.goldens), seen.smalls), key=lambda gap: not gap.certain)
    if found and (found[0].certain or seen.faults):
        return Verdict("failed", found[0].cause, found[0].reason)
    found = [each for each in found if not each.is_scattered or seen.suspects()]
    if found:
        why = f"as far as sampled blocks show, {found[0].reason}"
        return _not_probed(
            why, _suspicion(trace, found[0].unread) if found[0].confirmable else None
        )
    fills = (
        wrong
        for index, wrong in trace.wrong_fill.items()
        if not fill_is_overwritten(trace, index, seen.smalls())
    )
    if early := trace.maybe_wrong or next(fills, None):
        return _not_probed(f"before the last launch, {early.reason}", _suspicion(trace))
    return Verdict()


def _explained(seen: Examination, verdict: Verdict, losses: Sequence[Event]) -> Verdict:
    case = seen.case
    lines = [line for each in losses[:_MOST_LINES] for line in diagnosis.lost_bits(each)]
    location = display_location(losses[0].users_location if losses else verdict.location)
    if losses:
        verdict = verdict.diagnosed(overflow=diagnosis.overflow_of(losses[0]))
    if verdict.outcome != "failed":
        return replace(verdict, location=location).diagnosed(explanation="\n".join(lines) or None)
    assert verdict.cause is not None
    lines += (
        [f"then {verdict.reason}"] if losses else diagnosis.quoted(location, verdict.reason or "")
    )
    if case.size.tier != "small" and (losses or case.max_offset >= _HARMLESS_OFFSET):
        lines += diagnosis.likely_cause(verdict.cause, verdict.diagnosis.overflow)
    if case.constant is not None:
        lines.append(case.describe_data())
    reason = "\n".join(lines)
    return replace(verdict, reason=reason, location=location).diagnosed(explanation=reason)


def _by_cause(seen: Examination, symptom: Verdict) -> Verdict | None:
    """Returns the faults whose loss decided something, whether or not that shows."""
    faults = seen.faults
    if symptom.outcome == "refused":
        # A launcher may narrow a size to see that it does not fit, and then decline it.
        faults = [
            each
            for each in faults
            if each.kind == Kind.SIGNED_OVERFLOW or each.block >= 0 or each.sink != Sink.BRANCH
        ] or [e for e in seen.suspects() if e.kind == Kind.SIGNED_OVERFLOW and e.block < 0]
    if not faults:
        return None
    # The symptom goes with the last loss to reach its line.
    behind = [e for e in faults if symptom.location and e.sink_location == symptom.location]
    ending = next((e for e in seen.trace.events if e.kind in _CAUSES), None)
    behind = [e for e in behind if ending and e.region == ending.region] or behind
    first = behind[-1] if behind else faults[0]
    others = tuple(_fault(seen, each, Verdict()) for each in faults if each is not first)
    return replace(_fault(seen, first, symptom), others=others)


def _fault(seen: Examination, loss: Event, symptom: Verdict) -> Verdict:
    cause = symptom.cause if symptom.outcome == "failed" else "lost_bits"
    if loss.kind == Kind.SIGNED_OVERFLOW and cause != "invalid_launch":
        cause = "signed_overflow"
    shows = symptom.outcome in ("failed", "refused")
    reason = symptom.reason if shows else diagnosis.decision(loss, seen.trace)
    verdict = Verdict("failed", cause, reason).diagnosed(
        wrong=symptom.diagnosis.wrong, is_proven=True
    )
    return _explained(seen, verdict, [loss])


def _constant_cases(case: Case) -> list[Case]:
    """Returns the case with each different constant, unless a function gives all its inputs'
    values.
    """
    inputs = [spec for spec in case.specs.values() if isinstance(spec, Input)]
    distinct = {tuple(repr(with_constant(s, c)) for s in inputs): c for c in CONSTANTS[::-1]}
    if inputs and all(with_constant(each, 0) is each for each in inputs):
        return []
    return [replace(case, constant=constant) for constant in distinct.values()][::-1]


def _went_far(trace: Trace) -> bool:
    """Tells whether every large tensor was touched past its last boundary, with nothing guessed."""
    kernels = trace.kernels_only()
    return (
        not (trace.missing_data or trace.unsettled)
        and trace.launched.outcome == "passed"
        and all(
            went_far_in(kernels, index, *Access)
            for index, region in trace.regions.items()
            if region.role != "scratch"
        )
    )


def _with_totals(seen: Examination, verdict: Verdict, tracing: Tracing) -> Verdict:
    """Runs the case on constant data, where the counts and scans that sampling left short reach
    full size.
    """
    case, trace = seen.case, seen.trace
    cases = _constant_cases(case)
    for each in cases:
        constant = Examination(each, tracing, TraceOptions(Sampling.CONSTANT_DATA))
        seen.reached = max(seen.reached, constant.reached)
        if fault := _by_cause(constant, Verdict()):
            return fault
        if verdict.suspicion and verdict.suspicion.needs_values and _went_far(constant.trace):
            verdict = Verdict()
    if verdict.outcome == "passed" and not cases and (set(case.goldens) - trace.compared):
        name = min(set(case.goldens) - trace.compared)
        return _not_probed(f"{name} is a counter or a sum of the whole launch", _suspicion(trace))
    return verdict


def _with_other_data(case: Case, tracing: Tracing) -> Verdict:
    """Looks for a fault behind a test that the inputs do not meet, such as one for NaN."""
    seen = Examination(case, tracing, TraceOptions(Sampling.CORNERS_AND_ENDS, surveys=True))
    seen.faults = [each for each in seen.faults if each.is_forced]
    return _by_cause(seen, Verdict()) or Verdict()


def _only_outgrown(trace: Trace, verdict: Verdict) -> bool:
    """Tells whether a grid passes a limit with no sign of a wrap, so that no loss is to blame."""
    sizes = [size for grid in trace.launched.measures.grids for size in grid]
    is_unwrapped = bool(sizes) and all(0 < size < 2**31 for size in sizes)
    return verdict.cause == "invalid_launch" and is_unwrapped


def _with_measures(verdict: Verdict, seen: Examination) -> Verdict:
    """Adds how far the run came, what it took, and what its values were compared with."""
    trace, ending = seen.trace, verdict.ending
    has_stopped = trace.missing_data or any(event.ends_block for event in trace.events)
    if ending is Ending.COMPLETE and (has_stopped or trace.launched.outcome != "passed"):
        ending = Ending.CUT_SHORT
    values = ValueCheck("none", trace.values_reason)
    if trace.compared:
        values = ValueCheck("golden" if seen.case.goldens else "self")
    measures = Measures(
        grids=trace.launched.measures.grids,
        reached=seen.reached,
        allocated=trace.allocated,
        peak_bytes=trace.backed_bytes,
        accesses=trace.accesses,
    )
    others = tuple(each.measured(allocated=trace.allocated) for each in verdict.others)
    return replace(verdict, others=others, values=values, measures=measures, ending=ending)


def judge(case: Case, tracing: Tracing) -> Verdict:
    """Probes the case, and returns its verdict."""
    seen = Examination(case, tracing, TraceOptions())
    trace, verdict = seen.trace, _symptom(seen)
    if fault := _by_cause(seen, verdict):
        verdict = fault
    elif trace.stale_data and verdict.outcome in ("failed", "refused"):
        why = (
            f"what went wrong may follow from {trace.stale_data}, which unsampled blocks can change"
        )
        verdict = _not_probed(why, _suspicion(trace))
    elif verdict.outcome == "failed":
        verdict = _explained(
            seen, verdict, [] if _only_outgrown(trace, verdict) else seen.suspects()
        )
    elif (trace.has(Approximation.PARTIAL_TOTALS) or trace.missing_data) and verdict.cause in (
        None,
        "not_probed",
    ):
        verdict = _with_totals(seen, verdict, tracing)
    if case.aim and verdict.outcome == "passed":
        verdict = _with_other_data(case, tracing)
    if verdict.cause == "not_probed":
        verdict = _explained(seen, verdict, seen.suspects())
    return _with_measures(verdict, seen)
