"""Adds entries to the end of the project file, and so keeps all that is in it."""

import os
import re
import textwrap
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from index64.describe.call_syntax import function_named_in
from index64.describe.entry import Entry
from index64.describe.project_file import read_entries
from index64.model.noted import Callee, KernelName
from index64.reports.files import append_tables, toml_value
from index64.reports.text import one_line, some_of
from index64.scan.draft import Draft

_HEAD = """\
# What `index64 check` runs. Edit it freely: `index64 scan` only adds what it lacks.
# A name in a call is a size that index64 makes large, unless `where` pins it.
# A list such as [512, 128, 16384] pins it to each of those values.
# To keep a function out, turn its entry into a comment.

# The most memory that the tensors of one case may need.
up-to = "80GiB"
"""


def _base_name(function: str) -> str:
    return re.sub(r"\W+", "_", function.removesuffix(".apply")).strip("_")


def _commented_names(path: Path) -> list[str]:
    text = path.read_text("utf-8-sig") if path.exists() else ""
    return re.findall(r"""^\s*#+\s*call\s*=\s*["']+\s*(?:::)?([\w:.]+)""", text, re.MULTILINE)


def settled_in(
    path: Path, callees: Collection[Callee]
) -> tuple[dict[Callee, list[Entry]], set[Callee]]:
    """Returns each function's entries, and the functions that have one in a comment."""
    entries: dict[tuple[str, str | None], list[Entry]] = {}
    for entry in read_entries(path) if path.exists() else []:
        files = (str(Path(entry.folder, each).resolve()) for each in entry.files)
        for place in filter(None, (entry.module, *files)):
            entries.setdefault((function_named_in(entry.call), place), []).append(entry)
    keys = {e: (function_named_in(e.function), e.module or e.files[0]) for e in callees}
    out = _commented_names(path)
    return (
        {callee: entries[key] for callee, key in keys.items() if key in entries},
        {e for e in callees if e.function.removeprefix("::").partition("<")[0] in out},
    )


def _lines(name: str, draft: Draft, kernels: Collection[KernelName], home: Path) -> Iterator[str]:
    request = draft.request()

    def paths(found: Sequence[str]) -> str:
        return toml_value([os.path.relpath(each, home) for each in dict.fromkeys(found)])

    sizes = ", ".join(f"{each}={value}" for each, value in draft.free.items())
    about = f"Launches {some_of(sorted({e.name for e in kernels}), 4)}. Recorded at {sizes}."
    about += f" It could not grow {some_of(draft.frozen, 4)}." if draft.frozen else ""
    yield from (f"# {line}" for line in textwrap.wrap(one_line(about), 98))
    yield from ("[[check]]", f"name = {toml_value(name)}")
    yield (
        f"module = {toml_value(request.module)}"
        if request.module
        else f"files = {paths(request.files)}"
    )
    yield from [f"include = {paths(request.include)}"] if request.include else ()
    yield from [f"define = {toml_value(request.define)}"] if request.define else ()
    yield f"call = {toml_value(request.call)}"
    yield from [f"grid = {toml_value(request.grid)}"] if request.grid else ()
    pins = ", ".join(f"{each} = {toml_value(value)}" for each, value in draft.where.items())
    yield from [f"where = {{ {pins} }}"] if pins else ()
    yield from ["backward = true"] if request.backward else ()


def add_entries(path: Path, drafts: Sequence[tuple[Draft, Collection[KernelName]]]) -> list[str]:
    """Appends the entries to the project file, and returns their names."""
    taken = {each.name for each in read_entries(path)} if path.exists() else set()
    names, tables = [], []
    for draft, kernels in drafts:
        base = _base_name(draft.call.callee.function)
        numbered = (f"{base}_{n}" if n > 1 else base for n in range(1, len(taken) + 2))
        names.append(next(each for each in numbered if each not in taken))
        taken.add(names[-1])
        tables.append(list(_lines(names[-1], draft, kernels, path.parent)))
    append_tables(path, "check", _HEAD, tables)
    return names
