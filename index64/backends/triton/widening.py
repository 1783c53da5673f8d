"""Proposes the edits that take a faulty operation in a Triton kernel to 64 bits.

It follows the operation's operands back through the kernel's assignments. The first proposal is at
the root, such as the line that reads the program id, and the last is on the faulty line itself.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib.util import decode_source
from pathlib import Path

from index64.backends.python.outline import is_jit, parsed
from index64.model.results import Edit, Overflow

_SIGNS: dict[type, str] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.LShift: "<<"}
_ARITHMETIC = (*_SIGNS, ast.FloorDiv, ast.Mod, ast.RShift, ast.BitXor, ast.BitAnd, ast.BitOr)
# Calls whose result is as wide as the widest argument.
_PASSES_WIDTH_ON = {"minimum", "maximum", "min", "max", "cdiv", "multiple_of", "max_contiguous"}
_RANGES = {"range", "static_range"}
# What a maintainer would rather widen comes first. A scalar costs fewer registers than a tile.
_ROOTS = ("program_id", "load", "num_programs", "arange")
_SHARED, _LOOP = len(_ROOTS) - 1.75, len(_ROOTS) - 1.5
_OTHER, _CONSTANT, _LITERAL = range(len(_ROOTS), len(_ROOTS) + 3)
_NARROW_TYPE, _WIDE_TYPE = re.compile(r"u?int(16|32)"), re.compile(r"u?int64")
# How Triton says that a name has one type before a loop or in a branch, and another after.
_TWO_TYPES = re.compile(
    r"(?:Loop-carried variable|initial value for|Mismatched type for) `?(?P<name>\w+)`? "
    r"(?P<branches>between)?.*?int(?P<first>\d+).*?int(?P<second>\d+)"
)


def _called(node: ast.AST) -> str | None:
    function = node.func if isinstance(node, ast.Call) else None
    return getattr(function, "attr", None) or getattr(function, "id", None)


def _names_in(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def _assignments(function: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    """Yields each name that is given a value, with that value. A loop's is its range."""
    for node in ast.walk(function):
        match node:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
                pairs = zip(targets, values, strict=False)
                yield from ((e.id, value) for e, value in pairs if isinstance(e, ast.Name))
            case ast.Assign([ast.Name(name)], value) | ast.For(ast.Name(name), value):
                yield name, value
            case ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                yield name, value


def _type_in(call: ast.AST, wanted: re.Pattern[str]) -> ast.Attribute | None:
    """Returns the type of a cast or of a new tile, if its name is as wanted."""
    if not (isinstance(call, ast.Call) and _called(call) in ("to", "cast", "zeros", "full")):
        return None
    given = (*call.args, *(each.value for each in call.keywords))
    types = (each for each in given if isinstance(each, ast.Attribute))
    return next((each for each in types if wanted.fullmatch(each.attr)), None)


def _narrow_type_in(call: ast.AST) -> ast.Attribute | None:
    return _type_in(call, _NARROW_TYPE)


