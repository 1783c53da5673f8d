"""Takes each widening to 64 bits out of a Triton kernel in turn."""

import inspect
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from index64.backends.python.reach import triton_kernels
from index64.backends.triton.compiler import Session
from index64.model.errors import Unsupported
from index64.model.mutants import Mutant

_WIDE = r"\s*[\w.]*\bu?int64\s*\)"
_VALUE = r"(?:[^(),\n]|\([^()\n]*\))+"
# As a method, and as a function, whose argument stays.
_WIDENING = re.compile(rf"\.(?:to|cast)\({_WIDE}|\b[\w.]+\.cast\((?P<value>{_VALUE}),{_WIDE}")


@dataclass(frozen=True)
class Narrowed:
    """An operator's kernel. It crosses to the worker without the function, which is found there."""

    mutant: Mutant
    function: Any = None

    def applied_to(self, function: Any) -> "Narrowed":
        return replace(self, function=function)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise Unsupported("a mutant of a Triton kernel runs only on the host")

    @property
    def __wrapped__(self) -> Any:
        return self.function


def mutants_in(file: Path, source: str, first_line: int = 1) -> Iterator[Mutant]:
    """Yields the widenings in a text that starts at this line of the file."""
    for found in _WIDENING.finditer(source):
        before, after = source[: found.start()].rpartition("\n")[2], source[found.end() :]
        if "#" not in before:
            site = "@".join([before, re.split("[#\n]", after)[0]]).strip()
            line = first_line + source.count("\n", 0, found.start())
            new = f"({found['value']})" if found["value"] else ""
            yield Mutant(file, line, len(before) + 1, *found.span(), found[0], new, site)


def _mutants_in(kernel: Any) -> Iterator[Mutant]:
    lines, start = inspect.getsourcelines(kernel.fn)
    start += next(at for at, line in enumerate(lines) if re.match(r"\s*def ", line))
    return mutants_in(Path(inspect.getfile(kernel.fn)), kernel.src, start)


def mutants_of(function: Any) -> list[Mutant]:
    return [mutant for kernel in triton_kernels(function) for mutant in _mutants_in(kernel)]


@contextmanager
def applied(function: Any, session: Session) -> Iterator[Any]:
    if not isinstance(function, Narrowed):
        yield function
        return
    mutant, kernels = function.mutant, list(triton_kernels(function.function))
    kernel = next(each for each in kernels if mutant in _mutants_in(each))
    source, session.edition = kernel.src, mutant

    def change_to(text: str) -> None:
        kernel._unsafe_update_src(text)
        for each in kernels:
            each.device_caches.clear()

    change_to(mutant.applied_to(source))
    try:
        yield function.function
    finally:
        change_to(source)
