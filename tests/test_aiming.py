"""The aimed case finds what a list of sizes does not, and accounts for every narrow operation."""

import re
import shlex
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from unittest import mock

import pytest
from faults.common import open_runner, source_at

from index64.describe.call_syntax import parse_call
from index64.describe.request import Request
from index64.describe.sizes import Sizer
from index64.engine import surveys
from index64.engine.follow_up import FollowUp
from index64.engine.selection import select_cases
from index64.fixtures.devices import Device
from index64.laws.common import Evaluator
from index64.laws.demand import why_no_law
from index64.model.errors import Index64Error
from index64.model.origin import origins_in
from index64.model.results import Report
from index64.model.settings import Settings
from index64.model.space import single_views
from index64.probe import aiming
from index64.reports import gate, page
from index64.reports.faults import faults
from index64.reports.verdict import kernel_summaries

FAULTS = Path(__file__).with_name("faults")
WRITTEN = "out(float32[n, 256])"
GUARDED = "guarded<{}>(float32[b, t], out(float32[b, t]), b, t)"
HEADS = "heads(float32[n, 64], None, out(float32[n]), n, 64)"


@pytest.fixture(scope="module")
def runner():
    with open_runner() as runner:
        yield runner


def cases_of(file, call, *where, **options):
    if file.endswith(".py"):
        pytest.importorskip("triton")
    [origin] = origins_in(Request(str(FAULTS / file), call, where, **options))
    return list(select_cases(origin, Settings(), Device("host")))


def aimed(runner, *call, **options):
    return runner.run(cases_of(*call, **options)[-1])


def without_shrinking():
    """The search for the smallest failing size takes most of a failure's time."""
    return mock.patch.object(FollowUp, "_shrink", return_value=None)


def on_line(result, text):
    return [each for each in result.operations if text in source_at(each.location)]


@pytest.mark.parametrize(
    ("file", "call", "words"),
    [
        ("aims.cu", GUARDED, "does not fit in int"),
        ("aims.cu", f"ignoring<{{}}>(int64[n], {WRITTEN}, n)", "for data that takes this way"),
        ("aims.cu", "in_a_helper<{}>(float32[n], inout(float32[n, 256]), n)", "data that takes"),
        ("aims.cu", "after_a_helper<{}>(float32[n], inout(float32[n, 256]), n)", "data that takes"),
        ("aims.cu", "behind_guards<{}>(float32[n], inout(float32[n, 256]), n)", "data that takes"),
        ("aims.cu", f"newer<{{}}>({WRITTEN}, n)", "As sm_100."),
        ("aims.cu", f"in_chunks<{{}}>({WRITTEN}, n)", "Smallest failing size: n=16777217"),
        ("triton_kinds.py", "transposed(float16[n, 1024], {})", "last two axes transposed"),
        ("triton_kinds.py", "transposed(uniform(float16[n, 1024], 0, 1), {})", "axes transposed"),
        ("triton_kinds.py", "masked_by_nan(inout(float32[n, 1024]), {})", "data that takes"),
        ("triton_kinds.py", "one_width(float32[n, 1024 * k], {})", "k=5"),
        ("triton_kinds.py", "own_tuner(out(uint8[n]), {})", "* 1024 does not fit"),
        ("triton_hopper.py", "on_hopper(float16[n, 1000], {})", "As sm_90."),
    ],
    ids=lambda text: text.partition("(")[0][:16],
)
def test_the_fault_is_found_and_its_twin_is_accounted_for(runner, file, call, words):
    names_the_smallest_size = re.search(r"\w=\d", words)
    with nullcontext() if names_the_smallest_size else without_shrinking():
        faulty, fixed = (aimed(runner, file, call.format(wide)) for wide in ("false", "true"))
    assert (faulty.outcome, fixed.outcome) == ("failed", "passed"), fixed.reason
    assert source_at(faulty.location).endswith(" here\n"), faulty.reason
    assert words in faulty.reason
    assert {each.state for each in fixed.operations} <= {"bounded"}
    [kernel] = kernel_summaries(Report({}, [faulty]))
    assert {e.location for e in kernel.operations if e.state == "overflows"} == {faulty.location}


