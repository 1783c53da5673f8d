"""How fast the checker itself is, beside the usual recipe. It needs about 9 GiB.

    pytest index64/bench/test_checker_speed.py --benchmark-columns=median,rounds

Each group's table gives its ratios. Nothing here fails for being slow.
"""

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pytest
import torch

from index64.backends import target_for
from index64.bench.commands import PADDING
from index64.engine import phases, whole_launch
from index64.engine.runner import Runner
from index64.fixtures.devices import Device
from index64.memory import layouts
from index64.model.cases import Case, all_cases
from index64.model.settings import Settings

ROUNDS = 3
# uint8, just past 2^31 elements.
CASE = next(case for case in all_cases(PADDING) if case.size.tier == "quick")


@pytest.fixture
def runner() -> Iterator[Runner]:
    """Gives a runner with its worker started and both builds loaded."""
    ready = Runner(Settings(mode="full"), [Device("host")], "speed")
    for probed in (False, True):
        ready.run(replace(CASE, extent=100, probed=probed))
    yield ready
    ready.close()


def time_case(benchmark: Any, runner: Runner, case: Case) -> None:
    result = benchmark.pedantic(runner.run, (case,), rounds=ROUNDS)
    assert result.outcome == "passed", result.reason


@pytest.mark.benchmark(group="a whole verdict")
def test_usual_recipe(benchmark: Any) -> None:
    kernel, p = target_for(CASE.operator, "cpu").load(CASE.dtype), CASE.params

    def recipe() -> bool:
        x = torch.randint(256, p.shape, dtype=p.dtype)
        expected = torch.nn.functional.pad(x, p.sides, mode="replicate")
        out = torch.empty_like(expected)
        kernel(x, out, p.shape, p.sides, 0)
        return torch.equal(out, expected)

    assert benchmark.pedantic(recipe, rounds=ROUNDS)


@pytest.mark.benchmark(group="a whole verdict")
@pytest.mark.parametrize("mode", ["full", "probe"])
def test_index64(benchmark: Any, runner: Runner, mode: str) -> None:
    time_case(benchmark, runner, replace(CASE, probed=mode == "probe"))


@pytest.mark.benchmark(group="memory traffic")
def test_plain_copy_into_fresh_memory(benchmark: Any) -> None:
    source = torch.ones(CASE.tensor_bytes, dtype=torch.uint8)
    assert benchmark.pedantic(lambda: int(source.clone()[-1]), rounds=ROUNDS) == 1


class _HarnessClock:
    """Stands still during the launch."""

    def __init__(self) -> None:
        self._launching = 0.0

    def __call__(self) -> float:
        return time.perf_counter() - self._launching

    def hear(self, phase: phases.Phase) -> None:
        self._launching += time.perf_counter() * (-1 if phase == "launch" else 1)


_CLOCK = _HarnessClock()


@pytest.mark.benchmark(group="memory traffic", timer=_CLOCK)
def test_fill_poison_and_compare(benchmark: Any, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(phases, "listeners", [_CLOCK.hear])
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # as in a worker
    arguments = (CASE, layouts.full(CASE.specs), torch.device("cpu"))
    try:
        verdict = benchmark.pedantic(whole_launch.run_shard, arguments, rounds=ROUNDS)
    finally:
        torch.set_num_threads(threads)
    assert verdict.outcome == "passed", verdict.reason


@pytest.mark.benchmark(group="ten times the elements, in full")
@pytest.mark.parametrize("tenths", [1, 10])
def test_full(benchmark: Any, runner: Runner, tenths: int) -> None:
    time_case(benchmark, runner, replace(CASE, extent=CASE.size.extent * tenths // 10))
