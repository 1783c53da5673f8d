"""Digests of the files that a kernel's result depends on."""

import ast
import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Literal

from index64.backends.python.outline import is_jit, parsed
from index64.backends.python.reach import is_users

# How much of a path counts: all of a file, all but the bodies of its Triton functions, or the
# names in a folder.
Extent = Literal["whole", "outline", "names"]
_CODE_SUFFIXES = {".py", ".so", ".pth", ".h", ".hpp", ".hh", ".cuh", ".inc", ".inl", ".tpp"}


def _outline(file: Path) -> bytes:
    """Returns a file without the bodies of its Triton functions, which do nothing until they are
    compiled.
    """
    if b"jit" not in (data := file.read_bytes()) or not (tree := parsed(file)).body:
        return data
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and is_jit(node):
            node.body = []
    return ast.dump(tree).encode()


def _names(folder: Path) -> bytes:
    """Returns the names of a folder's modules and headers.

    A new module or header may hide one that was found further along its path.
    """
    kept = (
        each.name
        for each in folder.iterdir()
        if each.suffix in _CODE_SUFFIXES
        or each.suffix in (".dist-info", ".egg-info")
        or (each / "__init__.py").exists()
    )
    return ascii(sorted(kept)).encode()


@cache
def digest(path: str, extent: Extent) -> str | None:
    """Returns the digest of a file or a folder, or None if there is none."""
    with suppress(OSError):
        read = {"whole": Path.read_bytes, "outline": _outline, "names": _names}[extent]
        return hashlib.sha256(read(Path(path))).hexdigest()[:24]
    return None


def _modules_named_in(module: ModuleType) -> Iterator[ModuleType | None]:
    for each in list(vars(module).values()):
        if type(each) is ModuleType:
            yield each
        elif callable(each) or hasattr(type(each), "run"):
            with suppress(Exception):  # a lazy object may raise anything
                yield sys.modules.get(each.__module__)


@cache
def files_named_from(file: Path) -> set[str]:
    """Returns an imported file, and those whose functions or modules it names, near and far."""
    modules = [each for each in list(sys.modules.values()) if type(each) is ModuleType]
    waiting = [each for each in modules if vars(each).get("__file__") == str(file)]
    found = {str(file)}
    while waiting:
        for each in _modules_named_in(waiting.pop()):
            path = vars(each).get("__file__") if each and is_users(each.__name__) else None
            if each and path and path not in found:
                found.add(path)
                waiting.append(each)
    return set(map(os.path.abspath, found))
