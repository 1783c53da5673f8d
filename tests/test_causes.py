"""Arithmetic that loses bits is a fault wherever it decides something, symptom or none."""

import pytest
from faults import causes
from faults.common import cases, open_runner, source_at
from generated.trial import GOOD, trial

from index64.backends.cuda.build import recipes
from index64.backends.cuda.build.library import build
from index64.backends.cuda.targets import build_request
from index64.engine.outcomes import our_trouble
from index64.model.errors import ToolchainError

# The first size that fails, and what the diagnosis says.
FAULTS = {
    "batches": ("large", "unsigned 32-bit values wraps"),
    "scatter": ("large", "16777216 * 256 does not fit in unsigned int"),
    "cleared": ("uint32_max_plus_1", "a value is narrowed"),
    "zero_step": ("uint32_max_plus_1", "4194304 * 1024 does not fit in unsigned int"),
    "one_block": ("uint32_max_plus_1", "* 3 does not fit in int"),
    "chained": ("past_uint32", "a value is narrowed"),
    "hidden_read": ("past_uint32", "a value is narrowed"),
    "shifted": ("past_uint32", "Widen it before the shift"),
    "shifted_by_argument": ("past_uint32", "Widen it before the shift"),
    "long_tiles": ("past_uint32", "* 30000 does not fit"),
    "rounded": ("past_float32", "a float32 holds an index"),
    "pairs": ("large", "a float32 holds an index"),
    "counted": ("uint32_max_plus_1", "Data: x is all 1"),
    "averaged": ("uint32_max_plus_1", "ends up in a result"),
    "position": ("past_uint32", "* 256 does not fit in unsigned int"),
}


@pytest.fixture(scope="module")
def runner():
    with open_runner() as runner:
        yield runner


@pytest.mark.parametrize("name", FAULTS)
def test_a_probe_alone_names_the_line(runner, name):
    size, words = FAULTS[name]
    for each, case in cases(causes, name, probed=True).items():
        result = runner.run(case)
        assert (result.outcome, result.mode) == ("failed" if each == size else "passed", "probe")
        if each == size:
            assert source_at(result.location).endswith("// here\n"), result.reason
            assert words in result.reason
            return
    pytest.fail(f"there is no size {size}")


@pytest.mark.parametrize(
    "name", [*(f"{n}_fixed" for n in FAULTS), *(e.name for e in causes.CORRECT)]
)
def test_a_correct_kernel_is_settled_at_every_size(runner, name):
    for case in cases(causes, name, probed=True).values():
        result = runner.run(case)
        assert (result.outcome, result.mode, result.caveat) == ("passed", "probe", None), result


@pytest.mark.parametrize("probed", [False, True])
def test_shifts_and_casts_give_what_a_gpu_gives(runner, probed):
    assert runner.run(cases(causes, "undefined_in_cpp", probed)["small"]).outcome == "passed"


def test_a_misaligned_vector_is_an_error(runner):
    result = runner.run(cases(causes, "misaligned", probed=True)["small"])
    assert (result.outcome, result.cause) == ("failed", "illegal_address")


@pytest.mark.parametrize("probed", [False, True])
def test_an_error_that_the_launcher_leaves_behind_fails_the_case(runner, probed):
    result = runner.run(cases(causes, "error_left_behind", probed)["small"])
    assert result.outcome == "failed"
    assert "pitch" in result.reason


def test_without_our_clang_a_probe_says_so(monkeypatch):
    monkeypatch.setattr(recipes, "bundled_clang", lambda: None)
    request = build_request(cases(causes, "shifted_fixed")["small"].operator, "traced")
    with pytest.raises(ToolchainError) as raised:
        build(request)
    verdict = our_trouble(raised.value)
    assert (verdict.outcome, "pip install ziglang" in verdict.reason) == ("error", True)


def test_generated_pairs_get_the_verdict_that_arithmetic_gives(tmp_path):
    # 233 has gaps in a grid-stride loop, and the values of 264 change slowly with position.
    findings = list(trial([21, 62, 233, 264], tmp_path))
    assert [each for each in findings if each[0] not in GOOD] == []
    assert {finding for finding, *_ in findings} == set(GOOD)
