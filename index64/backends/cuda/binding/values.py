"""Turns Python arguments into C++ ones, exactly or not at all. See binding/index64_values.h."""

import ctypes
import math
import numbers
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from index64.model.errors import Refused

_C_TYPES: dict[str, Any] = {
    "b1": ctypes.c_bool,
    "f4": ctypes.c_float,
    "f8": ctypes.c_double,
    **{f"i{size}": getattr(ctypes, f"c_int{8 * size}") for size in (1, 2, 4, 8)},
    **{f"u{size}": getattr(ctypes, f"c_uint{8 * size}") for size in (1, 2, 4, 8)},
}
# Unsigned pointees also take the signed dtype, since torch does little with its unsigned ones.
_DTYPES = {
    "b1": (torch.bool, torch.uint8),
    "f4": (torch.float32,),
    "f8": (torch.float64,),
    "i1": (torch.int8,),
    "i2": (torch.int16,),
    "i4": (torch.int32,),
    "i8": (torch.int64,),
    "u1": (torch.uint8, torch.bool),
    "u2": (torch.uint16, torch.int16),
    "u4": (torch.uint32, torch.int32),
    "u8": (torch.uint64, torch.int64),
}
_CLASS_DTYPES = {
    r"__half2?|c10::Half": (torch.float16,),
    r"__nv_bfloat162?|c10::BFloat16": (torch.bfloat16,),
    r"float[1-4]": (torch.float32, torch.complex64),
    r"double[1-4]": (torch.float64, torch.complex128),
}
_SPELLINGS = {
    "long long unsigned int": "unsigned long long",
    "long long int": "long long",
    "long unsigned int": "unsigned long",
    "long int": "long",
    "short unsigned int": "unsigned short",
    "short int": "short",
    "CUstream_st*": "cudaStream_t",
}


_MAY_BE_NULL = ("pointer", "pointers", "stream", "tensor")


def _is_on_gpu(value: object) -> bool:
    return isinstance(value, torch.Tensor) and not value.is_cpu


class CType(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("form", ctypes.c_char_p),
        ("element_name", ctypes.c_char_p),
        ("element_kind", ctypes.c_char),
        ("element_bytes", ctypes.c_int),
        ("count", ctypes.c_int),
        ("optional", ctypes.c_bool),
    )


class CArgument(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("count", ctypes.c_int64))


class Mismatch(Exception):
    """An argument is of the wrong type. The text says what the parameter takes."""


def _type_name(pretty_function: bytes) -> str:
    name = pretty_function.decode().partition("T = ")[2].removesuffix("]").partition(";")[0]
    name = re.sub(r" (?=[*&])|(?<=>) (?=>)| ?__restrict(__)?", "", name)
    for long, short in _SPELLINGS.items():
        name = name.replace(long, short)
    return name


