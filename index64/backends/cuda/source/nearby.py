"""Looks around a file for the function or the header that its build lacks."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path

from index64.backends.cuda.source import outline
from index64.backends.cuda.source.files import read_source, read_tree
from index64.model.errors import BuildError
from index64.reports.text import some_of

_MOST_FILES, _LEVELS_UP = 3000, 2
_TOPS = ("build.toml", "setup.py", "pyproject.toml", ".git")


def _walk(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if name[0] != "." and "site-pack" not in name)
        yield from (Path(parent, name) for name in sorted(files))


@cache
def _around(folder: Path) -> list[Path]:
    """Returns the project's folders around this one, the nearest first."""
    found: list[Path] = []
    for each in (folder, *folder.parents[:_LEVELS_UP]):
        if len(each.parts) <= 2 and each != folder:
            break
        found += islice(_walk(each), _MOST_FILES)
        if any((each / name).exists() for name in _TOPS):
            break
    return list(dict.fromkeys(found))


def files_defining(name: str, given: Mapping[Path, str]) -> list[Path]:
    word = re.split(r"\W", re.split(r"[(<]", name)[0].strip())[-1]
    found = []
    for file in _around(next(iter(given)).parent):
        if file.suffix in (".cu", ".cpp", ".cc", ".cxx") and file not in given:
            with suppress(BuildError):
                # A file may only instantiate a template that its header defines.
                if re.search(rf"\b{word}\b", read_source(file)) and _defines(read_tree(file), word):
                    found.append(file)
    return found


def _defines(texts: Mapping[Path, str], word: str) -> bool:
    items = (item for text in texts.values() for item in outline.declarations(text))
    return bool(outline.matching(outline.functions(texts), word)) or any(
        not (item.name or item.says("extern")) and item.says(word) for item in items
    )


def advice_on_definition(name: str, given: Mapping[Path, str]) -> str:
    files = [os.path.relpath(file) for file in files_defining(name, given)]
    if not files:
        return "add the file that defines it to the command"
    which = files[0] if len(files) == 1 else f"those that the call needs of {some_of(files, 6)}"
    return f"add {which} to the command"


def advice_on_header(name: str, includer: Path) -> str:
    for file in _around(includer.parent):
        if str(file).endswith(f"/{name}"):
            folder = os.path.relpath(str(file).removesuffix(name))
            return f"Add -I {folder} (include_dirs in Python), which has that header."
    return "Name the header's folder with -I (include_dirs in Python)."
