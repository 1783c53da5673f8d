"""Finds the function that holds a line of source, and where an operator's is defined."""

import ast
import inspect
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from index64.backends.cuda.source import outline, wrapper
from index64.backends.cuda.source.files import read_source
from index64.backends.python.outline import parsed
from index64.model.errors import BuildError
from index64.model.operators import Kernel, Operator


class _Function(NamedTuple):
    name: str
    first: int
    last: int


def _in_python(node: ast.AST, scope: str = "") -> Iterator[_Function]:
    for each in ast.iter_child_nodes(node):
        if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield _Function(scope + each.name, each.lineno, each.end_lineno or each.lineno)
            yield from _in_python(each, f"{scope}{each.name}.")
        elif not isinstance(each, ast.expr):
            yield from _in_python(each, scope)


def _in_cuda(items: Iterable[outline.Declaration]) -> Iterator[_Function]:
    for each in items:
        if each.name and each.body:
            yield _Function(each.full_name, each.first.line, each.last.line)
        yield from _in_cuda(each.members)


@cache
def _functions(path: Path) -> list[_Function]:
    if path.suffix == ".py":
        return list(_in_python(parsed(path)))
    with suppress(BuildError):
        return list(_in_cuda(outline.declarations(read_source(path))))
    return []


def function_at(path: Path, line: int) -> tuple[str, int] | None:
    """Returns the name of the innermost function around a line, and where that name first starts.

    Overloads share a name, so their lines are counted together.
    """
    around = [each for each in _functions(path) if each.first <= line <= each.last]
    if not around:
        return None
    name = around[-1].name
    return name, next(each.first for each in _functions(path) if each.name == name)


def definition_of(operator: Operator) -> tuple[Path, int] | None:
    """Returns the file and the line of the function that the operator checks."""
    kernel = operator.kernel
    if isinstance(kernel, Kernel):
        path, word = Path(kernel.source), kernel.function.partition("<")[0].rpartition("::")[2]
        word = word.removeprefix(wrapper.PREFIX)
        named = (e.first for e in _functions(path) if e.name.rpartition("::")[2] == word)
        return path, next(named, 1)
    function = getattr(kernel, "function", kernel)
    function = getattr(getattr(function, "__self__", None), "forward", function)
    while hasattr(function, "fn"):
        function = function.fn
    for each in (function, operator.launch):
        if code := getattr(inspect.unwrap(each), "__code__", None):
            return Path(code.co_filename).absolute(), code.co_firstlineno
    return None
