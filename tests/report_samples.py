"""Records for the tests of reports."""

from pathlib import Path

from index64.model.results import BenchmarkResult, CaseResult, Report

DATA = Path(__file__).with_name("data")


def case(name="big", outcome="passed", *, op="pad", elements=2**31 + 4099, **fields):
    defaults = {"device": "host", "mode": "full", "max_offset": elements - 1}
    if outcome != "passed":
        defaults["reason"] = f"it was {outcome}"
    return CaseResult(id=f"{op}[{name}]", op=op, outcome=outcome, **defaults | fields)


def report(*cases, split=None, mutants=(), benchmarks=(), **run):
    defaults = {
        "versions": {"index64": "0.1.0"},
        "devices": [{"name": "host", "description": "a CPU"}],
        "options": {"tier": "quick", "split": split},
        "started": "2026-01-01T00:00:00+00:00",
        "seconds": 2.0,
        "complete": True,
        "planned": [each.id for each in cases],
    }
    return Report(defaults | run, cases, mutants, benchmarks)


def timing(variant, seconds, *, spread=0.01, device="cuda:0", unstable=False):
    repeats = (seconds * (1 - spread), seconds, seconds * (1 + spread))
    label = "torch" if variant == "baseline" else variant
    return BenchmarkResult(
        "pad", "wide", "uint8", device, variant, label, 10**9, seconds, repeats, unstable
    )
