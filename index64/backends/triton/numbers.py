"""How each of Triton's types is held in numpy, and how it lies in memory.

An integer is a sign-extended int64, and a pointer an address. A narrow float is a rounded float32.
"""

from functools import cache
from typing import Any

import numpy as np
import torch

Array = Any
BITS = {"i1": 1, "i8": 8, "i16": 16, "i32": 32, "i64": 64}
_STORED: dict[str, Any] = {"i1": np.int8, "i8": np.int8, "i16": np.int16, "i32": np.int32}
_STORED |= {"f16": np.float16, "bf16": np.uint16, "f32": np.float32, "f64": np.float64}
_FLOAT8 = {"f8E4M3FN": torch.float8_e4m3fn, "f8E5M2": torch.float8_e5m2}
_STORED |= dict.fromkeys(_FLOAT8, np.uint8)
_EXACT = {"i1": np.dtype(bool), "i64": np.dtype(np.int64), "f32": np.dtype(np.float32)}


def is_float(kind: str) -> bool:
    return kind[0] in "fb"


def stored_as(kind: str) -> Any:
    return _STORED[kind] if is_float(kind) else _STORED.get(kind, np.int64)


@cache
def _float8_values(kind: str) -> Array:
    return torch.arange(256, dtype=torch.uint8).view(_FLOAT8[kind]).float().numpy()


def _rounded_to_bfloat16(values: Array) -> Array:
    """The bits of a float32."""
    bits, is_nan = np.asarray(values, np.float32).view(np.uint32), values != values
    rounded = bits + np.uint32(0x7FFF) + (bits >> 16 & 1) & np.uint32(0xFFFF0000)
    return np.where(is_nan, np.uint32(0x7FFF0000), rounded) if np.any(is_nan) else rounded


def encode(kind: str, values: Array) -> Array:
    if kind == "bf16":
        return (_rounded_to_bfloat16(values) >> 16).astype(np.uint16)
    if kind in _FLOAT8:
        most = torch.finfo(_FLOAT8[kind]).max
        saturated = torch.tensor(np.asarray(values, np.float32)).clamp(-most, most)
        return saturated.to(_FLOAT8[kind]).view(torch.uint8).numpy()
    return np.asarray(values).astype(stored_as(kind), copy=False)


def decode(kind: str, stored: Array) -> Array:
    if kind == "bf16":
        return np.asarray(stored.astype(np.uint32) << 16, np.uint32).view(np.float32)
    if kind in _FLOAT8:
        return _float8_values(kind)[stored]
    if kind == "i1":
        return (stored & 1).astype(bool)
    wide = np.int64 if not is_float(kind) else np.float64 if kind == "f64" else np.float32
    return stored.astype(wide, copy=False)


def fitted(kind: str, values: Array) -> Array:
    """Wrapped or rounded, as the type holds them."""
    if _EXACT.get(kind) is values.dtype:
        return values
    if kind == "bf16":
        return _rounded_to_bfloat16(values).view(np.float32)
    return decode(kind, encode(kind, values))


def unsigned(kind: str, values: Array) -> Array:
    """A number that is too large for the type, as it would be with no bits lost, stays so."""
    if kind == "i1":
        return values.astype(np.int64)
    if BITS.get(kind, 64) == 64:
        return values.astype(np.uint64)
    return np.where(values < 0, values + (1 << BITS[kind]), values)
