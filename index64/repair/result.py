"""Holds what a search has come to: a patch, what it mends and what it costs."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from index64.model.results import CaseResult
from index64.repair.measuring import Measured
from index64.repair.patch import Patch
from index64.repair.state import Line


@dataclass
class Repair:
    patch: Patch
    # Each entry's cases, as the patch leaves it.
    cases: dict[str, list[CaseResult]]
    # Every faulty line that was seen, with those that others had hidden.
    seen: set[Line]
    # The lines that are still faulty.
    left: set[Line]
    # For each line whose edit did not build, the last such error.
    errors: dict[Line, str]
    before: Measured = field(default_factory=Measured)
    after: Measured = field(default_factory=Measured)
    # The lines that no longer fail only because no size that showed their fault was settled again.
    unproven: set[Line] = field(default_factory=set)
    # The entries whose edits were dropped, since they changed a value.
    altered: list[str] = field(default_factory=list)

    @property
    def lost(self) -> set[str]:
        """Gives the kernels that compile for a GPU only without the patch."""
        return self.before.registers.keys() - self.after.registers.keys()

    def added_spills(self, entries: Collection[str]) -> int:
        return self.after.spills(entries) - self.before.spills(entries)

    def with_part(self, part: "Repair", files: Collection[Path]) -> "Repair":
        """Returns this repair with another one's edits of these files, and its entries' results."""

        def elsewhere(lines: Collection[Line]) -> set[Line]:
            return {each for each in lines if each[0] not in files}

        texts = {**self.patch.after, **{file: part.patch.after[file] for file in files}}
        return Repair(
            Patch(self.patch.before, texts),
            self.cases | part.cases,
            elsewhere(self.seen) | part.seen,
            elsewhere(self.left) | part.left,
            {line: self.errors[line] for line in elsewhere(self.errors)} | part.errors,
            self.before.with_part(part.before),
            self.after.with_part(part.after),
            elsewhere(self.unproven) | part.unproven,
            [each for each in self.altered if each not in part.cases] + part.altered,
        )

    def is_better_than(self, other: "Repair") -> bool:
        """Tells whether it spills less, and is no worse in any other way."""
        is_as_good = self.left | self.unproven <= other.left | other.unproven
        is_cheaper = self.added_spills(self.cases) < other.added_spills(other.cases)
        return is_as_good and is_cheaper and self.lost <= other.lost