@pytest.mark.parametrize(
    "rule", range(5), ids=["remainder", "window", "one width", "ratio", "alignment"]
)
def test_an_algorithm_that_few_sizes_choose_is_driven_to_its_limit(runner, rule):
    call = f"by_rule(float32[rows, cols], out(float32[rows, cols]), rows, cols, {rule})"
    with without_shrinking():
        result = aimed(runner, "aims.cu", call)
    assert result.outcome == "failed"
    assert source_at(result.location).endswith(" here\n"), result.reason


def test_a_rare_branch_is_forced_in_the_block_that_a_short_loop_takes_to_the_end(runner):
    call = "few_rounds<false>(int64[n], inout(float32[n, 4096]), n)"
    result = aimed(runner, "aims.cu", call, "n=530000")
    assert result.outcome == "failed", result.reason
    assert source_at(result.location).endswith(" here\n")


def test_a_search_ends_unfinished_once_its_sizes_have_taken_much_compiling(monkeypatch):
    pytest.importorskip("triton")
    case = cases_of("launchers.py", "unrolled(out(uint8[n]))", "n<=4096")[-1]
    assert not surveys.aim(case).open_ends
    monkeypatch.setattr(surveys, "_COMPILED_FOR_AN_OPERATOR", 1)
    monkeypatch.setattr(aiming, "_MOST_WORK", 1)
    assert surveys.aim(case).open_ends


@pytest.mark.parametrize(
    ("argument", "is_tried"),
    [
        ("index(int32[n, 1024], 9)", True),
        ("lengths(int32[n, 1024], 9)", True),
        ("uniform(float16[n, 1024], 1, 1)", False),
        ("index(float32[n, 1024], 9, column=0)", False),
    ],
)
def test_views_are_tried_of_contents_that_are_valid_in_any_order(argument, is_tried):
    small = cases_of("triton_kinds.py", f"transposed({argument}, false)")[0]
    assert any(single_views(small.specs)) == is_tried


def test_a_bound_keeps_the_search_inside_it(runner):
    result = aimed(runner, "aims.cu", GUARDED.format("false"), "b<=100")
    [product] = on_line(result, "* plane")
    assert (result.outcome, product.state, product.largest) == ("passed", "bounded", 99 * 2**24)
    assert product.sizes == f"b=100, t={2**24}"


@pytest.mark.parametrize("pins", [(), ("n=2200000",)])
def test_a_result_counts_against_up_to_for_no_more_than_it_takes(runner, pins):
    call = "small_result(float32[n, 1024], false)"
    result = aimed(runner, "triton_kinds.py", call, *pins, up_to=9 * 2**30)
    assert result.outcome == "failed", result.reason
    assert source_at(result.location).endswith(" here\n")


def test_no_law_is_learnt_from_a_slice_whose_gaps_would_fill_the_memory():
    call = "heads(strided(float32[n, 64], [pitch, 1]), None, out(float32[n]), n, pitch)"
    case = cases_of("aims.cu", call)[-1].aimed_at({"n": 2**21, "pitch": 2**20})
    bench = Evaluator(lambda *_: pytest.fail("the slice was allocated"), 2**18, is_safe=True)
    assert why_no_law(case, bench) == "even a slice of it spans much memory"


def test_a_given_architecture_is_the_only_one(runner):
    result = aimed(runner, "aims.cu", f"newer<false>({WRITTEN}, n)", arch=("sm_90",))
    assert (result.outcome, result.architectures) == ("passed", ("sm_90",))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"arch": ("hopper",)}, "such as sm_90"),
        ({"where": ("n<=m",)}, "m should be a number"),
        ({"where": ("n=[64, m]",)}, "m should be a number"),
        ({"where": ("n=[]",)}, "1 to 8 values"),
        ({"where": ("n>=4",)}, "NAME<=MOST"),
        ({"where": ("m<=4",)}, "no such size"),
    ],
)
def test_a_wrong_option_names_its_cause(options, words):
    with pytest.raises(Index64Error, match=words):
        Request(str(FAULTS / "aims.cu"), HEADS, **options).operators()


