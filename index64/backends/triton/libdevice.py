"""The functions of libdevice and its kin that the host can run, each by its exact symbol."""

import math
import re
from collections.abc import Callable, Sequence
from functools import partial

from index64.backends.triton.elementwise import (
    NeedsGpu,
    absolute,
    compare_floats,
    element_of,
    extreme,
)
from index64.backends.triton.ir import Operation
from index64.emulator.instrument.hooks import Predicate
from index64.emulator.tiles.steps import BitCount, Op
from index64.emulator.tiles.writer import FLOAT32, INT64, Element, Tile, Writer

# It gets the writer, the type of the result and the operands.
Lowering = Callable[..., Tile]

_OF_FLOATS = """sqrt rsqrt cbrt floor ceil trunc round rint fabs fmin fmax exp exp2 exp10 expm1 log
    log2 log10 log1p logb sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh sinpi cospi
    erf erfc erfinv normcdf lgamma tgamma pow atan2 hypot fmod remainder copysign fdim ldexp"""
_ALIASES = {"nearbyint": "rint", "powi": "pow", "pown": "pow", "scalbn": "ldexp"}
_ROUNDINGS = {"rn": "rint", "rz": "trunc", "rd": "floor", "ru": "ceil"}
_ARITHMETIC = {"add": Op.FADD, "sub": Op.FSUB, "mul": Op.FMUL, "div": Op.FDIV, "fma": Op.FMA}
_PTX_FUNCTIONS = {"ex2": "exp2", "lg2": "log2", "min": "fmin", "max": "fmax", "abs": "fabs"}
_PTX_FUNCTIONS |= {name: name for name in ("tanh", "sin", "cos", "sqrt", "rsqrt", "rcp", "neg")}
# One instruction on floats, with its result and its operands in their own order.
_ONE_INSTRUCTION = re.compile(
    r' "\s*(\w+)(?:\.(?:approx|ftz|full|rn))*\.f(?:32|64)\s+\$0,\s*\$1(?:,\s*\$2(?:,\s*\$3)?)?'
    r'\s*;(?:\s|\\0A)*"'
)


def _function(name: str, writer: Writer, result: Element, *tiles: Tile) -> Tile:
    given = (writer.converted(each, tiles[0].element) for each in tiles)
    return writer.converted(writer.function(name, *given), result)


def _arithmetic(op: Op, writer: Writer, result: Element, *tiles: Tile) -> Tile:
    return writer.real(op, result, *tiles)


def _to_integer(name: str, is_signed: bool, writer: Writer, result: Element, tile: Tile) -> Tile:
    return writer.converted(writer.function(name, tile), result, is_signed)


def _to_float(is_signed: bool, writer: Writer, result: Element, tile: Tile) -> Tile:
    return writer.converted(tile, result, is_signed)


def _against_infinity(predicate: str, writer: Writer, result: Element, tile: Tile) -> Tile:
    sides = writer.function("fabs", tile), writer.constant(tile.element, [math.inf])
    return writer.converted(compare_floats(writer, predicate, *sides), result, False)


def _bit_count(what: BitCount, writer: Writer, result: Element, tile: Tile) -> Tile:
    return writer.lanewise(Op.COUNT_BITS, result, [tile], bits=tile.element.bits, extra=what)


def _extreme(
    test: Predicate, is_signed: bool, writer: Writer, _: Element, a: Tile, b: Tile
) -> Tile:
    return extreme(writer, test, a, b, is_signed)


def _mean(carry: int, is_signed: bool, writer: Writer, result: Element, *tiles: Tile) -> Tile:
    total, one = writer.constant(INT64, [carry]), writer.constant(INT64, [1])
    for each in tiles:
        total = writer.integer(Op.ADD, total, writer.converted(each, INT64, is_signed))
    return writer.converted(writer.integer(Op.ASHR, total, one), result, is_signed)


def _signed_high_half(writer: Writer, _: Element, left: Tile, right: Tile) -> Tile:
    """Takes from the unsigned half each operand whose partner is negative."""
    half = writer.integer(Op.MUL_HIGH, left, right, False)
    top = writer.constant(left.element, [left.element.bits - 1])
    for one, other in ((left, right), (right, left)):
        excess = writer.integer(Op.AND, writer.integer(Op.ASHR, one, top), other)
        half = writer.integer(Op.SUB, half, excess, False)
    return half


