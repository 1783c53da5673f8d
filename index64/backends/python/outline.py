"""Finds a project's Triton kernels and their launchers without importing them."""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from index64.backends.target import Starter
from index64.model.noted import KernelName


def parsed(file: Path) -> ast.Module:
    """Returns a Python file's syntax tree, which is empty if the file cannot be read."""
    with suppress(OSError, SyntaxError, ValueError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(file.read_bytes())
    return ast.Module([], [])


def is_jit(node: ast.AST) -> bool:
    """Tells whether this is a function under `@triton.jit`."""
    decorators = node.decorator_list if isinstance(node, ast.FunctionDef) else ()
    return any(re.match(r"(triton\.)?jit\b", ast.unparse(each)) for each in decorators)


def kernels_in(files: Sequence[Path]) -> Iterator[KernelName]:
    """Yields each function that takes a program's id, and that no other calls as a helper."""
    found, helpers = [], set[str]()
    for file in (each for each in files if b"triton" in each.read_bytes()):
        for node in ast.walk(parsed(file)):
            if isinstance(node, ast.FunctionDef) and is_jit(node):
                body = "\n".join(map(ast.unparse, node.body))
                helpers.update(re.findall(r"(\w+)\(", body))
                if "program_id" in body or "store(" in body:
                    found.append(KernelName(str(file), node.lineno, node.name))
    return (each for each in found if each.name not in helpers)


@cache
def definitions(file: Path) -> list[tuple[str, str]]:
    """Returns the name and the text of each function and class at the top of a file."""
    lines = file.read_text(errors="replace").split("\n")
    nodes = (e for e in parsed(file).body if isinstance(e, ast.FunctionDef | ast.ClassDef))
    return [(each.name, "\n".join(lines[each.lineno : each.end_lineno])) for each in nodes]


def guessed_argument(name: str, annotation: object) -> str:
    """Returns what a first call might pass for a parameter."""
    guesses: dict[object, str] = {"int": "cols", "float": "1.0", "bool": "False", "str": '""'}
    return "1e-6" if "eps" in name else guesses.get(annotation, "float16[rows, cols]")


def _starter(name: str, function: ast.FunctionDef, skipped: int) -> Starter:
    given = function.args
    needed = given.args[skipped : len(given.args) - len(given.defaults)]
    guesses = (guessed_argument(e.arg, e.annotation and ast.unparse(e.annotation)) for e in needed)
    return Starter(str(function.lineno), name, f"{name}({', '.join(guesses)})")


@cache
def starters(file: Path) -> list[Starter]:
    """Returns a first call of each plain function and each autograd function of a file."""
    found = []
    for node in parsed(file).body:
        if isinstance(node, ast.FunctionDef) and not is_jit(node):
            found.append(_starter(node.name, node, skipped=0))
        elif isinstance(node, ast.ClassDef) and "Function" in "".join(map(ast.unparse, node.bases)):
            methods = (each for each in node.body if isinstance(each, ast.FunctionDef))
            forwards = (each for each in methods if each.name == "forward")
            found += (_starter(f"{node.name}.apply", each, skipped=1) for each in forwards)
    return found
