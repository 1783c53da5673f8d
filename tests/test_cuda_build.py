"""Every reference kernel through the real CUDA path. This needs nvcc, but no GPU."""

import re
from dataclasses import replace

import pytest

from index64.backends.cuda.binding.function import load
from index64.backends.cuda.build.resources import kernel_resources as measure
from index64.backends.cuda.build.toolchain import cuda_home, cuda_problem
from index64.backends.cuda.targets import build_request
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
    if operator.kernel.gpu_only:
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
