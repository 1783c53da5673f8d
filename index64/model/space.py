"""All that a user can vary in a call: its sizes, and how its inputs lie in memory."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Protocol

from index64.model.contents import Lengths, Positions, Uniform
from index64.model.expressions import Number
from index64.model.sizes import Size
from index64.model.tensors import InOut, Input, TensorSpec

Point = Mapping[str, Number]
ViewKind = Literal["transposed", "permuted", "gapped", "shifted"]
# How much further apart the rows of a gapped view lie, as one of Q, K and V does in all three.
GAP = 3
# The rank that each kind takes. A permuted view has its two axes before the last exchanged.
_LEAST_RANKS: dict[ViewKind, int] = {"gapped": 1, "transposed": 2, "permuted": 3}


def dense_strides(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


@dataclass(frozen=True)
class View:
    """Names some inputs, and how they are laid out otherwise than densely."""

    kind: ViewKind
    tensors: tuple[str, ...]
    # The places, among the call's numbers, of those that spell out the strides.
    numbers: tuple[int, ...] = ()

    def strides(self, shape: Sequence[int]) -> list[int]:
        if self.kind == "gapped":
            *outer, inner = dense_strides(shape)
            return [*(GAP * each for each in outer), inner] if outer else [GAP]
        order, first = list(range(len(shape))), -_LEAST_RANKS[self.kind]
        order[first], order[first + 1] = order[first + 1], order[first]
        stored = dense_strides([shape[axis] for axis in order])
        return [stored[axis] for axis in order]

    def applied(self, specs: Mapping[str, TensorSpec]) -> dict[str, TensorSpec]:
        return {
            name: self._of(spec) if name in self.tensors and isinstance(spec, Input) else spec
            for name, spec in specs.items()
        }

    def _of(self, spec: Input) -> Input:
        if self.kind == "shifted":
            return replace(spec, offset=spec.offset + 1)
        return replace(spec, strides=self.strides(spec.shape))

    def __str__(self) -> str:
        how = {
            "gapped": f"with rows {GAP} times as far apart",
            "transposed": "with its last two axes transposed",
            "permuted": "with the two axes before its last transposed",
            "shifted": "that starts one element into its storage",
        }
        return f"{' and '.join(self.tensors)} as a view {how[self.kind]}"


def _may_be_a_view(spec: TensorSpec) -> bool:
    """Tells whether it is a dense input whose values are as valid in any order."""
    if not isinstance(spec, Input) or isinstance(spec, InOut) or spec.strides:
        return False
    if isinstance(spec.values, Positions | Lengths | Uniform) and spec.values.limits:
        # Equal values would not show a kernel that ignores the strides.
        return spec.values.limits[0] < spec.values.limits[1]
    return not callable(spec.values)


def single_views(specs: Mapping[str, TensorSpec]) -> Iterator[View]:
    """Yields each view of one input."""
    for kind, rank in _LEAST_RANKS.items():
        for name, spec in specs.items():
            if _may_be_a_view(spec) and len(spec.shape) >= rank:
                yield View(kind, (name,))


def shifted_view(specs: Mapping[str, TensorSpec]) -> View:
    """Returns the view in which no input is aligned for vectors, as after slicing off its start."""
    plain = (each.tensors[0] for each in single_views(specs) if each.kind == "gapped")
    return View("shifted", tuple(plain))


@dataclass(frozen=True)
class Aim:
    """Says where an aimed case is. With no point it is still to be aimed."""

    point: tuple[tuple[str, Number], ...] = ()
    view: View | None = None


class SizeSpace(Protocol):
    """The sizes that a call allows."""

    # The names that may vary.
    free: list[str]
    # The most bytes of tensors.
    up_to: int

    def starts(self) -> list[Point]:
        """Returns small points, with the pins in place. The first has ordinary proportions."""

    def allows(self, values: Point) -> bool:
        """Tells whether the call has this point, within its bounds and its bytes."""

    def size_at(self, values: Point) -> Size: ...

    def numbers(self, values: Point) -> list[Number]:
        """Returns the call's arguments that are numbers."""

    def measures(self, values: Point, name: str) -> list[int]:
        """Returns the lengths and counts that grow with the name, as a launcher may test them."""
