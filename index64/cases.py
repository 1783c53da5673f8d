"""A case is one operator at one size in one dtype. This module says which cases a run has."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, TypeVar

import torch

from index64.errors import Index64Error
from index64.operators import Golden, Kernel, Operator, Params
from index64.origin import Origin
from index64.settings import Settings
from index64.sizes import Size
from index64.tensors import InOut, Output, TensorSpec

# The largest offsets at which every element is compared. Past them, sizes are probed.
HOST_VERIFY_LIMIT = 2**33
VERIFY_LIMIT = 2**35
# A probe on a GPU is a whole launch, so its time grows with the size.
_GPU_PROBE_LIMITS = {"quick": 2**37, "nightly": 2**40}


@dataclass(frozen=True)
class Case:
    """It holds no functions, so it can be sent to a worker."""

    origin: Origin
    size_index: int
    dtype: torch.dtype
    probed: bool = False
    # Set when the size has been changed, to calibrate a probe or to shrink a failure.
    extent: int | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def operator(self) -> Operator:
        return self.origin.operator

    @property
    def size(self) -> Size:
        return [*self.operator.sizes, *self.operator.benchmarks][self.size_index]

    @property
    def id(self) -> str:
        return f"{self.origin.name}[{dtype_name(self.dtype)}-{self.size.name}]"

    @cached_property
    def params(self) -> Params:
        size = self.size
        values = size.params if self.extent is None or not size.resize else size.resize(self.extent)
        return Params(**{**(values or {}), "dtype": self.dtype})

    @cached_property
    def specs(self) -> Mapping[str, TensorSpec]:
        specs = self.operator.tensors(self.params)
        if not isinstance(specs, Mapping) or not all(
            isinstance(spec, TensorSpec) for spec in specs.values()
        ):
            raise Index64Error(f"{self.id}: tensors(p) must give a dict of Input, Output and so on")
        return specs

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
        """The same case at another extent, where it has one."""
        resize = self.size.resize
        return replace(self, extent=extent) if resize and resize(extent) is not None else None

    def describe(self) -> str:
        values = vars(self.params).items()
        return ", ".join(f"{name}={value}" for name, value in values if name != "dtype")


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def cheapest_dtype(operator: Operator) -> torch.dtype:
    return min(operator.dtypes, key=lambda dtype: dtype.itemsize)


def all_cases(origin: Origin) -> Iterator[Case]:
    operator = origin.operator
    for index, size in enumerate(operator.sizes):
        usual = operator.dtypes if size.tier == "small" else [cheapest_dtype(operator)]
        for dtype in size.dtypes or usual:
            yield Case(origin, index, dtype)


def select_cases(origin: Origin, settings: Settings, on_gpu: bool) -> Iterator[Case]:
    """The cases of a run. Nothing here depends on free memory: all workers must agree."""
    operator = origin.operator
    limit = VERIFY_LIMIT if on_gpu or settings.mode != "auto" else HOST_VERIFY_LIMIT
    for case in all_cases(origin):
        tier = case.size.tier
        asked = settings.tier == "nightly" and (tier == "nightly" or settings.mode != "auto")
        # On the host only a kernel's own source can be sampled.
        cheap_to_probe = on_gpu or (case.size.probe and isinstance(operator.kernel, Kernel))
        if (
            on_gpu
            and tier in ("nightly", "probe")
            and case.max_offset > _GPU_PROBE_LIMITS[settings.tier]
        ):
            continue
        if settings.mode == "probe":
            yield replace(case, probed=True)
        elif tier in ("small", "quick") or (asked and case.max_offset <= limit):
            yield case
        elif settings.mode == "auto" and "probe" in operator.modes and cheap_to_probe:
            yield replace(case, probed=True)


def cost(case: Case) -> int:
    """In bytes of tensors, to which the time of a case is about proportional."""
    return 2**26 + (0 if case.probed else case.tensor_bytes)


Item = TypeVar("Item")


def split_evenly(costs: Sequence[tuple[Item, int]], part: int, parts: int) -> list[Item]:
    """Part `part` of `parts`, from 1: the dearest item goes to the lightest part, and so on."""
    loads = [0] * min(parts, len(costs))
    mine = []
    for position, (_, item_cost) in sorted(enumerate(costs), key=lambda entry: -entry[1][1]):
        lightest = loads.index(min(loads))
        loads[lightest] += item_cost
        if lightest == part - 1:
            mine.append(position)
    return [costs[position][0] for position in sorted(mine)]
