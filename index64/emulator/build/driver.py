"""Stands in for the compiler. It lists the headers read, and caches objects.

ninja runs it, so it imports nothing but the standard library.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from index64.emulator.build import headers
from index64.emulator.build.store import use

# A flag of ours, which says that there are several files to link.
LINKED = "--index64-linked"
# The variable that names the folders whose headers need not be watched.
KEYED_FOLDERS = "INDEX64_KEYED_FOLDERS"
_WITH_A_PATH = ("-c", "-o", "-MF", "--dependency-output")
_FOR_NINJA = ("-MMD", "-MD", "--generate-dependencies-with-compile")


def cached(
    cache: str, name: str, key: object, make: Callable[[Path], None], folders: Sequence[Path] = ()
) -> tuple[Path, list[str]]:
    """Returns the file that `make` writes, made now if need be, and the headers that it rests on.

    `make` lists those in a file beside its own. `folders` are the user's that hold headers.
    """
    searched = headers.folders_from_environment()
    digest = hashlib.sha256(ascii((key, searched)).encode()).hexdigest()[:24]
    product = Path(cache, f"{Path(name).stem}-{digest}", name)
    use(product.parent)
    product.parent.mkdir(exist_ok=True)
    with open(product.with_name("flock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if built := headers.current(product):
            return built, headers.headers_of(product)
        started, listing = time.time(), listing_of(product)
        listing.write_text("")
        make(product)
        covered = [Path(cache), *map(Path, os.environ.get(KEYED_FOLDERS, cache).split(os.pathsep))]
        own = [each for each in folders if not any(map(each.is_relative_to, covered))]
        read = headers.worth_watching(headers.listed_in(listing), covered, [*own, *searched])
        return headers.store(product, product, read, started), read


def listing_of(product: Path) -> Path:
    return Path(f"{product}{headers.LISTING}").absolute()


def paths_and_flags(arguments: Sequence[str]) -> tuple[Path, Path, list[str]]:
    """Returns the source and the object of a compiler's command, and its other flags."""
    words, flags, paths = iter(arguments), [], {}
    for word in words:
        if word in _WITH_A_PATH:
            paths[word] = Path(next(words))
        elif word not in (*_FOR_NINJA, LINKED):
            # torch names each build anew.
            flags.append("-DTORCH_EXTENSION_NAME=index64" if "EXTENSION_NAME=" in word else word)
    return paths["-c"], paths["-o"], flags


def main(cache: str, compiler: str, arguments: Sequence[str]) -> int:
    if "-c" not in arguments:
        os.execv(compiler, [compiler, *arguments])
    source, target, flags = paths_and_flags(arguments)

    def compile_to(product: Path) -> None:
        listed = "-MD", "-MF", listing_of(product)
        subprocess.check_call([compiler, *flags, *listed, "-c", source, "-o", product])

    try:
        if LINKED in arguments:
            folders = [Path(word[2:]).resolve() for word in flags if word.startswith("-I")]
            key = compiler, flags, source.read_bytes()
            built, read = cached(cache, "object.o", key, compile_to, folders)
            shutil.copyfile(built, target)
            headers.write_listing(listing_of(target), read)
        else:
            compile_to(target)
    except subprocess.CalledProcessError as failure:
        return failure.returncode
    return 0
