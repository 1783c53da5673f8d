"""With --index64-bench: pytest-benchmark tests, the variants of a case interleaved by repeat."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pytest
import torch

from index64.backends import target_for
from index64.bench import commands, variants
from index64.engine.clock import Clock
from index64.engine.selection import cost
from index64.fixtures.reservation import NeverFits, reserve
from index64.fixtures.session import run_id_of, settings_of
from index64.model.cases import Case, dtype_name
from index64.model.errors import Index64Error, Refused
from index64.model.operators import Operator
from index64.model.origin import Origin
from index64.model.results import BenchmarkResult, Variant
from index64.plugin.reporting import BENCHMARK_PROPERTY, RESOURCES_PROPERTY, WRONG_PROPERTY
from index64.plugin.shared import OurItem, first_device, require_tools, shared

_REPEATS = 3
_GPU_ROUNDS, _HOST_ROUNDS = 20, 2
# Repeats that differ by more than this disagree.
_STABLE = 1.05
# The quick tier leaves larger sizes to GPUs.
_HOST_QUICK_LIMIT = 2**29


class CaseBenchmarks(pytest.Collector):
    """Holds one case's memory while its tests run."""

    def __init__(self, *, case: Case, **options: Any) -> None:
        super().__init__(**options)
        self.case = case
        self.cost, self.origin = cost(case), case.origin
        self.device = first_device(self.config, case.operator)
        self.clock = Clock(self.device.torch)
        self._rounds: dict[Variant, list[list[float]]] = {}

    def collect(self) -> Iterator[pytest.Item]:
        for repeat in range(1, _REPEATS + 1):
            for variant in variants.variants_of(self.case, self.device.torch):

                def test(
                    benchmark: Any, request: pytest.FixtureRequest, variant: Variant = variant
                ) -> None:
                    self._time(benchmark, request.node, variant)

                item = pytest.Function.from_parent(self, name=f"{variant}-{repeat}", callobj=test)
                item.add_marker(pytest.mark.benchmark(group=self.name, timer=self.clock))
                yield item

    def setup(self) -> None:
        self._stack = ExitStack()
        self.addfinalizer(self._release)
        pool = self.device.pool(run_id_of(self.config), settings_of(self.config).memory)
        try:
            self._stack.enter_context(reserve([(pool, variants.memory_needed(self.case))]))
        except NeverFits as shortage:
            pytest.skip(str(shortage))
        if self.device.is_gpu:
            api = torch.get_device_module(self.device.kind)
            api.set_device(self.device.torch)
            self._stack.callback(api.empty_cache)
        self._bench = variants.Bench(self.case, self.device.torch, self._stack)

    def _release(self) -> None:
        if hasattr(self, "_bench"):
            vars(self._bench).clear()
        self._stack.close()

    def _time(self, benchmark: Any, item: pytest.Item, variant: Variant) -> None:
        try:
            work = self._bench.checked(variant)
        except Exception as error:
            why = f"{variant} is not timed: {error}"
            if variant == "baseline" or (variant == "int32" and isinstance(error, Refused)):
                raise pytest.skip.Exception(why) from None
            if not isinstance(error, Index64Error | MemoryError):
                item.user_properties.append((WRONG_PROPERTY, variant))
            raise pytest.fail.Exception(why, pytrace=False) from None
        rounds = _GPU_ROUNDS if self.device.is_gpu else _HOST_ROUNDS
        benchmark.pedantic(self.clock.time, (work,), rounds=rounds, warmup_rounds=1 + rounds // 10)
        if benchmark.stats is None:
            pytest.skip("pytest-benchmark is switched off")
        repeats = self._rounds.setdefault(variant, [])
        repeats.append(list(benchmark.stats.stats.data))
        if len(repeats) == _REPEATS:
            medians = tuple(map(statistics.median, repeats))
            result = BenchmarkResult(
                op=self.case.origin.name,
                case=self.case.size.name,
                dtype=dtype_name(self.case.dtype),
                device=self.device.name,
                variant=variant,
                label=variants.label_of(self.case, variant),
                bytes_moved=variants.bytes_moved(self.case),
                seconds=statistics.median(time for repeat in repeats for time in repeat),
                repeats=medians,
                unstable=max(medians) > _STABLE * min(medians),
            )
            shared(self.config).send(item, BENCHMARK_PROPERTY, result)


class ResourcesItem(OurItem):
    def __init__(self, *, origin: Origin, **options: Any) -> None:
        super().__init__(**options)
        self.origin = origin

    def runtest(self) -> None:
        measure = target_for(self.origin.operator, "cpu").resources()
        try:
            for each in measure() if measure else ():
                shared(self.config).send(self, RESOURCES_PROPERTY, each)
        except Index64Error as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None


class CommandsItem(OurItem):
    origin = commands.PADDING

    def __init__(
        self, *, measure: Callable[[Path], Iterator[BenchmarkResult]], **options: Any
    ) -> None:
        super().__init__(**options)
        self._measure = measure

    def runtest(self) -> None:
        with TemporaryDirectory() as folder:
            try:
                for each in self._measure(Path(folder)):
                    shared(self.config).send(self, BENCHMARK_PROPERTY, each)
            except Index64Error as error:
                raise pytest.fail.Exception(str(error), pytrace=False) from None


def _benchmark_cases(origin: Origin) -> Iterator[Case]:
    """Yields the cases to time: the operator's benchmarks, or else its quick sizes, or else its
    small ones.
    """
    operator = origin.operator
    tier = "quick" if any(size.tier == "quick" for size in operator.sizes) else "small"
    for index, size in enumerate([*operator.sizes, *operator.benchmarks]):
        if index >= len(operator.sizes) or (not operator.benchmarks and size.tier == tier):
            yield from (Case(origin, index, dtype) for dtype in size.dtypes or operator.dtypes[:1])


def bench_items(
    parent: pytest.Collector, origins: Sequence[Origin]
) -> Iterator[pytest.Item | pytest.Collector]:
    config = parent.config
    baselines = [origin.operator.baseline for origin in origins]
    # One with no benchmarks of its own is timed only beside the operator that names it.
    yardsticks = {b.name for b in baselines if isinstance(b, Operator) and not b.benchmarks}
    for origin in origins:
        operator, device = origin.operator, first_device(config, origin.operator)
        target, on_gpu = target_for(operator, device.torch), device.is_gpu
        if target.excluded or origin.name in yardsticks:
            continue
        require_tools(target)
        if target.resources():
            yield ResourcesItem.from_parent(parent, name=f"{origin.name}[resources]", origin=origin)
        for case in _benchmark_cases(origin):
            affordable = on_gpu or settings_of(config).tier == "nightly" or not operator.benchmarks
            if affordable or (case.max_offset < _HOST_QUICK_LIMIT and case.size.tier != "nightly"):
                yield CaseBenchmarks.from_parent(parent, name=case.id, case=case)
    if (
        config.option.index64_bench_commands
        and not first_device(config, origins[0].operator).is_gpu
    ):
        for each in commands.MEASURES:
            yield CommandsItem.from_parent(parent, name=f"index64[{each.__name__}]", measure=each)
