"""The C++ in a Python file's `load_inline` calls, as a file with the same name and line numbers."""

import ast
import hashlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from index64.backends.cuda.source.files import read_source
from index64.emulator.build.store import use
from index64.model.errors import BuildError
from index64.model.verdict import EMBEDDED
from index64.reports.files import explained, write_atomically

PRELUDE = "#include <torch/extension.h>"


def _literals(node: ast.expr, tree: ast.AST) -> Iterator[ast.Constant]:
    match node:
        case ast.Constant(str()):
            yield node
        case ast.List(items) | ast.Tuple(items):
            yield from (each for item in items for each in _literals(item, tree))
        case ast.BinOp(left, ast.Add(), right):
            yield from (*_literals(left, tree), *_literals(right, tree))
        case ast.Name(name):
            earlier = [
                each
                for each in ast.walk(tree)
                if isinstance(each, ast.Assign | ast.AnnAssign) and each.lineno < node.lineno
                if re.match(rf"{name}\b *[:=]", ast.unparse(each))
            ]
            if earlier and (value := max(earlier, key=lambda each: each.lineno).value):
                yield from _literals(value, tree)


def inline_sources(file: Path) -> Iterator[list[ast.Constant]]:
    """Yields the strings of each call of `load_inline`, as far as they stand in the file as
    literals.
    """
    try:
        tree = ast.parse(read_source(file))
    except (SyntaxError, ValueError) as error:
        raise BuildError(f"cannot read {file}: {error}") from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("load_inline"):
            given = [e.value for e in node.keywords if e.arg in ("cpp_sources", "cuda_sources")]
            found = (each for part in (*node.args[1:3], *given) for each in _literals(part, tree))
            yield sorted(set(found), key=lambda each: each.lineno)


def mirror(file: Path, strings: Sequence[ast.Constant], cache: Path) -> Path:
    lines = [PRELUDE]
    for each in strings:
        own = str(each.value).split("\n")
        lines += [""] * ((each.end_lineno or 0) - len(own) - len(lines)) + own
    text = "\n".join([*lines, ""])
    digest = hashlib.sha256(ascii((file, text)).encode()).hexdigest()[:24]
    use(entry := cache / f"{EMBEDDED}{digest}")
    path = entry / file.relative_to(file.anchor)
    with explained("write", path):
        path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, text)
    return path


def mirror_with(file: Path, function: str, cache: Path) -> Path:
    named = re.compile(rf"\b{re.escape(function.partition('<')[0].rpartition(':')[2])}\s*\(")
    for strings in inline_sources(file):
        if any(named.search(str(each.value)) for each in strings):
            return mirror(file, strings, cache)
    raise BuildError(f"no string that {file.name} gives to load_inline defines {function}")
