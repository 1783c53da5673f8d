"""index64 scan, from a project's tests to its project file. test_packaging.py scans the sample."""

import re
import shutil
from pathlib import Path

import pytest

from index64.describe.project_file import read_entries

HERE = Path(__file__).parent
TESTS = """
import os
import time

import torch
from kernels import *

def test_a_crash_costs_no_other_test_its_calls():
    if CRASHES:
        os._exit(9)

def test_nor_does_one_that_fills_the_memory():
    if CRASHES:
        held = b"x" * 2**31
        time.sleep(9)

def test_segments():
    for starts in ([0, 3, 3, 50, 70], [0, 20, 90]):
        segment_sum(on_gpu(starts[-1]), torch.tensor(starts, device="cuda"))

def test_pick():
    ids = torch.tensor([5, 0, 36, 5, 11], device="cuda")
    pick(on_gpu(40, 64), ids, on_gpu(5, 64))
    assert False, "a verdict does not matter"

def test_last():
    last(on_gpu(3, 20), torch.tensor([4, 20, 7], device="cuda"))

def test_bare():
    for count in (700, 3000):
        double_kernel[(triton.cdiv(count, 256),)](on_gpu(count), count, BLOCK=256)
"""
KERNEL = """
__global__ void twice_kernel(float* x) { x[blockIdx.x] *= 2; }
void twice(torch::Tensor x) { twice_kernel<<<x.numel(), 1>>>(x.data_ptr<float>()); }
"""


def with_tests(project, crashes=False):
    shutil.copy(HERE / "scanned" / "kernels.py", project.folder / "ops.py")
    project.write("test_ops.py", TESTS.replace("CRASHES", str(crashes)).replace("kernels", "ops"))
    return project


def calls(project):
    return {each.name: each for each in read_entries(project.folder / "index64.toml")}


def test_it_tells_offsets_lengths_indices_ties_and_outputs(project):
    done = with_tests(project, crashes=True).run(
        "index64", "scan", "--record-only", "--memory=1.5GiB"
    )
    assert done.status == 0, done.output
    assert "more --memory: test_ops.py::test_nor_does_one_that_fills" in done.output
    found = calls(project)
    assert {name: each.call for name, each in found.items()} == {
        "double_kernel": "double_kernel(inout(float32[count]), count, BLOCK=256)",
        "last": "last(float32[rows, total], lengths(int64[rows], total))",
        "pick": "pick(float32[rows, cols], index(int64[ids_rows], rows), "
        "out(float32[ids_rows, cols]))",
        "segment_sum": "segment_sum(float32[n], offsets(int64[starts_rows + 1], n))",
    }
    assert found["double_kernel"].grid == "cdiv(count, 256)"


def test_what_the_tests_vary_grows_or_is_named(project):
    shutil.copy(HERE / "scanned" / "tied.py", project.folder / "test_tied.py")
    done = project.run("index64", "scan", "--record-only")
    assert done.status == 0, done.output
    assert {name: each.call for name, each in calls(project).items()} == {
        "by_chunks": "by_chunks(float32[n], float32[cdiv(n, 128)], 128)",
        "by_one_chunk_size": "by_one_chunk_size(float32[n], float32[cdiv(n, 128)])",
        "crop": "crop(float32[rows, cols], index(float32[boxes_rows, 3], rows, column=0))",
        "few_planes": "few_planes(out(float32[batch, 2, cols]))",
        "heads_kernel": "heads_kernel(out(float32[batch, 3, cols]), "
        "out(float32[batch, 5, cols]), 3, 5)",
        "negate": "negate(float32[n])",
        "one_length": "one_length(out(float32[batch, 50, cols]))",
        "project": "project(float32[rows, cols], float32[weight_rows, cols])",
        "rotate": "rotate(inout(float32[batch, length, cols]), complex64[length, cdiv(cols, 2)])",
        "shift": "shift(float32[batch, 2, length, cols], float32[batch * length])",
        "shifted": "shifted(out(float32[batch, length + 1, cols]), out(float32[batch, length]))",
    }
    for name in ("few_planes", "one_length"):
        assert f"{name}: the scan found no way to grow x.shape[1]." in done.output


