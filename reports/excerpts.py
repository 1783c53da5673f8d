"""The source lines of a fault, and the name by which its line is known again after an edit."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import TypeVar

from index64.model.results import CaseResult, Excerpt, LineId, Listing, Operation, OtherFault

_AROUND = 4
_MOST_CHARACTERS = 300
_Located = TypeVar("_Located", CaseResult, OtherFault)
# Gives the name and the first line of the function that holds a line of a file, if one does.
FunctionAt = Callable[[Path, int], tuple[str, int] | None]


def line_number(location: str | None) -> int | None:
    number = (location or "").rpartition(":")[2]
    return int(number) or None if number.isdecimal() else None


def squeezed(line: str) -> str:
    return " ".join(line.split())


def from_the_top(path: Path, home: Path) -> str:
    """Returns the path from the top of its git repository, or else from `home`."""
    top = next((each for each in path.parents if (each / ".git").exists()), home)
    return str(path.relative_to(top) if path.is_relative_to(top) else path)


def in_project(path: Path, home: Path) -> str:
    """Returns a name for the file that is the same in any copy of the project."""
    _, is_installed, inner = str(path).rpartition("-packages/")
    if is_installed and "-packages/" not in f"{home}/":
        return inner
    return os.path.relpath(path, home)


def _with_source(fault: _Located, home: Path, function_at: FunctionAt) -> _Located:
    path = Path((fault.location or "").rpartition(":")[0]).absolute()
    if not ((number := line_number(fault.location)) and path.is_file()):
        return fault
    lines = _lines_of(path)
    first = max(1, number - _AROUND)
    shown = tuple(line[:_MOST_CHARACTERS] for line in lines[first - 1 : number + _AROUND])
    fault = replace(fault, source=Excerpt(from_the_top(path, home), first, shown))
    return replace(fault, line_id=_line_id(path, lines, number, home, function_at))


def _line_id(
    path: Path, lines: list[str], number: int, home: Path, function_at: FunctionAt
) -> LineId | None:
    if number > len(lines):
        return None
    function, start = function_at(path, number) or (None, 1)
    text = squeezed(lines[number - 1])
    occurrence = sum(squeezed(each) == text for each in lines[start - 1 : number])
    return LineId(in_project(path, home), text, function, occurrence)


def _lines_of(path: Path) -> list[str]:
    return path.read_text("utf-8-sig", errors="replace").rstrip().split("\n")


def with_listings(case: CaseResult, home: Path, function_at: FunctionAt) -> CaseResult:
    """Adds the source around the case's operations, and names the lines of the unchecked ones."""
    listings, operations = list[Listing](), list[Operation]()
    for file, group in groupby(case.operations, lambda each: each.location.rpartition(":")[0]):
        path, shown = Path(file).absolute(), set[int]()
        lines = _lines_of(path) if path.is_file() else []
        for each in group:
            number = line_number(each.location) or 1
            shown.update(range(max(1, number - _AROUND), min(number + _AROUND, len(lines)) + 1))
            is_named = each.state == "unchecked"
            line_id = _line_id(path, lines, number, home, function_at) if is_named else None
            operations.append(replace(each, line_id=line_id))
        for _, run in groupby(enumerate(sorted(shown)), lambda pair: pair[1] - pair[0]):
            numbers = [number for _, number in run]
            text = tuple(lines[number - 1][:_MOST_CHARACTERS] for number in numbers)
            listings.append(Listing(file, numbers[0], text))
    return replace(case, operations=tuple(operations), listings=tuple(listings))


def with_sources(case: CaseResult, home: Path, function_at: FunctionAt) -> CaseResult:
    """Adds to each fault what its file says there. `home` is the project's folder."""
    others = tuple(_with_source(each, home, function_at) for each in case.other_faults)
    return replace(_with_source(case, home, function_at), other_faults=others)


def numbered(case: CaseResult) -> Iterator[tuple[int, str, bool]]:
    """Yields each line, with whether it is the faulty one."""
    if case.source:
        for number, line in enumerate(case.source.lines, case.source.first_line):
            yield number, line, number == line_number(case.location)


def faulty_line(case: CaseResult) -> str | None:
    return next((line.strip() for _, line, is_faulty in numbered(case) if is_faulty), None)
