"""Holds what one launch showed, as a worker hands it back."""

import enum
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from index64.model.results import Cause, Limit, Outcome, Overflow, Values
from index64.model.units import nearest_boundary

# Starts the name of a folder in which code from within another file stands at that file's path.
EMBEDDED = "embedded-"


@dataclass(frozen=True)
class Mismatch:
    """The wrong elements of one output, and the first of them."""

    count: int
    unwritten: int
    position: int
    index: tuple[int, ...]
    actual: str
    expected: str

    def describe(self, name: str, itemsize: int) -> str:
        noun = "element" if self.count == 1 else "elements"
        kind = "never written" if self.unwritten == self.count else "wrong"
        some = f" ({self.unwritten:,} never written)" if 0 < self.unwritten < self.count else ""
        return (
            f"{self.count:,} {noun} of {name} {kind}{some}; the first, "
            f"{name}{list(self.index)}, is {self.actual} and should be {self.expected}, "
            f"at offset {self.position:,} ({nearest_boundary(self.position, itemsize)})"
        )


@dataclass(frozen=True)
class Suspicion:
    """Describes a sign of a fault that only a whole launch can confirm."""

    # Blocks read each other's output, so no part of it can be folded onto a sink.
    needs_whole_output: bool = False
    # An input, and the byte from which nothing of it seems to be read.
    unread: tuple[str, int] | None = None
    # What the launch allocates for itself.
    allocated: int = 0
    # A whole launch settles it only by comparing values, since it traces nothing.
    needs_values: bool = False


@dataclass(frozen=True)
class Diagnosis:
    """Holds what is known of why a case went wrong."""

    # An output, and those of its elements that differ from the golden.
    wrong: tuple[str, Mismatch] | None = None
    # What a probe saw that would explain a failure, even where it is none by itself.
    explanation: str | None = None
    # The arithmetic that is blamed, and the size up to which the fault does not show.
    overflow: Overflow | None = None
    limit: Limit | None = None
    # That arithmetic was followed to an address, a bound or a launch, and is not only suspected.
    is_proven: bool = False


@dataclass(frozen=True)
class Measures:
    """Holds how far a run went, and what it took."""

    grids: tuple[tuple[int, int, int], ...] = ()
    # The largest element offset that a kernel touched, where that was traced.
    reached: int | None = None
    # The bytes that the launcher allocated, and the most that were really in use.
    allocated: int = 0
    peak_bytes: int = 0
    # The loads and stores that a probe has watched.
    accesses: int = 0


class ValueCheck(NamedTuple):
    """Says what values were compared with where that is not the golden, or why with nothing."""

    against: Values | None = None
    why_none: str | None = None


class Ending(enum.Enum):
    """Says how far a run came."""

    COMPLETE = enum.auto()
    # It ended at a fault or for lack of data, which may hide faults that come later.
    CUT_SHORT = enum.auto()
    # It has also left its process unfit for another case, as a dead GPU context does.
    FATAL = enum.auto()


@dataclass(frozen=True)
class Verdict:
    """Holds what one run of a case showed. With no arguments it is a pass."""

    outcome: Outcome = "passed"
    cause: Cause | None = None
    reason: str | None = None
    location: str | None = None
    # The faults at other lines that showed too.
    others: "tuple[Verdict, ...]" = ()
    suspicion: Suspicion | None = None
    diagnosis: Diagnosis = Diagnosis()
    values: ValueCheck = ValueCheck()  # noqa: RUF009 - a tuple
    measures: Measures = Measures()
    ending: Ending = Ending.COMPLETE

    def diagnosed(self, **changes: Any) -> "Verdict":
        """Returns the verdict with these fields of its diagnosis changed."""
        return replace(self, diagnosis=replace(self.diagnosis, **changes))

    def measured(self, **changes: Any) -> "Verdict":
        """Returns the verdict with these of its measures changed."""
        return replace(self, measures=replace(self.measures, **changes))


def wrong_values(name: str, mismatch: Mismatch, itemsize: int) -> Verdict:
    cause: Cause = "unwritten" if mismatch.unwritten == mismatch.count else "wrong_value"
    verdict = Verdict("failed", cause, mismatch.describe(name, itemsize))
    return verdict.diagnosed(wrong=(name, mismatch))


def limit_between(passing: Mapping[str, object], failing: Mapping[str, object]) -> Limit | None:
    """Returns the limit, if two neighbouring sizes differ in one number and nothing else."""
    changed = [name for name, value in passing.items() if failing.get(name) != value]
    if len(changed) != 1 or not isinstance(most := passing[changed[0]], int):
        return None
    others = (name for name in passing if name not in (*changed, "dtype"))
    return Limit(changed[0], most, ", ".join(f"{name}={passing[name]}" for name in others))


def original_file(file: str) -> str:
    return re.sub(rf"^.*/{EMBEDDED}[0-9a-f]{{24}}/", "/", file)


def display_location(location: str | None) -> str | None:
    """Returns the location relative to the working directory, if the file is under that."""
    if not location:
        return None
    file, _, line = location.rpartition(":")
    path = Path(original_file(file)).resolve()
    return f"{path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path}:{line}"
