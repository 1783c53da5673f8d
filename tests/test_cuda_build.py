"""Every reference kernel through the real CUDA path. This needs nvcc, but no GPU."""

import re
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from index64.backends.cuda.binding.function import load
from index64.backends.cuda.build.request import BuildRequest
from index64.backends.cuda.build.resources import kernel_resources as measure
from index64.backends.cuda.targets import build_request
from index64.emulator.build.toolchain import cuda_home, cuda_problem
from index64.model.errors import InvalidLaunch, Unsupported
from index64.suites import test_reference

# Not a list, whose operators pytest would collect as cases.
OPERATORS = {operator.name: operator for operator in test_reference.OPERATORS}
# The exact forms share all their code with the others.
DISTINCT = [name for name in OPERATORS if not re.search("cub_|exact|plain", name)]
STRICT = ("-Werror=all-warnings", "-Xcompiler=-Wall,-Wextra,-Werror")


def kernel_resources(operator, *flags):
    return measure(operator.name, build_request(operator, "cuda"), *flags)


@pytest.mark.skipif(cuda_problem() is not None, reason=str(cuda_problem()))
@pytest.mark.parametrize("name", [name for name in OPERATORS if "plain" not in name])
def test_it_builds_and_links(name):
    operator = OPERATORS[name]
    # CUB takes a quarter of a minute for each dtype.
    if name.startswith("cub_"):
        operator = replace(operator, dtypes=operator.dtypes[-2:-1])
    functions = load(build_request(operator, "cuda"))
    assert len(functions) == len(operator.dtypes)
    assert all(len(function.parameters) >= 5 for function in functions.values())


@pytest.mark.skipif(cuda_home() is None, reason="there is no nvcc")
@pytest.mark.parametrize("name", DISTINCT)
def test_no_warnings_spills_or_64_bit_divisions(name):
    operator = OPERATORS[name]
    kernels = kernel_resources(replace(operator, dtypes=operator.dtypes[-1:]), *STRICT)
    assert {kernel.index_bits for kernel in kernels} == {32, 64}
    assert [(k.spill_bytes, k.divisions_64) for k in kernels] == [(0, 0)] * len(kernels)
    assert all(kernel.registers > 0 for kernel in kernels)


@pytest.mark.skipif(cuda_home() is None, reason="there is no nvcc")
def test_a_64_bit_division_is_counted(tmp_path):
    source = tmp_path / "halve.cu"
    source.write_text("__global__ void split(long* x, long by) { x[0] = x[1] / by; }")
    kernel = replace(OPERATORS["contiguous"].kernel, source=source, function="split")
    [found] = kernel_resources(replace(OPERATORS["contiguous"], kernel=kernel))
    assert (found.kernel, found.divisions_64) == ("split", 1)


@pytest.mark.skipif(cuda_home() is None, reason="there is no nvcc")
def test_kernels_that_differ_only_in_a_nested_type_keep_different_names():
    kernels = kernel_resources(OPERATORS["get_source_mask"])
    widths = {each.kernel: each.index_bits for each in kernels}
    assert len(widths) == len(kernels)
    assert widths["place_rows<1, int, SourcesThenTargets<long>>"] == 32
    assert widths["place_rows<1, long, SourcesThenTargets<int>>"] == 64


@pytest.mark.skipif(cuda_home() is None, reason="there is no nvcc")
@pytest.mark.parametrize("name", [name for name in OPERATORS if "plain" in name])
def test_a_plain_version_is_one_page_and_compiles_without_warnings(name):
    operator = OPERATORS[name]
    text = operator.kernel.source.read_text()
    assert "__global__" in text
    assert len(text.splitlines()) <= 72
    assert kernel_resources(replace(operator, dtypes=operator.dtypes[:1]), *STRICT)


@pytest.mark.skipif(cuda_problem() is not None, reason=str(cuda_problem()))
@pytest.mark.parametrize("form", range(4))
def test_an_invalid_launch_of_any_form_is_no_refusal(form):
    source = Path(__file__).with_name("cuda") / "launch_forms.cu"
    launch = load(BuildRequest(source, ("launch",), "cuda"))["launch"]
    with pytest.raises(InvalidLaunch, match="y must be from"):
        launch(form, 65536)
    assert [each.grid for each in launch.launches] == [(1, 65536, 1)]


@pytest.mark.parametrize(("granularity", "page"), [(2**16, 2**21), (2**21, 2**21), (2**24, 2**24)])
def test_memory_is_mapped_in_pieces_that_the_gpu_allows(granularity, page, monkeypatch):
    cuda_range = pytest.importorskip("index64.memory.cuda_range")
    driver, made = cuda_range.driver, []
    success = driver.CUresult.CUDA_SUCCESS
    monkeypatch.setattr(torch.cuda, "synchronize", lambda device: None)
    for name in ("cuMemAddressReserve", "cuMemMap", "cuMemSetAccess", "cuMemRelease"):
        monkeypatch.setattr(driver, name, lambda *_: (success, 0))
    monkeypatch.setattr(driver, "cuMemCreate", lambda size, *_: (success, made.append(size)))
    monkeypatch.setattr(driver, "cuMemGetAllocationGranularity", lambda *_: (success, granularity))
    memory = cuda_range.CudaRange(2**30, torch.device("cuda", 0))
    memory.back(0, 1000)
    assert made == [page]
    with pytest.raises(Unsupported, match="16 MiB") if page > 2**21 else nullcontext():
        memory.fold([(2**25, 2**26)], 2**21)
