"""Finds a patch: tries an edit for each fault in a copy, checks the copy, and goes round again.

Each faulty line has its edits in order, from the root to the line itself. A round makes the first
untried edit of every line at once. Say that `pid_b * stride` overflows, and hides `pid_h * stride`
on the same line. Round 1 widens `pid_b`, round 2 widens `pid_h`, and round 3 finds nothing to do.
The edits for a line that none of them mends are taken out again.
"""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from index64.backends.widening import Proposal, after_an_error, is_curable, proposals
from index64.describe.request import Request
from index64.model.results import CaseResult, Report
from index64.repair.choosing import shared_first
from index64.repair.measuring import measure, timed_on_a_gpu
from index64.repair.patch import Patch, edited
from index64.repair.result import Repair
from index64.repair.state import Line, State, failures, near
from index64.repair.workspace import Workspace
from index64.reports.faults import faults
from index64.reports.text import some_of

# A round mends the faults that show, and may bring to light those that they hid.
_MOST_ROUNDS = 16
# Where a whole check takes longer, edits first meet only the sizes that showed the faults.
_QUICK_SECONDS = 15
_PLACE = re.compile(r"(?m)^\s*(\S.*?):(\d+): ")


class Checker(Protocol):
    """Runs the user's code, each time in a fresh process."""

    def check(self, requests: Sequence[Request]) -> Report: ...

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any: ...

    def tell(self, what: str) -> None: ...


def _by_entry(report: Report, entry_of: Callable[[str], str] = str) -> dict[str, list[CaseResult]]:
    found: dict[str, list[CaseResult]] = {}
    for case in report.cases:
        found.setdefault(entry_of(case.op), []).append(case)
    return found


def _is_broken(cases: Iterable[CaseResult]) -> bool:
    return any(each.outcome == "error" for each in cases)