@dataclass(frozen=True)
class Parameter:
    """A C++ type as far as a caller needs to know it. `str()` gives its name."""

    name: str
    form: str
    element_name: str
    element: str  # a kind and a width in bytes, such as "i4"
    count: int
    optional: bool

    @classmethod
    def read(cls, address: int) -> "Parameter":
        c = CType.from_address(address)
        element = f"{c.element_kind.decode()}{c.element_bytes}"
        names = _type_name(c.name), c.form.decode(), _type_name(c.element_name)
        return cls(*names, element, c.count, c.optional)

    def __str__(self) -> str:
        return self.name

    @property
    def may_be_left_out(self) -> bool:
        return self.form == "stream" or self.optional

    def pack(self, value: object, keep: list[object]) -> CArgument:
        """Returns the C form of `value`. What it points to is put in `keep`."""
        if value is None and (self.optional or self.form in _MAY_BE_NULL):
            return CArgument(None, 0)
        if self.form == "pointers" and isinstance(value, list | tuple):
            one = replace(self, form="pointer", element_name=self.element_name.strip("*"))
            table = torch.tensor([one.pack(each, keep).data or 0 for each in value])
            # Pinned, so that both a launcher and a kernel can read it.
            keep.append(table := table.pin_memory() if any(map(_is_on_gpu, value)) else table)
            return CArgument(table.data_ptr(), 0)
        if self.form == "tensor_lists" and isinstance(value, list | tuple):
            inner = [replace(self, form="tensors").pack(each, keep) for each in value]
            keep.append(lists := (CArgument * (len(inner) + 1))(*inner))
            return CArgument(ctypes.addressof(lists), len(inner))
        if self.form == "stream":
            if isinstance(value, torch.cuda.Stream):
                return CArgument(value.cuda_stream, 0)
            if type(value) is int and value == 0:
                return CArgument(None, 0)
            raise Mismatch("None, for the default stream")
        if self.form in ("pointer", "pointers") and isinstance(value, torch.Tensor):
            dtypes = self._pointee_dtypes()
            if dtypes and value.dtype not in dtypes:
                raise Mismatch(f"a {str(dtypes[0]).removeprefix('torch.')} tensor")
            return CArgument(value.data_ptr(), 0)
        if self.form == "tensor" and isinstance(value, torch.Tensor):
            return CArgument(value._cdata, 0)
        array, count = self._array(value)
        keep.append(array)
        return CArgument(ctypes.addressof(array), count)

    def _pointee_dtypes(self) -> tuple[torch.dtype, ...]:
        """Returns the dtypes that suit the pointer, or none if any does, as for `void*` and
        `char*`.
        """
        if self.element_name == "char":
            return ()
        for pattern, dtypes in _CLASS_DTYPES.items():
            if re.fullmatch(pattern, self.element_name):
                return dtypes
        return _DTYPES.get(self.element, ())

    def _array(self, value: object) -> tuple[Any, int]:
        is_list = isinstance(value, list | tuple | range)
        items: list[Any] = list(value) if isinstance(value, list | tuple | range) else [value]
        if isinstance(value, str) and self.element_name == "char" and self.form != "scalar":
            return ctypes.create_string_buffer(value.encode()), len(value.encode())
        if self.form == "tensors" and is_list and all(torch.is_tensor(item) for item in items):
            handles = [item._cdata for item in items]
            return (ctypes.c_void_p * (len(items) + 1))(*handles), len(items)
        if self.form == "number" and isinstance(value, numbers.Real):
            whole = isinstance(value, numbers.Integral)
            exact = replace(self, element="i8" if whole else "f8", element_name="int64_t")
            return _C_TYPES[exact.element](exact._number(value)), whole
        if self.form == "dtype" and isinstance(value, torch.dtype):
            example = torch.empty(0, dtype=value)
            array = (ctypes.c_void_p * 1)(example._cdata)
            array.owner = example  # type: ignore[attr-defined]
            return array, 1
        if self.name.removeprefix("const ").startswith("dim3") and len(items) <= 3:
            items, is_list = items + [1] * (3 - len(items)), True
        takes_list = self.form in ("list", "pointer")
        fits = is_list == takes_list and self.count in (0, len(items))
        if not (fits and self.element in _C_TYPES and (takes_list or self.form == "scalar")):
            raise Mismatch(self._wants())
        return (_C_TYPES[self.element] * max(len(items), 1))(*map(self._number, items)), len(items)

    def _number(self, value: object) -> int | float:
        kind, bits = self.element[0], 8 * int(self.element[1:])
        if kind == "f" and isinstance(value, numbers.Real):
            if bits == 32 and math.isfinite(value) and abs(float(value)) > 3.4028235e38:
                raise Refused(f"{value} does not fit in {self.element_name}")
            return float(value)
        if not isinstance(value, numbers.Integral):
            raise Mismatch(self._wants())
        low = -(2 ** (bits - 1)) if kind == "i" else 0
        high = 1 if kind == "b" else low + 2**bits - 1
        if not low <= int(value) <= high:
            raise Refused(f"{int(value):,} does not fit in {self.element_name}")
        return int(value)

    def _wants(self) -> str:
        number = {"f": "number", "b": "bool"}.get(self.element[0], "whole number")
        return {
            "scalar": f"a {number}",
            "list": f"a list of {self.count or 'any number of'} {number}s",
            "number": "a number",
            "pointer": "a tensor or None",
            "pointers": "a list of tensors",
            "tensor": "a tensor",
            "tensors": "a list of tensors",
            "tensor_lists": "a list of lists of tensors",
            "string": "a string",
            "dtype": "a dtype",
        }.get(self.form, "a struct, written as Name(member=value, ...)")


def describe(value: object) -> str:
    if isinstance(value, torch.Tensor):
        return f"a {str(value.dtype).removeprefix('torch.')} tensor"
    return repr(value)[:60]


def dimensions(name: str, value: int | Sequence[int]) -> tuple[int, int, int]:
    sizes = list(value) if isinstance(value, Sequence) else [value]
    if not 1 <= len(sizes) <= 3 or not all(isinstance(size, int) for size in sizes):
        raise Mismatch(f"{name} must be one to three whole numbers, not {value!r}")
    x, y, z = sizes + [1] * (3 - len(sizes))
    return x, y, z
