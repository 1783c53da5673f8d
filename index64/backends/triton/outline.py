"""Finds a project's Triton kernels without importing them."""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from index64.model.noted import KernelName


def kernels_in(files: Sequence[Path]) -> Iterator[KernelName]:
    """A function that takes a program's id, and that no other calls as a helper."""
    found, helpers = [], set[str]()
    for file in files:
        with suppress(OSError, SyntaxError, ValueError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            data = file.read_bytes()
            for node in ast.walk(ast.parse(data if b"triton" in data else b"")):
                if isinstance(node, ast.FunctionDef) and any(
                    re.match(r"(triton\.)?jit\b", ast.unparse(each)) for each in node.decorator_list
                ):
                    body = "\n".join(map(ast.unparse, node.body))
                    helpers.update(re.findall(r"(\w+)\(", body))
                    if "program_id" in body or "store(" in body:
                        found.append(KernelName(str(file), node.lineno, node.name))
    return (each for each in found if each.name not in helpers)
