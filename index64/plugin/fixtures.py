"""A marker and fixtures for plain tests on large tensors."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any

import pytest

from index64.errors import Index64Error
from index64.plugin.options import devices_of, run_id_of, settings_of
from index64.units import parse_size

if TYPE_CHECKING:
    import torch


def _reserve(
    item: pytest.Item, stack: ExitStack, done: set[str], /, size: str | int, device: object = None
) -> None:
    from index64.fixtures.devices import resolve_devices
    from index64.fixtures.reservation import NeverFits, reserve

    config, settings = item.config, settings_of(item.config)
    give_up = partial(pytest.fail, pytrace=False) if settings.strict else pytest.skip
    nbytes = parse_size(size) if isinstance(size, str) else int(size)
    try:
        name = device and str(device).replace("cpu", "host")
        where = (resolve_devices([str(name)], False) if name else devices_of(config, False))[0][0]
    except Index64Error as absent:
        if not str(device).startswith(("cuda", "xpu")):
            raise
        give_up(str(absent))
    if str(where.torch) in done:
        return
    done.add(str(where.torch))
    try:
        stack.enter_context(reserve([(where.pool(run_id_of(config), settings.memory), nbytes)]))
    except NeverFits as shortage:
        give_up(f"{shortage} on {where.name}")
    if where.is_gpu:
        import torch

        stack.callback(torch.get_device_module(where.kind).empty_cache)


@pytest.fixture
def _index64_reservation(request: pytest.FixtureRequest) -> Iterator[None]:
    """Added to marked tests, ahead of other fixtures. The nearest marker per device counts."""
    with ExitStack() as stack:
        done: set[str] = set()
        for marker in request.node.iter_markers("index64_memory"):
            try:
                _reserve(request.node, stack, done, *marker.args, **marker.kwargs)
            except (Index64Error, TypeError) as error:
                raise pytest.fail.Exception(f"index64_memory: {error}", pytrace=False) from None
        yield


@pytest.fixture
def index64_device(request: pytest.FixtureRequest) -> "torch.device":
    """The first device of the run: a GPU where there is one, else the CPU."""
    try:
        return devices_of(request.config, builds=False)[0][0].torch
    except Index64Error as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None


@pytest.fixture
def index64_input(index64_device: "torch.device") -> Callable[..., "torch.Tensor"]:
    """index64_input(shape, dtype, values=None): a tensor whose values depend on position."""
    import torch

    from index64.fixtures import patterns
    from index64.tensors import Input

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
    """index64_output(shape, dtype): a poisoned tensor, in which unwritten elements show."""
    import torch

    from index64.fixtures import patterns

    def make(shape: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
        tensor = torch.empty(tuple(shape), dtype=dtype, device=index64_device)
        patterns.as_bits(tensor).fill_(patterns.poison(dtype))
        return tensor

    return make


@pytest.fixture
def index64_compare() -> Callable[..., None]:
    """index64_compare(actual, expected, rtol=0, atol=0), in memory that does not grow.

    `expected` is a tensor, or a function from a box of slices to what belongs there.
    """
    import torch

    from index64.fixtures import patterns
    from index64.fixtures.comparison import compare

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