def _symbols() -> dict[str, Lowering]:
    table: dict[str, Lowering] = {}

    def add(names: str, lowering: Lowering) -> None:
        table.update({f"__nv_{name}": lowering for name in names.split()})

    for name in (*_OF_FLOATS.split(), *_ALIASES):
        lowering = partial(_function, _ALIASES.get(name, name))
        add(f"{name} {name}f fast_{name}f", lowering)
        table |= dict.fromkeys((f"__ocml_{name}_f32", f"__ocml_{name}_f64"), lowering)
        table[f"__triton_hip_fast_{name}f"] = lowering
    # The direction of rounding moves a float by its last bit at most, which no comparison sees.
    for way, whole in _ROUNDINGS.items():
        for name, op in _ARITHMETIC.items():
            names = f"fmaf_{way} fma_{way}" if op == Op.FMA else f"f{name}_{way} d{name}_{way}"
            add(names, partial(_arithmetic, op))
        for name in ("rcp", "sqrt", "rsqrt"):
            add(f"f{name}_{way} d{name}_{way}", partial(_function, name))
        for integer in ("int", "uint", "ll", "ull"):
            is_signed = integer[0] != "u"
            names = f"float2{integer}_{way} double2{integer}_{way}"
            add(names, partial(_to_integer, whole, is_signed))
            add(f"{integer}2float_{way} {integer}2double_{way}", partial(_to_float, is_signed))
        add(f"double2float_{way}", lambda writer, _, tile: writer.converted(tile, FLOAT32))
    add("fmaf fma", partial(_arithmetic, Op.FMA))
    add("fast_fdividef", partial(_arithmetic, Op.FDIV))
    table["__triton_hip_fast_fdividef"] = partial(_arithmetic, Op.FDIV)
    add("saturatef", partial(_function, "saturate"))
    add("signbitf signbitd", partial(_function, "signbit"))
    for name in ("nextafter", "nextafterf"):
        add(name, partial(_function, name))
    add("llrint llrintf", partial(_to_integer, "rint", True))
    add("llround llroundf", partial(_to_integer, "round", True))
    for names, of_amd, predicate in (
        ("isnanf isnand", "isnan", "uno"),
        ("isinff isinfd", "isinf", "oeq"),
        ("finitef isfinited", "isfinite", "olt"),
    ):
        add(names, lowering := partial(_against_infinity, predicate))
        table |= dict.fromkeys((f"__ocml_{of_amd}_f32", f"__ocml_{of_amd}_f64"), lowering)
    add(
        "float_as_int float_as_uint int_as_float uint_as_float double_as_longlong"
        " longlong_as_double",
        lambda writer, result, tile: writer.reinterpreted(tile, result),
    )
    add("abs llabs", lambda writer, _, tile: absolute(writer, tile))
    for name, what in zip(("popc", "clz", "ffs", "brev"), BitCount, strict=True):
        add(f"{name} {name}ll", partial(_bit_count, what))
    for prefix, is_signed in (("", True), ("u", False)):
        add(f"{prefix}min {prefix}llmin", partial(_extreme, Predicate.LT, is_signed))
        add(f"{prefix}max {prefix}llmax", partial(_extreme, Predicate.GT, is_signed))
        add(f"{prefix}hadd", partial(_mean, 0, is_signed))
        add(f"{prefix}rhadd", partial(_mean, 1, is_signed))
    add("mulhi mul64hi", _signed_high_half)
    add("umulhi umul64hi", lambda writer, _, a, b: writer.integer(Op.MUL_HIGH, a, b, False))
    return table


_SYMBOLS = _symbols()
_INSTRUCTIONS: dict[str, Lowering] = {
    **{name: partial(_function, ours) for name, ours in _PTX_FUNCTIONS.items()},
    **{name: partial(_arithmetic, op) for name, op in _ARITHMETIC.items()},
}


def lowered(writer: Writer, operation: Operation, tiles: Sequence[Tile]) -> Tile:
    """Returns the result of an external function, or of one instruction of PTX on floats."""
    if operation.name == "tt.extern_elementwise":
        what = operation.attribute("symbol")
        lowering = _SYMBOLS.get(what)
    else:
        what, found = "inline PTX", _ONE_INSTRUCTION.match(operation.text)
        is_on_floats = len(operation.types) == 1 and all(each.element.is_float for each in tiles)
        lowering = _INSTRUCTIONS.get(found[1]) if found and is_on_floats else None
    if lowering is None:
        raise NeedsGpu(what)
    return lowering(writer, element_of(operation.types[0].kind), *tiles)
