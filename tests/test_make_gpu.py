"""`make gpu`, as far as it goes with no GPU."""

import subprocess
import sys

import gpu
from report_samples import timing

from index64.memory import layouts


def test_the_steps_that_make_sense_on_the_host_run(tmp_path):
    words = [f"PYTHON={sys.executable}", f"ARGS=--device=host --report={tmp_path}"]
    done = subprocess.run(["make", "gpu", *words], cwd=gpu.ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    table = done.stdout.partition("what falls short")[2]
    for name in ("quick", "scale.cu on host", "scale_fixed.cu on host", "audit", "bench"):
        assert name in table


def test_a_missed_fault_and_a_missed_target_fall_short(tmp_path):
    faulty = gpu.Step("examples", "faulty", ["index64"], status=1)
    assert list(gpu.shortfalls(faulty, 0, tmp_path)) == ["its status is 0, not 1; see faulty.log"]
    times = {"int32": 1.0, "int64": 1.1, "auto": 1.0, "baseline": 1.2}
    missed = gpu.missed_targets([timing(*each) for each in times.items()])
    assert list(missed) == ["pad wide uint8: int64/int32 is 1.10"]


def test_on_a_gpu_every_part_has_a_step_and_each_operator_a_large_case():
    steps = list(gpu.steps("cuda", gpu.PARTS))
    assert {each.part for each in steps} == set(gpu.PARTS)
    assert next(each for each in steps if each.name == "full").words[-1].count("[") == 16


def test_each_sharded_case_needs_several_shards_that_fit():
    cases = gpu.past_2_32(gpu.SHARD_MEMORY)
    assert len(cases) == 16
    for case in cases:
        shards = layouts.fewest_shards(case.specs, gpu.SHARD_MEMORY)
        needed = max(layouts.memory_needed(case.specs, each) for each in shards)
        assert (len(shards) > 1, needed <= gpu.SHARD_MEMORY) == (True, True), case.id
