"""Triton kernels and Python functions, with no GPU."""

import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
import torch
from faults.common import cases, open_runner, source_at

from index64.backends.python.requirement import host_problem
from index64.describe.request import Request
from index64.engine.selection import select_cases
from index64.fixtures.devices import Device
from index64.model.errors import Index64Error
from index64.model.origin import origins_in
from index64.model.settings import Settings

pytest.importorskip("triton")

from faults import triton_goldens

from index64.backends.triton.target import TritonOnHost

TESTS = Path(__file__).resolve().parent
KINDS = str(TESTS / "faults" / "triton_kinds.py")
HOST = Device("host")
ROWS = "float16[n, 1000]", "2**31 // 1000 + 2"
# The tensors, a size that shows the fault, and what the diagnosis says.
FAULTS = {
    "row_times_stride": (*ROWS, "2147484 * 1000 does not fit in int32"),
    "unsigned_product": ("uint8[n]", "2**32 + 5000", "* 1024 does not fit"),
    "last_step": ("uint8[n]", "2**31 - 1", "+ 135168 does not fit"),
    "last_step_of_while": ("uint8[n]", "2**31 - 1", "+ 135168 does not fit"),
    "round_up": ("uint8[n]", "2**31 - 1", "2147483647 + 1023 does not fit"),
    "grid_limit": ("float16[n, 64]", "65536", "invalid launch"),
    "narrowed_size": ("uint8[n]", "2**32 + 5000", "4294972296 does not fit in int32"),
    "in_bytes": ("float32[n]", "2**29 + 1", "536870912 * 4 does not fit"),
    "wide_span": ("strided(float16[n], [4096])", "2**19 + 1", "524288 * 4096 does not fit"),
    "id_from_memory": ("float16[n, 1000], index(int32[9], n)", ROWS[1], "* 1000 does not fit"),
    "squared": ("uint8[n]", "46341", "46341 * 46341 does not fit"),
    "float_index": ("uint8[n]", "2**24 + 2", "16777217 does not fit in a float32"),
    "counter": ("uint8[n]", "2**31 + 5000", "does not fit in int32"),
    "loop_variable": (*ROWS, "2147484 * 1000 does not fit"),
    "descriptor": ("float16[n, 512]", "2**22", "2147483648 does not fit in int32"),
    "one_configuration": (*ROWS, "With rows=2."),
    "repeated_noise": ("float32[n]", "2**32 + 5000", "whose numbers then repeat"),
    "annotated": ("uint8[n]", "2**31", "2147483648 does not fit in int32"),
    "grid_product": (*ROWS, "silently launches none"),
    "past_int64": ("uint8[n]", "2**32", "does not fit in int64"),
    "Copy.apply": (*ROWS, "2147484 * 1000 does not fit"),
    "Loss.apply": (*ROWS, "2147484 * 1000 does not fit"),
}


@pytest.fixture(scope="module")
def runner():
    with open_runner() as runner:
        yield runner


def check(runner, call, n, **options):
    """The result at that size, once the small one has passed."""
    [origin] = origins_in(Request(KINDS, call, (f"n={n}",), **options))
    small, large = map(runner.run, [*select_cases(origin, Settings(), HOST)][:-1])
    assert small.outcome == "passed", small.reason
    return large


@pytest.mark.parametrize("name", FAULTS)
def test_the_fault_is_found_at_its_line_and_its_twin_passes(runner, name):
    tensors, n, words = FAULTS[name]
    faulty, fixed = (
        check(runner, f"{name}({tensors}, {wide})", n, backward=name.endswith("apply"))
        for wide in (False, True)
    )
    assert faulty.outcome == "failed", faulty.reason
    assert source_at(faulty.location).endswith("# here\n"), faulty.reason
    assert words in faulty.reason
    assert (fixed.outcome, fixed.mode, fixed.caveat) == ("passed", "probe", None), fixed.reason


@pytest.mark.parametrize(
    ("call", "n"),
    [
        ("wraps_where_masked(uint8[n])", "2**31 - 1"),
        ("hashed(float32[n])", "2**32 + 5000"),
        ("constant_product(uint8[n, 1000])", "2**23"),
        ("host_descriptors(float16[n, 512])", "2**23 + 3"),
        ("Copy.apply(float16[n, 1000], False)", "2**23"),
    ],
)
def test_correct_code_raises_no_alarm(runner, call, n):
    result = check(runner, call, n)
    assert result.outcome == "passed", result.reason


def test_values_are_compared_with_its_own_in_next_to_no_memory(runner):
    result = check(runner, "row_times_stride(float16[n, 1000], True)", "2**25")
    assert (result.outcome, result.values) == ("passed", "self")
    assert result.peak_bytes < 2**26