class _Kernel:
    def __init__(self, file: Path, module: ast.Module, function: ast.FunctionDef) -> None:
        self._file, self._function = file, function
        self._lines = decode_source(file.read_bytes()).split("\n")
        self._assigned = list(_assignments(function))
        self._constants = {e.arg for e in function.args.args if "constexpr" in ast.unparse(e)}
        self._parameters = {each.arg for each in function.args.args} - self._constants
        aliases = (e for each in module.body if isinstance(each, ast.Import) for e in each.names)
        own = (each.asname or each.name for each in aliases if each.name == "triton.language")
        self._tl = next(own, "tl")
        self._must_stay = self._block_offsets()
        # Triton heeds a parameter's type only in a kernel that is launched, and not in a helper.
        is_launched = function.name not in map(_called, ast.walk(module)) and any(
            _called(each) == "program_id" for each in ast.walk(function)
        )
        self._shared = self._shared_parameters() if is_launched else {}

    def _shared_parameters(self) -> dict[str, ast.arg]:
        """Returns the untyped parameters that several lines multiply by or loop up to."""
        lines = defaultdict[str, set[int]](set)
        for node in ast.walk(self._function):
            if isinstance(getattr(node, "op", None), ast.Mult) or _called(node) in _RANGES:
                for each in (e for e in ast.iter_child_nodes(node) if isinstance(e, ast.Name)):
                    lines[each.id].add(each.lineno)
        kept = self._must_stay | {name for name, _ in self._assigned}
        untyped = (e for e in self._function.args.args if not e.annotation and e.arg not in kept)
        return {each.arg: each for each in untyped if len(lines[each.arg]) > 1}

    def _block_offsets(self) -> set[str]:
        """Returns the names that go into the offsets of a block pointer, which must be 32-bit."""
        names: set[str] = set()
        for call in (each for each in ast.walk(self._function) if isinstance(each, ast.Call)):
            if at := {"make_block_ptr": 3, "advance": 1}.get(_called(call) or ""):
                named = (each.value for each in call.keywords if each.arg == "offsets")
                for each in (*call.args[at : at + 1], *named):
                    names |= set() if "int32" in ast.unparse(each) else _names_in(each)
        while more := {
            source
            for name, value in self._assigned
            if name in names and not _narrow_type_in(value)
            for source in _names_in(value) - names
        }:
            names |= more
        return names

    def _edit(self, line: int, offset: int, old: str, new: str) -> Edit:
        column = len(self._lines[line - 1].encode()[:offset].decode()) + 1
        return Edit(str(self._file), line, column, old, new)

    def _after(self, node: ast.expr | ast.arg, text: str) -> Edit:
        return self._edit(node.end_lineno or node.lineno, node.end_col_offset or 0, "", text)

    def retyped(self, kind: ast.Attribute) -> list[Edit]:
        start = (kind.end_col_offset or 0) - len(kind.attr)
        return [self._edit(kind.end_lineno or kind.lineno, start, kind.attr, "int64")]

    def _cast(self, node: ast.expr) -> list[Edit]:
        """Returns the edits that cast an expression to 64 bits.

        A parameter that equals 1 and a loop's counter may be plain numbers, with no `to`.
        """
        if _called(node) in _ROOTS or isinstance(node, ast.Subscript) or self._is_tensor(node):
            return [self._after(node, f".to({self._tl}.int64)")]
        opening = self._edit(node.lineno, node.col_offset, "", f"{self._tl}.cast(")
        return [opening, self._after(node, f", {self._tl}.int64)")]

    def _is_tensor(self, node: ast.expr) -> bool:
        values = self._values_of(node)
        return bool(values) and all(
            self._rank(each) < _SHARED or self._is_tile(each) for each in values
        )

    def _is_tile(self, node: ast.expr) -> bool:
        return any(_called(each) == "arange" for each in ast.walk(node))

    def _values_of(self, node: ast.expr) -> list[ast.expr]:
        """Returns what a name has been given above its use."""
        if not isinstance(node, ast.Name):
            return []
        before = (e for e in self._assigned if (e[1].end_lineno or 0) < node.lineno)
        return [value for name, value in before if name == node.id]

    def _operands(self, node: ast.expr) -> Sequence[ast.expr]:
        """Returns the parts of which one, if it were 64-bit, would make the whole so."""
        if isinstance(node, ast.BinOp) and isinstance(node.op, _ARITHMETIC):
            is_shift = isinstance(node.op, ast.LShift | ast.RShift)
            return [node.left] if is_shift else [node.left, node.right]
        if isinstance(node, ast.Subscript):
            return [node.value]
        if isinstance(node, ast.Call) and _called(node) in _PASSES_WIDTH_ON | _RANGES:
            return node.args
        return self._values_of(node)[-1:]

    def _rank(self, node: ast.expr) -> float:
        if (name := _called(node)) in _ROOTS:
            return _ROOTS.index(name)
        if name in _RANGES:
            return _LOOP
        if _narrow_type_in(node):
            return -1
        if isinstance(node, ast.Name) and node.id in self._shared:
            return _SHARED
        if isinstance(node, ast.Constant):
            return _LITERAL
        is_fixed = isinstance(node, ast.Name) and node.id not in self._parameters
        return min(map(self._rank, self._operands(node)), default=_CONSTANT if is_fixed else _OTHER)

    def widened(self, node: ast.expr) -> Iterator[list[Edit]]:
        """Yields the ways to make an expression 64-bit, from its root to itself."""
        if _type_in(node, _WIDE_TYPE):
            return
        if kind := _narrow_type_in(node):
            yield self.retyped(kind)
            return
        if isinstance(node, ast.Name):
            if parameter := self._shared.get(node.id):
                yield [self._after(parameter, f": {self._tl}.int64")]
            values = self._values_of(node)
            is_loop = any(_called(each) in _RANGES for each in values)
            if values and not is_loop and node.id not in self._must_stay:
                # A name that is set in several branches must be as wide in each.
                for ways in zip(*map(self.widened, values), strict=False):
                    yield [edit for each in ways for edit in each]
        elif operands := self._operands(node):
            yield from self.widened(min(operands, key=self._rank))
            return
        yield self._cast(node)

    def proposals(self, line: int, overflow: Overflow) -> Iterator[list[Edit]]:
        nodes = [e for e in ast.walk(self._function) if getattr(e, "lineno", 0) == line]
        if overflow.kind == "narrowing":
            types = (each for each in nodes if isinstance(each, ast.Attribute))
            yield from (self.retyped(each) for each in types if _NARROW_TYPE.fullmatch(each.attr))
            return
        found = [e for e in nodes if _SIGNS.get(type(getattr(e, "op", None))) == overflow.sign]
        # Versions of Triton differ in whether a column is the operation's or its last operand's.
        found.sort(key=lambda each: _distance(each, overflow.column))
        for each in found:
            if isinstance(each, ast.BinOp):
                yield from self.widened(each)
            elif isinstance(each, ast.AugAssign) and isinstance(each.target, ast.Name):
                yield from list(self.widened(each.target))[:-1]
        for each in nodes:
            if isinstance(each, ast.Call) and _called(each) in _PASSES_WIDTH_ON | _RANGES:
                yield from self.widened(each)

    def matching_types(self, line: int, error: str) -> Iterator[Edit]:
        """Widens the narrow values of a name that has two types in the block on this line."""
        found = _TWO_TYPES.search(error)
        blocks = (
            e for e in ast.walk(self._function) if isinstance(e, ast.For | ast.While | ast.If)
        )
        block = next((each for each in blocks if each.lineno == line), None)
        if not (found and block and "64" in (found["first"], found["second"])):
            return
        start = block.orelse[0].lineno if found["branches"] else line
        first = range(line if found["branches"] else 0, start)
        narrow = range(start, (block.end_lineno or 0) + 1) if found["first"] == "64" else first
        values = [e for name, e in self._assigned if name == found["name"] and e.lineno in narrow]
        # A value that is built on an earlier one is as wide as that.
        for value in values:
            if _narrow_type_in(value) or found["name"] not in _names_in(value):
                yield from (edit for last in [*self.widened(value)][-1:] for edit in last)


