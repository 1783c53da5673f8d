"""The instruction set of runtime/tiles.h, which says what each step takes."""

import ctypes
import enum
from dataclasses import dataclass, field

from index64.emulator.instrument.places import Place

Op = enum.IntEnum(
    "Op",
    """CONSTANT ARGUMENT PROGRAM_ID PROGRAM_COUNT MOVE PERMUTE CONCATENATE GATHER
    ADD SUB MUL MUL_HIGH SHL LSHR ASHR SDIV UDIV SREM UREM AND OR XOR
    COMPARE TRUNC SEXT ZEXT OFFSET SELECT HISTOGRAM COUNT_BITS
    FADD FSUB FMUL FDIV FMA FUNCTION ROUND FCOMPARE TO_FLOAT FROM_FLOAT ENCODE DECODE DOT
    LOAD STORE ATOMIC
    JUMP BRANCH DECIDE TAINT ASSERT ENTER_LOOP LOOK GAP UNSUPPORTED RETURN""",
    start=0,
)
Format = enum.IntEnum("Format", "INTEGER F64 F32 F16 BF16 E4M3 E5M2", start=0)
Update = enum.IntEnum(
    "Update", "SUM MAX MIN UMAX UMIN BIT_AND BIT_OR BIT_XOR EXCHANGE SWAP", start=0
)
Outcome = enum.IntFlag("Outcome", "LESS EQUAL GREATER UNORDERED")
BitCount = enum.IntEnum("BitCount", "POPULATION LEADING_ZEROS FIRST_SET REVERSED", start=0)

ACCESSES = (Op.LOAD, Op.STORE, Op.ATOMIC)
NO_REGISTER = -1


@dataclass(eq=False)
class Step:
    """One instruction, while its program is being written."""

    op: Op
    place: Place
    to: int = NO_REGISTER
    operands: tuple[int, ...] = ()
    bits: int = 0
    detail: int = 0
    extra: int = 0
    # Those of its site. It has no site if they are None.
    traits: int | None = None
    is_for_values: bool = False


@dataclass
class Loop:
    """The steps from `start` to `stop` repeat."""

    start: int
    # For each register that it carries: the width of its integers, or 0.
    carried: dict[int, int] = field(default_factory=dict)
    stop: int = 0
    test_count: int = 0


def _fields(kind: type, names: str) -> list[tuple[str, type]]:
    return [(name, kind) for name in names.split()]


class RawStep(ctypes.Structure):
    _fields_ = (
        *_fields(ctypes.c_uint8, "op bits detail"),
        ("is_for_values", ctypes.c_bool),
        *_fields(ctypes.c_int32, "to a b c site extra"),
    )


class RawRegister(ctypes.Structure):
    _fields_ = _fields(ctypes.c_uint32, "start lanes")


class RawSite(ctypes.Structure):
    _fields_ = (
        ("file", ctypes.c_char_p),
        *_fields(ctypes.c_int32, "line column"),
        *_fields(ctypes.c_uint32, "traits origin"),
    )


class RawCarried(ctypes.Structure):
    _fields_ = (
        ("place", ctypes.c_int32),
        ("bits", ctypes.c_uint8),
        ("is_fed_by_data", ctypes.c_bool),
    )


class RawLoop(ctypes.Structure):
    _fields_ = _fields(ctypes.c_int32, "first_carried carried_count test_count")


class RawOperation(ctypes.Structure):
    _fields_ = (
        ("file", ctypes.c_char_p),
        *_fields(ctypes.c_int32, "line column guard"),
        ("sign", ctypes.c_char),
        ("bits", ctypes.c_uint8),
        ("is_on_data", ctypes.c_bool),
        ("peak", ctypes.c_uint64),
    )


class RawOperationTable(ctypes.Structure):
    _fields_ = (
        *_fields(ctypes.c_uint64, "probe count"),
        ("operations", ctypes.POINTER(RawOperation)),
    )


class RawProgram(ctypes.Structure):
    _fields_ = (
        ("steps", ctypes.POINTER(RawStep)),
        ("registers", ctypes.POINTER(RawRegister)),
        *_fields(ctypes.c_size_t, "register_count lane_count"),
        *_fields(ctypes.c_void_p, "constants permutations"),
        ("sites", ctypes.POINTER(RawSite)),
        ("loops", ctypes.POINTER(RawLoop)),
        ("loop_count", ctypes.c_size_t),
        ("carried", ctypes.POINTER(RawCarried)),
        ("messages", ctypes.POINTER(ctypes.c_char_p)),
        ("operations", ctypes.POINTER(RawOperationTable)),
    )


class RawLaunch(ctypes.Structure):
    _fields_ = (
        ("program", ctypes.POINTER(RawProgram)),
        *_fields(ctypes.c_void_p, "arguments tensors"),
        ("grid", ctypes.c_uint * 3),
        ("budget", ctypes.c_uint64),
        *_fields(ctypes.c_int32, "ending ending_site ending_message"),
    )
