"""Keeps the results of a project file's entries, so that an unchanged one is not run again.

An entry, its options and its surroundings name a folder in the cache. Each case's result lies there
with the digests of the files that it depended on.
"""

import json
import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import index64
from index64.backends import target_for
from index64.backends.dependencies import Extent, digest, files_named_from
from index64.backends.places import definition_of
from index64.describe.entry import Entry
from index64.emulator.build.cache import library_path
from index64.emulator.build.store import use
from index64.engine import imports
from index64.fixtures.devices import Device
from index64.model.cases import Case
from index64.model.errors import Index64Error
from index64.model.origin import Origin
from index64.model.results import CaseResult
from index64.model.settings import Settings
from index64.reports.faults import each_fault
from index64.reports.files import write_atomically
from index64.reports.record import to_json

# A file that changes after this may differ from what the run has read.
_STARTED = time.time()
# These differ from one shell or CI job to the next. Any other variable counts as a change.
_PASSING_VARIABLES = (
    *("GITHUB_", "RUNNER_", "ACTIONS_", "CI_", "BUILDKITE", "CIRCLE_", "INVOCATION_ID", "HOSTNAME"),
    *("JOURNAL_STREAM", "SYSTEMD_", "SSH_", "TERM", "SHLVL", "OLDPWD", "COLUMNS", "LINES"),
    *("PYTEST_", "INDEX64_LEDGER"),
)
# These depend on the clock or on the machine's load.
_PASSING_CAUSES = ("budget", "memory", "timeout")
_OWN_SUFFIXES = (".py", ".h", ".cpp")


@cache
def _surroundings() -> str:
    """Digests index64 itself, Python, the installed packages and the environment."""
    folders = {each.resolve() for each in Path(index64.__file__).parent.iterdir() if each.is_dir()}
    own = (e for folder in folders for e in folder.rglob("*") if e.suffix in _OWN_SUFFIXES)
    installed = {each for each in sys.path if each.endswith("-packages")}
    variables = [e for e in os.environ.items() if not e[0].startswith(_PASSING_VARIABLES)]
    parts = [
        [digest(str(each), "whole") for each in sorted(own)],
        [digest(each, "names") for each in sorted(installed)],
        sorted(each for each in variables if each[0] not in ("_", "PYTHONPATH")),
        sorted({*os.environ.get("PYTHONPATH", "").split(os.pathsep)} - {"", _home_of_index64()}),
    ]
    return library_path("", sys.version, os.getcwd(), parts).parent.name


def _home_of_index64() -> str:
    return str(Path(index64.__file__).parents[1])


def _named_files(result: CaseResult) -> Iterator[str]:
    """Yields the files whose line numbers the result gives."""
    places = [
        *(each.location for each in each_fault(result)),
        *(e.location for e in result.operations),
    ]
    yield from (each.rpartition(":")[0] for each in places if each)


class KeptResults:
    """The results of one entry on the host."""

    def __init__(self, origin: Origin, entry: Entry, settings: Settings) -> None:
        self._origin, self._entry = origin, entry
        # These say where results go and how they are judged, and change none.
        neutral = ("report", "known", "strict", "split", "resume", "fresh", "budget", "budget_each")
        options = replace(settings, **{name: getattr(Settings, name) for name in neutral})
        target = target_for(origin.operator, "cpu")
        self._sources = {os.path.abspath(each) for each in target.files()}
        what = replace(entry, place="", is_of_whole_file=False), options, dict(target.assumed())
        self._folder = library_path("results", what, sorted(self._sources), _surroundings()).parent
        use(self._folder)

    @classmethod
    def of(cls, origin: Origin, settings: Settings, device: Device) -> "KeptResults | None":
        """Returns the kept results of an entry on the host.

        A GPU's are never kept, since its runs may differ.
        """
        is_kept = isinstance(origin.source, Entry) and not device.is_gpu
        return cls(origin, origin.source, settings) if is_kept else None  # type: ignore[arg-type]

    def _path(self, case: Case) -> Path:
        return self._folder / f"{library_path('case', case.id).parent.name}.json"

    def recall(self, cases: Sequence[Case]) -> dict[str, Any]:
        """Returns the result of every case as JSON, or of none, since they build on each other."""
        found = {}
        for case in cases:
            try:
                kept = json.loads(self._path(case).read_bytes())
            except (OSError, ValueError):
                return {}
            if any(digest(path, extent) != old for path, extent, old in kept["files"]):
                return {}
            found[case.id] = kept["result"]
        return found

    def _dependencies(self, result: CaseResult) -> dict[str, Extent]:
        imported = {**imports.Imports().new(), **imports.in_workers}
        files: dict[str, Extent] = {
            os.path.abspath(path): "outline" if package and "-packages/" not in path else "whole"
            for path, package in imported.items()
            if not _is_installed(path, package, self._entry)
        }
        whole = {*self._sources, *imports.compiled_for[self._origin], *_named_files(result)}
        whole |= {os.path.abspath(Path(self._entry.folder, each)) for each in self._entry.files}
        if place := definition_of(self._origin.operator):
            whole |= files_named_from(place[0])
        files |= dict.fromkeys(map(os.path.abspath, whole), "whole")
        searched = [
            Path(self._entry.folder),
            *(Path(self._entry.folder, e) for e in self._entry.include),
        ]
        folders = {*map(os.path.dirname, files), *(os.path.abspath(each) for each in searched)}
        return files | dict.fromkeys(folders, "names")

    def keep(self, case: Case, result: CaseResult) -> None:
        """Stores a result, unless another run might come out otherwise with nothing changed."""
        with suppress(OSError, Index64Error):  # a cache that cannot be written only costs time
            self._path(case).unlink(missing_ok=True)
            if result.outcome == "error" or result.cause in _PASSING_CAUSES:
                return
            needed = self._dependencies(result)
            files = [(path, extent, digest(path, extent)) for path, extent in needed.items()]
            read = (path for path, extent, found in files if found and extent != "names")
            if all(os.stat(path).st_ctime < _STARTED for path in read):
                self._folder.mkdir(parents=True, exist_ok=True)
                kept = {"files": files, "result": to_json(result)}
                write_atomically(self._path(case), json.dumps(kept))


def _is_installed(path: str, package: str, entry: Entry) -> bool:
    """Tells whether the file is of another project's package, whose version stands for it."""
    return "-packages/" in path and package != (entry.module or "").partition(".")[0]
