"""Adds entries to the end of the project file, and so keeps all that is in it."""

import json
import os
import re
import textwrap
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from index64.describe.call_syntax import function_named_in
from index64.describe.project_file import read_entries
from index64.model.errors import Index64Error
from index64.model.noted import Callee, KernelName
from index64.reports.files import explained, write_atomically
from index64.reports.text import one_line, some_of
from index64.scan.draft import Draft

_HEAD = """\
# What `index64 check` runs. Edit it freely: `index64 scan` only adds functions that it lacks.
# A name in a call is a size that index64 makes large, unless `where` pins it.
# To keep a function out, turn its entry into a comment.

# The most memory that the tensors of one case may need.
up-to = "80GiB"
"""


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _base_name(function: str) -> str:
    return re.sub(r"\W+", "_", function.removesuffix(".apply")).strip("_")


def _commented_names(path: Path) -> list[str]:
    text = path.read_text("utf-8-sig") if path.exists() else ""
    return re.findall(r"""^\s*#+\s*call\s*=\s*["']+\s*(?:::)?([\w:.]+)""", text, re.MULTILINE)


def settled_in(path: Path, callees: Collection[Callee]) -> tuple[set[Callee], set[Callee]]:
    """Those that have an entry, and those whose entry is a comment."""
    entries = read_entries(path) if path.exists() else []
    known = [
        (
            function_named_in(e.call),
            {e.module, *(str((path.parent / f).resolve()) for f in e.files)},
        )
        for e in entries
    ]

    def has_entry(callee: Callee) -> bool:
        name, places = function_named_in(callee.function), {callee.module, *callee.files[:1]}
        return any(name == function and (places & own) - {None} for function, own in known)

    present, out = set(filter(has_entry, callees)), _commented_names(path)
    absent = (each for each in callees if each not in present)
    return present, {e for e in absent if e.function.removeprefix("::").partition("<")[0] in out}


def _lines(name: str, draft: Draft, kernels: Collection[KernelName], home: Path) -> Iterator[str]:
    request = draft.request()

    def paths(found: Sequence[str]) -> str:
        return _quoted([os.path.relpath(each, home) for each in dict.fromkeys(found)])

    sizes = ", ".join(f"{each}={value}" for each, value in draft.free.items())
    about = f"Launches {some_of(sorted({e.name for e in kernels}), 4)}. Recorded at {sizes}."
    yield from (f"# {line}" for line in textwrap.wrap(one_line(about), 98))
    yield from ("[[check]]", f"name = {_quoted(name)}")
    yield (
        f"module = {_quoted(request.module)}"
        if request.module
        else f"files = {paths(request.files)}"
    )
    yield from [f"include = {paths(request.include)}"] if request.include else ()
    yield from [f"define = {_quoted(request.define)}"] if request.define else ()
    yield f"call = {_quoted(request.call)}"
    yield from [f"grid = {_quoted(request.grid)}"] if request.grid else ()
    pins = ", ".join(f"{each} = {_quoted(value)}" for each, value in draft.where.items())
    yield from [f"where = {{ {pins} }}"] if pins else ()
    yield from ["backward = true"] if request.backward else ()


def add_entries(path: Path, drafts: Sequence[tuple[Draft, Collection[KernelName]]]) -> list[str]:
    """Their names."""
    taken, names, added = {e.name for e in read_entries(path)} if path.exists() else set(), [], ""
    for draft, kernels in drafts:
        base = _base_name(draft.call.callee.function)
        numbered = (f"{base}_{n}" if n > 1 else base for n in range(1, len(taken) + 2))
        names.append(next(each for each in numbered if each not in taken))
        taken.add(names[-1])
        added += "\n" + "".join(f"{e}\n" for e in _lines(names[-1], draft, kernels, path.parent))
    if not added:
        return []
    with explained("write", path):
        before = path.read_bytes().decode() if path.exists() else _HEAD
        added = "\n" * (not before.endswith("\n")) + added
        if re.search(r"^\s*check\s*=", before, re.MULTILINE):
            raise Index64Error("a scan can only add to entries that start with [[check]]")
    write_atomically(
        path.resolve(), before + (added.replace("\n", "\r\n") if "\r\n" in before else added)
    )
    return names
