"""Keeps account of a search for a patch: what each edit was for, and which faults are gone."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from index64.backends.places import function_at
from index64.backends.widening import Proposal, is_curable
from index64.model.results import CaseResult
from index64.repair.patch import Patch
from index64.reports.faults import each_fault
from index64.reports.verdict import is_unsettled

Line = tuple[Path, int]


def failures(cases: Iterable[CaseResult]) -> Iterator[CaseResult]:
    """Yields each fault by itself. One that is accepted is mended too."""
    for case in (each for each in cases if each.outcome in ("failed", "known")):
        yield from each_fault(case)


def near(lines: Iterable[Line], others: Iterable[Line]) -> set[Line]:
    """Returns the lines that share a function with one of the others."""
    functions = {(file, function_at(file, line)) for file, line in others}
    return {each for each in lines if (each[0], function_at(*each)) in functions}


@dataclass
class State:
    """How far a search has come. Cases and files are by entry."""

    texts: dict[Path, bytes]
    files: dict[str, set[Path]]
    # It gives a fault's line in the original file.
    line_of: Callable[[CaseResult], Line]
    cases: dict[str, list[CaseResult]] = field(default_factory=dict)
    seen: set[Line] = field(default_factory=set)
    tried: set[tuple[Line, Proposal]] = field(default_factory=set)
    errors: dict[Line, str] = field(default_factory=dict)
    # For each line that has been edited, the faults that it was edited for.
    purposes: dict[Line, set[Line]] = field(default_factory=dict)
    # The faults whose edits have been taken out again.
    given_up: set[Line] = field(default_factory=set)
    # For each fault that is not known to be gone, each entry with a case or a size that shows it.
    witnesses: dict[Line, set[tuple[str, str | None]]] = field(default_factory=dict)
    # The entries of which only some sizes have met the latest edits.
    unconfirmed: set[str] = field(default_factory=set)

    def take_in(self, results: Mapping[str, list[CaseResult]]) -> None:
        """Notes these results. A fault is gone only once what showed it is settled without it."""
        self.cases |= results
        cases = [(name, each) for name in results for each in results[name]]
        settled = {
            (name, key)
            for name, each in cases
            if each.outcome != "error" and not is_unsettled(each)
            for key in (each.id, each.sizes)
        }
        self.witnesses = {line: e for line, e in self.witnesses.items() if not e & settled}
        for name, case in cases:
            for fault in filter(is_curable, failures([case])):
                shown = self.witnesses.setdefault(self.line_of(fault), set())
                shown |= {(name, case.id), (name, fault.sizes)}

    def left(self) -> set[Line]:
        """Returns the lines that are still faulty."""
        return {self.line_of(fault) for each in self.cases.values() for fault in failures(each)}

    def note_purposes(
        self,
        chosen: Mapping[Line, Proposal],
        texts: Mapping[Path, bytes],
        original_of: Callable[[Path], Path],
    ) -> None:
        """Notes for which faults each line has changed.

        One that was changed only to build again serves those of its function, or else them all.
        """
        own: dict[Line, set[Line]] = {}
        for fault, edit in ((line, each) for line in chosen for each in chosen[line]):
            line = original_of(Path(edit.file)), edit.line
            own.setdefault(line, set()).add(fault)
        for line in Patch(self.texts, texts).changed_lines if chosen else ():
            purposes = own.get(line) or near(chosen, [line]) or chosen.keys()
            self.purposes.setdefault(line, set()).update(purposes)

    def in_vain(self) -> list[Line]:
        """Returns the lines that were edited only for faults which are still there."""
        left = self.left()
        return [line for line, purposes in self.purposes.items() if purposes <= left]
