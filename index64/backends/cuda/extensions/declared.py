"""The sources and flags of an extension, from wherever its project declares them."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from index64.backends.cuda.source.files import own_folders
from index64.backends.noting import project_files
from index64.model.errors import BuildError
from index64.reports.files import explained, read_toml

_COMPILED = (".cu", ".cpp", ".cc", ".cxx")
_LARGEST_COPIED, _SETUP_SECONDS = 2**20, 120


@dataclass(frozen=True)
class Extension:
    name: str
    files: tuple[Path, ...]
    include: tuple[Path, ...] = ()
    define: tuple[str, ...] = ()
    # Functions that `load_inline` binds by their names.
    functions: tuple[str, ...] = ()
    # The Python file in whose strings its code stands.
    host_file: Path | None = None


def extension(
    name: str, home: Path, sources: Iterable[Any], include: Iterable[Any], flags: Iterable[str]
) -> Extension:
    words = re.findall(r"(?:^|\0)-([DI])[\0 ]?([^\0]+)", "\0".join(map(str, flags)))
    folders = [*include, *(value for kind, value in words if kind == "I")]
    macros = (value for kind, value in words if kind == "D" and "Py_LIMITED_API" not in value)
    files = ((home / each).resolve() for each in sources if str(each).endswith(_COMPILED))
    own = (
        e for e in own_folders(home / each for each in folders) if "site-packages" not in e.parts
    )
    return Extension(
        name,
        tuple(dict.fromkeys(files)),
        tuple(dict.fromkeys(each for each in own if each.is_dir())),
        tuple(dict.fromkeys(macros)),
    )


def in_build_toml(path: Path) -> Extension | None:
    """Returns the extension that a manifest of kernel-builder's declares, if any."""
    with explained("read", path):
        document = read_toml(path)
    name = document.get("general", {}).get("name")
    kernels = [e for e in document.get("kernel", {}).values() if e.get("backend", "cuda") == "cuda"]
    if not name:
        return None
    parts = [document.get("torch", {}), *kernels]

    def listed(key: str) -> list[str]:
        return [each for part in parts for each in part.get(key, ())]

    flags = [*listed("cuda-flags"), *listed("cxx-flags"), "-DCUDA_KERNEL"]
    return extension(name.replace("-", "_"), path.parent, listed("src"), listed("include"), flags)


def _copy(folder: Path, copy: Path) -> None:
    for file in project_files(folder, ""):
        if file.is_file() and file.stat().st_size <= _LARGEST_COPIED:
            target = copy / file.relative_to(folder)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, target)


@cache
def in_setup_py(path: Path, home: Path) -> Sequence[Extension]:
    """Returns the extensions that a setup.py declares.

    It runs in a copy of the project, since many write files.
    """
    with tempfile.TemporaryDirectory() as scratch:
        copy, told = Path(scratch, home.name).resolve(), Path(scratch, "told.json")
        _copy(home, copy)
        folders = [str(Path(__file__).parents[4]), os.environ.get("PYTHONPATH")]
        import_path = os.pathsep.join(filter(None, folders))
        program = "index64.backends.cuda.extensions.setup_script"
        try:
            done = subprocess.run(
                [sys.executable, "-m", program, str(told)],
                cwd=copy / path.parent.relative_to(home),
                env=_without_recording(os.environ) | {"PYTHONPATH": import_path},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_SETUP_SECONDS,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise BuildError(f"{path} did not end in {_SETUP_SECONDS} s") from None
        if not told.exists():
            last = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise BuildError(f"{path} did not get as far as setup(): {last}")
        text = told.read_text().replace(json.dumps(str(copy))[1:-1], json.dumps(str(home))[1:-1])
    return [extension(name, path.parent, *rest) for name, *rest in json.loads(text)]


def _without_recording(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: each for name, each in environment.items() if "INDEX64_RECORD" not in name}
