"""Judges a probe. It fails a kernel only on proof, and otherwise says what it could not settle."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from index64.model.cases import Case
from index64.model.results import Cause
from index64.model.verdict import Doubt, Verdict, display_location
from index64.probe import diagnosis
from index64.probe.calibration import small_versions
from index64.probe.coverage import fill_is_overwritten, gaps
from index64.probe.trace import Trace
from index64.probe.tracer import NOTES, Access, Event, Kind

_MOST_NOTES = 2
# Below this no offset outgrows even 16 bits, so a fault is not one of width.
_HARMLESS_OFFSET = 2**15
_CAUSES: dict[Kind, Cause] = {
    Kind.OUT_OF_BOUNDS: "out_of_bounds",
    Kind.WRITE_TO_INPUT: "out_of_bounds",
    Kind.WILD_ACCESS: "out_of_bounds",
    Kind.TRAP: "assertion",
    Kind.ENDLESS_LOOP: "endless_loop",
}

_NO_FAULTS = (Kind.UNSUPPORTED, Kind.UNFOLLOWED)
SmallTraces = Callable[[], Sequence[Trace]]


def _not_probed(why: str, doubt: Doubt | None = None) -> Verdict:
    return Verdict("skipped", "not_probed", f"not probed: {why}", doubt=doubt)


def _doubt(trace: Trace, unread: tuple[str, int] | None = None) -> Doubt:
    outputs = [index for index, region in trace.regions.items() if region.role == "output"]
    return Doubt(
        needs_whole_output=any(len(trace.touched(index, Access.READ)) for index in outputs),
        unread=unread,
        allocated=trace.allocated,
    )


def _finding(case: Case, trace: Trace, smalls: SmallTraces) -> Verdict:
    """Everything but signed overflow, which is told together with what came of it."""
    if trap := next((e for e in trace.events if e.kind in _NO_FAULTS), None):
        return diagnosis.trap_verdict(trap.kind, trap.text, trap.location)
    if ending := next((event for event in trace.events if event.kind in _CAUSES), None):
        # A correct loop that makes many passes over exactly 2^32 elements looks the same.
        if ending.kind == Kind.ENDLESS_LOOP and any(small.loops_backwards for small in smalls()):
            return _not_probed("a loop goes round many times, and may or may not end")
        reason = diagnosis.consequence(ending, trace)
        return Verdict("failed", _CAUSES[ending.kind], reason, ending.location)
    if trace.launched.cause in ("invalid_launch", "assertion") and not trace.launcher_misled:
        return trace.launched
    if trace.wrong:
        return trace.wrong
    if trace.unsettled:
        return _not_probed(trace.unsettled)
    if trace.launched.outcome != "passed" or any(
        e.kind not in NOTES and e.block >= 0 for e in trace.events
    ):
        return trace.launched
    found = sorted(gaps(trace, bool(case.goldens), smalls), key=lambda gap: not gap.certain)
    if found and found[0].certain:
        return Verdict("failed", found[0].cause, found[0].reason)
    if found:
        why = f"as far as sampled blocks show, {found[0].reason}"
        return _not_probed(why, _doubt(trace, found[0].unread) if found[0].confirmable else None)
    fills = (
        wrong
        for index, wrong in trace.wrong_fill.items()
        if not fill_is_overwritten(trace, index, smalls())
    )
    if early := trace.maybe_wrong or next(fills, None):
        return _not_probed(f"before the last launch, {early.reason}", _doubt(trace))
    return Verdict()


def _telling_notes(trace: Trace, smalls: SmallTraces) -> list[Event]:
    """Wraps and narrowings in the user's code that do not also happen at small sizes."""
    notes = [e for e in trace.events if e.kind in NOTES]
    usual = {event.location for small in smalls() for event in small.events} if notes else set()
    by_place = {note.location: note for note in reversed(notes) if note.location not in usual}
    return list(by_place.values())[::-1][:_MOST_NOTES]


def _explained(case: Case, verdict: Verdict, arithmetic: Sequence[Event]) -> Verdict:
    lines = [line for e in arithmetic for line in diagnosis.quoted(e.location, e.text)]
    location = arithmetic[0].location if arithmetic else verdict.location
    if verdict.outcome != "failed":
        explanation = "\n".join(lines) or None
        return replace(verdict, explanation=explanation, location=display_location(location))
    assert verdict.cause is not None
    if not arithmetic:
        lines = diagnosis.quoted(location, verdict.reason or "")
    else:
        lines.append(f"then {verdict.reason}" if verdict.reason else diagnosis.place(arithmetic[0]))
    if case.size.tier != "small" and (arithmetic or case.max_offset >= _HARMLESS_OFFSET):
        lines += diagnosis.likely_cause(verdict.cause, arithmetic)
    reason = "\n".join(lines)
    return replace(verdict, reason=reason, explanation=reason, location=display_location(location))


def judge(case: Case, trace_case: Callable[..., Trace]) -> Verdict:
    @cache
    def smalls() -> list[Trace]:
        traces = [trace_case(small, thorough=True) for small in small_versions(case)]
        return [t for t in traces if t.whole and t.launched.outcome == "passed" and not t.unsettled]

    trace = trace_case(case)
    verdict = _finding(case, trace, smalls)
    overflows = [event for event in trace.events if event.kind == Kind.SIGNED_OVERFLOW]
    if overflows:
        reason = verdict.reason if verdict.outcome in ("failed", "refused") else None
        cause: Cause = "invalid_launch" if verdict.cause == "invalid_launch" else "signed_overflow"
        verdict = _explained(case, Verdict("failed", cause, reason), overflows[:1])
    elif verdict.outcome == "failed" or verdict.cause == "not_probed":
        verdict = _explained(case, verdict, _telling_notes(trace, smalls))
    if trace.stale and verdict.outcome in ("failed", "refused"):
        why = f"what went wrong may follow from {trace.stale}, which unsampled blocks can change"
        verdict = replace(_not_probed(why, _doubt(trace)), explanation=verdict.explanation)
    return replace(verdict, grids=trace.launched.grids, peak_bytes=trace.backed_bytes)
