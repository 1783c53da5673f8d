"""Ties a cached build to the headers that the compiler says it has read.

Which headers those are is known only after a build, so their list is kept in the cache's entry, and
the product is stored under a digest of their contents. The compiler driver comes here too, so this
imports no package.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

# The suffix of the files, in make's syntax, in which compilers list what they have read.
LISTING = ".headers"
SEARCH_VARIABLES = ("CPATH", "CPLUS_INCLUDE_PATH")
_INDEX = "headers.txt"
_WORD = re.compile(r"(?:\\[ #]|[^\s])+")


def folders_from_environment() -> list[Path]:
    """Returns the folders that compilers search unasked."""
    values = (os.environ.get(name, "") for name in SEARCH_VARIABLES)
    return [Path(each).resolve() for value in values for each in value.split(os.pathsep) if each]


def listed_in(listing: Path) -> list[str]:
    """Returns the files that a rule in make's syntax depends on."""
    text = os.fsdecode(listing.read_bytes()).replace("\\\n", " ").partition(": ")[2]
    return [re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in _WORD.findall(text)]


def write_listing(listing: Path, files: Iterable[str]) -> None:
    words = (re.sub(r"[ #]", r"\\\g<0>", each).replace("$", "$$") for each in files)
    listing.write_bytes(os.fsencode(f"cached: {' '.join(words)}\n"))


def worth_watching(
    files: Iterable[str], covered: Sequence[Path], folders: Sequence[Path]
) -> list[str]:
    """Returns the files outside the `covered` folders, and those that would hide them if made."""
    prefixes = tuple(f"{os.path.realpath(each)}/" for each in covered)
    spelled = {os.path.normpath(each): each for each in files}.values()
    real = (os.path.realpath(each) for each in spelled if not each.startswith(prefixes))
    found = {each for each in real if not each.startswith(prefixes)}
    names = {Path(e).relative_to(f) for e in found for f in folders if Path(e).is_relative_to(f)}
    return sorted(found | {str(folder / name) for folder in folders for name in names})


def _named_for(product: Path, headers: Iterable[str]) -> Path:
    digest = hashlib.sha256()
    for header in headers:
        digest.update(os.fsencode(header) + b"\0")
        with suppress(OSError):
            digest.update(hashlib.sha256(Path(header).read_bytes()).digest())
    return product.with_stem(f"{product.stem}-{digest.hexdigest()[:16]}")


def headers_of(product: Path) -> list[str]:
    """Returns what the last build of a product has read."""
    with suppress(OSError):
        return os.fsdecode(product.with_name(_INDEX).read_bytes()).splitlines()
    return []


def current(product: Path) -> Path | None:
    """Returns the stored build of the headers as they are now, if there is one."""
    found = _named_for(product, headers_of(product))
    return found if found.exists() else None


def store(built: Path, product: Path, headers: Sequence[str], started: float) -> Path:
    """Moves a new build into the cache, and returns where it is."""
    place = _named_for(product, headers)
    if any(os.path.exists(each) and os.stat(each).st_ctime > started for each in headers):
        # The compiler may have read a header as it was before, so no later run may find this.
        return built.replace(product.with_stem(f"{product.stem}-{os.getpid()}-{started}"))
    built.replace(place)
    draft = product.with_name(f"{_INDEX}.{os.getpid()}")
    draft.write_bytes(os.fsencode("\n".join(headers)))
    draft.replace(product.with_name(_INDEX))
    return place
