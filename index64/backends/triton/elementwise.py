"""What each operation on single elements computes, before its result is fitted to its type."""

import math
import operator
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from index64.backends.triton.ir import Operation
from index64.backends.triton.numbers import (
    BITS,
    Array,
    decode,
    encode,
    fitted,
    is_float,
    stored_as,
    unsigned,
)

Function = Callable[..., Array]


def _of_torch(function: Callable[..., torch.Tensor]) -> Function:
    return lambda *values: function(*(torch.tensor(np.asarray(each)) for each in values)).numpy()


def _advanced(itemsize: int, pointer: Array, offset: Array) -> Array:
    return pointer + offset * itemsize


def _quotient(a: Array, b: Array) -> Array:
    return (a - np.fmod(a, b)) // b


def _high_half(kind: str, a: Array, b: Array) -> Array:
    a, b, bits = unsigned(kind, a), unsigned(kind, b), BITS[kind]
    if bits < 64:
        return (a.astype(np.uint64) * b.astype(np.uint64) >> np.uint64(bits)).astype(np.int64)
    return np.asarray(np.asarray(a, object) * np.asarray(b, object) >> 64).astype(np.uint64)


def _on_unsigned(kind: str, function: Function) -> Function:
    return lambda *values: function(*(unsigned(kind, each) for each in values))


def _same(values: Array) -> Array:
    return values


_MAY_LOSE: dict[str, Function] = {
    "addi": np.add,
    "subi": np.subtract,
    "muli": np.multiply,
    "shli": np.left_shift,
    "trunci": _same,
}
_UNSIGNED: dict[str, Function] = {
    "divui": np.floor_divide,
    "remui": np.remainder,
    "shrui": np.right_shift,
    "minui": np.minimum,
    "maxui": np.maximum,
    "extui": _same,
    "uitofp": lambda values: values.astype(float),
}
_PLAIN: dict[str, Function] = {
    **dict.fromkeys(("extf", "truncf", "fp_to_fp", "int_to_ptr", "ptr_to_int"), _same),
    **dict.fromkeys(("divf", "precise_divf", "fdivide", "div"), np.divide),
    **dict.fromkeys(("absi", "absf", "abs", "llabs"), np.abs),
    **dict.fromkeys(("minsi", "minimumf", "min"), np.minimum),
    **dict.fromkeys(("maxsi", "maximumf", "max"), np.maximum),
    **dict.fromkeys(("remsi", "remf"), np.fmod),
    **{"addf": np.add, "subf": np.subtract, "mulf": np.multiply, "negf": np.negative},
    **{"add": np.add, "sub": np.subtract, "mul": np.multiply, "rcp": np.reciprocal},
    **{"andi": np.bitwise_and, "ori": np.bitwise_or, "xori": np.bitwise_xor},
    **{"minnumf": np.fmin, "maxnumf": np.fmax, "shrsi": np.right_shift, "divsi": _quotient},
    **{"select": np.where, "precise_sqrt": np.sqrt, "pow": np.power, "powi": np.power},
    **{"ex2": np.exp2, "lg2": np.log2, "nearbyint": np.rint, "llrint": np.rint},
    **{"isnan": np.isnan, "isinf": np.isinf, "finite": np.isfinite, "isfinite": np.isfinite},
    **{"erf": _of_torch(torch.erf), "erfc": _of_torch(torch.erfc)},
    **{"erfinv": _of_torch(torch.erfinv), "lgamma": _of_torch(torch.lgamma)},
    "extsi": lambda values: -values.astype(np.int64) if values.dtype == bool else values,
    "sitofp": lambda values: values.astype(float),
    "clampf": lambda values, low, high: np.fmin(np.fmax(values, low), high),
    "fma": lambda a, b, c: a.astype(float) * b + c,
    "rsqrt": lambda values: 1 / np.sqrt(values),
    "exp10": lambda values: 10**values,
    "round": lambda values: np.trunc(values + np.copysign(0.5, values)),
    "saturate": lambda values: np.clip(values, 0, 1),
    "sinpi": lambda values: np.sin(math.pi * values),
    "cospi": lambda values: np.cos(math.pi * values),
}
_AS_IN_NUMPY = "exp exp2 expm1 log log2 log10 log1p sqrt cbrt sin cos tan sinh cosh tanh floor ceil"
_PLAIN |= {name: getattr(np, name) for name in _AS_IN_NUMPY.split()}
_PLAIN |= {n: getattr(np, n) for n in ("trunc", "rint", "fmod", "fmin", "fmax", "fabs", "hypot")}
_PLAIN |= {n: getattr(np, n) for n in ("copysign", "signbit", "ldexp", "nextafter")}
_PLAIN |= {f"a{n}": getattr(np, f"arc{n}") for n in ("sin", "cos", "tan", "tan2", "sinh", "cosh")}
_PLAIN["atanh"] = np.arctanh


