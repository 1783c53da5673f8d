"""Finds the Triton kernels that a Python function names, itself or through other functions."""

import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

_LIBRARIES = {"torch", "triton", "numpy", "index64", "pytest", "_pytest", *sys.stdlib_module_names}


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


def triton_kernels(function: Any) -> Iterator[Any]:
    jit = sys.modules.get("triton.runtime.jit")
    waiting, seen = [function] if jit else [], {}
    while waiting:
        if id(item := waiting.pop()) not in seen:
            seen[id(item)] = item
            waiting += _named_by(item)
            if jit and isinstance(item, jit.JITFunction) and is_users(item.fn.__module__):
                yield item