def test_a_second_scan_keeps_what_was_edited(project):
    mine = (
        '\ufeff# Mine.\r\n[[check]]\r\nname = "rows"\r\nfiles = ["ops.py"]\r\n'
        'call = "last(float32[n, 8], lengths(int64[n], 8))"  # narrow\r\n\r\n'
        '# call = "segment_sum(...)"\r\n# call = "double_kernel(...)"'
    ).encode()
    path = with_tests(project).folder / "index64.toml"
    path.write_bytes(mine)
    done = project.run("pytest", "--index64-record", "-n2")
    assert path.read_bytes().startswith(mine)
    assert path.read_bytes().count(b"\n") == path.read_bytes().count(b"\r\n")
    assert list(calls(project)) == ["rows", "pick"], done.output
    assert "segment_sum_kernel (ops.py:8): its entry is a comment" in done.output


def test_each_way_to_declare_an_extension_in_a_script(project):
    library = 'TORCH_LIBRARY(mine, m) { m.def("twice(Tensor(a!) x) -> ()"); }\n'
    library += 'TORCH_LIBRARY_IMPL(mine, CUDA, m) { m.impl("twice", &twice); }\n'
    project.write("twice.cu", f"#include <torch/extension.h>{KERNEL}{library}")
    project.write(
        "script.py",
        f"""import torch
from torch.utils.cpp_extension import load, load_inline

load("mine", ["twice.cu"], is_python_module=False)
code = '''{KERNEL.replace("twice", "again")}'''
inline = load_inline("inline", "void again(torch::Tensor x);", code, functions=["again"])
x = torch.ones(30, device="cuda")
torch.ops.mine.twice(x)
inline.again(x)
print("the sum is", x.sum().item())
""",
    )
    done = project.run("index64", "scan", "--record-only", "--", "python", "script.py")
    assert done.status == 0, done.output
    assert "the sum is 120.0" in (done.folder / "recording.log").read_text()
    assert {(tuple(each.files), each.call) for each in calls(project).values()} == {
        (("twice.cu",), "twice(inout(float32[n]))"),
        (("script.py",), "::again(inout(float32[n]))"),
    }


@pytest.mark.parametrize(
    ("command", "told"),
    [(["no-such-program"], "there is no program"), (["true"], "launched no kernel")],
)
def test_a_command_that_calls_nothing_is_no_pass(project, command, told):
    done = project.run("index64", "scan", "--", *command)
    assert done.status == 2
    assert told in done.output
    assert not (project.folder / "index64.toml").exists()


MODULE = """#include <torch/extension.h>
__global__ void add_k(float* y, float step) { y[blockIdx.x] += step; }
__global__ void fill_k(float* y) { y[blockIdx.x] = 1; }
void fill(torch::Tensor y) { fill_k<<<y.numel(), 1>>>(y.data_ptr<float>()); }
struct Adder {
  float step;
  torch::Tensor add(torch::Tensor y) {
    TORCH_CHECK(y.is_cuda() && !y.is_cpu());
    add_k<<<y.numel(), 1>>>(y.data_ptr<float>(), step);
    return y * 2;
  }
};
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("fill", &fill);
  m.attr("TILE") = 4 * 4;
  m.def("tiles", [](int n) { return n / 16; });
  py::class_<Adder>(m, "Adder").def(py::init<float>()).def("fill", &Adder::add);
}
"""


def test_a_modules_constants_lambdas_and_classes_work(project):
    project.write("ext.cu", MODULE)
    project.write("more.cpp", "int more() { return 0; }")
    project.write(
        "script.py",
        """import torch
from torch.utils.cpp_extension import load

ext = load("ext", ["ext.cu", "more.cpp"])
y = torch.empty(ext.TILE, device="cuda")
ext.fill(y)
print("it gives", ext.tiles(48), ext.Adder(2.0).fill(y).sum().item())
""",
    )
    done = project.run("index64", "scan", "--record-only", "--", "python", "script.py")
    assert "it gives 3 96.0" in (done.folder / "recording.log").read_text()
    assert [each.call for each in calls(project).values()] == ["fill(out(float32[n]))"]
    assert done.status == 2
    assert re.search(r"called, but.*\n.*add_k", done.output), done.output


