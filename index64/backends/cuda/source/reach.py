"""Which kernels and files a function needs, going by the names in its body."""

import re
from collections.abc import Collection, Iterator, Mapping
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
    """Returns the kernels that these launches, as "file:line", show not to have run.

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


def _only_declared(unit: Texts) -> set[str]:
    """Returns the functions and methods for which a file relies on the linker."""
    items = [each for text in unit.values() for each in outline.declarations(text)]
    items += [member for each in items for member in each.members]
    defined = {(each.name, len(each.parameters)) for each in items if each.body}
    return {e.name for e in items if e.name and (e.name, len(e.parameters)) not in defined}


def files_called(
    starts: Mapping[Path, Collection[str]], units: Mapping[Path, Texts]
) -> dict[Path, set[str]]:
    """Follows these files' names as a linker would, and returns what is reached in each file."""
    defined = {file: {e.name for e in outline.functions(unit)} for file, unit in units.items()}
    reached: dict[Path, set[str]] = {}
    waiting = list(starts.items())
    for file, names in waiting:
        new = _closure(names, bodies_of(units[file])) - reached.setdefault(file, set())
        reached[file] |= new
        outside = new & _only_declared(units[file])
        waiting += ((e, outside & defined[e]) for e in units if e != file and outside & defined[e])
    return reached


def files_needed(function: str, units: Mapping[Path, Texts]) -> list[Path]:
    """Returns the first file that defines the function, and then those that it calls into."""
    name = function.partition("<")[0].rpartition("::")[2]
    found = ((file, e) for file in units for e in outline.functions(units[file]) if e.name == name)
    first, definition = next(found, (None, None))
    if not (first and definition):
        return list(units)
    reached = files_called({first: [name]}, units)
    kernels = (e for file in reached for e in kernels_in(units[file]) if e.name in reached[file])
    if re.search(r"Tensor|[*&]", "".join(definition.parameters)) and not any(kernels):
        # Static objects may have put its kernels in a table.
        return list(dict.fromkeys([first, *units]))
    return list(reached)
