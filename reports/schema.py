"""Records to and from JSON values, checked against their type annotations."""

import json
from collections.abc import Callable, Collection
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from index64.model.errors import Index64Error

_T = TypeVar("_T")
_NAMES = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    dict: "an object",
    list: "a list",
}
# Keeps out NaN, infinity and integers that no float can hold.
_LARGEST = 1e100


def encode(record: Any) -> dict[str, Any]:
    known = {name: _plain(value) for name, value in vars(record).items() if name != "extra"}
    return known | {name: value for name, value in record.extra.items() if name not in known}


def decode(
    kind: Callable[..., _T], data: object, where: str, also_required: Collection[str] = ()
) -> _T:
    given = checked(dict, data, where)
    known = _fields(kind)
    values = {}
    for name, (annotation, required) in known.items():
        if name in given:
            values[name] = checked(annotation, given[name], f"{where}.{name}")
        elif required or name in also_required:
            raise Index64Error(f'{where} has no "{name}"')
    values["extra"] = {name: value for name, value in given.items() if name not in known}
    return kind(**values)


def checked(annotation: Any, value: Any, where: str) -> Any:
    """Returns `value` as the annotated type, or raises an Index64Error that says what `where`
    should be.
    """
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        [inner] = (argument for argument in arguments if argument is not NoneType)
        return None if value is None else checked(inner, value, where)
    if origin is Literal:
        if value not in arguments:
            raise _wrong(where, value, f"one of {', '.join(arguments)}")
        return value
    if origin is tuple:
        items = checked(list, list(value) if isinstance(value, tuple) else value, where)
        if Ellipsis not in arguments and len(items) != len(arguments):
            raise _wrong(where, value, f"a list of {len(arguments)}")
        return tuple(checked(arguments[0], item, f"{where}[{i}]") for i, item in enumerate(items))
    if isinstance(annotation, type) and is_dataclass(annotation):
        return decode(annotation, value, where)
    annotation = origin or annotation
    if annotation in (int, float):
        # Some JSON tools write 2147483648 as 2147483648.0.
        if type(value) in (int, float) and abs(value) < _LARGEST and annotation(value) == value:
            return annotation(value)
    elif isinstance(value, annotation):
        return value
    raise _wrong(where, value, _NAMES[annotation])


def _wrong(where: str, value: object, expected: str) -> Index64Error:
    shown = json.dumps(value, default=str)
    shown = shown if len(shown) <= 60 else f"{shown[:57]}..."
    return Index64Error(f"{where} is {shown}, and should be {expected}")


@cache
def _fields(kind: Any) -> dict[str, tuple[Any, bool]]:
    hints = get_type_hints(kind)
    known = (field for field in fields(kind) if field.name != "extra")
    return {field.name: (hints[field.name], field.default is MISSING) for field in known}


def _plain(value: object) -> object:
    if is_dataclass(value):
        return encode(value)
    return [_plain(item) for item in value] if isinstance(value, tuple | list) else value
