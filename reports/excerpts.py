"""The source lines of a fault."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from index64.model.results import CaseResult, Excerpt

_AROUND = 4
_MOST_CHARACTERS = 300


def line_number(location: str | None) -> int | None:
    number = (location or "").rpartition(":")[2]
    return int(number) or None if number.isdecimal() else None


def _excerpt(location: str | None, home: Path) -> Excerpt | None:
    path, number = Path((location or "").rpartition(":")[0]).absolute(), line_number(location)
    if not (number and path.is_file()):
        return None
    top = next((each for each in path.parents if (each / ".git").exists()), home)
    first, text = max(1, number - _AROUND), path.read_text("utf-8-sig", errors="replace")
    lines = text.rstrip().split("\n")[first - 1 : number + _AROUND]
    file = path.relative_to(top) if path.is_relative_to(top) else path
    return Excerpt(str(file), first, tuple(line[:_MOST_CHARACTERS] for line in lines))


def with_excerpts(case: CaseResult, home: Path) -> CaseResult:
    """`home` is the top of a project that is no git repository."""
    others = (replace(each, source=_excerpt(each.location, home)) for each in case.other_faults)
    return replace(case, source=_excerpt(case.location, home), other_faults=tuple(others))


def numbered(case: CaseResult) -> Iterator[tuple[int, str, bool]]:
    """Each line, with whether it is the faulty one."""
    if case.source:
        for number, line in enumerate(case.source.lines, case.source.first_line):
            yield number, line, number == line_number(case.location)
