"""Reads CALL, and the options that go with it."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import torch

from index64.model.calls import Argument, Call, ListArgument, TensorArgument
from index64.model.errors import Index64Error
from index64.model.expressions import Expression, parse

_DTYPE_NAMES = """float64 float32 float16 bfloat16 float8_e4m3fn float8_e5m2 bool
int8 int16 int32 int64 uint8 uint16 uint32 uint64"""
DTYPES: dict[str, torch.dtype] = {name: getattr(torch, name) for name in _DTYPE_NAMES.split()}
_WORDS = {"true": True, "false": False, "nullptr": None, "NULL": None}
_FORMS = {
    "out": "out(float32[n])",
    "inout": "inout(float32[n])",
    "index": "index(int32[n], rows)",
    "strided": "strided(float32[rows, cols], [stride, 1])",
}


def function_named_in(text: str) -> str:
    """The function that a CALL seems to name, even if it does not parse."""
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
    if tree.keywords:
        raise Index64Error(f"--call takes arguments by position: {ast.unparse(tree.keywords[0])}")
    target, template = tree.func, []
    if isinstance(target, ast.Subscript):
        template, target = _items(target.slice), target.value
    shapes = {
        keyword: tuple(map(Expression.of, _items(parse(value, f"--{keyword.partition('_')[0]}"))))
        for keyword, value in (launch or {}).items()
    }
    call = Call(
        _cpp_name(target),
        tuple(map(_template_argument, template)),
        tuple(map(_argument, tree.args)),
        shapes,
        _pins(where),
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
    return Expression.of(node)


def _tensor(node: ast.Subscript) -> TensorArgument:
    name = ast.unparse(node.value)
    if name not in DTYPES:
        raise Index64Error(
            f"{ast.unparse(node)}: no dtype is called {name}; use {', '.join(DTYPES)}"
        )
    return TensorArgument(DTYPES[name], tuple(map(Expression.of, _items(node.slice))))


def _marked_tensor(role: str, node: ast.Call) -> TensorArgument:
    count = 2 if role in ("index", "strided") else 1
    if len(node.args) == count and not node.keywords and isinstance(node.args[0], ast.Subscript):
        tensor = _tensor(node.args[0])
        extra = tuple(Expression.of(item) for last in node.args[1:] for item in _items(last))
        is_integer = not tensor.dtype.is_floating_point and tensor.dtype != torch.bool
        wanted = {"index": 1, "strided": len(tensor.shape)}.get(role, 0)
        if len(extra) == wanted and (role != "index" or is_integer):
            return replace(tensor, role=role, extra=extra)
    raise Index64Error(f"{ast.unparse(node)} is not of the form {_FORMS[role]}")


def _pins(where: Sequence[str]) -> dict[str, Expression]:
    pins: dict[str, Expression] = {}
    for text in where:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (equals and name.isidentifier()):
            raise Index64Error(f"--where takes NAME=VALUE, not {text!r}")
        if name in pins:
            raise Index64Error(f"--where gives {name} twice")
        pins[name] = Expression.of(parse(value, f"--where {name}"))
    return pins


def _check_names(call: Call) -> None:
    def visit(name: str, path: tuple[str, ...]) -> Iterator[str]:
        if name in path:
            raise Index64Error(f"--where defines {name} by itself")
        yield name
        for inner in call.where[name].names if name in call.where else ():
            yield from visit(inner, (*path, name))

    direct = dict.fromkeys(name for item in call.expressions() for name in item.names)
    used = dict.fromkeys(name for start in direct for name in visit(start, ()))
    if unused := [name for name in call.where if name not in used]:
        sizes = f"its sizes are {', '.join(used)}" if used else "it names no sizes"
        raise Index64Error(f"--where {unused[0]}: the call has no such size; {sizes}")
    if taken := [name for name in used if name in ("dtype", *DTYPES, *_WORDS)]:
        raise Index64Error(f"{taken[0]} cannot be the name of a size")
