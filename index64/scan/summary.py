"""Takes a recording to the project file, and says what that leaves out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from index64.backends.noting import read_remarks, read_uses
from index64.backends.project_code import ProjectCode
from index64.describe.project_folder import NAME
from index64.model.noted import KernelName, Use
from index64.model.results import Gap
from index64.model.verdict import display_location
from index64.reports.excerpts import in_project
from index64.reports.folder import exclusive
from index64.reports.gate import NO_ENTRY, NOT_RECORDED
from index64.reports.schema import encode
from index64.reports.tables import LEFT_OUT
from index64.reports.text import counted, printable, some_of
from index64.scan import session
from index64.scan.choosing import MOST_FORMS, choose
from index64.scan.never_called import NeverCalled
from index64.scan.writing import add_entries, settled_in

_MOST_SHOWN = 30


@dataclass(frozen=True)
class Summary:
    called: int
    added: list[str]
    # For the `run` of a report.
    about: dict[str, Any]

    def lines(self) -> list[str]:
        covered, added = self.called - len(self.about["not_covered"]), len(self.added)
        lines = [
            f"The tests call {counted(self.called, 'kernel')}, and {NAME} checks {covered:,}. "
            + (f"It has {added:,} new: {some_of(self.added)}." if added else "Nothing was added.")
        ]
        for key, heading in LEFT_OUT.items():
            if found := self.about.get(key):
                lines += [f"{heading}:", *(f"  {each}" for each in found[:_MOST_SHOWN])]
                if len(found) > _MOST_SHOWN:
                    lines.append(f"  and {len(found) - _MOST_SHOWN:,} more")
        return list(map(printable, lines + self.about["notices"]))


def _told(kernel: KernelName) -> str:
    return f"{kernel.name} ({display_location(f'{kernel.file}:{kernel.line}')})"


def _own_uses(folder: Path) -> list[Use]:
    uses = list(read_uses(folder))
    returned = {each.calls[0].callee for each in uses if each.calls and not each.is_tentative}
    uses = [e for e in uses if e.kernels and not (e.is_tentative and e.calls[0].callee in returned)]
    # Another library's kernels count only where the project itself is installed as one.
    own = [e for e in uses if any("site-packages" not in k.file for k in e.kernels)]
    return own or uses


def _unrecorded(folder: Path, home: Path) -> Iterator[Gap]:
    """Yields the test files whose calls, or some of them, the scan has not seen."""
    for file, why in sorted(set(session.fields_of(folder / session.UNCOLLECTED))):
        name = in_project(Path(file), home)
        yield Gap(NOT_RECORDED, f"pytest could not collect {name} ({why}).", file=name)
    planned, begun = (set(session.lines_of(folder / e)) for e in (session.PLANNED, session.BEGUN))
    for name in sorted({each.partition("::")[0] for each in planned - begun}):
        yield Gap(NOT_RECORDED, f"pytest ended before it had run all of {name}.", file=name)


def update_project(
    folder: Path, home: Path, tell: Callable[[str], None] = lambda text: None
) -> Summary:
    uses, path = _own_uses(folder), home / NAME
    # A second scan waits here, and then finds the entries of the first.
    with exclusive(path):
        entries, kept_out = settled_in(path, {call.callee for use in uses for call in use.calls})
        choice = choose(uses, entries, kept_out, home, tell)
        added = add_entries(path, choice.drafts)
    called = {kernel for use in uses for kernel in use.kernels}
    seen = {(Path(each.file).name, each.name) for each in called}
    tell("looking for kernels that were never called")
    never_called = NeverCalled(code := ProjectCode(home), folder)
    idle = [e for e in code.kernels() if (Path(e.file).name, e.name) not in seen]
    unsayable = "a call has no form for its caller, or for one of the arguments"
    reasons = {
        each: choice.reasons.get(each, unsayable) for each in sorted(called - choice.covered)
    }
    gaps = list(_unrecorded(folder, home))
    notices = [*(each.text for each in gaps), *read_remarks(folder)]
    gaps += (
        Gap(
            NO_ENTRY,
            f"{_told(each)} has no entry: {why}",
            each.name,
            in_project(Path(each.file), home),
        )
        for each, why in reasons.items()
    )
    if stopped := sorted(set(session.lines_of(folder / session.TOO_LARGE))):
        notices.append(f"These were stopped, since they needed more --memory: {some_of(stopped)}.")
    notices += (
        f"{name}: the scan found no way to grow {some_of(draft.frozen)}. Give it a name "
        f"in {NAME} if users make it large."
        for name, (draft, _) in zip(added, choice.drafts, strict=True)
        if draft.frozen
    )
    if choice.cut_short:
        notices.append(
            f"The tests call these in further forms, which have no entry (a function gets up to "
            f"{MOST_FORMS}): {some_of(sorted(choice.cut_short))}."
        )
    about = {
        "not_covered": [f"{_told(each)}: {why}" for each, why in reasons.items()],
        "recording_gaps": list(map(encode, gaps)),
        "never_called": [f"{_told(each)}: {never_called.reason(each)}" for each in idle],
        "notices": notices,
    }
    return Summary(len(called), added, about)