def _distance(node: ast.AST, column: int) -> tuple[bool, int]:
    """Orders operations by how well they fit a column. Of nested ones the inner overflows first."""
    parts = (node, getattr(node, "right", node))
    is_there = any(column - getattr(each, "col_offset", 0) in (0, 1) for each in parts)
    return not is_there, len(list(ast.walk(node)))


def _functions_at(file: Path, line: int) -> Iterator[tuple[ast.FunctionDef, _Kernel]]:
    module = parsed(file)
    for node in ast.walk(module):
        if isinstance(node, ast.FunctionDef) and node.lineno <= line <= (node.end_lineno or 0):
            yield node, _Kernel(file, module, node)


def proposals(file: Path, line: int, overflow: Overflow) -> Iterator[list[Edit]]:
    """Yields the ways to mend an overflow in a Python file, the best first."""
    for node, kernel in _functions_at(file, line):
        if is_jit(node):
            yield from kernel.proposals(line, overflow)
            continue
        # In a launcher, only a tensor of torch's can be too narrow.
        types = (e for e in ast.walk(node) if isinstance(e, ast.Attribute) and e.lineno == line)
        yield from (kernel.retyped(each) for each in types if each.attr == "int32")


def after_an_error(file: Path, line: int, error: str) -> list[Edit]:
    """Returns the edits that may let a line compile again, now that a value in it is wider.

    In Triton a name keeps its type through a loop, and has the same one after either branch.
    """
    kernels = (kernel for node, kernel in _functions_at(file, line) if is_jit(node))
    return [edit for each in kernels for edit in each.matching_types(line, error)]
