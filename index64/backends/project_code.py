"""What a project's sources say with nothing run: its kernels, and which functions name which."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from index64.backends.cuda.source import inline, reach
from index64.backends.cuda.source.bindings import bindings
from index64.backends.cuda.source.files import read_source
from index64.backends.cuda.source.starters import bodies_of, starters
from index64.backends.noting import project_files
from index64.backends.python import outline
from index64.backends.target import Starter
from index64.model.errors import BuildError
from index64.model.noted import KernelName

_WORD = re.compile(r"[A-Za-z_]\w*")


def _is_test(file: Path) -> bool:
    return file.stem.startswith("test_") or file.stem.endswith("_test")


@cache
def _starters(file: Path) -> list[Starter]:
    return starters({file: read_source(file)})


class ProjectCode:
    def __init__(self, home: Path) -> None:
        self.home = home
        self._scripts = [each for each in project_files(home, ".py") if each.is_file()]

    @cached_property
    def _native(self) -> dict[Path, str]:
        texts = {}
        for file in project_files(self.home, ".cu", ".cuh", ".h", ".hpp", ".cpp"):
            with suppress(BuildError):
                texts[file] = read_source(file)
        return texts

    def kernels(self) -> list[KernelName]:
        found = list(outline.kernels_in(self._scripts))
        for file, text in self._native.items():
            found += reach.kernels_in({file: text}) if "__global__" in text else ()
        for file in (each for each in self._scripts if b"load_inline" in each.read_bytes()):
            with suppress(BuildError):
                for each in (each for strings in inline.inline_sources(file) for each in strings):
                    found += reach.kernels_in({file: "\n" * (each.lineno - 1) + str(each.value)})
        return found

    def _bodies(self) -> Iterator[tuple[str, str]]:
        for file in (each for each in self._scripts if not _is_test(each)):
            yield from outline.definitions(file)
        for file, text in self._native.items():
            if "<<<" in text or "Tensor" in text:
                yield from bodies_of({file: text}).items()
                yield from ((each.name, each.function or "") for each in bindings(text, ""))

    @cached_property
    def _callers(self) -> dict[str, set[str]]:
        callers = defaultdict(set)
        for name, body in self._bodies():
            for word in set(_WORD.findall(body)):
                callers[word].add(name)
        return callers

    @cached_property
    def _test_words(self) -> dict[Path, set[str]]:
        tests = filter(_is_test, self._scripts)
        return {file: set(_WORD.findall(file.read_text(errors="replace"))) for file in tests}

    def callers_of(self, names: Collection[str]) -> set[str]:
        """Returns the functions, classes and bindings in which one of these names stands."""
        return {caller for name in names for caller in self._callers.get(name, ())}

    def tests_naming(self, names: Collection[str]) -> list[Path]:
        return [file for file, words in self._test_words.items() if not words.isdisjoint(names)]

    def is_named_by(self, names: Collection[str], file: Path, test: str) -> bool:
        """Tells whether a test function or class has one of these names, or is not to be found."""
        bodies = (body for name, body in outline.definitions(file) if name == test)
        return all(not set(names).isdisjoint(_WORD.findall(each)) for each in bodies)

    def starter(self, kernel: KernelName) -> tuple[Path, Starter] | None:
        """Returns a function in the kernel's file that launches it, with a guess at its call."""
        file = Path(kernel.file)
        found = outline.starters(file) if file.suffix == ".py" else _starters(file)
        names = {kernel.name} | self.callers_of([kernel.name])
        for each in found:
            if names.intersection(_WORD.findall(each.call.partition("(")[0])):
                return file, each
        return None
