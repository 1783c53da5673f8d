"""Fixtures that make and compare large tensors in plain tests."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    import torch


@pytest.fixture
def index64_input(index64_device: "torch.device") -> Callable[..., "torch.Tensor"]:
    """Gives `make(shape, dtype, values=None)`, which returns a tensor whose values depend on
    position.
    """
    import torch

    from index64.memory import patterns
    from index64.model.tensors import Input

    made: list[Input] = []

    def make(shape: Sequence[int], dtype: torch.dtype, values: Any = None) -> torch.Tensor:
        spec = Input(dtype, shape, values=values)
        storage = torch.empty(spec.span, dtype=dtype, device=index64_device)
        patterns.tile(storage, patterns.one_period(spec, seed=len(made)))
        made.append(spec)
        return patterns.shaped(storage, spec)

    return make


@pytest.fixture
def index64_output(index64_device: "torch.device") -> Callable[..., "torch.Tensor"]:
    """Gives `make(shape, dtype)`, which returns a poisoned tensor in which unwritten
    elements show.
    """
    import torch

    from index64.memory import patterns

    def make(shape: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
        tensor = torch.empty(tuple(shape), dtype=dtype, device=index64_device)
        patterns.as_bits(tensor).fill_(patterns.poison(dtype))
        return tensor

    return make


@pytest.fixture
def index64_compare() -> Callable[..., None]:
    """Gives `check(actual, expected, rtol=0, atol=0)`, which compares in bounded memory.

    `expected` is a tensor, or a function from a box of slices to what belongs there.
    """
    import torch

    from index64.engine.comparison import compare
    from index64.memory import patterns

    def check(actual: torch.Tensor, expected: Any, rtol: float = 0.0, atol: float = 0.0) -> None:
        __tracebackhide__ = True
        if isinstance(expected, torch.Tensor):
            forms = [f"{each.dtype} {tuple(each.shape)}" for each in (actual, expected)]
            if forms[0] != forms[1]:
                raise AssertionError(f"the tensor is {forms[0]} and should be {forms[1]}")
        if not actual.is_cpu:
            torch.get_device_module(actual.device).synchronize(actual.device)
        golden = expected.__getitem__ if isinstance(expected, torch.Tensor) else expected
        poison = patterns.poison(actual.dtype)
        found = compare(actual.detach(), [(0, actual.numel())], golden, poison, rtol, atol)
        if found.mismatch:
            raise AssertionError(found.mismatch.describe("actual", actual.dtype.itemsize))

    return check
