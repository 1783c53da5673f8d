"""The list of expected failures that `--known` names. docs/reports.md has its format."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from index64.model.errors import Index64Error
from index64.model.results import CaseResult, Cause, Mode
from index64.reports.files import explained, read_toml, without_format
from index64.reports.schema import checked, decode
from index64.reports.text import counted, first_line, some_of

FORMAT = 1
_AS_LISTED = "\nKnown failure: "
_DIFFERENTLY = "\nListed as known, but fails differently: "


@dataclass(frozen=True)
class _Entry:
    id: str
    reason: str
    # Which cases are meant.
    device: str | None = None
    mode: Mode | None = None
    # How they must fail.
    cause: Cause | None = None
    match: str | None = None
    extra: dict[str, Any] = field(default_factory=dict, hash=False)

    def lists(self, result: CaseResult) -> bool:
        devices = result.device.split(",")
        names = {*devices, *(device.partition(":")[0] for device in devices)}
        pattern = ".*".join(map(re.escape, self.id.split("*")))
        return (
            self.device in (None, *names)
            and self.mode in (None, result.mode)
            and re.fullmatch(pattern, result.id, re.DOTALL) is not None
        )

    def difference(self, result: CaseResult) -> str | None:
        if self.cause not in (None, result.cause):
            return f"expected {self.cause}, got {result.cause or 'no cause'}"
        if self.match is not None and self.match not in _own_reason(result):
            return f'expected a reason with "{self.match}"'
        return None


@dataclass(frozen=True)
class KnownFailures:
    entries: Sequence[_Entry] = ()

    def apply(self, result: CaseResult) -> CaseResult:
        """A failure as listed becomes "known". Any other stays "failed" and says why."""
        entries = self._listing(result) if result.outcome == "failed" else []
        if not entries:
            return result
        reason = _own_reason(result)
        for entry in entries:
            if entry.difference(result) is None:
                return replace(result, outcome="known", reason=reason + _AS_LISTED + entry.reason)
        return replace(result, reason=f"{reason}{_DIFFERENTLY}{entries[0].difference(result)}")

    def passing(self, results: Iterable[CaseResult]) -> list[str]:
        """The ids of listed cases that passed."""
        return [case.id for case in results if case.outcome == "passed" and self._listing(case)]

    def notices(self, results: Iterable[CaseResult]) -> list[str]:
        """A line for each entry that the results contradict."""
        notices = []
        cured: dict[tuple[_Entry, str], list[str]] = {}
        for result in map(self.apply, results):
            for entry in self._listing(result)[:1]:
                if result.outcome == "failed":
                    difference = entry.difference(result)
                    notices.append(f"Known failure {result.id} fails differently: {difference}.")
                elif result.outcome in ("passed", "refused"):
                    cured.setdefault((entry, result.outcome), []).append(result.id)
        for (entry, outcome), ids in cured.items():
            news = "now passes" if outcome == "passed" else "is now refused"
            if ids != [entry.id]:
                news += f" in {counted(len(ids), 'case')}: {some_of(ids)}"
            notices.append(
                f"Known failure {entry.id} {news}. Listed for: {first_line(entry.reason)}"
            )
        return notices

    def _listing(self, result: CaseResult) -> list[_Entry]:
        return [entry for entry in self.entries if entry.lists(result)]


def read_known(path: Path | str) -> KnownFailures:
    path = Path(path)
    with explained("read the known failures in", path):
        document = without_format(read_toml(path), FORMAT)
        tables = document.pop("known", [])
        if document or not isinstance(tables, list):
            raise Index64Error(
                f'"{min(document, default="[known]")}" is out of place; '
                "each entry starts with a line [[known]]"
            )
        return KnownFailures([_entry(table, number) for number, table in enumerate(tables, 1)])


def _entry(table: object, number: int) -> _Entry:
    where = f"entry {number}"
    keys = ("id", "reason", "cause", "match", "device", "mode")
    # A misspelt "cause" or "match" would excuse every failure.
    for key, value in checked(dict, table, where).items():
        if key not in keys:
            raise Index64Error(f'{where} has the key "{key}"; the keys are {", ".join(keys)}')
        if isinstance(value, str) and not value.strip():
            raise Index64Error(f'{where} has an empty "{key}"')
    entry = decode(_Entry, table, where)
    if entry.device and not re.fullmatch(r"[a-z]+(:[0-9]+)?", entry.device):
        raise Index64Error(f'{where} has the device "{entry.device}"; write it as cpu or cuda:0')
    return replace(entry, id=entry.id.strip(), reason=entry.reason.strip())


def _own_reason(result: CaseResult) -> str:
    """The reason without what `apply` added, which quotes the very text to be matched."""
    return (result.reason or "failed").partition(_DIFFERENTLY)[0]
