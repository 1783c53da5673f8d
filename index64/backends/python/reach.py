"""Finds the kernels and the constants that a Python function names, itself or through others."""

import dis
import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

_LIBRARIES = {"torch", "triton", "numpy", "index64", "pytest", "_pytest", *sys.stdlib_module_names}
# How many instructions may follow an operand before its comparison, as in `16 < n <= 32`.
_OPERAND_REACH = 4


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        yield from _names(inner) if isinstance(inner, CodeType) else ()


def is_users(name: object) -> bool:
    return str(name).partition(".")[0] not in _LIBRARIES


def _named_by(item: Any) -> Iterator[Any]:
    if isinstance(item, FunctionType):
        for cell in item.__closure__ or ():
            with suppress(ValueError):
                yield cell.cell_contents
        names = dict.fromkeys(_names(item.__code__) if is_users(item.__module__) else ())
        for each in (item.__globals__[name] for name in names if name in item.__globals__):
            is_module = isinstance(each, ModuleType) and is_users(each.__name__)
            yield from (vars(each).get(name) for name in names) if is_module else [each]
    elif isinstance(item, type):
        for each in (each for each in item.__mro__ if is_users(each.__module__)):
            yield from vars(each).values()
    elif (
        callable(item) or isinstance(item, staticmethod | classmethod) or hasattr(type(item), "run")
    ):
        yield type(item)
    for name in ("fn", "func", "__func__", "__self__", "__wrapped__", "_init_fn"):
        if inspect.getattr_static(item, name, None) is not None:
            yield getattr(item, name, None)


def _reached(function: Any) -> Iterator[Any]:
    waiting, seen = [function], {}
    while waiting:
        if id(item := waiting.pop()) not in seen:
            seen[id(item)] = item
            waiting += _named_by(item)
            yield item


def triton_kernels(function: Any) -> Iterator[Any]:
    if jit := sys.modules.get("triton.runtime.jit"):
        kernels = (each for each in _reached(function) if isinstance(each, jit.JITFunction))
        yield from (each for each in kernels if is_users(each.fn.__module__))


def _compared_in(code: CodeType, names: Mapping[str, Any]) -> Iterator[object]:
    steps = list(dis.get_instructions(code))
    for at in (at for at, e in enumerate(steps) if e.opname in ("COMPARE_OP", "CONTAINS_OP")):
        for each in steps[max(0, at - _OPERAND_REACH) : at]:
            if each.opname == "LOAD_GLOBAL":
                yield names.get(each.argval)
            elif each.opname in ("LOAD_CONST", "LOAD_SMALL_INT"):
                yield each.argval
    for inner in (each for each in code.co_consts if isinstance(each, CodeType)):
        yield from _compared_in(inner, names)


def compared_constants(function: Any) -> list[int]:
    """Returns the positive integers that the user's code compares something with."""
    found: set[int] = set()
    for each in _reached(function):
        if isinstance(each, FunctionType) and is_users(each.__module__):
            for value in _compared_in(each.__code__, each.__globals__):
                values = value if isinstance(value, tuple | list | set | frozenset) else [value]
                found.update(e for e in values if type(e) is int and e > 0)
    return sorted(found, reverse=True)