class Search:
    def __init__(self, requests: Sequence[Request], checker: Checker, scratch: Path) -> None:
        self._checker, self._home = checker, requests[0].home
        report = checker.check(requests)
        self._first = _by_entry(report)
        self._requests = {each.name or next(iter(self._first)): each for each in requests}
        top = next((e for e in (self._home, *self._home.parents) if (e / ".git").exists()), None)
        named = {Path(e.folder, file).resolve() for e in requests for file in e.files}
        self._top = top or Path(os.path.commonpath([self._home, *(e.parent for e in named)]))
        used = {*named, *(Path(each).resolve() for each in report.run.get("code", ()))}
        used |= {Path(self._file(e.location)) for e in failures(report.cases) if e.location}
        self._original = {each: each.read_bytes() for each in used if self._is_own(each)}
        self._workspace = Workspace(scratch, self._original, self._top)
        self._files = {name: self._files_of(name, each) for name, each in self._first.items()}

    def _is_own(self, file: Path) -> bool:
        is_installed = "-packages/" in str(file) and "-packages/" not in f"{self._home}/"
        return file.is_file() and file.is_relative_to(self._top) and not is_installed

    @staticmethod
    def _file(location: str) -> Path:
        return Path(location.rpartition(":")[0]).resolve()

    def line_of(self, fault: CaseResult) -> Line:
        """Returns a fault's line in the original file.

        No edit adds a line, so that holds in every round.
        """
        location = fault.location or ":0"
        return self._workspace.original_of(self._file(location)), int(location.rpartition(":")[2])

    def _files_of(self, name: str, cases: Sequence[CaseResult]) -> set[Path]:
        request = self._requests[name]
        places = [each.location for each in failures(cases)]
        places += [each.location for case in cases for each in case.operations]
        files = {self._workspace.original_of(self._file(each)) for each in places if each}
        files |= {Path(request.folder, each).resolve() for each in request.files}
        is_native = any(each.suffix != ".py" for each in files)
        headers = (e for e in self._original if e.suffix in (".h", ".cuh", ".hpp") and is_native)
        return {*files, *headers} & self._original.keys()

    def _proposals(self, fault: CaseResult, files: Iterable[Path]) -> list[Proposal]:
        file, line = self.line_of(fault)
        if file not in self._original:
            return []
        copy = self._workspace.copy_of
        return proposals(replace(fault, location=f"{copy(file)}:{line}"), map(copy, files))

    def _with(self, texts: Mapping[Path, bytes], chosen: Iterable[Proposal]) -> dict[Path, bytes]:
        edits = [edit for each in chosen for edit in each]
        copy = self._workspace.copy_of
        return {
            file: edited(data, (each for each in edits if each.file == str(copy(file))))
            for file, data in texts.items()
        }

    def _checked(
        self, texts: Mapping[Path, bytes], requests: Iterable[tuple[str, Request]]
    ) -> dict[str, list[CaseResult]]:
        """Checks the requests on these texts, and gives each one's cases to the entry beside it."""
        self._workspace.write(texts)
        entries, copies = {}, []
        for name, request in requests:
            entries[request.name or name] = name
            copies.append(self._workspace.request(request))
        return _by_entry(self._checker.check(copies), entries.__getitem__) if copies else {}

    def _whole(self, names: Iterable[str]) -> list[tuple[str, Request]]:
        return [(name, self._requests[name]) for name in names]

    def _at_faults(self, state: State, names: Iterable[str]) -> Iterator[tuple[str, Request]]:
        """Yields each entry pinned to sizes that show its faults, which takes no search."""
        for name in names:
            request, found = self._requests[name], faults(state.cases[name])
            shown = dict.fromkeys(each.case.sizes for each in found if is_curable(each.case))
            # One with no fault must still build, which its small size shows.
            for number, sizes in enumerate(shown or [self._first[name][0].sizes]):
                pins = dict(each.split("=") for each in (sizes or "").split(", ") if each)
                yield (
                    name,
                    replace(request, name=f"{name}_at_{number}", where=request.pins_with(pins)),
                )

    def _chosen(
        self, state: State, names: Iterable[str], casting: Collection[str]
    ) -> dict[Line, Proposal]:
        """Returns, for each faulty line of these entries, its best edit that is still untried."""
        choices: dict[Line, list[Proposal]] = {}
        for name in sorted(names, key=lambda each: each not in casting):
            for fault in filter(is_curable, failures(state.cases[name])):
                state.seen.add(line := self.line_of(fault))
                if line in choices or line in state.given_up:
                    continue
                found = self._proposals(fault, state.files[name])
                if name in casting:
                    found.sort(key=lambda each: any(edit.line != line[1] for edit in each))
                if untried := [each for each in found if (line, each) not in state.tried]:
                    choices[line] = untried
        return shared_first(choices)

    def _error_lines(self, cases: Iterable[CaseResult]) -> dict[Line, str]:
        """Returns the project's lines that these cases' errors name, each with its error."""
        errors = (f"{e.location}: {e.reason}" for e in cases if e.outcome == "error")
        lines = {
            (self._workspace.original_of(Path(file).resolve()), int(number)): error
            for error in errors
            for file, number in _PLACE.findall(error)
        }
        return {line: error for line, error in lines.items() if line[0] in self._original}

    def _take_out(self, state: State, lines: Collection[Line]) -> None:
        state.given_up.update(*map(state.purposes.pop, lines))
        self._try(state, Patch(self._original, state.texts).without(lines).after, {})

    def _try(
        self, state: State, texts: Mapping[Path, bytes], chosen: Mapping[Line, Proposal]
    ) -> None:
        """Edits these texts, checks what has changed, and keeps that if no entry breaks."""
        texts = self._with(texts, chosen.values())
        changed = {file for file in texts if texts[file] != state.texts[file]}
        names = [name for name, files in state.files.items() if files & changed]
        is_long = sum(case.seconds for e in names for case in self._first[e]) > _QUICK_SECONDS
        requests = list(self._at_faults(state, names)) if is_long else self._whole(names)
        for _ in range(_MOST_ROUNDS):
            results = self._checked(texts, requests)
            broken = [e for e in results if _is_broken(results[e])]
            broken = [e for e in broken if not _is_broken(state.cases[e])]
            if not broken:
                state.tried |= chosen.items()
                state.note_purposes(chosen, texts, self._workspace.original_of)
                state.texts = texts
                state.take_in(results)
                state.unconfirmed |= set(names if is_long else ())
                return
            errors = self._error_lines(case for each in broken for case in results[each])
            copy = self._workspace.copy_of
            more = (after_an_error(copy(file), line, why) for (file, line), why in errors.items())
            if texts == (texts := self._with(texts, more)):
                break
        why = next(each.reason for each in results[broken[0]] if each.outcome == "error")
        for line in self._blamed(state, chosen, broken, errors):
            state.tried.add((line, chosen[line]))
            state.errors[line] = why or ""

    def _confirm(self, state: State) -> None:
        state.take_in(self._checked(state.texts, self._whole(sorted(state.unconfirmed))))
        state.unconfirmed = set()

    def _rounds(
        self, names: Collection[str], left_out: set[str], casting: Collection[str]
    ) -> Repair:
        """Edits and checks until no fault has an untried edit.

        Some entries get no edit. Those in `casting` try the edits at the fault before the root.
        """
        files = {name: self._files[name] for name in names}
        state = State(dict(self._original), files, self.line_of)
        state.take_in({name: self._first[name] for name in names})
        for _ in range(_MOST_ROUNDS):
            self._workspace.write(state.texts)
            if chosen := self._chosen(state, (e for e in files if e not in left_out), casting):
                self._try(state, state.texts, chosen)
            elif lines := state.in_vain():
                self._take_out(state, lines)
            elif state.unconfirmed:
                self._confirm(state)
            else:
                break
        if lines := state.in_vain():
            self._take_out(state, lines)
        self._confirm(state)
        patch, left = Patch(self._original, state.texts), state.left()
        unproven = state.witnesses.keys() - left
        return Repair(patch, state.cases, state.seen, left, state.errors, unproven=unproven)

    def _blamed(
        self,
        state: State,
        chosen: Mapping[Line, Proposal],
        broken: Collection[str],
        errors: Iterable[Line],
    ) -> set[Line]:
        """Returns the faults whose edits may have broken these entries.

        Entries share files, so an error in one function clears the edits of the others.
        """
        own = {self.line_of(fault) for name in broken for fault in failures(state.cases[name])}
        files = {file for name in broken for file in state.files[name]}
        return (
            near(chosen, errors)
            or own & chosen.keys()
            or {each for each in chosen if each[0] in files}
        )

    def _measured(self, repair: Repair) -> Repair:
        self._checker.tell("comparing values and counting registers, before and after")
        changed = set(repair.patch.files)
        names = [e for e, cases in repair.cases.items() if self._files_of(e, cases) & changed]
        requests = [self._requests[each] for each in names]
        self._workspace.write(repair.patch.after)
        copies = list(map(self._workspace.request, requests))
        first = (case for name in names for case in self._first[name])
        failing = {each.case.id for each in faults(first)}
        before = self._checker.call(measure, requests, changed, failing)
        changed_copies = set(map(self._workspace.copy_of, changed))
        after = self._checker.call(measure, copies, changed_copies, failing)
        before.seconds = self._checker.call(timed_on_a_gpu, requests)
        after.seconds = self._checker.call(timed_on_a_gpu, copies)
        altered = [name for name, old in before.values.items() if after.values.get(name) != old]
        return replace(repair, before=before, after=after, altered=altered)

    def _patch(self, names: Collection[str], casting: Collection[str] = ()) -> Repair:
        left_out: list[str] = []
        while (repair := self._rounds(names, set(left_out), casting)).patch.files:
            repair = self._measured(repair)
            if not repair.altered:
                break
            if set(repair.altered) <= set(left_out):
                # Another entry's edit has altered these, so no edit is safe.
                left_out += names
            left_out += repair.altered
        return replace(repair, altered=list(dict.fromkeys(left_out)))

    def _sharing_files(self, names: Collection[str]) -> tuple[list[str], set[Path]]:
        """Returns these entries and all that shared files tie to them, with their files."""
        files = {file for name in names for file in self._files[name]}
        tied = [name for name, own in self._files.items() if name in names or own & files]
        return self._sharing_files(tied) if len(tied) > len(names) else (tied, files)

    def run(self) -> Repair:
        """Returns the patch at the roots, unless it spills and casts at the faults spill less."""
        best = self._patch(self._first)
        if not (casting := [each for each in self._first if best.added_spills([each]) > 0]):
            return best
        self._checker.tell(f"the patch makes {some_of(casting)} spill more, so casts are tried")
        names, files = self._sharing_files(casting)
        other = best.with_part(self._patch(names, casting), files)
        return other if other.is_better_than(best) else best
