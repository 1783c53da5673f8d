"""A case is one operator at one size in one dtype."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import torch

from index64.model.errors import Index64Error
from index64.model.operators import Golden, Operator, Params
from index64.model.origin import Origin
from index64.model.sizes import Layout, Size
from index64.model.space import Aim, Point, View
from index64.model.tensors import InOut, Output, TensorSpec, constant_of, with_constant

# The parameter that tells a launch which of its numbers are the strides of a gapped view.
STRETCHED = "stretched numbers"


@dataclass(frozen=True)
class Case:
    """Names one operator at one size. It holds no functions, so it can be sent to a worker."""

    origin: Origin
    size_index: int
    dtype: torch.dtype
    probed: bool = False
    # Set when the size has been changed, to calibrate a probe or to shrink a failure.
    extent: int | None = None
    miniature: bool = False
    # Set to give every input that draws its values this one, or the nearest that it can hold.
    constant: int | None = None
    # Set where the size's `even` parameters replace its own.
    is_even: bool = False
    # Set for the case whose size is not one of the operator's, but is found from its arithmetic.
    aim: Aim | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def operator(self) -> Operator:
        return self.origin.operator

    @cached_property
    def size(self) -> Size:
        if self.aim and (space := self.operator.space):
            return space.size_at(dict(self.aim.point) or space.starts()[0])
        return [*self.operator.sizes, *self.operator.benchmarks][self.size_index]

    @property
    def id(self) -> str:
        return f"{self.origin.name}[{dtype_name(self.dtype)}-{self.size.name}]"

    @cached_property
    def params(self) -> Params:
        size = self.size
        values = size.params if self.extent is None else self._layout(self.extent)
        even = size.even if self.is_even else None
        params = Params(**{**(values or {}), **(even or {}), "dtype": self.dtype})
        if self.aim and self.aim.view and self.aim.view.numbers:
            setattr(params, STRETCHED, self.aim.view.numbers)
        return params

    @cached_property
    def specs(self) -> Mapping[str, TensorSpec]:
        specs = self.operator.tensors(self.params)
        if not isinstance(specs, Mapping) or not all(
            isinstance(spec, TensorSpec) for spec in specs.values()
        ):
            raise Index64Error(f"{self.id}: tensors(p) must give a dict of Input, Output and so on")
        if self.aim and self.aim.view:
            specs = self.aim.view.applied(specs)
        if self.constant is None:
            return specs
        return {name: with_constant(spec, self.constant) for name, spec in specs.items()}

    @property
    def outputs(self) -> dict[str, TensorSpec]:
        return {name: spec for name, spec in self.specs.items() if isinstance(spec, Output | InOut)}

    @cached_property
    def goldens(self) -> Mapping[str, Golden]:
        golden = self.operator.golden
        if golden is None:
            return {}
        goldens = golden if isinstance(golden, Mapping) else dict.fromkeys(self.outputs, golden)
        several = len(self.outputs) > 1 and not isinstance(golden, Mapping)
        if several or not goldens or set(goldens) != set(self.outputs):
            raise Index64Error(
                f"{self.id}: there must be one golden for each output, and at least one; "
                f"the outputs are {list(self.outputs)}"
            )
        return goldens

    @property
    def max_offset(self) -> int:
        return max([0, *(spec.span - 1 for spec in self.specs.values())])

    @property
    def tensor_bytes(self) -> int:
        return sum(spec.nbytes for spec in self.specs.values())

    def resized(self, extent: int) -> "Case | None":
        """Returns the same case at another extent, where it has one."""
        return None if self._layout(extent) is None else replace(self, extent=extent)

    def aimed_at(self, point: Point, view: View | None = None) -> "Case":
        return replace(self, aim=Aim(tuple(point.items()), view), extent=None)

    @property
    def present_extent(self) -> int:
        return self.size.extent if self.extent is None else self.extent

    def _layout(self, extent: int) -> Layout:
        resize = (self.miniature and self.size.miniature) or self.size.resize
        return resize(extent) if resize else None

    def describe(self) -> str:
        values = vars(self.params).items()
        return ", ".join(f"{name}={value}" for name, value in values if name != "dtype")

    def describe_data(self) -> str:
        """Returns the line that says which constant each input holds."""
        inputs = ((name, constant_of(spec)) for name, spec in self.specs.items())
        return f"Data: {', '.join(f'{name} is all {e}' for name, e in inputs if e is not None)}"


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def cheapest_dtype(operator: Operator) -> torch.dtype:
    return min(operator.dtypes, key=lambda dtype: dtype.itemsize)


def at_listed_pins(small: Case) -> list[Case]:
    """Returns the least case, and one for each further value that the call lists for a pin."""
    space = small.operator.space
    return [small.aimed_at(each) for each in space.starts()[1:]] if space else []


def all_cases(origin: Origin) -> Iterator[Case]:
    operator = origin.operator
    for index, size in enumerate(operator.sizes):
        usual = operator.dtypes if size.tier == "small" else [cheapest_dtype(operator)]
        for dtype in size.dtypes or usual:
            yield Case(origin, index, dtype)
