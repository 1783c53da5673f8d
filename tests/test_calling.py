"""A file as people write them is built for the host, and its functions are called."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch

from index64.backends.cuda.binding.function import Launch, load
from index64.backends.cuda.build.library import BuildRequest, build
from index64.model.errors import BuildError, CallError, InvalidLaunch, Refused

IDIOMS = Path(__file__).resolve().parent / "sources" / "idioms.cu"
NAMES = ("launches", "reverse", "numbers", "echo", "decline", "checked_launch", "with_ptx", "nests")
NAMES += ("starts_nccl",)
NUMBERS = (-128, 2**32 - 1, True, 1, 0.5, [7, 2**40], (0, 0.25), (5, 6))


def place_of(words):
    lines = IDIOMS.read_text().splitlines()
    return f"{IDIOMS}:{next(number for number, line in enumerate(lines, 1) if words in line)}"


@pytest.fixture(scope="module", params=["host", "traced"])
def idioms(request):
    return load(BuildRequest(IDIOMS, NAMES, request.param))


def test_every_way_to_write_a_launch_runs_once(idioms):
    out = torch.zeros(4, dtype=torch.int32)
    assert idioms["launches"](out) == 3
    assert out.tolist() == [111_113 + 2 * thread for thread in range(4)]
    assert idioms["launches"].launches == [Launch((1, 1, 1), (4, 1, 1))] * 6


def test_a_bare_kernel_shares_dynamic_memory_between_its_declarations(idioms):
    data = torch.arange(8, dtype=torch.int32)
    idioms["reverse"](data, grid=1, block=8, shared_bytes=32)
    assert data.tolist() == [7, 6, 5, 4, 3, 2, 1, 0]


def test_numbers_and_lists_arrive_exactly(idioms):
    assert idioms["numbers"](*NUMBERS) == -128 + (2**32 - 1) + 1 + 1 + 0.5 + 2**40 + 0.25 + 1
    assert idioms["echo"](2**64 - 1) == 2**64 - 1


@pytest.mark.parametrize(
    ("position", "value"),
    [(0, 128), (0, -129), (1, 2**32), (1, -1), (2, 2), (3, 2**15), (5, [2**63]), (7, 2**32)],
)
def test_nothing_is_truncated(idioms, position, value):
    with pytest.raises(Refused, match=f"does not fit in .*argument {position + 1} "):
        idioms["numbers"](*NUMBERS[:position], value, *NUMBERS[position + 1 :])


@pytest.mark.parametrize(
    ("how", "reason"),
    [(1, "too long"), (2, r"exit\(3\)"), (3, "abort"), (4, "how != 4"), (5, "invalid")],
)
def test_every_way_to_decline_is_a_refusal(idioms, how, reason):
    with pytest.raises(Refused, match=reason):
        idioms["decline"](how)
    assert idioms["decline"](0) == 0


def test_an_invalid_launch_is_not_hidden_by_its_check(idioms):
    function, out = idioms["checked_launch"], torch.zeros(1, dtype=torch.int32)
    function(out, 65535)
    with pytest.raises(InvalidLaunch, match=r"65536.*grid\.y.*65,535") as raised:
        function(out, 65536)
    assert raised.value.location == place_of("dim3(1, rows)")
    assert function.launches == [Launch((1, 65536, 1), (1, 1, 1))]


def test_a_grid_is_judged_before_it_is_narrowed(idioms):
    with pytest.raises(InvalidLaunch, match="4294967297"):
        idioms["reverse"](torch.zeros(1, dtype=torch.int32), grid=2**32 + 1, block=1)


@pytest.mark.parametrize(
    ("name", "args", "keywords", "cause"),
    [
        ("echo", (), {}, "takes 1 argument"),
        ("echo", (1.5,), {}, "whole number"),
        ("echo", (torch.zeros(1),), {}, "is a float32 tensor"),
        ("echo", (1,), {"grid": 1, "block": 1}, "not __global__"),
        ("launches", (torch.zeros(4),), {}, "int32 tensor"),
        ("launches", (7,), {}, "a tensor or None"),
        ("launches", (None, None, None), {}, "1 to 2 arguments, not 3"),
        ("reverse", (None,), {}, "needs a grid"),
        ("numbers", (*NUMBERS[:6], [1, 2, 3], 1), {}, "list of 2"),
    ],
)
def test_a_wrong_call_shows_the_signature(idioms, name, args, keywords, cause):
    with pytest.raises(CallError, match=cause) as raised:
        idioms[name](*args, **keywords)
    assert idioms[name].signature in str(raised.value)


@pytest.mark.parametrize(
    ("name", "words", "feature"),
    [
        ("with_ptx", "asm volatile", "inline PTX"),
        ("nests", "nests", "a launch from a kernel"),
        ("starts_nccl", "starts_nccl", "ncclGroupStart"),
    ],
)
def test_what_needs_a_gpu_is_never_passed_in_silence(name, words, feature):
    program = (
        "import sys, torch; from index64.backends.cuda.binding.function import BuildRequest, load\n"
        f"kernel = load(BuildRequest(sys.argv[1], {NAMES}, 'host'))[{name!r}]\n"
        "shape = dict(grid=1, block=1) if '__global__' in kernel.signature else {}\n"
        "kernel(torch.zeros(1, dtype=torch.int32), **shape)"
    )
    done = subprocess.run([sys.executable, "-c", program, IDIOMS], capture_output=True, text=True)
    assert done.returncode != 0
    assert f"{place_of(words)}: needs a GPU: {feature}" in done.stderr


def test_a_file_that_does_not_compile_shows_its_line(tmp_path):
    (tmp_path / "k.cu").write_text("void fine() {}\n__global__ void k(int* p) { *p = no_such; }\n")
    with pytest.raises(BuildError, match=r"k\.cu:2: use of undeclared.*\n.*\*p = no_such;"):
        build(BuildRequest(tmp_path / "k.cu", ("fine",), "host"))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("absent", "no function called absent.*int launches"),
        ("add", "more than one.*int value.*float value"),
        ("add_deduced", "template's arguments.*T value"),
        ("f); system(", "not the name"),
    ],
)
def test_a_name_that_picks_no_function_shows_what_there_is(name, cause):
    with pytest.raises(CallError, match=f"(?s){cause}"):
        build(BuildRequest(IDIOMS, (name,), "traced"))
