"""Stands in for the compiler. It lists the headers read, and caches objects and torch's headers.

ninja runs it, so it imports nothing but the standard library.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from index64.emulator.build import headers
from index64.emulator.build.clang import compile_file, front_end
from index64.emulator.build.store import use

# Flags of ours: a file of the user's, which makes the build a traced one; that there are several
# files to link; and a digest of the headers: ours, torch's and the system's.
USERS_FILE, LINKED, HEADERS = "--index64-user=", "--index64-linked", "--index64-headers="
# The variable that names the folders whose headers need not be watched.
KEYED_FOLDERS = "INDEX64_KEYED_FOLDERS"
# A source that has this line starts with the header that is worth parsing only once.
USES_TORCH, _TORCH_BASE = "// It uses torch.", "index64_torch_base.h"
_HOME = str(Path(__file__).resolve().parents[2])
_WITH_A_PATH = ("-c", "-o", "-MF", "--dependency-output")
_FOR_NINJA = ("-MMD", "-MD", "--generate-dependencies-with-compile")
# clang knows a `#pragma once` header again by its time, which a checkout or a reinstall changes.
_FOR_PARSING = ("-fpch-instantiate-templates", "-Xclang", "-fno-pch-timestamp")


def _entry(cache: str, label: str, *ingredients: object) -> Path:
    searched = headers.folders_from_environment()
    key = hashlib.sha256(ascii((ingredients, searched)).encode()).hexdigest()[:24]
    folder = Path(cache, f"{label}-{key}")
    use(folder)
    folder.mkdir(exist_ok=True)
    return folder


def _parsed_torch(cache: str, front: Sequence[str], digest: Sequence[str]) -> list[str]:
    """The flags that bring in torch's headers as clang has parsed them, for any project."""
    common = [word for word in front if not word.startswith("-I") or _HOME in word]
    folders = (Path(word[2:]) for word in common if word.startswith("-I"))
    source = str(next(each / _TORCH_BASE for each in folders if (each / _TORCH_BASE).exists()))
    common += _FOR_PARSING
    parsed = _entry(cache, "torch", common, digest) / "headers.pch"
    with open(parsed.with_name("flock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        command = [*common, "-xc++-header", source, f"-o{parsed}"]
        if not parsed.exists() and subprocess.call(command, stderr=subprocess.DEVNULL):
            return []  # the file's own build shows the error
    return ["-include-pch", str(parsed), "-Xclang", "-fno-validate-pch"]


def main(cache: str, compiler: str, zig: str, arguments: Sequence[str]) -> int:
    if "-c" not in arguments:
        os.execv(compiler, [compiler, *arguments])
    ours = [word for word in arguments if word.startswith("--index64-")]
    words, flags, paths = iter(w for w in arguments if w not in ours), [], {}
    for word in words:
        if word in _WITH_A_PATH:
            paths[word] = next(words)
        elif word not in _FOR_NINJA:
            # torch names each build anew.
            flags.append("-DTORCH_EXTENSION_NAME=index64" if "EXTENSION_NAME=" in word else word)
    source, target = paths["-c"], paths["-o"]
    text = Path(source).read_text("latin-1")
    kept, listing, started = None, Path(target + headers.LISTING).absolute(), time.time()
    if LINKED in ours:
        kept = _entry(cache, "object", compiler, zig, ours, flags, text) / "unit.o"
        if built := headers.current(kept):
            shutil.copyfile(built, target)
            headers.write_listing(listing, headers.headers_of(kept))
            return 0
    to_list = ["-MD", "-MF", str(listing)]
    if zig:
        users = {word.removeprefix(USERS_FILE) for word in ours if word.startswith(USERS_FILE)}
        front = front_end(zig, flags, traced=bool(users))
        if USES_TORCH in text:
            front += _parsed_torch(cache, front, [w for w in ours if w.startswith(HEADERS)])
        status = compile_file([*front, *to_list], source, target, users, LINKED in ours)
    else:
        status = subprocess.call([compiler, *flags, *to_list, "-c", source, "-o", target])
    if kept and not status:
        folders = [Path(word[2:]).resolve() for word in flags if word.startswith("-I")]
        _keep(Path(target), kept, listing, [Path(cache), *_keyed_folders()], folders, started)
    return status


def _keyed_folders() -> list[Path]:
    return [Path(each) for each in os.environ[KEYED_FOLDERS].split(os.pathsep)]


def _keep(
    made: Path, kept: Path, listing: Path, covered: list[Path], folders: list[Path], started: float
) -> None:
    folders = [each for each in folders if not any(map(each.is_relative_to, covered))]
    folders += headers.folders_from_environment()
    read = headers.worth_watching(headers.listed_in(listing), covered, folders)
    draft = Path(shutil.copyfile(made, kept.with_suffix(f".{os.getpid()}")))
    headers.store(draft, kept, read, started)