def _comparison(operation: Operation) -> Function:
    predicate, kind = operation.text.split(",")[0].strip(), operation.operand_types[0].kind
    if predicate in ("ord", "uno"):
        return lambda a, b: ((a != a) | (b != b)) ^ (predicate == "ord")
    test: Function = getattr(operator, predicate[-2:])
    if is_float(kind) and predicate[0] == "u":
        return lambda a, b: test(a, b) | (a != a) | (b != b)
    if predicate == "one":
        return lambda a, b: (a < b) | (a > b)
    if predicate[0] == "u":
        return lambda a, b: test(unsigned(kind, a), unsigned(kind, b))
    return test


def _to_integer(kind: str, signed: bool) -> Function:
    """It saturates, as on a GPU."""
    bits = BITS[kind]
    low, high = (-(2.0 ** (bits - 1)), 2.0 ** (bits - 1)) if signed else (0, 2.0**bits)
    most = min(high - 1, 2.0**63 - 1024)
    return lambda values: np.clip(np.nan_to_num(values.astype(float)), low, most).astype(np.int64)


def _reinterpreted(source: str, kind: str) -> Function:
    if source.startswith("!"):
        return _same
    return lambda values: decode(kind, encode(source, fitted(source, values)).view(stored_as(kind)))


def _by_name(operation: Operation) -> Function | None:
    """For a function of libdevice, or one instruction of PTX on floats."""
    one_instruction = re.match(r' "\s*(\w+)(\.\w+)*\.f(32|64) [^;]*;(\s|\\0A)*"', operation.text)
    name = one_instruction[1] if one_instruction else operation.attribute("symbol")
    name = re.sub(r"^__(nv|ocml|triton_hip)_(fast_)?|_(r[nzdu]|f32|f64)$", "", name)
    names = name, name[:-1], name[1:], f"f{name[:-1]}"
    return next((_PLAIN[each] for each in names if each in _PLAIN), None)


def function_of(operation: Operation) -> tuple[Function, bool] | None:
    """With whether fitting its result may lose bits of an index."""
    if len(operation.types) != 1 or not operation.operand_types:
        return None
    name, kind = operation.name.partition(".")[2], operation.types[0].kind
    source = operation.operand_types[0].kind
    function: Any = _PLAIN.get(name)
    if name in _MAY_LOSE:
        return _MAY_LOSE[name], kind not in ("i1", "i64")
    if name in _UNSIGNED:
        function = _on_unsigned(source, _UNSIGNED[name])
    elif name == "mulhiui":
        function = partial(_high_half, kind)
    elif name == "addptr":
        size = np.dtype(stored_as(pointed(kind))).itemsize
        function = partial(_advanced, size)
    elif name in ("cmpi", "cmpf"):
        function = _comparison(operation)
    elif name in ("fptosi", "fptoui"):
        function = _to_integer(kind, name == "fptosi")
    elif name == "bitcast":
        function = _reinterpreted(source, kind)
    elif name in ("extern_elementwise", "elementwise_inline_asm"):
        function = _by_name(operation)
    if function and kind == "f32" and operation.may_index and name not in ("bitcast", "select"):
        return lambda *values: function(*(each.astype(float) for each in values)), True
    return function and (function, False)


def pointed(kind: str) -> str:
    return re.split(r"[,>]", kind.removeprefix("!tt.ptr<"))[0]
