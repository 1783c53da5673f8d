"""`index64 check` on code as projects write it: several files, structs, data with structure."""

import re
from pathlib import Path

import pytest
import torch

from index64.backends.cuda.binding.function import load
from index64.backends.cuda.build.request import BuildRequest
from index64.describe.call_syntax import parse_call
from index64.describe.request import Request
from index64.describe.sizes import Sizer
from index64.engine.runner import Runner
from index64.engine.selection import select_cases
from index64.fixtures.devices import Device
from index64.model.errors import Index64Error
from index64.model.origin import origins_in
from index64.model.settings import Settings

PROJECT = Path(__file__).resolve().parent / "sources" / "project"
HOST = Device("host")
SHIFT = "shift(Params(x=float32[n, 64], y=out(float32[n, 64]), rows=n, shape=[0, 64]){})"
FIRSTS = "firsts[{}](float32[total, 64], offsets(int32[9], total), out(float32[8]), 8, width=64)"
SCATTER = (
    "scatter[{}](inout(float32[n, 64]), index(int32[4], n, unique=True), [float32[4], float32[4]])"
)
PTX = "through_ptx[{}](float32[n, 64], out(float32[n, 64]))"
SUM = "running_sum[{}](full(int32[n], 0), out(int32[n]), n)"
TORCH = "halve_and_add(strided(float16[n, 64], [1, n]), {})"


@pytest.fixture(scope="module")
def runner():
    runner = Runner(Settings(), [HOST], "projects")
    yield runner
    runner.close()


def request(files, call, **options):
    first, *others = files.split()
    return Request(first, call, other_files=tuple(others), folder=str(PROJECT), **options)


def results(runner, asked):
    """Of the small case, and of those just past 2^32 elements."""
    cases = list(select_cases(origins_in(asked)[0], Settings(), HOST))
    large = [case for case in cases if 2**32 < case.max_offset < 2**32 + 2**20]
    return [runner.run(case) for case in [cases[0], *large]]


def line_of(file, words):
    lines = (PROJECT / file).read_text().split("\n")
    return f"{file}:{next(n for n, line in enumerate(lines, 1) if words in line)}"


@pytest.mark.parametrize(
    ("files", "call", "narrow", "wide", "mark", "options"),
    [
        ("api.cpp rows.cu", SHIFT, ", wide=False", "", "rows", {}),
        ("calls.cu", FIRSTS, "int", "int64_t", "firsts", {}),
        ("calls.cu", SCATTER, "int", "int64_t", "scatter", {"grid": "4", "block": "64"}),
        ("calls.cu", PTX, "unsigned", "int64_t", "ptx", {"grid": "n", "block": "64"}),
        ("libraries.cu", SUM, "unsigned", "int64_t", "running_sum", {}),
        ("with_torch.cu", TORCH, False, True, "torch", {}),
    ],
    ids=["struct", "offsets", "pointers", "ptx", "cub", "torch"],
)
def test_the_fault_is_found_and_its_twin_passes(runner, files, call, narrow, wide, mark, options):
    small, *large = results(runner, request(files, call.format(narrow), **options))
    assert small.outcome == "passed", small.reason
    place = line_of(files.split()[-1], f"narrow in {mark}")
    assert {(each.outcome, Path(each.location or "").name) for each in large} == {("failed", place)}
    twin = results(runner, request(files, call.format(wide), **options))
    assert [(each.outcome, each.reason) for each in twin] == [("passed", None)] * len(twin)


def test_a_sum_that_overflows_inside_cub_is_shown_at_its_call(runner):
    small, *large = results(
        runner, request("libraries.cu", SUM.replace(", 0)", ", 1)").format("int64_t"))
    )
    assert small.outcome == "passed", small.reason
    assert {Path(each.location).name for each in large} == {line_of("libraries.cu", "sums in")}
    assert "in a library" in large[0].reason


def test_a_projects_short_macros_leave_our_headers_alone(runner, tmp_path):
    macros = "".join(f"#define {name} 256\n" for name in [*"ABCDIKNPRVX", "size", "value"])
    kernel = "__global__ void k(T* x) { x[blockIdx.x * long{N} + threadIdx.x] = value; }\n"
    launcher = "void fill(T* x, long n) { k<<<n, N>>>(x); }\n"
    (tmp_path / "fill.cu").write_text(macros + kernel + launcher)
    asked = Request(str(tmp_path / "fill.cu"), "fill(out(float32[n, 256]), n)", define=("T=float",))
    assert {each.outcome for each in results(runner, asked)} == {"passed"}


def test_a_missing_function_is_looked_for_nearby(runner):
    [small, *_] = results(runner, request("api.cpp", SHIFT.format("")))
    assert small.outcome == "error"
    assert re.search(r"launch_rows.*add \S*rows\.cu to the command", small.reason)
    with pytest.raises(Index64Error, match=r"add \S*api\.cpp to the command"):
        request("rows.cu", SHIFT.format("")).operators()


