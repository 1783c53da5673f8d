"""Scans, probed on data that makes all blocks count alike."""

from dataclasses import replace

import numpy as np
import pytest
from faults import scans
from faults.common import cases, open_runner, source_at
from hypothesis import given, settings
from hypothesis import strategies as st

from index64.describe.modules import REFERENCES
from index64.engine.selection import select_cases
from index64.fixtures.devices import Device
from index64.model.cases import all_cases
from index64.model.origin import Origin
from index64.model.settings import Settings
from index64.probe.even import line_through
from index64.suites import ragged


@pytest.fixture(scope="module")
def runner():
    with open_runner() as runner:
        yield runner


def selected(origin, **options):
    return {e.size.name: e for e in select_cases(origin, Settings(**options), Device("host"))}


def sizes_of(name, **options):
    return selected(cases(scans, name)["small"].origin, **options)


def test_a_right_scan_passes_every_size_with_its_values_compared(runner):
    _, *large = map(runner.run, sizes_of("wide").values())
    assert [(e.outcome, e.mode, e.values) for e in large] == [("passed", "probe", "golden")] * 3
    assert large[-1].sizes == f"n={2**40}, cycle=2"


@pytest.mark.parametrize(("name", "line"), [("narrow_sum", "scan"), ("narrow_place", "move")])
def test_a_narrow_count_fails_once_that_many_are_kept(runner, name, line):
    sizes = sizes_of(name)
    assert runner.sample(sizes["past_uint32"]).outcome == "passed"
    verdict = runner.sample(sizes["vectors_past_int32"])
    assert verdict.outcome == "failed"
    assert source_at(verdict.location).endswith(f"// in the {line}\n")


def test_a_fault_that_needs_no_count_still_fails(runner):
    assert runner.sample(sizes_of("along_y")["past_uint32"]).cause == "invalid_launch"


def test_data_that_is_not_even_gives_neither_a_pass_nor_an_alarm(runner):
    _, *large = sizes_of("uneven").values()
    assert [runner.sample(case).cause for case in large] == ["not_probed"] * 3


def test_a_whole_launch_keeps_the_sizes_own_data():
    case = sizes_of("wide", tier="nightly")["past_uint32"]
    assert (case.probed, case.params.cycle) == (False, 37)


@pytest.mark.parametrize("version", ["", "_plain"])
@pytest.mark.parametrize(
    ("name", "size"), [("select_if", "few_of_2_42"), ("repeat_arange", "short_rows_past_uint32")]
)
def test_the_largest_reference_scans_are_settled(runner, name, version, size):
    origin = Origin(REFERENCES, name + version)
    assert size not in selected(origin)
    assert runner.sample(selected(origin, tier="nightly")[size]).outcome == "passed"


@pytest.mark.parametrize("name", ["repeat_arange", "get_source_mask"])
def test_even_rows_leave_the_launcher_the_same_choice_of_index_type(name):
    def limits_passed(case):
        return [ragged.total(case.params) >= limit for limit in (2**31, 2**32, case.params.rows)]

    declared = [case for case in all_cases(Origin(REFERENCES, name)) if case.size.even]
    assert declared
    for case in declared:
        assert limits_passed(replace(case, is_even=True)) == limits_passed(case), case.id


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.sampled_from([4, 8]), st.integers(0, 9), st.integers(0, 2**20), st.integers(0, 99))
def test_a_line_gives_the_integers_between_the_sampled_ones(size, start, first, step):
    values = np.zeros(start + 100, dtype=f"i{size}")
    values[start:] = first + step * np.arange(100)
    spans = (start + np.array([[0, 2], [50, 51], [97, 100]])) * size
    between = slice(spans[0, 1], spans[-1, 0])
    memory = values.view(np.uint8)
    values[-1] = 7  # a ragged tile

    word, rise = line_through(memory, spans)
    words = np.array([(word + n * rise) % 2**64 for n in range(len(values))], dtype=np.uint64)
    assert (words.view(np.uint8)[between] == memory[between]).all()

    values[start + 50] += 1
    assert line_through(memory, spans) is None
