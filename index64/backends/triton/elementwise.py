"""Lowers Triton's operations on single elements to the steps of a tile program."""

from collections.abc import Callable, Sequence

from index64.backends.triton.ir import UNSIGNED, Operation
from index64.emulator.instrument.hooks import Predicate, Trait
from index64.emulator.tiles.steps import Format, Op, Outcome
from index64.emulator.tiles.writer import FLOAT32, FLOAT64, INT64, TRUTH, Element, Tile, Writer

_FLOATS = {
    "f64": FLOAT64,
    "f32": FLOAT32,
    "f16": Element(16, Format.F16),
    "bf16": Element(16, Format.BF16),
    "f8E4M3FN": Element(8, Format.E4M3),
    "f8E5M2": Element(8, Format.E5M2),
}
# Triton's IR does not say whether these are signed, so compiler.py marks them.
_EITHER_SIGN = {"addi": Op.ADD, "subi": Op.SUB, "muli": Op.MUL, "shli": Op.SHL}
_SIGNED = {"divsi": Op.SDIV, "remsi": Op.SREM, "shrsi": Op.ASHR}
_SIGNED |= {"andi": Op.AND, "ori": Op.OR, "xori": Op.XOR}
_UNSIGNED = {"divui": Op.UDIV, "remui": Op.UREM, "shrui": Op.LSHR, "mulhiui": Op.MUL_HIGH}
_ARITHMETIC = {"addf": Op.FADD, "subf": Op.FSUB, "mulf": Op.FMUL, "fma": Op.FMA}
_ARITHMETIC |= {"divf": Op.FDIV, "precise_divf": Op.FDIV}
_FUNCTIONS = {
    **{"negf": "neg", "absf": "fabs", "remf": "fmod", "precise_sqrt": "sqrt", "powf": "pow"},
    **{"minnumf": "fmin", "maxnumf": "fmax", "minimumf": "minimum", "maximumf": "maximum"},
    **{name: name for name in ("exp", "exp2", "log", "log2", "sqrt", "rsqrt", "sin", "cos")},
    **{name: name for name in ("erf", "floor", "ceil", "tanh")},
}
_CONVERSIONS = ("extsi", "trunci", "extf", "truncf", "fp_to_fp", "sitofp", "fptosi")
_UNSIGNED_CONVERSIONS = ("extui", "uitofp", "fptoui")
_OUTCOMES = {
    "eq": Outcome.EQUAL,
    "ne": Outcome.LESS | Outcome.GREATER,
    "lt": Outcome.LESS,
    "le": Outcome.LESS | Outcome.EQUAL,
    "gt": Outcome.GREATER,
    "ge": Outcome.GREATER | Outcome.EQUAL,
    "rd": Outcome.LESS | Outcome.EQUAL | Outcome.GREATER,  # of "ord"
    "no": Outcome(0),  # of "uno"
}


class NeedsGpu(Exception):
    """The host cannot run this operation or type. The text names it."""


def element_of(kind: str) -> Element:
    if kind.startswith("!tt.ptr"):
        return INT64
    if kind[0] == "i" and kind[1:].isdecimal():
        return Element(int(kind[1:]))
    if kind not in _FLOATS:
        raise NeedsGpu(f"the type {kind}")
    return _FLOATS[kind]


def pointee_of(pointer: str) -> Element:
    return element_of(pointer.removeprefix("!tt.ptr<").removesuffix(">").partition(",")[0])


def extreme(writer: Writer, test: Predicate, left: Tile, right: Tile, is_signed: bool) -> Tile:
    """Returns the lesser of two integers for `Predicate.LT`, and the greater for `GT`."""
    return writer.select(writer.compare(test, left, right, is_signed), left, right)


def absolute(writer: Writer, tile: Tile) -> Tile:
    zero = writer.constant(tile.element, [0])
    negated = writer.integer(Op.SUB, zero, tile)
    return writer.select(writer.compare(Predicate.LT, tile, zero), negated, tile)


def compare_floats(writer: Writer, predicate: str, left: Tile, right: Tile) -> Tile:
    """Returns the outcome of a comparison that has one of MLIR's predicates, such as "olt"."""
    outcomes = _OUTCOMES[predicate[1:]] | Outcome.UNORDERED * (predicate[0] == "u")
    return writer.lanewise(Op.FCOMPARE, TRUTH, [left, right], extra=outcomes)


def _advanced(writer: Writer, operation: Operation, pointer: Tile, index: Tile) -> Tile:
    itemsize, bits = pointee_of(operation.types[0].kind).itemsize, index.element.bits
    traits = bits | 64 << 8 | Trait.SIGNED
    return writer.lanewise(
        Op.OFFSET, INT64, [pointer, index], bits=bits, extra=itemsize, traits=traits
    )


def _clamped(writer: Writer, operation: Operation, tile: Tile, low: Tile, high: Tile) -> Tile:
    keeps_nan = operation.attribute("propagateNan") == "all"
    least, most = ("minimum", "maximum") if keeps_nan else ("fmin", "fmax")
    return writer.function(least, writer.function(most, tile, low), high)


def _comparison(writer: Writer, operation: Operation, left: Tile, right: Tile) -> Tile:
    predicate = operation.text.split(",")[0].strip()
    if left.element.is_float:
        return compare_floats(writer, predicate, left, right)
    return writer.compare(Predicate[predicate[-2:].upper()], left, right, predicate[0] != "u")


_OTHERS: dict[str, Callable[..., Tile]] = {
    "addptr": _advanced,
    "clampf": _clamped,
    "cmpi": _comparison,
    "cmpf": _comparison,
    "select": lambda writer, _, *tiles: writer.select(*tiles),
    "absi": lambda writer, _, tile: absolute(writer, tile),
    "int_to_ptr": lambda _, __, tile: tile,
    "ptr_to_int": lambda _, __, tile: tile,
}


def lowered(writer: Writer, operation: Operation, tiles: Sequence[Tile]) -> Tile:
    """Returns the result of the operation. It raises NeedsGpu for one that is not known here."""
    name = operation.name.partition(".")[2]
    if name in _EITHER_SIGN:
        is_signed = operation.attribute(UNSIGNED) != "true"
        return writer.integer(_EITHER_SIGN[name], tiles[0], tiles[1], is_signed)
    if name in _SIGNED or name in _UNSIGNED:
        return writer.integer((_SIGNED | _UNSIGNED)[name], tiles[0], tiles[1], name in _SIGNED)
    if name in ("minsi", "maxsi", "minui", "maxui"):
        test = Predicate.LT if name.startswith("min") else Predicate.GT
        return extreme(writer, test, tiles[0], tiles[1], name.endswith("si"))
    if name in _ARITHMETIC:
        return writer.real(_ARITHMETIC[name], tiles[0].element, *tiles)
    if name in _FUNCTIONS:
        return writer.function(_FUNCTIONS[name], *tiles)
    if name in (*_CONVERSIONS, *_UNSIGNED_CONVERSIONS):
        return writer.converted(tiles[0], element_of(operation.types[0].kind), name in _CONVERSIONS)
    if name == "bitcast":
        return writer.reinterpreted(tiles[0], element_of(operation.types[0].kind))
    if name not in _OTHERS:
        raise NeedsGpu(operation.name)
    return _OTHERS[name](writer, operation, *tiles)
