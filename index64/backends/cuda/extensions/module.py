"""A Python module, and operators in torch.ops, in the place of a compiled extension."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from types import ModuleType
from typing import Any

import torch

from index64.backends.cuda.extensions.compiled import CompiledCode
from index64.backends.cuda.extensions.declared import Extension
from index64.backends.cuda.extensions.function import ExtensionFunction
from index64.backends.cuda.extensions.registrations import register_compiled
from index64.backends.cuda.source.bindings import Bound, bindings
from index64.backends.cuda.source.files import read_source
from index64.backends.noting import Notebook

_SCHEMA_TYPES = {
    "Tensor": "Tensor",
    "TensorList": "Tensor[]",
    "IntArrayRef": "int[]",
    "int64_t": "int",
    "double": "float",
    "bool": "bool",
    "string": "str",
    "string_view": "str",
    "Scalar": "Scalar",
    "ScalarType": "ScalarType",
}
# An operator lasts as long as its library.
_libraries: list[torch.library.Library] = []


def _schema_type(spelt: str) -> str:
    words = re.findall(r"\w+", spelt)
    kinds = [_SCHEMA_TYPES[word] for word in words if word in _SCHEMA_TYPES]
    if "tuple" in words or not kinds:
        return f"({', '.join(kinds)})"
    return kinds[0] + ("[]" if "vector" in words else "") + ("?" if "optional" in words else "")


def _inferred_schema(name: str, function: ExtensionFunction) -> str:
    parameters, result = function.signature.parameters, function.signature.result
    listed = (f"{_schema_type(each.type)} _{at}" for at, each in enumerate(parameters))
    return f"{name}({', '.join(listed)}) -> {_schema_type(result)}"


def _with_defaults(operator: Any, function: ExtensionFunction) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        later = operator._schema.arguments[len(args) :]
        return function(*args, *(kwargs.get(each.name, each.default_value) for each in later))

    return call


def _register(namespace: str, name: str, schema: str | None, function: Any) -> None:
    library: Any = torch.library.Library(namespace, "FRAGMENT")  # type: ignore[no-untyped-call]
    _libraries.append(library)
    # Python may have defined it already, and a schema may have a type that only C++ registers.
    with suppress(RuntimeError):
        library.define((schema or _inferred_schema(name, function)).removeprefix(f"{namespace}::"))
    base, _, overload = name.partition(".")
    with suppress(RuntimeError, AttributeError):
        operator = getattr(getattr(getattr(torch.ops, namespace), base), overload or "default")
        takes_tensors = any("Tensor" in str(each.type) for each in operator._schema.arguments)
        key = "CUDA" if takes_tensors else "CompositeExplicitAutograd"
        library.impl(name, _with_defaults(operator, function), key)


@cache
def module_for(extension: Extension, notebook: Notebook | None) -> ModuleType:
    module, short = ModuleType(extension.name), extension.name.rpartition(".")[2]
    found = [
        replace(each, file=file)
        for file in extension.files
        for each in bindings(read_source(file), short)
    ]
    found += [Bound(name, name) for name in extension.functions]
    schemas = {(each.namespace, each.name): each.schema for each in found if each.schema}
    lambdas = {(each.namespace, each.name) for each in found if each.is_lambda}
    best = {(e.namespace, e.name): e for e in sorted(found, key=lambda e: bool(e.function))}
    if notebook:
        register_compiled(extension, found, notebook)
    for key, bound in best.items():
        function = ExtensionFunction(extension, bound, notebook)
        if notebook and not bound.function and (bound.namespace is None or key in lambdas):
            continue  # the compiled code has it
        if bound.namespace is None:
            setattr(module, bound.name, function)
        else:
            _register(bound.namespace, bound.name, schemas.get(key), function)
    if notebook and any("PYBIND11_MODULE" in read_source(file) for file in extension.files):
        vars(module)["__getattr__"] = CompiledCode(extension, notebook, "module").attribute
    return module