def test_a_branch_that_an_argument_turns_off_and_a_spelled_stride_are_told(runner):
    result = aimed(runner, "aims.cu", HEADS, "n<=10000000")
    [off], [strided] = on_line(result, "bias[row * 2]"), on_line(result, "row * pitch")
    assert (result.outcome, off.state, strided.state) == ("passed", "ruled_out", "bounded")
    assert "if (bias)" in off.reason
    assert (
        strided.reason == "safe only for these strides: it overflows if they are 4 times as large"
    )


def test_a_guard_on_the_data_itself_is_not_forced_into_an_alarm(runner):
    call = "lookup(index(int32[8], n), float32[n, 256], out(float32[8]))"
    result = aimed(runner, "aims.cu", call)
    assert result.outcome == "passed", result.reason


def test_an_operation_that_no_data_reaches_makes_the_kernel_partial(project):
    call = "--call=never_reached(int32[n], out(float32[n]), n)"
    words = "check", str(FAULTS / "aims.cu"), call, "--device=host", "--report=index64-report"
    done = project.run("index64", *words)
    assert (done.status, "partial" in done.output) == (2, True), done.output
    [unchecked] = [e for e in done.report["operations"]["never_reached"] if e["state"] != "bounded"]
    assert (unchecked["state"], "switch" in unchecked["reason"]) == ("unchecked", True)
    assert done.report["run"]["assumed"]["cuda"]
    assert '<span class="unchecked">' in (done.folder / "index.html").read_text()
    assert project.run("index64", "accept").status == 0
    assert project.run("index64", *words).status == 0


def test_several_large_pins_have_a_small_size():
    call = "three_products(float16[b, t, 32, 128], float16[b, t, 32, 128])"
    small, pinned, _ = cases_of("triton_kinds.py", call, "b=65", "t=8192")
    assert small.max_offset < 2**22 < 2**31 < pinned.max_offset


def test_a_limit_does_not_depend_on_which_cases_ran_before(runner):
    cases = cases_of("aims.cu", f"in_chunks<false>({WRITTEN}, n)", "n<=20000000")
    failing = [each for each in cases if each.max_offset > 2**31 + 2**20][:2]
    with open_runner() as other:
        forwards, backwards = map(runner.run, failing), map(other.run, failing[::-1])
        assert [e.reason for e in forwards] == [e.reason for e in backwards][::-1]


def test_silent_corruption_ranks_above_a_launch_limit(runner):
    silent = aimed(runner, "aims.cu", GUARDED.format("false"))
    loud = replace(silent, cause="invalid_launch", location="a.cu:1", least_bytes=1, operations=())
    assert [each.case for each in faults([loud, silent])] == [silent, loud]
    report = Report({}, [silent])
    assert (gate.exit_code(report), "1 overflows" in page.index_html(report)) == (1, True)


TWO_SIZES = """
import triton, triton.language as tl

@triton.jit
def kernel(x, y, a, b):
    tl.store(x + (a - 1) * 64, 1)
    tl.store(y + (b - 1) * 64, 1)

def last_rows(x, y):
    assert len(x) + len(y) < 2**25 + 2**24
    kernel[(1,)](x, y, len(x), len(y))
"""


def test_each_fault_of_the_aimed_case_is_rerun_at_its_own_size(project):
    pytest.importorskip("triton")
    project.write("ops.py", TWO_SIZES)
    call = "last_rows(inout(int8[a, 64]), inout(int8[b, 64]))"
    done = project.run("index64", "check", "ops.py", "--call", call, "-k", "aimed")
    reruns = re.findall(r"^  (ops.py:\d+): .*?Rerun: (.*?)$", done.output, re.M | re.S)
    assert sorted(dict(reruns)) == ["ops.py:6", "ops.py:7"], done.output
    line, command = reruns[-1]
    again = project.run(*shlex.split(command))
    assert set(re.findall(r"^  (ops.py:\d+): ", again.output, re.M)) == {line}, again.output


def test_a_pin_that_depends_on_a_listed_one_follows_each_of_its_values():
    call = parse_call("f(float32[n, cols], float32[n, both])", ["cols=[8, 4, 64]", "both=2*cols"])
    sizes = [call.resolve(each) for each in Sizer(call, 2**30).starts()]
    assert {(each["cols"], each["both"]) for each in sizes} == {(8, 16), (4, 8), (64, 128)}
