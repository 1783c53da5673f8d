"""Files are compiled by a real compiler, against the real headers."""

import platform
import subprocess
from pathlib import Path

import pytest
import torch
from test_projects import line_of, request, results, runner  # noqa: F401

from index64.backends import target_for
from index64.backends.cuda.binding.function import load
from index64.backends.cuda.build import toolkit
from index64.backends.cuda.build.recipes import HOST
from index64.backends.cuda.build.request import BuildRequest
from index64.backends.cuda.source.dialect import with_plain_launches
from index64.emulator import device
from index64.emulator.build.toolchain import bundled_clang
from index64.emulator.library import INCLUDE
from index64.model.errors import ToolchainError
from index64.model.operators import Params, Tensors

SOURCE = Path(__file__).resolve().parent / "cuda" / "toolchain.cu"


def failures(runner, call, **options):  # noqa: F811
    small, *large = results(runner, request(str(SOURCE), call, **options))
    assert small.outcome == "passed", small.reason
    return {each.location and Path(each.location).name for each in large}


def marked(words):
    return Path(line_of(SOURCE, f"narrow in {words}")).name


def test_a_method_that_a_macro_defines_is_called_by_the_macros_word(runner):  # noqa: F811
    assert failures(runner, "negate(float32[n], out(float32[n]), n)") == {marked("negate")}


def test_lost_bits_are_followed_through_a_returned_struct_and_a_shuffle(runner):  # noqa: F811
    call, shape = "rows[{}](out(float32[n, 4096]))", {"grid": "n", "block": "32"}
    assert failures(runner, call.format("unsigned"), **shape) == {marked("rows")}
    assert failures(runner, call.format("int64_t"), **shape) == {None}


def test_defaults_come_from_a_declaration_and_a_declared_overload_is_passed_over():
    [operator] = request(str(SOURCE), "digits(out(int32[n]), third=7)").operators()
    out = torch.zeros(1, dtype=torch.int32)
    kernel = target_for(operator, "cpu").load(out.dtype)
    operator.launch(kernel, Tensors(out=out), Params(n=1, dtype=out.dtype))
    assert out.item() == 147


@pytest.fixture(scope="module")
def functions():
    return load(BuildRequest(SOURCE, ("multiply", "with_variables", "difference"), "host"))


def test_wmma_multiplies(functions):
    a, b = (torch.arange(256) % 7 - 3).view(16, 16), (torch.arange(256) % 5 - 1).view(16, 16)
    c = torch.arange(256.0).view(16, 16)
    expected = (a @ b.T).T + c
    functions["multiply"](c, a.half(), b.half(), grid=1, block=32)
    assert torch.equal(c, expected)


def test_a_list_fills_a_class_that_holds_a_fixed_count_of_numbers(functions):
    assert functions["difference"]([2**40, 1]) == 2**40 - 1


def test_both_halves_share_variables_and_a_thread_may_exit_or_print(functions, capfd):
    assert functions["with_variables"]() == 45
    assert capfd.readouterr().out == "50% of 3 is 1.5 here\n"


@pytest.mark.parametrize(
    ("spaced", "plain"),
    [
        ("k << <1, f(2) >> > (x);", "k <<< 1, f(2)  >>> (x);"),
        ("k<<<n, A<B<C>>::size>>>(x);", None),
        ("out << a<b<c>>(x);", None),
        ("operator<< <A<B<C>>>(x);", None),
    ],
)
def test_only_a_spaced_launch_is_closed_up(spaced, plain):
    assert with_plain_launches(spaced) == (plain or spaced)


def test_headers_come_from_the_wheels_where_there_is_no_toolkit(monkeypatch):
    monkeypatch.setattr(toolkit, "cuda_home", lambda: None)
    found = toolkit.toolkit.__wrapped__()
    assert all("nvidia" in each.parts for each in found.folders)
    assert found.version >= (12, 8)
    assert found.cub
    monkeypatch.setattr(toolkit, "_wheel_folders", list)
    with pytest.raises(ToolchainError, match="pip install"):
        toolkit.toolkit.__wrapped__()


def test_a_toolkit_that_is_given_wins(tmp_path):
    for name in ("cuda_runtime.h", "crt/host_defines.h", "cuda_runtime_api.h"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("#define CUDART_VERSION 12090\n")
    assert toolkit.toolkit((tmp_path,)).release == "12.9"


@pytest.mark.parametrize("name", ["include/index64_ptx.h", "runtime_api.cpp"])
def test_what_stands_in_for_the_gpu_compiles_without_warnings(name):
    zig = Path(bundled_clang())
    command = [zig, "clang", f"--target={platform.machine()}-linux-gnu", "-std=gnu++17"]
    command += [f"-resource-dir={zig.with_name('lib')}", f"-I{INCLUDE}", f"-I{HOST / 'include'}"]
    command += [f"-isystem{each}" for each in toolkit.toolkit().folders]
    command += [*device.compiler_flags(89), "-Wall", "-Wextra", "-fsyntax-only", "-xc++", "-"]
    source = f'#include "{HOST / name}"'
    done = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
