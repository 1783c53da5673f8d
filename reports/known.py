"""Lists of accepted faults and gaps, such as index64-known.toml.

docs/reference/ci.md has the format.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, cast

from index64.model.errors import Index64Error
from index64.model.results import CaseResult, Cause, Gap, LineId, Mode
from index64.reports.excerpts import squeezed
from index64.reports.faults import as_one_case, each_fault
from index64.reports.files import explained, read_toml, without_format
from index64.reports.schema import checked, decode, encode
from index64.reports.text import counted, first_line, some_of

NAME = "index64-known.toml"
FORMAT = 1
_MOST_BYTES = 2**24
_AS_LISTED = "\nKnown failure: "
_DIFFERENTLY = "\nListed as known, but fails differently: "


@dataclass(frozen=True, kw_only=True)
class _Entry:
    reason: str
    extra: dict[str, Any] = field(default_factory=dict, hash=False)

    def excuses(self, fault: CaseResult) -> bool:
        """Tells whether the entry accepts this case, which has one fault."""
        return False

    def table(self) -> dict[str, Any]:
        """Returns its keys as a file has them, with the reason last."""
        defaults = {each.name: each.default for each in fields(self)}
        keys = (
            name for name, value in encode(self).items() if getattr(self, name) != defaults[name]
        )
        return {name: encode(self)[name] for name in sorted(keys, key="reason".__eq__)}


@dataclass(frozen=True, kw_only=True)
class CaseEntry(_Entry):
    """Accepts the faults of the cases whose id matches a pattern."""

    id: str
    # Which cases are meant.
    device: str | None = None
    mode: Mode | None = None
    # How they must fail.
    cause: Cause | None = None
    match: str | None = None

    def lists(self, result: CaseResult) -> bool:
        devices = result.device.split(",")
        names = {*devices, *(device.partition(":")[0] for device in devices)}
        pattern = ".*".join(map(re.escape, self.id.split("*")))
        return (
            self.device in (None, *names)
            and self.mode in (None, result.mode)
            and re.fullmatch(pattern, result.id, re.DOTALL) is not None
        )

    def difference(self, fault: CaseResult) -> str | None:
        if self.cause not in (None, fault.cause):
            return f"expected {self.cause}, got {fault.cause or 'no cause'}"
        if self.match is not None and self.match not in _own_reason(fault):
            return f'expected a reason with "{self.match}"'
        return None

    def excuses(self, fault: CaseResult) -> bool:
        return self.lists(fault) and not self.difference(fault)


@dataclass(frozen=True, kw_only=True)
class LineEntry(_Entry):
    """Accepts the fault at one line, in whichever case it shows."""

    file: str
    function: str | None = None
    line: str
    occurrence: int = 1
    # The kernels that showed it. When they no longer do, the entry is not needed.
    seen_in: tuple[str, ...] = ()

    def excuses(self, fault: CaseResult) -> bool:
        return _names_line(self, fault.line_id)

    def __str__(self) -> str:
        return f"{self.file}, {f'{self.function}, ' if self.function else ''}`{self.line}`"


@dataclass(frozen=True, kw_only=True)
class SymptomEntry(_Entry):
    """Accepts a fault that has no line, by its cause and the cases that show it."""

    cause: Cause
    cases: tuple[str, ...]

    @property
    def seen_in(self) -> tuple[str, ...]:
        return tuple({each.rpartition("[")[0] for each in self.cases})

    def excuses(self, fault: CaseResult) -> bool:
        return fault.line_id is None and fault.cause == self.cause and fault.id in self.cases

    def __str__(self) -> str:
        return f"{self.cause} in {some_of(self.cases, 2)}"


@dataclass(frozen=True, kw_only=True)
class GapEntry(_Entry):
    """Accepts that one kernel, or one test file, goes unchecked in one way."""

    gap: str
    kernel: str | None = None
    file: str | None = None
    function: str | None = None
    line: str | None = None
    occurrence: int = 1

    def covers(self, gap: Gap) -> bool:
        if (self.gap, self.kernel) != (gap.kind, gap.kernel):
            return False
        return _names_line(self, gap.line_id) if gap.line_id else self.file == gap.file

    def __str__(self) -> str:
        return f"the gap {self.gap} of {self.kernel or self.file}"


Entry = CaseEntry | LineEntry | SymptomEntry | GapEntry
# An entry's form is told by the first of these keys that it has.
_FORMS: dict[str, type[Entry]] = {
    "id": CaseEntry,
    "gap": GapEntry,
    "cases": SymptomEntry,
    "line": LineEntry,
}


def _names_line(entry: LineEntry | GapEntry, line: LineId | None) -> bool:
    return (
        line is not None
        and entry.function in (None, line.function)
        and Path(entry.file or "") == Path(line.file)
        and (squeezed(entry.line or ""), entry.occurrence) == (line.line, line.occurrence)
    )


@dataclass(frozen=True)
class KnownFailures:
    entries: Sequence[Entry] = ()

    @classmethod
    def of_run(cls, run: Mapping[str, Any]) -> "KnownFailures":
        """Returns the entries that a run was given, from its report."""
        return cls(list(_entries(run.get("accepted", ()))))

    def apply(self, result: CaseResult) -> CaseResult:
        """Returns a failure as "known" if these entries accept each of its faults, and else as
        "failed".
        """
        if result.outcome not in ("failed", "known"):
            return result
        return as_one_case([self._applied(each) for each in each_fault(result)])

    def _applied(self, fault: CaseResult) -> CaseResult:
        reason = _own_reason(fault)
        if entry := next((each for each in self.entries if each.excuses(fault)), None):
            return replace(fault, outcome="known", reason=reason + _AS_LISTED + entry.reason)
        for listing in self._listing(fault)[:1]:
            reason += f"{_DIFFERENTLY}{listing.difference(fault)}"
        return replace(fault, outcome="failed", reason=reason)

    def accepts(self, gap: Gap) -> bool:
        return any(isinstance(each, GapEntry) and each.covers(gap) for each in self.entries)

    def passing(self, results: Iterable[CaseResult]) -> list[str]:
        """Returns the ids of listed cases that passed."""
        return [case.id for case in results if case.outcome == "passed" and self._listing(case)]

    def notices(self, results: Iterable[CaseResult]) -> list[str]:
        """Returns a line for each entry with an id that the results contradict, or that
        hides much.
        """
        notices = []
        cured: dict[tuple[CaseEntry, str], list[str]] = {}
        excused: dict[CaseEntry, set[str]] = {}
        for result in map(self.apply, results):
            for entry in self._listing(result)[:1]:
                if result.outcome == "failed":
                    difference = entry.difference(result)
                    notices.append(f"Known failure {result.id} fails differently: {difference}.")
                elif result.outcome in ("passed", "refused"):
                    cured.setdefault((entry, result.outcome), []).append(result.id)
                elif result.outcome == "known":
                    lines = (e.location for e in each_fault(result) if entry.excuses(e))
                    excused.setdefault(entry, set()).update(filter(None, lines))
        for (entry, outcome), ids in cured.items():
            news = "now passes" if outcome == "passed" else "is now refused"
            if ids != [entry.id]:
                news += f" in {counted(len(ids), 'case')}: {some_of(ids)}"
            notices.append(
                f"Known failure {entry.id} {news}. Listed for: {first_line(entry.reason)}"
            )
        return notices + [
            f"Known failure {entry.id} excuses {len(found)} lines: {some_of(sorted(found))}. "
            "`index64 accept` lists one line at a time."
            for entry, found in excused.items()
            if len(found) > 1
        ]

    def _listing(self, result: CaseResult) -> list[CaseEntry]:
        return [e for e in self.entries if isinstance(e, CaseEntry) and e.lists(result)]


def read_known(*paths: Path | str) -> KnownFailures:
    entries: list[Entry] = []
    for path in map(Path, paths):
        with explained("read the known failures in", path):
            if path.stat().st_size > _MOST_BYTES:
                raise Index64Error("it is larger than 16 MiB")
            document = without_format(read_toml(path), FORMAT)
            tables = document.pop("known", [])
            if document or not isinstance(tables, list):
                raise Index64Error(
                    f'"{min(document, default="[known]")}" is out of place; '
                    "each entry starts with a line [[known]]"
                )
            entries += _entries(tables)
    return KnownFailures(list(dict.fromkeys(entries)))


def known_in(homes: Iterable[Path], given: Path | None = None) -> KnownFailures:
    """Reads the list that was given, and the index64-known.toml of each project that has one."""
    found = (home / NAME for home in sorted(set(homes)))
    return read_known(*([given] if given else []), *filter(Path.exists, found))


def _entries(tables: Iterable[object]) -> Iterator[Entry]:
    for number, table in enumerate(tables, 1):
        yield _entry(checked(dict, table, f"entry {number}"), f"entry {number}")


def _entry(table: dict[str, Any], where: str) -> Entry:
    by_line = LineEntry if table.keys() & {"file", "function"} else CaseEntry
    form = next((form for key, form in _FORMS.items() if key in table), by_line)
    keys = [each.name for each in fields(form) if each.name != "extra"]
    # A misspelt "cause" or "match" would excuse every failure.
    for key, value in table.items():
        if key not in keys:
            raise Index64Error(f'{where} has the key "{key}"; the keys are {", ".join(keys)}')
        if isinstance(value, str) and not value.strip():
            raise Index64Error(f'{where} has an empty "{key}"')
    trimmed = {e: table[e].strip() for e in ("id", "reason") if isinstance(table.get(e), str)}
    entry = cast(Entry, decode(form, table | trimmed, where))
    if (device := table.get("device")) and not re.fullmatch(r"[a-z]+(:[0-9]+)?", device):
        raise Index64Error(f'{where} has the device "{device}"; write it as cpu or cuda:0')
    return entry


def _own_reason(fault: CaseResult) -> str:
    """Returns the reason without what `apply` added, which quotes the very text to be matched."""
    return (fault.reason or "failed").partition(_DIFFERENTLY)[0].partition(_AS_LISTED)[0]
