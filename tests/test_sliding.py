"""A window that slides along an output gives the verdict of shards, in one launch if it can."""

from contextlib import closing

import pytest
import torch
from faults import orders

from index64 import InOut, Output
from index64.describe.modules import ModuleSource
from index64.engine.runner import Runner
from index64.fixtures.devices import Device
from index64.memory import layouts
from index64.model.cases import all_cases
from index64.model.origin import Origin
from index64.model.settings import Settings

N, MEMORY = orders.N, 180 * 2**20


@pytest.fixture(scope="module")
def attempt():
    """It gives the verdict, and how many shards were launched."""
    told = []
    cases = {
        e.size.name: e
        for e in all_cases(Origin(ModuleSource(orders.__name__, orders.__file__), "fill"))
    }
    settings = Settings(mode="sharded", memory=MEMORY)

    def run(name):
        told.clear()
        found = runner.attempt(cases[name])
        assert (found.mode, found.shards > 2) == ("sharded", True)
        assert found.verdict.measures.peak_bytes <= MEMORY
        return found.verdict, sum(each.startswith("shard") for each in told)

    with closing(Runner(settings, [Device("host")], "test_sliding", told.append)) as runner:
        yield run


def test_a_launch_that_writes_in_order_needs_no_shard(attempt):
    verdict, shards = attempt("rising")
    assert (verdict.outcome, shards) == ("passed", 0)


def test_another_order_is_no_fault(attempt):
    verdict, shards = attempt("falling")
    assert verdict.outcome == "passed"
    assert shards > 2


@pytest.mark.parametrize(
    ("name", "cause", "words"),
    [
        ("spoils_the_start", "wrong_value", "out[7]"),
        ("leaves_one", "unwritten", f"out[{N // 3}]"),
        ("one_wrong", "wrong_value", f"out[{N // 3}]"),
        ("stops_halfway", "unwritten", "never written"),
    ],
)
def test_a_fault_behind_the_window_or_ahead_of_it_is_found(attempt, name, cause, words):
    verdict, _ = attempt(name)
    assert (verdict.outcome, verdict.cause) == ("failed", cause)
    assert words in verdict.reason


def test_only_an_output_that_starts_as_poison_slides():
    assert (
        layouts.sliding({"out": Output(torch.uint8, [N])}, 4)["out"].step
        == N // 16 // 2**21 * 2**21
    )
    assert layouts.sliding({"out": InOut(torch.uint8, [N])}, 4) is None
    assert layouts.sliding({"out": Output(torch.uint8, [N], returned=True)}, 4) is None
