"""Puts what a probe saw into words: the line, the operands, the block and the likely cure."""

import linecache
from collections.abc import Iterable, Sequence
from pathlib import Path

from index64.model.results import Cause
from index64.model.units import format_size
from index64.model.verdict import Verdict, display_location
from index64.probe.trace import Trace
from index64.probe.tracer import Access, Event, Kind

_CURES: dict[Cause, str] = {
    "invalid_launch": "a size goes straight into the grid, or is narrowed on the way. Cap the "
    "grid in 64 bits and stride over the rest.",
    "endless_loop": "a 32-bit loop counter wraps before it reaches its bound. Make it 64-bit.",
    "unwritten": "an unsigned 32-bit index wraps, or a size is narrowed. The built-ins are "
    "unsigned: widen blockIdx before multiplying.",
    "unread": "an unsigned 32-bit offset wraps. Keep it in 64 bits up to the load.",
    "wrong_value": "an offset is held in too few bits (a float32 holds 24). Keep it in 64.",
    "out_of_bounds": "an offset or a size is narrowed to 32 bits. Keep it in 64.",
}


def quoted(location: str | None, text: str) -> list[str]:
    """The text under its file and line, then that line of the source."""
    if not location:
        return [text]
    file, _, line = location.rpartition(":")
    source = linecache.getline(file, int(line)).strip()
    return [f"{Path(file).name}:{line}: {text}", *([f"    {source}"] if source else [])]


def place(event: Event) -> str:
    return "in the launcher" if event.block < 0 else f"in block {event.block}"


def consequence(event: Event, trace: Trace) -> str:
    """What ended a block."""
    if event.kind == Kind.ENDLESS_LOOP:
        return f"a loop never ends: its counter keeps wrapping at 2^32, {place(event)}"
    if event.kind == Kind.WILD_ACCESS:
        return f"touched memory far from every tensor, {place(event)}"
    if event.kind == Kind.TRAP:
        return f"{event.text}, {place(event)}"
    region = trace.regions[event.region]
    verb = "read" if event.access == Access.READ else "wrote"
    if event.kind == Kind.WRITE_TO_INPUT:
        return f"wrote to {region.name}, which is declared as an input, {place(event)}"
    if event.offset < 0:
        where = f"{format_size(-event.offset)} before the start"
    elif event.offset > region.nbytes:
        where = f"{format_size(event.offset - region.nbytes)} past the end"
    else:
        where = "just past the end"
    return f"{verb} {where} of {region.name}, {place(event)}"


def likely_cause(cause: Cause, arithmetic: Sequence[Event]) -> Iterable[str]:
    first = arithmetic[0] if arithmetic else None
    if first is None or cause == "endless_loop":
        cure = _CURES.get(cause)
    elif first.kind == Kind.NARROWING:
        cure = "a 64-bit value is narrowed to 32 bits. Widen what receives it."
    elif first.block < 0:
        cure = "a size is worked out in 32 bits. Widen before the arithmetic."
    elif " * " not in first.text:
        cure = "a 32-bit sum or loop counter passes its limit. Make it 64-bit."
    elif first.kind == Kind.UNSIGNED_WRAP:
        cure = (
            "a product of unsigned 32-bit values, such as the built-ins. Widen before multiplying."
        )
    else:
        cure = "a 32-bit row index times a stride. Widen before multiplying."
    return [f"Likely cause: {cure}"] if cure else []


def trap_verdict(kind: Kind, message: str, location: str | None) -> Verdict:
    """For code that was stopped from within."""
    if kind == Kind.UNFOLLOWED:
        return Verdict("skipped", "not_probed", message)
    place = display_location(location)
    text = f"{Path(place).name}: {message}" if place else message
    if kind == Kind.UNSUPPORTED:
        return Verdict("skipped", "unsupported", text, place)
    return Verdict("failed", "assertion", text, place)
