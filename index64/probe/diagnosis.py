"""Puts what a probe saw into words: the line, the operands, the block and the likely cure."""

from pathlib import Path
from typing import Any, cast

from index64.model.results import Cause, Overflow
from index64.model.units import format_size
from index64.model.verdict import Verdict, display_location
from index64.probe.trace import Trace
from index64.probe.tracer import Access, Event, Kind, Sink

# Where no arithmetic was seen to lose bits.
_CURES: dict[Cause, str] = {
    "invalid_launch": "a size goes straight into the grid. Cap the grid in 64 bits, and stride "
    "over the rest.",
    "endless_loop": "a loop counter wraps before it reaches its bound. Make it 64-bit.",
}
_DECIDES = {
    Sink.BRANCH: "it decides a bound or a branch",
    Sink.LAUNCH: "it decides the shape of a launch",
    Sink.BYTES: "it decides a count of bytes",
    Sink.VALUE: "it ends up in a result",
    Sink.GENERATOR: "it goes into a random generator, whose numbers then repeat",
    Sink.FLOAT: "it becomes a float that a result depends on",
}


def source_line(location: str | None) -> str:
    file, _, line = (location or "").rpartition(":")
    try:
        lines = Path(file).read_text("utf-8-sig", errors="replace").split("\n")
        return lines[int(line) - 1].strip()
    except (OSError, ValueError, IndexError):
        return ""


def quoted(location: str | None, text: str) -> list[str]:
    """Returns the text under its file and line, then that line of the source."""
    if not location:
        return [text]
    source = source_line(location)
    return [f"{Path(location).name}: {text}", *([f"    {source}"] if source else [])]


def lost_bits(loss: Event) -> list[str]:
    """Quotes the arithmetic and, if it is a library's, the user's line that gave it its types."""
    lines = quoted(loss.location, str(loss.arithmetic))
    if loss.users_location != loss.location:
        lines += quoted(loss.users_location, "that is in a library, which is called from here")
    return lines


def place(event: Event) -> str:
    return "in the launcher" if event.block < 0 else f"in block {event.block}"


def consequence(event: Event, trace: Trace) -> str:
    """Describes what ended a block."""
    if event.kind == Kind.ENDLESS_LOOP:
        return f"a loop never ends: its counter does not reach its bound, {place(event)}"
    if event.kind == Kind.WILD_ACCESS:
        return f"touched memory far from every tensor, {place(event)}"
    if event.kind == Kind.TRAP:
        return f"{event.text}, {place(event)}"
    region = trace.regions[event.region]
    if event.kind == Kind.MISALIGNED:
        access = f"{event.offset} bytes of {region.name} at once"
        return f"misaligned address: it moved {access} from no multiple of that, {place(event)}"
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


def decision(loss: Event, trace: Trace) -> str:
    """Describes what came of a loss that left no symptom."""
    what = _DECIDES.get(loss.sink, "it decides an address")
    if loss.sink == Sink.ADDRESS and loss.region >= 0:
        side = "before" if loss.offset < 0 else "past"
        name = trace.regions[loss.region].name
        what = f"{name} is touched {format_size(abs(loss.offset))} {side} the right place"
    what = f"for data that takes this way, {what}" if loss.is_forced else what
    elsewhere = loss.sink_location and loss.sink_location != loss.location
    return (
        f"{what}{f' at {Path(str(loss.sink_location)).name}' if elsewhere else ''}, {place(loss)}"
    )


def overflow_of(loss: Event) -> Overflow | None:
    """Returns what a report keeps of a loss."""
    if not (arithmetic := loss.arithmetic):
        return None
    return Overflow(
        column=loss.column,
        kind=cast(Any, loss.kind.name.lower()),
        **vars(arithmetic),
        in_launcher=loss.block < 0,
        in_library=loss.in_library,
        decides_launch=loss.sink == Sink.LAUNCH,
    )


def _cure(loss: Overflow) -> str:
    if loss.kind == "rounding":
        return "a float32 holds an index. Use integers, or a double."
    if loss.sign == "<<":
        return "a 32-bit value is shifted. Widen it before the shift."
    if loss.kind == "narrowing" and loss.decides_launch:
        return "a count is narrowed on its way to the launch. Cap it in 64 bits first."
    # Where 32-bit arithmetic made the value, a wider variable would only put the fault off.
    if loss.kind == "narrowing" and loss.sign not in ("+", "*"):
        return "a value is narrowed. Widen what receives it."
    if loss.in_launcher:
        return "a size is worked out in 32 bits. Widen before the arithmetic."
    if loss.sign != "*":
        return "a 32-bit sum or loop counter passes its limit. Make it 64-bit."
    if loss.kind == "unsigned_wrap":
        return "a product of unsigned 32-bit values wraps. Widen before multiplying."
    return "a 32-bit row index times a stride. Widen before multiplying."


def likely_cause(cause: Cause | None, loss: Overflow | None) -> list[str]:
    """Returns the line of a diagnosis that guesses at the cure, or no line."""
    cure = _cure(loss) if loss else cause and _CURES.get(cause)
    return [f"Likely cause: {cure}"] if cure else []


def trap_verdict(kind: Kind, message: str, location: str | None) -> Verdict:
    """Returns the verdict for code that was stopped from within."""
    if kind == Kind.UNFOLLOWED:
        return Verdict("skipped", "not_probed", message)
    place = display_location(location)
    text = f"{Path(place).name}: {message}" if place else message
    if kind == Kind.UNSUPPORTED:
        return Verdict("skipped", "unsupported", text, place)
    return Verdict("failed", "assertion", text, place)
