"""Gives each narrow operation its state, from all the surveys that have met it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from index64.model.results import Operation, OperationState
from index64.model.space import Point
from index64.model.verdict import display_location
from index64.probe.aiming import Survey
from index64.probe.diagnosis import source_line
from index64.probe.tracer import NarrowOperation, Site

_NAMES = {"<": "<<", "n": "narrowing", "f": "to float"}


class Sighting(NamedTuple):
    """One operation in one survey."""

    seen: NarrowOperation
    point: Point


def _spelled(point: Point) -> str:
    return ", ".join(f"{name}={value}" for name, value in point.items())


def _at(location: str) -> str:
    return f"{Path(location).name}: {source_line(location)}"


def _never_run(
    sightings: Sequence[Sighting], why_incomplete: str | None
) -> tuple[OperationState, str]:
    if behind := next((e.seen.guard for e in sightings if e.seen.is_behind_data), None):
        return "unchecked", f"no data took it past {_at(behind)}"
    if why_incomplete:
        return "unchecked", why_incomplete
    guard = next((each.seen.guard for each in sightings if each.seen.guard), None)
    return (
        "ruled_out",
        f"the call turns it off at {_at(guard)}" if guard else "the call never runs it",
    )


def accounted(
    surveys: Iterable[tuple[Point, Survey]], open_ends: Mapping[Site, str]
) -> Iterator[tuple[Site, Operation]]:
    """Yields the operations, none of them yet as a fault. Those in `open_ends` are unchecked."""
    sightings = defaultdict[Site, list[Sighting]](list)
    incomplete: list[tuple[str, Mapping[Site, int]]] = []
    for point, survey in surveys:
        incomplete += [(survey.why_incomplete, survey.peaks)] if survey.why_incomplete else []
        for each in survey.operations:
            sightings[each.site].append(Sighting(each, point))
    for site in sorted(sightings, key=lambda e: (e.location.rpartition(":")[0], _line(e), e)):
        ran = [each for each in sightings[site] if each.seen.peak is not None]
        best = max(ran, key=lambda each: each.seen.peak or 0, default=None)
        why_incomplete = next((why for why, peaks in incomplete if site not in peaks), None)
        # What has come out the same at several sizes does not grow with them.
        is_fixed = (
            len({e.seen.peak for e in ran}) == 1 and len({_spelled(e.point) for e in ran}) > 1
        )
        reason = open_ends.get(site) or (None if is_fixed else why_incomplete)
        state: OperationState = "unchecked" if reason else "bounded"
        if not best:
            state, reason = _never_run(sightings[site], why_incomplete)
        yield (
            site,
            Operation(
                location=str(display_location(site.location)),
                column=site.column,
                operation=_NAMES.get(site.sign, site.sign),
                bits=site.bits,
                state=state,
                largest=best.seen.peak if best else None,
                sizes=_spelled(best.point) if best else None,
                reason=reason,
            ),
        )


def _line(site: Site) -> int:
    return int(site.location.rpartition(":")[2])
