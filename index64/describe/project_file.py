"""Reads index64.toml. A mistake in it is told with its line."""

import difflib
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from index64.describe.entry import Entry
from index64.model.errors import Index64Error
from index64.model.units import parse_size
from index64.model.verdict import display_location
from index64.reports.files import explained, read_toml
from index64.reports.text import one_line

_MOST_BYTES = 2**24
_HEADER = re.compile(r"""\s*\[\[\s*["']?check["']?\s*\]\]""")


def _text(value: object) -> str:
    if not isinstance(value, str) or not value.strip() or "\0" in value:
        raise Index64Error("should be text in quotes")
    return value


def _name(value: object) -> str:
    if one_line(name := _text(value)) != name:
        raise Index64Error("should be one line of plain text")
    return name


def _texts(value: object) -> tuple[str, ...]:
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list) or not all(isinstance(each, str) for each in items):
        raise Index64Error('should be a list of texts, such as ["a", "b"]')
    return tuple(map(_text, items))


def _expression(value: object) -> str:
    if type(value) not in (int, float, str):
        raise Index64Error("should be a number, or an expression in quotes")
    return str(value)


def _shape(value: object) -> str:
    return ", ".join(map(_expression, value if isinstance(value, list) else [value]))


def _pins(value: object) -> dict[str, str]:
    if not isinstance(value, dict):
        raise Index64Error("should be a table, such as { cols = 4096 }")
    return {
        name: f"[{_shape(each)}]" if isinstance(each, list) else _expression(each)
        for name, each in value.items()
    }


def _switch(value: object) -> bool:
    if not isinstance(value, bool):
        raise Index64Error("should be true or false")
    return value


def _size(value: object) -> int:
    try:
        return parse_size(_expression(value))
    except Index64Error as error:
        raise Index64Error(f"is wrong: {error}") from None


_READERS: dict[str, Callable[[object], Any]] = {
    "name": _name,
    **dict.fromkeys(("module", "call"), _text),
    **dict.fromkeys(("files", "include", "define", "arch"), _texts),
    **dict.fromkeys(("grid", "block", "shared"), _shape),
    "where": _pins,
    "backward": _switch,
    "up-to": _size,
}


class _Section:
    """The top of the file, or one entry. TOML's reader keeps no lines, so they are looked up."""

    def __init__(self, path: Path, lines: list[str], start: int, stop: int) -> None:
        self._path, self._lines, self._span = path, lines, range(start, stop)

    def place(self, key: str | None = None) -> str:
        pattern = rf"""\s*(\[+\s*(check\.)?)?["']?{re.escape(key or "")}["']?\s*[=.\]]"""
        found = (at for at in self._span if key and re.match(pattern, self._lines[at]))
        return str(display_location(f"{self._path}:{next(found, self._span.start) + 1}"))

    def mistake(self, key: str | None, what: str) -> Index64Error:
        return Index64Error(f"{self.place(key)}: {what}")

    def read(self, table: Mapping[str, object]) -> dict[str, Any]:
        values = {}
        for key, value in table.items():
            if key not in _READERS:
                close = difflib.get_close_matches(key, [*_READERS, "check"], n=1)
                advice = f"Did you mean {close[0]}?" if close else f"Use {', '.join(_READERS)}."
                raise self.mistake(key, f"there is no key {key!r}. {advice}")
            try:
                values[key] = _READERS[key](value)
            except Index64Error as error:
                raise self.mistake(key, f"{key} {error}") from None
        return values


def _folder_of(files: Sequence[str], path: Path) -> Path:
    """Returns the folder at which an entry's paths start.

    Where the project file is a link, an entry's paths may start at either end of it.
    """
    ends = path.parent, path.resolve().parent
    return next((end for end in ends if all(os.path.exists(end / e) for e in files)), ends[0])


def _entry(path: Path, section: _Section, defaults: dict[str, Any], own: dict[str, Any]) -> Entry:
    if own.keys() & {"files", "module"}:
        defaults = {key: each for key, each in defaults.items() if key not in ("files", "module")}
    values = defaults | own
    if not (call := values.get("call")):
        raise section.mistake(None, "this entry has no call")
    files = values.pop("files", ())
    if bool(files) == ("module" in values):
        raise section.mistake(None, "an entry takes either files or a module")
    # A pin at the top is for the entries that have such a size.
    pins = own.get("where", {})
    words = set(re.findall(r"\w+", " ".join(str(values.get(e)) for e in ("call", "grid", "block"))))
    words |= set(re.findall(r"\w+", " ".join(pins.values())))
    pins = {name: each for name, each in defaults.get("where", {}).items() if name in words} | pins
    values["where"] = tuple(
        name + ("" if each.lstrip().startswith("<") else "=") + each.strip()
        for name, each in pins.items()
    )
    values.setdefault("name", re.split(r"[(\[<]", call)[0].strip().removeprefix("::") or "entry")
    return Entry(
        files[0] if files else "",
        other_files=files[1:],
        folder=str(_folder_of(files, path)),
        project=str(path),
        is_of_whole_file=True,
        place=section.place("call"),
        **{key.replace("-", "_"): each for key, each in values.items()},
    )


def _entries(path: Path, document: dict[str, Any], lines: list[str]) -> Iterator[Entry]:
    starts = [at for at, line in enumerate(lines) if _HEADER.match(line)]
    whole, tables = _Section(path, lines, 0, len(lines)), document.pop("check", [])
    if not isinstance(tables, list) or not all(isinstance(each, dict) for each in tables):
        raise whole.mistake("check", "start each entry with [[check]], in double brackets")
    spans = zip(starts, [*starts[1:], len(lines)], strict=False)
    sections = [_Section(path, lines, *span) for span in spans] + [whole] * len(tables)
    defaults, places = whole.read(document), dict[str | None, str]()
    for table, section in zip(tables, sections, strict=False):
        entry = _entry(path, section, defaults, section.read(table))
        if entry.name in places:
            why = f"the entry at {places[entry.name]} is called {entry.name} too: give each a name"
            raise section.mistake("name", why)
        places[entry.name] = section.place()
        yield entry


def read_entries(path: Path) -> list[Entry]:
    with explained("read", path):
        if path.stat().st_size > _MOST_BYTES:
            raise Index64Error("it is larger than 16 MiB")
        document, lines = read_toml(path), path.read_text(encoding="utf-8-sig").split("\n")
    return list(_entries(path.parent.resolve() / path.name, document, lines))


def entries_to_check(path: Path) -> list[Entry]:
    if not (entries := read_entries(path)):
        raise Index64Error(f"nothing to check: {path} has no [[check]] entry")
    return entries
