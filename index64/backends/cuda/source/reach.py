"""Which kernels and files a function needs, going by the names in its body."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from index64.backends.cuda.source import outline
from index64.backends.cuda.source.starters import bodies_of
from index64.model.noted import KernelName

Texts = Mapping[Path, str]
_LAUNCH = re.compile(r"\b(\w+)\s*(?:<[^;{}]*?>\s*)?<<<[^;]*;")


def _closure(names: Collection[str], bodies: Mapping[str, str]) -> set[str]:
    reached, waiting = set[str](), list(names)
    while waiting:
        if (name := waiting.pop()) not in reached:
            reached.add(name)
            waiting += re.findall(r"\w+", bodies.get(name, ""))
    return reached


def names_reached(function: str, texts: Texts) -> set[str]:
    return _closure([function.partition("<")[0].rpartition("::")[2]], bodies_of(texts))


def kernels_in(texts: Texts) -> Iterator[KernelName]:
    for path, text in texts.items():
        for item in outline.functions({path: text}):
            if item.says("__global__"):
                yield KernelName(str(path), item.first.line, str(item.name))


def passed_over(texts: Texts, sites: Collection[str]) -> set[str]:
    """The kernels that these launches, as "file:line", show not to have run.

    That is known only if each launch is of a kernel by its own name, and in no macro.
    """
    kernels, launched, explained = {each.name for each in kernels_in(texts)}, set[str](), set[str]()
    for path, text in texts.items():
        for each in (each for each in _LAUNCH.finditer(text) if each[1] in kernels):
            first, last = (text.count("\n", 0, at) + 1 for at in each.span())
            here = {f"{path}:{line}" for line in range(first, last + 1)}.intersection(sites)
            launched |= {each[1]} if here else set()
            explained |= here
    return kernels - launched if explained == set(sites) else set()


def files_needed(function: str, units: Mapping[Path, Texts]) -> list[Path]:
    """Returns the first file that defines the function, and then those that it calls into."""
    name = function.partition("<")[0].rpartition("::")[2]
    defined = {file: {e.name for e in outline.functions(unit)} for file, unit in units.items()}
    needed = [file for file in units if name in defined[file]][:1]
    # A name that the first file defines means that definition, whatever other files have.
    own = {each for file in needed for each in defined[file]}
    texts = {path: text for unit in units.values() for path, text in unit.items()}
    near = {path: text for file in needed for path, text in units[file].items()}
    reached = names_reached(function, near)
    reached |= _closure(reached - own, bodies_of(texts))
    takes_data = any(each.parameters for each in outline.functions(texts) if each.name == name)
    if takes_data and not any(each.name in reached for each in kernels_in(texts)):
        # Static objects may have put its kernels in a table.
        return list(dict.fromkeys([*needed, *units]))
    return needed + [file for file in units if defined[file] & (reached - own)]


def files_called(
    starts: Sequence[Path], words: Collection[str], units: Mapping[Path, Texts]
) -> list[Path]:
    """Returns these files, and each that defines a function which they name and lack."""
    own = {file: bodies_of({file: unit[file]}) for file, unit in units.items()}
    files = list(starts)
    while True:
        named = {
            *words,
            *(word for file in files for word in re.findall(r"\w+", units[file][file])),
        }
        lacking = named.difference(*(own[file] for file in files))
        if not (more := [e for e in units if e not in files and not lacking.isdisjoint(own[e])]):
            return files
        files.append(more[0])
