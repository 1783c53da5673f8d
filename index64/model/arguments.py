"""The arguments of a call, with names in place of their sizes."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch

from index64.model import contents
from index64.model.errors import Index64Error
from index64.model.expressions import Expression, Number
from index64.model.tensors import InOut, Input, Output, TensorSpec, holds_floats

# Their one number is a size, as a dimension is.
SIZED_CONTENTS = ("index", "unique", "offsets", "starts", "lengths")


def _check_range(dtype: torch.dtype, low: Number, high: Number, exact: bool) -> None:
    dtype = dtype.to_real()
    if dtype == torch.bool:
        least, most = 0, 1
    elif dtype.is_floating_point:
        most = int(2 / torch.finfo(dtype).eps if exact else torch.finfo(dtype).max)
        least = -most
    else:
        least, most = torch.iinfo(dtype).min, min(torch.iinfo(dtype).max, 2**63 - 1)
    is_infinity = dtype.is_floating_point and low == high and math.isinf(low)
    is_whole = dtype.is_floating_point or (low % 1, high % 1) == (0, 0)
    if not (is_infinity or (least <= low <= high <= most and is_whole)):
        raise Index64Error(f"{dtype} cannot hold values from {low:,} to {high:,}")


def _contents(kind: str, dtype: torch.dtype, count: int, numbers: list[Any]) -> dict[str, Any]:
    """Returns the `values` and `period` of an input."""
    if kind == "tensor":
        _check_range(dtype, min(numbers), max(numbers), exact=False)
        return {"values": contents.Given(tuple(numbers))}
    if kind in ("full", "uniform"):
        low, high = numbers[0], numbers[-1]
        _check_range(dtype, low, high, exact=False)
        values = contents.Uniform(low, high, not holds_floats(dtype))
        return {"values": values, "period": contents.UNIFORM_PERIOD}
    [bound], period = numbers, contents.INDEX_PERIOD
    _check_range(dtype, kind == "lengths", bound - (kind in ("index", "unique")), exact=True)
    if kind == "offsets":
        if count < 2:
            raise Index64Error("offsets need at least two elements: 0 and the total")
        return {"values": contents.Offsets(count - 1, bound)}
    if kind == "starts":
        return {"values": contents.Offsets(count, bound)}
    if kind == "unique":
        if count > bound:
            raise Index64Error(f"there are no {count:,} distinct positions below {bound:,}")
        return {"values": contents.DistinctPositions(bound, count - 1)}
    function = contents.Positions if kind == "index" else contents.Lengths
    return {"values": function(bound, (count - 1) % period), "period": period}


def _in_a_column(view: Input, column: int, numbers: list[Any]) -> dict[str, Any]:
    if view.strides or not view.shape or column >= (width := view.shape[-1]):
        raise Index64Error(f"column={column} needs a dense tensor with more columns than that")
    rows = _contents("index", view.dtype, view.numel // width, numbers)
    values = contents.ColumnOfPositions(rows["values"], column, width)
    return {"values": values, "period": rows["period"] * width}


@dataclass(frozen=True)
class TensorArgument:
    dtype: torch.dtype
    shape: tuple[Expression, ...]
    role: str = "in"  # or "out" or "inout"
    strides: tuple[Expression, ...] = ()
    # What it holds, as the call spells that, and the numbers that go with it.
    holds: str | None = None
    numbers: tuple[Expression, ...] = ()
    # If set, only this place on the last axis holds positions.
    column: int | None = None

    def spec(self, sizes: Mapping[str, Number]) -> TensorSpec:
        shape = [size.whole(sizes) for size in self.shape]
        strides = [size.whole(sizes) for size in self.strides]
        view = Input(self.dtype, shape, strides=strides or None)
        if self.holds and view.numel:
            exact = self.holds in SIZED_CONTENTS
            numbers = [each.whole(sizes) if exact else each.value(sizes) for each in self.numbers]
            if self.column is None:
                view = replace(view, **_contents(self.holds, self.dtype, view.span, numbers))
            else:
                view = replace(view, **_in_a_column(view, self.column, numbers))
        if self.role == "in":
            return view
        if self.role == "out" and not strides:
            return Output(self.dtype, shape)
        # A view that is written is taken of its storage, of which it may leave parts alone.
        stored = [view.span] if strides else shape
        return InOut(self.dtype, stored, values=view.values, period=view.period)

    def view(self, tensor: torch.Tensor, sizes: Mapping[str, Number]) -> torch.Tensor:
        """Returns the view that the function gets of the tensor that `spec` describes."""
        if self.role == "in" or not self.strides:
            return tensor
        shape, strides = ([e.whole(sizes) for e in each] for each in (self.shape, self.strides))
        return tensor.as_strided(shape, strides)


@dataclass(frozen=True)
class ListArgument:
    items: "tuple[Argument, ...]"


@dataclass(frozen=True)
class StructArgument:
    type: str
    members: "Mapping[str, Argument]"


@dataclass(frozen=True)
class Struct:
    """The value of a StructArgument."""

    type: str
    members: Mapping[str, Any]


Argument = (
    TensorArgument | ListArgument | StructArgument | Expression | torch.dtype | str | bool | None
)


def leaves(name: str, argument: Argument) -> Iterator[tuple[str, Argument]]:
    """Yields what lies inside lists and structs, each by a name that says where."""
    if isinstance(argument, ListArgument):
        several = sum(isinstance(item, TensorArgument) for item in argument.items) > 1
        for index, item in enumerate(argument.items):
            is_alone = isinstance(item, TensorArgument) and not several
            yield from leaves(name if is_alone else f"{name}_{index}", item)
    elif isinstance(argument, StructArgument):
        for member, item in argument.members.items():
            yield from leaves(f"{name}.{member}", item)
    else:
        yield name, argument
