"""Reads CALL, and the options that go with it."""

import ast
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import torch

from index64.model.arguments import Argument, ListArgument, StructArgument, TensorArgument
from index64.model.calls import Call
from index64.model.errors import Index64Error
from index64.model.expressions import Expression, Number, parse

_DTYPE_NAMES = """float64 float32 float16 bfloat16 float8_e4m3fn float8_e5m2 complex64 bool
int8 int16 int32 int64 uint8 uint16 uint32 uint64"""
DTYPES: dict[str, torch.dtype] = {name: getattr(torch, name) for name in _DTYPE_NAMES.split()}
_WORDS = {"true": True, "false": False, "nullptr": None, "NULL": None}
_FORMS = {
    "out": "out(float32[n])",
    "inout": "inout(float32[n])",
    "strided": "strided(float32[rows, cols], [stride, 1])",
    "index": "index(int32[n], rows)",
    "offsets": "offsets(int32[batch + 1], total)",
    "starts": "starts(int64[batch], total)",
    "lengths": "lengths(int32[batch], most)",
    "full": "full(float32[n], 1.0)",
    "uniform": "uniform(float32[n], -1.0, 1.0)",
    "tensor": "tensor(int64, [[h, w], [h // 2, w // 2]])",
}
_MOST_VALUES = 8


def function_named_in(text: str) -> str:
    """Returns the function that a CALL seems to name, even if it does not parse."""
    match = re.match(r"\s*([\w:.]*)", text)
    return match[1].replace(".", "::") if match else ""


def parse_call(
    text: str, where: Sequence[str] = (), launch: Mapping[str, str] | None = None
) -> Call:
    # C++'s own spelling of the name is welcome: ns::f<float>(...).
    head, bracket, rest = text.partition("(")
    head = re.sub(r"<(.*)>", r"[\1]", head.strip().removeprefix("::")).replace("::", ".")
    tree = parse(head + bracket + rest, "--call")
    if not isinstance(tree, ast.Call):
        raise Index64Error(f"--call {text!r} is not a call such as f(float32[n], n)")
    target, template = tree.func, []
    if isinstance(target, ast.Subscript):
        template, target = _items(target.slice), target.value
    shapes = {
        keyword: tuple(map(Expression.of, _items(parse(value, f"--{keyword.partition('_')[0]}"))))
        for keyword, value in (launch or {}).items()
    }
    pins, other_values = _pins([each for each in where if "<=" not in each])
    call = Call(
        _cpp_name(target),
        tuple(map(_template_argument, template)),
        tuple(map(_argument, tree.args)),
        _named(tree),
        shapes,
        pins,
        _bounds([each for each in where if "<=" in each]),
        other_values,
    )
    _check_names(call)
    return call


def _items(node: ast.expr) -> list[ast.expr]:
    return node.elts if isinstance(node, ast.Tuple | ast.List) else [node]


def _cpp_name(node: ast.expr) -> str:
    match node:
        case ast.Name(name):
            return name
        case ast.Attribute(scope, name):
            return f"{_cpp_name(scope)}::{name}"
    raise Index64Error(f"{ast.unparse(node)} is not the name of a C++ function or type")


def _template_argument(node: ast.expr) -> str:
    match node:
        case ast.Constant(bool(flag)):
            return str(flag).lower()
        case ast.Constant(str(spelling)):
            return spelling
        case ast.Constant(int()) | ast.UnaryOp(ast.USub(), ast.Constant(int())):
            return ast.unparse(node)
        case ast.Subscript(template, inner):
            return f"{_cpp_name(template)}<{', '.join(map(_template_argument, _items(inner)))}>"
    return _cpp_name(node)


def _argument(node: ast.expr) -> Argument:
    match node:
        case ast.Constant(None | bool() | str() as value):
            return value
        case ast.Name(name) if name in _WORDS:
            return _WORDS[name]
        case ast.Name(name) if name in DTYPES:
            return DTYPES[name]
        case ast.List(items) | ast.Tuple(items):
            return ListArgument(tuple(map(_argument, items)))
        case ast.Subscript():
            return _tensor(node)
        case ast.Call(ast.Name(role)) if role in _FORMS:
            return _marked_tensor(role, node)
        case ast.Call(ast.Name() | ast.Attribute() as name, [], _):
            return StructArgument(_cpp_name(name), _named(node))
    return Expression.of(node)


def _named(node: ast.Call) -> dict[str, Argument]:
    names = [each.arg for each in node.keywords]
    for each in node.keywords:
        if each.arg is None or names.count(each.arg) > 1:
            raise Index64Error(f"{ast.unparse(each)}: give each argument once, as name=value")
    return {str(each.arg): _argument(each.value) for each in node.keywords}


