"""Arithmetic on named sizes. Python's parser reads it, and Python never evaluates it."""

import ast
import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from index64.model.errors import Index64Error

Number = int | float
_MOST_CHARACTERS = 4000
_MOST_NESTING = 60
_MOST_BITS = 256


def _power(base: Number, exponent: Number) -> Any:
    if abs(exponent) > _MOST_BITS or (base < 0 and isinstance(exponent, float)):
        raise OverflowError
    return base**exponent


_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.LShift: lambda value, bits: value << min(bits, _MOST_BITS + 1),
    ast.RShift: operator.rshift,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}


def cdiv(count: int, step: int) -> int:
    """Divides and rounds up, as `cdiv` does in a call."""
    return -(-count // step)


_FUNCTIONS: dict[str, tuple[Callable[..., Any], int]] = {
    "cdiv": (cdiv, 2),
    "min": (min, 2),
    "max": (max, 2),
    "sqrt": (math.sqrt, 1),
}


def parse(text: str, what: str) -> ast.expr:
    if len(text) > _MOST_CHARACTERS:
        raise Index64Error(f"{what} is longer than {_MOST_CHARACTERS} characters")
    try:
        tree = ast.parse(f"({text.strip()}\n)" if text.strip() else "", mode="eval").body
    except SyntaxError as error:
        raise Index64Error(f"{what} {text!r} is not Python syntax: {error.msg}") from None
    except (ValueError, RecursionError, MemoryError):
        raise Index64Error(f"{what} {text!r} is not Python syntax") from None
    level: list[ast.AST] = [tree]
    for _ in range(_MOST_NESTING):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise Index64Error(f"{what} is nested too deeply")
    return tree


@dataclass(frozen=True)
class Expression:
    node: ast.expr
    names: tuple[str, ...]

    @classmethod
    def of(cls, node: ast.expr) -> "Expression":
        return cls(node, tuple(dict.fromkeys(_names(node))))

    def __str__(self) -> str:
        return ast.unparse(self.node)

    def value(self, sizes: Mapping[str, Number]) -> Number:
        try:
            return _value(self.node, sizes)
        except ZeroDivisionError:
            raise Index64Error(f"{self} divides by zero") from None
        except (OverflowError, ValueError, TypeError):
            raise Index64Error(f"{self} is out of range") from None

    def whole(self, sizes: Mapping[str, Number]) -> int:
        value = self.value(sizes)
        if not isinstance(value, int):
            raise Index64Error(f"{self} is {value}, not a whole number; // and cdiv divide sizes")
        return value


def _operands(node: ast.expr) -> tuple[Callable[..., Any], list[ast.expr]]:
    match node:
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)], [left, right]
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)], [operand]
        case ast.Call(ast.Name(name), args, []) if name in _FUNCTIONS:
            function, count = _FUNCTIONS[name]
            if len(args) != count:
                wanted = "one argument" if count == 1 else f"{count} arguments"
                raise Index64Error(f"{ast.unparse(node)}: {name} takes {wanted}")
            return function, args
    raise Index64Error(
        f"{ast.unparse(node)} is not a number, a size's name or arithmetic on them "
        f"(+ - * / // % ** << >> {' '.join(_FUNCTIONS)})"
    )


def _names(node: ast.expr) -> list[str]:
    match node:
        case ast.Constant(int() | float()):
            return []
        case ast.Name(name):
            return [name]
    return [name for operand in _operands(node)[1] for name in _names(operand)]


def _value(node: ast.expr, sizes: Mapping[str, Number]) -> Number:
    result: Number
    match node:
        case ast.Constant(int() | float() as constant):
            result = constant
        case ast.Name(name):
            result = sizes[name]
        case _:
            function, operands = _operands(node)
            result = function(*(_value(operand, sizes) for operand in operands))
    if isinstance(result, int) and result.bit_length() > _MOST_BITS:
        raise OverflowError
    return result
