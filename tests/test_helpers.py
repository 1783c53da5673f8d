"""Probes that other workers make ahead of their turn give what the run's own worker would."""

import os
import time
from dataclasses import replace

import pytest
from faults import planted
from faults.common import cases, open_runner

from index64.engine import isolation, probers
from index64.suites import selection


@pytest.mark.parametrize("name", ["a", "b", "a_fixed"])
def test_results_are_the_same_with_helpers(name, monkeypatch):
    monkeypatch.setattr("index64.engine.runner.spare_helpers", lambda memory: 1)
    planned, taken = list(cases(planted, name, probed=True).values()), []
    take = probers.Helpers.take

    def noting(self, case, values):
        taken.append(take(self, case, values))
        return taken[-1]

    monkeypatch.setattr(probers.Helpers, "take", noting)
    with open_runner() as runner:
        alone = [replace(runner.run(each), seconds=0, peak_bytes=0) for each in planned]
    assert not any(taken)
    with open_runner() as runner:
        runner.expect(planned)
        runner._helpers._begun[planned[-1]].result()
        helped = [replace(runner.run(each), seconds=0, peak_bytes=0) for each in planned]
    assert any(taken)
    assert helped == alone


def test_a_helper_also_probes_a_scan_past_a_whole_block(monkeypatch):
    monkeypatch.setattr("index64.engine.runner.spare_helpers", lambda memory: 1)
    case = replace(cases(selection, "select_if", probed=True)["few_of_past_int32"], is_even=True)
    with open_runner() as runner:
        alone = runner.run(case)
    with open_runner() as runner:
        runner.expect([case])
        runner._helpers._begun[case].result()
        assert len(runner._helpers._found) == 2
        helped = runner.run(case)
        assert not runner._helpers._found
    assert replace(helped, seconds=0, peak_bytes=0) == replace(alone, seconds=0, peak_bytes=0)


def test_there_is_no_helper_without_a_core_and_memory_to_spare(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(16))
    assert probers.spare_helpers(2 * 2**30) == 0
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: [0])
    assert probers.spare_helpers(None) == 0


def test_a_warmed_worker_answers_the_call_that_is_waited_for():
    worker = isolation.Worker()
    with isolation.warming(time.sleep, 0.2):
        [warm] = isolation._warm
        assert worker.call(os.getpid) == warm.child.pid
    assert worker.call(abs, -3) == 3
    worker.close()


def test_a_warmed_worker_that_nobody_takes_is_ended():
    with isolation.warming(time.sleep, 600):
        [warm] = isolation._warm
    assert warm.child.has_ended()