def _tensor(node: ast.Subscript) -> TensorArgument:
    name = ast.unparse(node.value)
    if name not in DTYPES:
        raise Index64Error(
            f"{ast.unparse(node)}: no dtype is called {name}; use {', '.join(DTYPES)}"
        )
    return TensorArgument(DTYPES[name], tuple(map(Expression.of, _items(node.slice))))


def _given(dtype: torch.dtype, node: ast.expr) -> TensorArgument | None:
    shape, level = [], [node]
    while level and all(isinstance(each, ast.List | ast.Tuple) for each in level):
        lengths = {len(_items(each)) for each in level}
        if len(lengths) > 1:
            return None
        shape.append(Expression.of(ast.Constant(lengths.pop())))
        level = [item for each in level for item in _items(each)]
    numbers = tuple(map(Expression.of, level))
    return TensorArgument(dtype, tuple(shape), holds="tensor", numbers=numbers)


def _column(options: dict[str, Argument]) -> int | None:
    """Takes it out of the options, if it is a plain number."""
    match options.get("column"):
        case Expression(ast.Constant(int() as column)):
            del options["column"]
            return column
    return None


def _marked_tensor(mark: str, node: ast.Call) -> TensorArgument:
    first, rest = _argument(node.args[0]) if node.args else None, node.args[1:]
    options, marked = _named(node), None
    is_unique = mark == "index" and options.pop("unique", False) is True
    column = _column(options) if mark == "index" and not is_unique else None
    if mark == "tensor" and isinstance(first, torch.dtype) and len(rest) == 1:
        marked = _given(first, rest[0])
    elif isinstance(first, TensorArgument) and first.role == "in" and mark != "tensor":
        numbers = tuple(Expression.of(item) for each in rest for item in _items(each))
        if mark in ("out", "inout"):
            marked = None if rest else replace(first, role="inout" if first.holds else mark)
        elif mark == "strided":
            fits = len(numbers) == len(first.shape) and first.holds != "tensor"
            marked = replace(first, strides=numbers) if fits and not first.strides else None
        elif len(numbers) == 1 + (mark == "uniform") and not first.holds:
            holds = "unique" if is_unique else mark
            marked = replace(first, holds=holds, numbers=numbers, column=column)
    if marked is None or options:
        raise Index64Error(f"{ast.unparse(node)} is not of the form {_FORMS[mark]}")
    return marked


def _whole_number(node: ast.expr, rule: str) -> int:
    number = Expression.of(node)
    if number.names or number.value({}) < 1:
        raise Index64Error(f"--where {rule}: {ast.unparse(node)} should be a number from 1 up")
    return int(number.value({}))


def _pins(where: Sequence[str]) -> tuple[dict[str, Expression], dict[str, tuple[int, ...]]]:
    """Returns each name's value, and the further values of each that is given a list."""
    pins: dict[str, Expression] = {}
    others: dict[str, tuple[int, ...]] = {}
    for text in where:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (equals and name.isidentifier()):
            raise Index64Error(f"--where takes NAME=VALUE or NAME<=MOST, not {text!r}")
        if name in pins:
            raise Index64Error(f"--where gives {name} twice")
        node = parse(value, f"--where {name}")
        if isinstance(node, ast.List):
            if not 1 <= len(node.elts) <= _MOST_VALUES:
                raise Index64Error(f"--where {name}: a list has 1 to {_MOST_VALUES} values")
            others[name] = tuple(_whole_number(each, text) for each in node.elts)[1:]
            node = node.elts[0]
        pins[name] = Expression.of(node)
    return pins, others


def _bounds(where: Sequence[str]) -> dict[str, Number]:
    bounds: dict[str, Number] = {}
    for text in where:
        name, _, value = (part.strip() for part in text.partition("<="))
        if not name.isidentifier():
            raise Index64Error(f"--where takes NAME=VALUE or NAME<=MOST, not {text!r}")
        most = _whole_number(parse(value, f"--where {name}"), text)
        bounds[name] = min(most, bounds.get(name, math.inf))
    return bounds


def _check_names(call: Call) -> None:
    def visit(name: str, path: tuple[str, ...]) -> Iterator[str]:
        if name in path:
            raise Index64Error(f"--where defines {name} by itself")
        yield name
        for inner in call.where[name].names if name in call.where else ():
            yield from visit(inner, (*path, name))

    direct = dict.fromkeys(name for item in call.expressions() for name in item.names)
    used = dict.fromkeys(name for start in direct for name in visit(start, ()))
    if unused := [name for name in (*call.where, *call.bounds) if name not in used]:
        sizes = f"its sizes are {', '.join(used)}" if used else "it names no sizes"
        raise Index64Error(f"--where {unused[0]}: the call has no such size; {sizes}")
    if taken := [name for name in used if name in ("dtype", *DTYPES, *_WORDS)]:
        raise Index64Error(f"{taken[0]} cannot be the name of a size")
