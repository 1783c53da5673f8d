"""The build cache, the toolchain, and the files that a build reads."""

import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from index64.backends.cuda.binding.function import load
from index64.backends.cuda.build.library import BuildRequest, build, is_built
from index64.backends.cuda.source.files import read_tree
from index64.emulator.build.toolchain import cuda_problem, host_compiler
from index64.emulator.library import load_runtime
from index64.model.errors import BuildError, ToolchainError

SOURCES = Path(__file__).resolve().parent / "sources"
needs_nvcc = pytest.mark.skipif(cuda_problem() is not None, reason=str(cuda_problem()))


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A file and two headers, in awkward places, with a cache of their own."""
    runtime, cache = Path(load_runtime()._name).parent, tmp_path / "a cache"
    cache.mkdir()
    (cache / runtime.name).symlink_to(runtime)
    monkeypatch.setenv("INDEX64_CACHE", str(cache))
    home, shared = tmp_path / "my kernels (é)", tmp_path / "it's $shared"
    home.mkdir()
    shared.mkdir()
    (home / "a file.cu").write_bytes(
        b'\xef\xbb\xbf#include "near.cuh"\r\n// caf\xe9\r\n'
        b"#define GO(x) \\\r\n  put<<<1, 1>>>(x)\r\n"
        b"void answer(int* out) { GO(out); }\r\n"
    )
    (home / "near.cuh").write_text(
        '#pragma once\n#include "near.cuh"\n#include <far.h>\n#include <stdint.h>\n'
        "__global__ void put(int* out) { *out = far() + EXTRA; }"
    )
    (shared / "far.h").write_text("inline __device__ int far() { static int n = 40; return ++n; }")
    return BuildRequest(home / "a file.cu", ("answer",), "host", (shared,), ("EXTRA",))


def answer(request):
    out = torch.zeros(1, dtype=torch.int32)
    load(request)["answer"](out)
    return out.item()


def test_local_headers_are_found_through_each_other(project):
    found = list(read_tree(project.source, project.include_dirs))[1:]
    assert [path.name for path in found] == ["near.cuh", "far.h"]


def test_a_change_to_any_ingredient_is_a_new_library_with_its_own_symbols(project):
    assert not is_built(project)
    assert answer(project) == 42
    assert is_built(project)
    assert not is_built(replace(project, backend="traced"))
    assert not is_built(replace(project, defines=("EXTRA=2",)))
    far = project.include_dirs[0] / "far.h"
    far.write_text(far.read_text().replace("40", "50"))
    assert not is_built(project)
    assert answer(project) == 52


def test_a_cached_build_runs_no_tools(project, monkeypatch):
    library = build(project)
    monkeypatch.setattr(subprocess, "Popen", None)
    assert build(project) == library


def test_processes_share_one_build_after_one_was_killed(project):
    library = build(project)
    library.unlink()
    (library.parent / "build").mkdir()
    (library.parent / "build" / "lock").touch()
    program = (
        "from pathlib import PosixPath; from index64.backends.cuda.build.library import *\n"
        f"print(build({project!r}).stat().st_mtime_ns)"
    )
    command = [sys.executable, "-c", program]
    builders = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    assert {int(builder.communicate(timeout=300)[0]) for builder in builders} == {
        library.stat().st_mtime_ns
    }


def test_a_failure_is_shown_every_time_and_is_not_cached(project):
    for _ in range(2):
        with pytest.raises(BuildError, match=r"(?s)near\.cuh:3:.*#include <far\.h>.*-I"):
            build(replace(project, include_dirs=()))


def test_a_function_from_another_file_matters_only_when_it_is_reached(project):
    project.source.write_text(
        "void fail(int);\nvoid answer(int* p) { p ? void(*p = 42) : fail(1); }"
    )
    assert answer(project) == 42
    program = (
        "from pathlib import PosixPath; from index64.backends.cuda.binding.function import *\n"
        f"load({project!r})['answer'](None)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "a file.cu:2: fail is in another file" in done.stderr


def test_a_variable_from_another_file_is_named(project):
    project.source.write_text("extern int elsewhere;\nvoid answer(int* p) { *p = elsewhere; }")
    with pytest.raises(BuildError, match="elsewhere, which it does not define"):
        build(project)


@pytest.mark.parametrize("backend", ["host", "traced"])
@pytest.mark.parametrize("scope", ["%s", "namespace tiles { %s }"])
def test_a_false_static_assert_stops_the_build(project, backend, scope):
    assertion = scope % 'static_assert(EXTRA % 32 == 0, "whole warps");'
    project.source.write_text(f"{assertion}\nvoid answer(int* p) {{ *p = 42; }}")
    with pytest.raises(BuildError, match=r"file\.cu:1: .*whole warps"):
        build(replace(project, backend=backend))


def test_an_interrupt_during_a_launch_is_not_lost(project):
    project.source.write_text(
        "#include <csignal>\n__global__ void put(int* p) { *p = 42; }\n"
        "void answer(int* p) { put<<<1, 1>>>(p); raise(SIGUSR1); }"
    )
    usual = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            answer(project)
    finally:
        signal.signal(signal.SIGUSR1, usual)


def test_a_probe_builds_with_gcc_too(project, monkeypatch):
    monkeypatch.setenv("INDEX64_CXX", host_compiler().path)
    assert answer(replace(project, backend="traced")) == 42


@pytest.mark.parametrize("define", ["", "A B", "A=1\n#error", "A=\\"])
def test_a_bad_define_is_turned_down(project, define):
    with pytest.raises(BuildError, match="NAME=VALUE"):
        build(replace(project, defines=(define,)))


@pytest.mark.parametrize("contents", [None, "int f();".encode("utf-16")])
def test_a_file_that_is_no_source_is_named(tmp_path, contents):
    if contents:
        (tmp_path / "k.cu").write_bytes(contents)
    with pytest.raises(BuildError, match=r"k\.cu"):
        build(BuildRequest(tmp_path / "k.cu", ("f",), "host"))


def test_a_cache_that_cannot_be_written_says_what_to_set(project, monkeypatch):
    monkeypatch.setenv("INDEX64_CACHE", str(project.source))
    with pytest.raises(BuildError, match="INDEX64_CACHE"):
        build(project)


def test_a_missing_compiler_is_one_clear_error(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("INDEX64_CXX", raising=False)
    with pytest.raises(ToolchainError, match=r"install g\+\+ or clang"):
        host_compiler()
    monkeypatch.setenv("INDEX64_CXX", "absent++")
    with pytest.raises(ToolchainError, match="absent"):
        host_compiler()


def test_a_torch_without_cuda_says_so(project, monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", None)
    with pytest.raises(ToolchainError, match="built without CUDA"):
        build(replace(project, backend="cuda"))


@needs_nvcc
def test_nvcc_builds_and_links_with_no_gpu(project):
    (project.include_dirs[0] / "far.h").write_text("inline __device__ int far() { return 1; }")
    functions = load(replace(project, backend="cuda", functions=("answer", "put")))
    assert functions["answer"].signature == "void answer(int*)"
    assert functions["put"].signature == "__global__ void put(int*)"


@needs_nvcc
def test_nvcc_errors_show_the_users_line(project):
    with pytest.raises(BuildError, match=r'(?s)near\.cuh:5: .*"EXTRA".*\*out = far'):
        build(replace(project, backend="cuda", defines=()))
