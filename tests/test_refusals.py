"""Only a limit that the author meant is a refusal."""

import pytest
import torch
import triton
import triton.language as tl

from index64.backends.cuda.binding.function import load
from index64.backends.cuda.build.request import BuildRequest
from index64.backends.python.called import Called
from index64.backends.target import Invocation
from index64.backends.triton.target import TritonOnHost
from index64.engine.outcomes import _meaning
from index64.model.errors import InvalidLaunch, LauncherError, Refused

LIBRARY = torch.library.Library("refusing", "DEF")
LIBRARY.define("op(Tensor x) -> Tensor")
LIBRARY.impl("op", lambda x: torch._check(False, lambda: "too large"), "CompositeExplicitAutograd")


@triton.jit
def limited_kernel(x, WIDE: tl.constexpr):
    tl.static_assert(not WIDE, "too wide")


@triton.jit
def mistyped_kernel(x):
    tl.store(x + tl.program_id(0).to(tl.int65), 1)


def asserts(x):
    assert len(x) > 9, "or it would make an illegal memory access"


def raises(x):
    raise RuntimeError("a CUDA error would follow, or it would run out of memory")


def looks_up(x):
    try:
        return {1: x}[len(x)]
    except KeyError:
        raise NotImplementedError("no kernel has that width") from None


def wraps_a_mistake(x):
    try:
        return x.shpae
    except Exception as error:
        raise ValueError("that size is not supported") from error


def relays(text):
    def function(x):
        raise RuntimeError(text)

    return function


def runs_out(x):
    raise torch.OutOfMemoryError("Tried to allocate 8 GiB")


FUNCTIONS = {
    "assert": (asserts, "declined"),
    "raise": (raises, "declined"),
    "raise for a missing key": (looks_up, "declined"),
    "torch._check": (lambda x: torch._check(len(x) > 9), "declined"),
    "an operator's check": (lambda x: torch.ops.refusing.op(x), "declined"),
    "static_assert": (lambda x: limited_kernel[(1,)](x, True), "declined"),
    "NameError": (lambda x: missing(x), "exception"),  # noqa: F821
    "KeyError": (lambda x: {}[len(x)], "exception"),
    "a blanket handler": (wraps_a_mistake, "exception"),
    "no compile": (lambda x: mistyped_kernel[(1,)](x), "exception"),
    "an overflow in torch": (lambda x: torch.tensor([2**31], dtype=torch.int32), "exception"),
    "an error in aten": (lambda x: torch.ops.aten.view(x, [7]), "exception"),
    "the driver's error": (relays("CUDA driver error: misaligned address"), "illegal_address"),
    "cuDNN's": (relays("cuDNN error: CUDNN_STATUS_EXECUTION_FAILED"), "illegal_address"),
    "a launch check's": (relays("CUDA error: invalid configuration argument"), "invalid_launch"),
    "out of memory": (runs_out, "out_of_memory"),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_what_an_exception_from_python_means(name):
    function, cause = FUNCTIONS[name]
    kernel = TritonOnHost(Called(function, backward=False)).load(torch.float32)
    with pytest.raises(Exception) as raised:  # noqa: PT011
        kernel(Invocation([torch.ones(4)], {}, {}, 2**30))
    assert _meaning(raised.value).cause == cause, raised.value


@pytest.mark.parametrize(
    ("module", "meaning"), [("my_extension", Refused), ("torch", LauncherError)]
)
def test_a_compiled_function_refuses_unless_it_is_torchs(module, meaning):
    compiled = "".index  # it is built in, and raises a ValueError
    compiled.__module__ = module
    with pytest.raises(meaning):
        Called(lambda x: compiled("a"), backward=False)(Invocation([torch.ones(4)], {}, {}, 2**30))


LAUNCHERS = """
#include <torch/extension.h>
#include <stdexcept>
#include <vector>
__global__ void kernel() {}
void checks(int n) { TORCH_CHECK(n < 0, "too large"); }
void checks_a_value(int n) { TORCH_CHECK_VALUE(n < 0, "too large"); }
void throws(int) { throw std::length_error("too large"); }
void overruns(int n) { std::vector<int>(1).at(n); }
void overflows(int n) { at::Scalar(int64_t{n} << 40).toInt(); }
void misviews(int n) { at::empty({3}).view({n}); }
void checks_its_launch(int n) {
  kernel<<<1, 1, n << 20>>>();
  if (cudaGetLastError() != cudaSuccess) exit(1);
}
void checks_a_copy(int n) {
  cudaMemcpy2D(&n, 1, &n, 1, 2, 1, cudaMemcpyDeviceToDevice);
  TORCH_CHECK(cudaGetLastError() == cudaSuccess);
}
"""
MEANINGS = {
    **dict.fromkeys(("checks", "checks_a_value", "throws", "overflows"), Refused),
    **dict.fromkeys(("overruns", "misviews"), LauncherError),
    **dict.fromkeys(("checks_its_launch", "checks_a_copy"), InvalidLaunch),
}


def test_what_an_exception_from_a_launcher_means(tmp_path):
    (tmp_path / "k.cu").write_text(LAUNCHERS)
    backends = ["traced", *["cuda"] * torch.cuda.is_available()]
    for backend in backends:
        for name, function in load(
            BuildRequest(tmp_path / "k.cu", tuple(MEANINGS), backend)
        ).items():
            with pytest.raises(MEANINGS[name]):
                function(5)