def test_a_wrong_member_is_named(runner):
    call = "shift(Params(x=float32[n, 64], z=n))"
    [small, *_] = results(runner, request("api.cpp rows.cu", call))
    assert small.outcome == "error"
    assert "'z'" in small.reason


@pytest.mark.parametrize(("dtype", "value"), [(torch.float32, 0), (torch.int32, 7)])
def test_an_overloaded_static_member_gets_its_default(dtype, value):
    from index64.backends import target_for
    from index64.model.operators import Params, Tensors

    call = f"Kernels.clear(out({str(dtype).removeprefix('torch.')}[n]), n)"
    [operator] = request("calls.cu", call).operators()
    x = torch.ones(5, dtype=dtype)
    kernel = target_for(operator, "cpu").load(dtype)
    operator.launch(kernel, Tensors(x=x), Params(n=5, dtype=dtype))
    assert x.tolist() == [value] * 5


def test_the_libraries_give_the_right_values():
    names = ("running_sum<int>", "sort_and_scan", "philox")
    running_sum, sort_and_scan, philox = load(
        BuildRequest(PROJECT / "libraries.cu", names, "host")
    ).values()
    x = (torch.arange(10_000) * 7919 % 101).int()
    sums, ordered = torch.zeros_like(x), x.clone()
    running_sum(x, sums, len(x))
    assert torch.equal(sums, x.cumsum(0).int())
    sort_and_scan(ordered, sums, len(x))
    assert torch.equal(ordered, x.sort().values)
    assert torch.equal(sums, (ordered.cumsum(0) - ordered).int())
    drawn = torch.zeros(4, dtype=torch.uint32)
    philox(drawn, grid=1, block=1)
    # The known answer that Philox's authors publish for a counter and a key of 0.
    assert drawn.tolist() == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]


def test_with_no_call_each_launcher_gets_one_to_start_from(project):
    done = project.run("index64", "check", str(PROJECT / "calls.cu"))
    assert done.status == 2
    calls = re.findall(r"--call '(.*?)'", done.output)
    assert {"firsts", "scatter", "through_ptx"} <= {re.match(r"\w+", call)[0] for call in calls}
    assert all(parse_call(call).tensors for call in calls)


def contents(text, **sizes):
    spec = parse_call(f"f({text})").tensors[0].spec(sizes)
    return spec.values(torch.arange(spec.numel)).tolist()


def test_inputs_have_the_structure_that_is_asked_for():
    offsets = contents("offsets(int64[b + 1], total)", b=9, total=2**33)
    assert (offsets[0], offsets[-1], offsets) == (0, 2**33, sorted(offsets))
    assert torch.tensor(offsets).diff().max() > 2**32
    lengths = contents("lengths(int32[50], most)", most=7)
    assert (min(lengths), max(lengths)) == (1, 7)
    ids = contents("index(float32[50], rows, unique=True)", rows=60)
    assert (len(set(ids)), max(ids)) == (50, 59)
    boxes = contents("index(float32[50, 5], rows, column=4)", rows=600)
    assert (min(boxes[4::5]), max(boxes[4::5]), max(boxes[::5])) == (0, 599, 7)
    with pytest.raises(Index64Error, match="more columns"):
        contents("index(float32[50, 5], rows, column=5)", rows=600)
    assert contents("tensor(int64, [[h, 3], [h // 2, 1]])", h=8) == [8, 3, 4, 1]
    assert contents("full(float32[2], 1.5)") == [1.5, 1.5]
    spread = contents("uniform(float32[999], -1.0, 1.0)")
    assert -1 <= min(spread) < -0.9 < 0.9 < max(spread) <= 1


@pytest.mark.parametrize("text", ["offsets(int64[9], n)", "lengths(int64[9], n)"])
def test_offsets_and_lengths_reach_every_boundary(text):
    reached = [size.params["n"] for size in Sizer(parse_call(f"f({text})"), 2**38).sizes()]
    assert all(any(limit < n < limit + 2**16 for n in reached) for limit in (2**24, 2**31, 2**32))


@pytest.mark.parametrize(
    ("header", "language"), [("sycl/sycl.hpp", "SYCL"), ("hip/hip_runtime.h", "HIP")]
)
def test_another_language_is_named_and_gets_no_advice_on_headers(tmp_path, header, language):
    (tmp_path / "other.cpp").write_text(f"#include <{header}>\nvoid fill(float*) {{}}\n")
    with pytest.raises(Index64Error, match=f"it is {language}, which index64 does not support$"):
        load(BuildRequest(tmp_path / "other.cpp", ("fill",), "host"))
