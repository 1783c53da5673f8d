"""Operators that reduce one long axis to a count, which a float32 cannot hold past 2^24.

Each period of the input adds the same to the result, so one period gives the right value.
"""

from collections.abc import Callable

import numpy as np
import torch

from index64.suites.audit.call import Call, Expected
from index64.suites.audit.data import PERIOD, data
from index64.suites.audit.layouts import FLAT, Layout, Shape
from index64.suites.audit.record import Record

# Four elements in five are 1, and the others 0.
_MOSTLY_ONES = "i % 5 > 0"
# A count that has stopped at 2^24 is off by half. A long sum of floats is off by far less.
_TOLERANCE = 1e-3
# In one thread, since each of several would keep a smaller count of its own.
_TWICE_PAST_FLOAT32 = Layout("long", lambda n: (4 * n,), ("past_half_pixel_float32",))


def _reduction(code: str, result: Callable[[int], float]) -> Callable[..., Call]:
    """Describes a call that reduces `x` to a number, which `result` gives from its count of 1s."""

    def describe(dtype: torch.dtype, shape: Shape) -> Call:
        unit = PERIOD if shape[0] > PERIOD else 5
        length = -(-shape[0] * 5 // (4 * unit)) * unit
        right = result(length // 5 * 4)
        out = Expected(dtype, (1,), lambda t, box: np.array([right]), f"lambda j: {right}")
        x = data(dtype, (length,), _MOSTLY_ONES)
        return Call(f"out = {code}.reshape(1)", {"x": x}, {"out": out})

    return describe


_REDUCTIONS: dict[str, tuple[str, Callable[[int], float]]] = {
    "histc_one_bin": ("x.histc(2, 0, 1)[1]", float),
    "sum": ("x.sum()", float),
    "nansum": ("x.nansum()", float),
    "linalg_vector_norm": ("torch.linalg.vector_norm(x, 0)", float),
    # In thousandths, since a script prints whole numbers.
    "mean": ("(1000 * x.mean()).round()", lambda ones: 800),
    "var": ("(1000 * x.var(correction=0)).round()", lambda ones: 160),
}

RECORDS = [
    Record(
        name,
        _reduction(*how),
        (_TWICE_PAST_FLOAT32,),
        past_int32=FLAT,
        dtypes=(torch.float32,),
        alias=name.removesuffix("_one_bin"),
        rtol=_TOLERANCE,
    )
    for name, how in _REDUCTIONS.items()
]