# torch/extension.h would be compiled whole for these, which takes several times as long.
LIBRARY = """#include <torch/custom_class.h>
#include <torch/library.h>
#include <torch/types.h>
__global__ void twice_k(const float* x, float* y) { y[blockIdx.x] = 2 * x[blockIdx.x]; }
__global__ void back_k(const float* x, float* y) { y[blockIdx.x] = 2 * x[blockIdx.x]; }
__global__ void fill_k(float* y, float value) { y[blockIdx.x] = value; }
torch::Tensor twice(torch::Tensor x) {
  auto y = torch::empty_like(x);
  twice_k<<<x.numel(), 1>>>(x.data_ptr<float>(), y.data_ptr<float>());
  return y;
}
torch::Tensor back(torch::Tensor x) {
  auto y = torch::empty_like(x);
  back_k<<<x.numel(), 1>>>(x.data_ptr<float>(), y.data_ptr<float>());
  return y;
}
struct Filler : torch::CustomClassHolder {
  void fill(torch::Tensor y) { fill_k<<<y.numel(), 1>>>(y.data_ptr<float>(), y.is_cuda()); }
};
TORCH_LIBRARY(mine, m) {
  m.def("twice(Tensor x) -> Tensor");
  m.def("back(Tensor x) -> Tensor");
  m.def("tiles", [](int64_t n) { return n / 16; });
  m.class_<Filler>("Filler").def(torch::init<>()).def("fill", &Filler::fill);
}
TORCH_LIBRARY_IMPL(mine, CUDA, m) {
  m.impl("twice", &twice);
  m.impl("back", &back);
}
"""
GRADIENT = """#include <torch/csrc/autograd/custom_function.h>
#include <torch/library.h>
#include <torch/types.h>
torch::Tensor call(const char* name, torch::Tensor x) {
  at::AutoDispatchBelowADInplaceOrView below;
  const auto found = c10::Dispatcher::singleton().findSchemaOrThrow(name, "");
  return found.typed<torch::Tensor(torch::Tensor)>().call(x);
}
struct Twice : torch::autograd::Function<Twice> {
  using Context = torch::autograd::AutogradContext;
  static torch::Tensor forward(Context*, torch::Tensor x) { return call("mine::twice", x); }
  static std::vector<torch::Tensor> backward(Context*, std::vector<torch::Tensor> given) {
    return {call("mine::back", given[0].contiguous())};
  }
};
torch::Tensor with_gradient(torch::Tensor x) { return Twice::apply(x); }
TORCH_LIBRARY_IMPL(mine, Autograd, m) { m.impl("twice", &with_gradient); }
"""
BY_PATH = """import os, torch
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, FileFinder

finder = FileFinder(os.path.dirname(__file__), (ExtensionFileLoader, EXTENSION_SUFFIXES))
torch.ops.load_library(finder.find_spec("_C").origin)
"""


def test_a_library_that_is_loaded_by_path_has_its_lambdas_classes_and_gradients(project):
    (project.folder / "mine").mkdir()
    project.write("mine/__init__.py", BY_PATH)
    project.write("ext.cu", LIBRARY)
    project.write("gradient.cpp", GRADIENT)
    project.write(
        "setup.py",
        """from setuptools import setup
from torch.utils.cpp_extension import CUDAExtension
setup(ext_modules=[CUDAExtension("mine._C", ["ext.cu", "gradient.cpp"])])
""",
    )
    project.write(
        "script.py",
        """import mine, torch
x, y = torch.ones(6, device="cuda", requires_grad=True), torch.zeros(5, device="cuda")
torch.ops.mine.twice(x).sum().backward()
torch.classes.mine.Filler().fill(y)
print("it gives", torch.ops.mine.tiles(48), x.grad.sum().item(), y.sum().item())
""",
    )
    done = project.run("index64", "scan", "--record-only", "--", "python", "script.py")
    assert "it gives 3 12.0 5.0" in (done.folder / "recording.log").read_text()
    assert set(calls(project)) == {"twice", "back"}
    assert re.search(r"called, but.*\n.*fill_k", done.output), done.output


def test_each_kernel_that_was_never_called_has_a_reason_and_a_next_step(project):
    with_tests(project)
    project.write("test_ops.py", TESTS[: TESTS.index("def test_a")].replace("kernels", "ops"))
    with (project.folder / "test_ops.py").open("a") as tests:
        tests.write(
            "import pytest\n\n"
            "def test_bare():\n"
            "    double_kernel[(3,)](torch.compile(lambda x: x)(on_gpu(700)), 700, BLOCK=256)\n\n"
            "@pytest.mark.skip('needs two GPUs')\ndef test_it():\n    last()\n"
        )
    project.write("test_more.py", "import absent\nfrom ops import pick\n")
    output = project.run("index64", "scan", "--record-only").output
    assert re.search(r"last_kernel.*test_it was skipped \(needs two GPUs\)", output), output
    assert re.search(r"pick_kernel.*test_more.py could not be imported.*Install absent", output)
    assert re.search(r"segment_sum_kernel.*no test calls it.*check ops.py --call 'segment_", output)
    assert "is under torch.compile" in output
