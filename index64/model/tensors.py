"""Descriptions of an operator's tensors. They hold no memory."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace

import torch

from index64.model.contents import INDEX_PERIOD, Lengths, Positions, Uniform
from index64.model.contents import noise as noise
from index64.model.errors import Index64Error

# Flat int64 positions in, the values at those positions out.
Values = Callable[[torch.Tensor], torch.Tensor]


def holds_floats(dtype: torch.dtype) -> bool:
    """Tells whether a type is floating-point or complex, and so holds no index."""
    return dtype.to_real().is_floating_point


@dataclass(frozen=True)
class TensorSpec:
    dtype: torch.dtype
    shape: Sequence[int]

    def __post_init__(self) -> None:
        if not isinstance(self.dtype, torch.dtype):
            raise Index64Error(f"a tensor's dtype must be a torch.dtype, not {self.dtype!r}")
        if not isinstance(self.shape, Iterable):
            raise Index64Error(f"a shape must be a tuple, such as ({self.shape},)")
        object.__setattr__(self, "shape", tuple(self.shape))
        if not all(isinstance(size, int) and size >= 0 for size in self.shape):
            raise Index64Error(f"a shape must be whole numbers from 0 up, not {self.shape}")

    @property
    def numel(self) -> int:
        return math.prod(self.shape)

    @property
    def span(self) -> int:
        """Counts the elements from the start of the storage to the end of the tensor."""
        return self.numel

    @property
    def nbytes(self) -> int:
        return self.span * self.dtype.itemsize


@dataclass(frozen=True)
class Input(TensorSpec):
    """A tensor that is only read. Its storage holds a function of position.

    `values` is a range of whole numbers to draw from (by default small ones), or a function of
    position. A function that repeats every `period` elements can be folded to save memory.
    `strides` and `offset`, in elements, make the tensor a view of its storage.
    """

    _: KW_ONLY
    values: range | Values | None = None
    period: int | None = None
    strides: Sequence[int] | None = None
    offset: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.offset < 0 or (self.period is not None and self.period < 1):
            raise Index64Error("an input's offset must be 0 or more, and its period 1 or more")
        if not (self.values is None or isinstance(self.values, range) or callable(self.values)):
            raise Index64Error("an input's values must be a range, or a function of position")
        if self.strides is not None:
            object.__setattr__(self, "strides", tuple(self.strides))
            if len(self.strides) != len(self.shape) or min(self.strides, default=0) < 0:
                raise Index64Error(f"strides {self.strides} do not suit the shape {self.shape}")

    @property
    def span(self) -> int:
        if self.strides is None or self.numel == 0:
            return self.offset + self.numel
        steps = zip(self.shape, self.strides, strict=True)
        return self.offset + 1 + sum((size - 1) * stride for size, stride in steps)


@dataclass(frozen=True)
class InOut(Input):
    """A contiguous tensor that is read and then written. The golden sees its first values."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.strides is not None or self.offset:
            raise Index64Error("an InOut is contiguous: take a view of it in the launch")


@dataclass(frozen=True)
class Output(TensorSpec):
    """A contiguous tensor that is written whole, or one that the launch makes and returns."""

    _: KW_ONLY
    returned: bool = False


@dataclass(frozen=True)
class Workspace(TensorSpec):
    """Scratch memory. It is always real and never compared."""


def _default_values(dtype: torch.dtype) -> range:
    if dtype == torch.bool:
        return range(2)
    if dtype == torch.uint8:
        return range(251)
    if dtype.is_floating_point:
        return range(-8, 9) if dtype.itemsize == 1 else range(-100, 101)
    return range(101)


def drawn_values(spec: TensorSpec) -> range | None:
    """Returns what an input draws its values from, unless a function gives them."""
    if not isinstance(spec, Input) or callable(spec.values):
        return None
    return _default_values(spec.dtype) if spec.values is None else spec.values


def with_constant(spec: TensorSpec, constant: int) -> TensorSpec:
    """Returns an input whose elements may all be equal with the value nearest to this one."""
    if not isinstance(spec, Input):
        return spec
    if isinstance(spec.values, Positions | Lengths | Uniform) and spec.values.limits:
        low, high = spec.values.limits
        # As a Uniform does, it leaves out the upper limit of floats.
        nearest = min(max(constant, low), high - (high - low) / 256 * spec.dtype.is_floating_point)
        if nearest % 1:
            return replace(spec, values=Uniform(nearest, nearest, False), period=1)
        return replace(spec, values=range(int(nearest), int(nearest) + 1), period=None)
    if not (values := drawn_values(spec)):
        return spec
    step = min(max((constant - values.start) // values.step, 0), len(values) - 1)
    return replace(spec, values=values[step : step + 1])


def constant_of(spec: TensorSpec) -> float | None:
    """Returns the value of an input whose elements are all equal."""
    if isinstance(spec, Input) and isinstance(spec.values, Uniform):
        return spec.values.low if spec.values.low == spec.values.high else None
    return values[0] if (values := drawn_values(spec)) and len(values) == 1 else None


def indices(dtype: torch.dtype, shape: Sequence[int], bound: int) -> Input:
    """Returns an input of positions below `bound`. Its first and last elements are `bound - 1`."""
    if dtype.is_floating_point or not 0 < bound <= torch.iinfo(dtype).max + 1:
        raise Index64Error(f"{dtype} cannot hold indices below {bound:,}")
    last = (math.prod(shape) - 1) % INDEX_PERIOD
    return Input(dtype, shape, values=Positions(bound, last), period=INDEX_PERIOD)
