"""What the laws share: how they run small cases, and what they then expect of the large one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from index64.memory import patterns
from index64.model.cases import Case
from index64.model.space import dense_strides
from index64.model.tensors import Input

Positions = NDArray[np.int64]
TensorsByName = Mapping[str, torch.Tensor]
# Of the largest expected value. Another algorithm rounds otherwise; a wrong address is far off.
_TOLERANCES = {1: 0.13, 2: 0.03, 4: 2e-3, 8: 1e-6}
_LONGEST_SPAN = 2**24


class NoLaw(Exception):
    """The text says why."""


@dataclass(frozen=True)
class Evaluator:
    """Runs small cases, on a device or under a probe."""

    # The outputs of a case that is given these inputs. It raises NoLaw if the launch does not pass.
    run: Callable[[Case, TensorsByName], TensorsByName]
    # The most elements of a tensor that it can be given.
    most: int
    # Whether a kernel that is given unsuitable data does it no harm.
    is_safe: bool = False

    def evaluate(self, case: Case, inputs: TensorsByName) -> TensorsByName:
        """Runs a small case, whose inputs take real memory for the gaps in a view too."""
        if any(spec.span > max(self.most, _LONGEST_SPAN) for spec in inputs_of(case).values()):
            raise NoLaw("even a slice of it spans much memory")
        return self.run(case, inputs)


@dataclass(frozen=True)
class Expectation:
    """Holds what some elements of one output should be, by their flat positions."""

    name: str
    shape: tuple[int, ...]
    positions: Positions
    values: torch.Tensor
    law: str
    # Which slice it came from, under the slice law.
    step: int | None = None
    # The extent at which that slice ends.
    end: int = 0

    def __getstate__(self) -> dict[str, object]:
        """Returns the fields with the values as bits, since torch cannot unpickle every dtype."""
        return {**vars(self), "values": (patterns.as_bits(self.values).numpy(), self.values.dtype)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        bits, dtype = state["values"]
        vars(self).update(state, values=torch.from_numpy(bits).view(dtype))


def stored(case: Case, name: str, offsets: torch.Tensor) -> torch.Tensor:
    """Returns what an input's storage holds at these offsets."""
    spec = case.specs[name]
    assert isinstance(spec, Input)
    if callable(spec.values):
        wrapped = offsets % spec.period if spec.period else offsets
        return spec.values(wrapped.reshape(-1)).to(spec.dtype).view(offsets.shape)
    period = patterns.one_period(spec, list(case.specs).index(name))
    return patterns.as_bits(period).take(offsets % len(period)).view(spec.dtype)


def offsets_of(
    axes: Sequence[torch.Tensor], strides: Sequence[int], start: int = 0
) -> torch.Tensor:
    """Returns the offset of every combination of these places along each axis."""
    offsets = torch.tensor(start)
    for places, stride in zip(axes, strides, strict=True):
        offsets = offsets.unsqueeze(-1) + places * stride
    return offsets


def part_of_input(
    case: Case, name: str, axes: Sequence[torch.Tensor], moved: int = 0
) -> torch.Tensor:
    spec = case.specs[name]
    assert isinstance(spec, Input)
    strides = spec.strides or dense_strides(spec.shape)
    return stored(case, name, offsets_of(axes, strides, spec.offset + moved))


def inputs_of(case: Case) -> dict[str, Input]:
    return {name: spec for name, spec in case.specs.items() if isinstance(spec, Input)}


def differing(actual: torch.Tensor, expected: torch.Tensor, leeway: float = 1.0) -> torch.Tensor:
    """Returns a mask of the elements that differ by more than rounding.

    While a law is learnt, the leeway is less than when it is demanded.
    """
    if actual.is_complex():
        return differing(torch.view_as_real(actual), torch.view_as_real(expected), leeway).any(-1)
    unequal = patterns.as_bits(actual) != patterns.as_bits(expected)
    if not (actual.is_floating_point() and unequal.any()):
        return unequal
    first, second = actual.double(), expected.double()
    scale = float(second.nan_to_num(0, 0, 0).abs().max())
    margin = leeway * _TOLERANCES[actual.dtype.itemsize] * scale
    return unequal & ~torch.isclose(first, second, 0, margin, equal_nan=True)


def at_extent(case: Case, extent: int) -> Case:
    if not (resized := case.resized(extent)):
        raise NoLaw("it has no smaller size of the same form")
    return resized