def test_equal_products_are_each_a_fault(runner):
    result = check(runner, "three_products(float16[n, 1024], float16[n, 1024])", "2**21 + 1")
    lines = {source_at(each.location).strip() for each in (result, *result.other_faults)}
    assert lines == {f"{name} += row * cols" for name in "xyz"}


def test_a_bare_kernel_takes_a_grid(runner):
    call = "rows_kernel(float16[n, 1000], out(float16[n, 1000]), 1000, wide=False)"
    assert "* 1000 does not fit" in check(runner, call, "2**22", grid="n").reason
    with pytest.raises(Index64Error, match="give --grid"):
        Request(KINDS, call).operators()


@pytest.mark.parametrize("name", triton_goldens.EXPECTED)
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_an_operation_gives_what_torch_gives(name, device):
    function = triton_goldens.operation
    if device == "cpu":
        function = TritonOnHost(function).load(torch.float32)
    elif not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    x = torch.randn(32, 32, generator=torch.Generator().manual_seed(0))
    expected = triton_goldens.EXPECTED[name](x)
    torch.testing.assert_close(function(x.to(device), name).cpu(), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("name", "outcome"), [("double", "passed"), ("not_triple", "failed")])
def test_an_operator_holds_a_triton_function_to_its_golden(runner, name, outcome):
    whole = cases(triton_goldens, name)["small"]
    probed = cases(triton_goldens, name, probed=True)["last_row_starts_past_uint32"]
    results = [runner.run(case) for case in (whole, probed)]
    assert [(each.outcome, each.values) for each in results] == [(outcome, "golden")] * 2


@pytest.mark.parametrize("mode", ["full", "sharded"])
def test_an_operator_is_verified_in_a_whole_launch(mode):
    case = cases(triton_goldens, "double")["last_row_starts_past_int32"].resized(2**16)
    with open_runner(mode=mode, memory=2**31 if mode == "full" else 2**29) as whole:
        result = whole.run(case)
    assert (result.outcome, result.mode, result.values) == ("passed", mode, "golden"), result.reason


def test_mutate_takes_out_the_widening(project):
    project.write("test_it.py", "from faults.triton_goldens import OPERATORS\ndel OPERATORS[1]")
    done = project.run(
        "index64", "mutate", "test_it.py", "--device=host", "--report=index64-report"
    )
    assert done.status == 0, done.output
    [mutant] = done.report["mutants"]
    assert mutant["status"] == "caught"
    assert ".to(tl.int64)" in source_at(mutant["location"])


@pytest.mark.parametrize(("file", "status"), [("rms_norm.py", 1), ("rms_norm_fixed.py", 0)])
def test_the_example_is_caught_and_its_fix_passes(project, file, status):
    call = "--call=rms_norm(float16[rows, cols], float16[cols], 1e-6)"
    options = ["--where=cols=4096", "--device=host", "--report=index64-report"]
    done = project.run("index64", "check", str(TESTS.parent / "examples" / file), call, *options)
    assert done.status == status, done.output
    assert ("Smallest failing size: rows=524289" in done.output) == bool(status)
    assert "partial" not in done.output


@pytest.mark.parametrize(
    ("text", "call", "words"),
    [
        ("def f(:", "f(uint8[n])", "cannot import .*SyntaxError"),
        ("import nothing_like_it", "f(uint8[n])", r"nothing_like_it.*\.py:1"),
        ("def f(x): ...", "g(uint8[n])", "has no g"),
        ("def f(x, eps): ...", "f(uint8[n])", r"'eps'\n  f\(x, eps\)"),
    ],
)
def test_a_wrong_file_or_call_names_its_cause(tmp_path, monkeypatch, text, call, words):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (file := tmp_path / f"{tmp_path.name}.py").write_text(text)
    with pytest.raises(Index64Error, match=words):
        Request(str(file), call).operators()


@pytest.mark.parametrize(("version", "words"), [(None, "index64[triton]"), ("3.1.0", "takes 3.6")])
def test_a_missing_or_old_triton_is_named(monkeypatch, version, words):
    real = metadata.version
    monkeypatch.setattr(metadata, "version", lambda name: version or real("no such package"))
    assert words in host_problem()


def test_the_pretended_gpu_does_not_leak():
    program = f"""
import sys, torch, index64
from index64.describe.request import Request
real = torch.cuda.is_available, torch.cuda.device, torch.compile
assert "triton" not in sys.modules
Request({KINDS!r}, "round_up(uint8[n], True)").operators()
assert real == (torch.cuda.is_available, torch.cuda.device, torch.compile)
assert not torch.zeros(1).is_cuda
"""
    subprocess.run([sys.executable, "-c", program], cwd=TESTS.parent, check=True)
