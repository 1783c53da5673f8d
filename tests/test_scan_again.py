"""A scan notices what a pull request adds, and leaves the project as it was."""

import signal

import psutil
import pytest
import torch
from user_project import is_alive, wait_until

from index64.backends.cuda.build.toolkit import toolkit
from index64.backends.cuda.extensions.declared import in_setup_py
from index64.backends.python.pretended_gpu import pretended_gpu
from index64.describe.project_file import read_entries

OPS = """
import torch, triton, triton.language as tl

@triton.jit
def clear_kernel(x, n):
    at = tl.program_id(0).to(tl.int64) * 256 + tl.arange(0, 256)
    tl.store(x + at, 0, at < n)

@triton.jit
def set_kernel(x, n, TWICE: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * 256 + tl.arange(0, 256)
    if TWICE:
        tl.store(x + at, 2, at < n)
    else:
        tl.store(x + at, 1, at < n)

def fill(x, how):
    grid = (triton.cdiv(len(x), 256),)
    if how == "clear" or len(x) == 7:
        clear_kernel[grid](x, len(x))
    else:
        set_kernel[grid](x, len(x), how == "twice")
"""
TEST = "import torch, ops\ndef test_it():\n"


def with_calls(project, *calls):
    project.write("ops.py", OPS)
    lines = (f"    ops.fill(torch.ones({n}, device='cuda'), {how!r})\n" for n, how in calls)
    project.write("test_ops.py", TEST + "".join(lines))
    return project


def record(project, *words):
    return project.run("index64", "scan", "--record-only", *words)


def calls_in(project):
    return [each.call for each in read_entries(project.folder / "index64.toml")]


def test_a_new_kernel_or_branch_in_a_function_that_has_an_entry_gets_its_own(project):
    hows = ["clear", "once", "twice"]
    for count in (1, 2, 3):
        done = record(with_calls(project, *((3000, each) for each in hows[:count])))
        assert done.status == 0, done.output
        assert calls_in(project) == [f"fill(out(float32[n]), {how!r})" for how in hows[:count]]


def test_a_kernel_that_no_size_of_the_entry_launches_is_a_gap(project):
    project.write(
        "index64.toml",
        """[[check]]\nfiles = ["ops.py"]\ncall = "fill(out(float32[n]), 'once')"\n""",
    )
    done = record(with_calls(project, (3000, "once"), (7, "once")))
    assert (done.status, "index64.toml checks 1" in done.output) == (2, True), done.output


def test_a_test_file_that_cannot_be_collected_is_a_gap_until_it_is_accepted(project):
    with_calls(project, (3000, "clear")).write("test_broken.py", "import not_installed")
    scan = "index64", "scan", "--device=host", "-k", "small or n_past_int32"
    done = project.run(*scan)
    assert (done.status, "could not collect test_broken.py" in done.output) == (2, True), (
        done.output
    )
    assert "1 gap" in project.run("index64", "accept").output
    assert project.run(*scan).status == 0


def test_a_linked_project_file_keeps_its_link_and_its_mode(project, tmp_path_factory):
    target = tmp_path_factory.mktemp("elsewhere") / "shared.toml"
    target.write_text("# Mine.\n")
    target.chmod(0o640)
    before = target.stat()
    (project.folder / "index64.toml").symlink_to(target)
    record(with_calls(project, (3000, "clear")))
    assert (target.stat().st_ino, target.stat().st_mode) == (before.st_ino, before.st_mode)
    assert list(target.parent.iterdir()) == [target]
    assert 'files = ["ops.py"]' in target.read_text()


def test_the_paths_in_a_linked_file_may_start_at_its_target(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "real/ops.py").touch()
    (tmp_path / "real/index64.toml").write_text('[[check]]\nfiles = ["ops.py"]\ncall = "f()"\n')
    (tmp_path / "index64.toml").symlink_to("real/index64.toml")
    assert read_entries(tmp_path / "index64.toml")[0].folder == str(tmp_path / "real")


def test_two_scans_at_once_write_each_entry_once(project):
    with_calls(project, (3000, "clear"))
    scans = [project.start("index64", "scan", "--record-only") for _ in range(2)]
    assert [project.finish(each).status for each in scans] == [0, 0]
    assert len(calls_in(project)) == 1


def test_warnings_are_no_errors_in_a_scan(project):
    with_calls(project, (3000, "clear")).write(
        "ops.py", f"import warnings\nwarnings.warn('old'){OPS}"
    )
    project.environment["PYTHONWARNINGS"] = "error"
    done = record(
        project, "--", "python", "-X", "dev", "-W", "error", "-m", "pytest", "-W", "error"
    )
    assert (done.status, len(calls_in(project))) == (0, 1), done.output


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=lambda each: each.name)
def test_the_command_ends_with_the_scan(project, number):
    project.write("wait.sh", "echo $$ > new; mv new pid; exec sleep 600")
    scan = project.start("index64", "scan", "--record-only", "--", "sh", "wait.sh")
    wait_until((project.folder / "pid").exists)
    command = psutil.Process(int((project.folder / "pid").read_text()))
    scan.send_signal(number)
    project.finish(scan)
    wait_until(lambda: not is_alive(command))


ROWS = """
import torch, triton, triton.language as tl

@triton.jit
def first_kernel(x, y, COLS: tl.constexpr):
    row = tl.program_id(0) * 32 + tl.arange(0, 32)
    found = tl.load(x + row[:, None] * COLS + tl.arange(0, COLS)[None, :])
    tl.store(y + row, tl.sum(found, 1))

def sums(x):
    assert x.shape[0] <= 2**20 and x.shape[0] % 32 == 0 and x.shape[1] <= WIDEST
    y = x.new_empty(x.shape[0])
    first_kernel[(x.shape[0] // 32,)](x, y, x.shape[1])
    return y

def test_it():
    for rows in (64, 96):
        sums(torch.ones(rows, 512, device="cuda"))
"""


def test_a_width_grows_as_far_as_the_kernel_takes_and_shows_a_fault_there(project):
    project.write("test_rows.py", ROWS + "\nWIDEST = 4096\n")
    done = project.run("index64", "scan")
    [entry] = read_entries(project.folder / "index64.toml")
    assert "cols=[512, 128, 4096]" in entry.where
    assert (done.status, "* 4096 does not fit in int32" in done.output) == (1, True), done.output


ROWS_IN_Y = """
import torch, triton, triton.language as tl

@triton.jit
def clear_kernel(x):
    tl.store(x + tl.program_id(1).to(tl.int64) * 2048 + tl.arange(0, 2048), 0)

def clear(x):
    clear_kernel[(1, x.shape[0] * x.shape[1])](x)

def test_it():
    for batch, length in ((4, 64), (3, 40)):
        clear(torch.ones(batch, length, 2048, device="cuda"))
"""


def test_a_size_still_grows_if_a_trial_already_meets_the_grids_limit(project):
    project.write("test_rows.py", ROWS_IN_Y)
    assert record(project).status == 0
    assert calls_in(project) == ["clear(out(float32[batch, length, cols]))"]


def recorded_entry(project, name, text):
    project.write(name, text)
    assert project.run("index64", "scan", "--record-only").status == 0
    [entry] = read_entries(project.folder / "index64.toml")
    return entry


PACKED = """
import torch, triton, triton.language as tl

@triton.jit
def pad_kernel(x, starts, y, count, total, longest):
    row = tl.program_id(0).to(tl.int64)
    start = tl.load(starts + row)
    length = (tl.load(starts + row + 1, row + 1 < count, total) - start).to(tl.int32)
    for first in range(0, length, 64):
        at = first.to(tl.int64) + tl.arange(0, 64)
        tl.store(y + row * longest + at, tl.load(x + start + at, at < length), at < length)

def pad(x, starts, longest):
    y = x.new_zeros(len(starts), longest)
    pad_kernel[(len(starts),)](x, starts, y, len(starts), len(x), longest)
    return y

def test_it():
    for starts, total, longest in (([0, 30, 50], 90, 40), ([0, 70, 100, 150], 170, 70)):
        pad(torch.ones(total, device="cuda"), torch.tensor(starts, device="cuda"), longest)
"""


def test_starts_that_lack_their_total_let_a_segment_grow(project):
    entry = recorded_entry(project, "test_packed.py", PACKED)
    assert "starts(int64[starts_rows], n), n)" in entry.call
    done = project.run("index64", "check", "--where=starts_rows=3", "-kn_past_int32")
    assert (done.status, "test_packed.py:8" in done.output) == (1, True), done.output


PADDED = """
import torch, triton, triton.language as tl

@triton.jit
def pack_kernel(x, starts, y, count, total, longest):
    row = tl.program_id(0).to(tl.int64)
    start = tl.load(starts + row)
    length = tl.load(starts + row + 1, row + 1 < count, total) - start
    for first in range(0, length, 64):
        at = first + tl.arange(0, 64)
        tl.store(y + start + at, tl.load(x + row * longest + at, at < length), at < length)

def pack(x, starts, total):
    y = x.new_zeros(total)
    pack_kernel[(len(starts),)](x, starts, y, len(starts), total, x.shape[1])
    return y

def test_it():
    pack(torch.ones(16, 300, device="cuda"), torch.arange(16, device="cuda") * 300, 4800)
"""


def test_a_total_grows_apart_from_the_number_of_its_equal_segments(project):
    entry = recorded_entry(project, "test_padded.py", PADDED)
    assert entry.call == "pack(float32[rows, total], starts(int64[rows], total), total)"


SHIFTED = """
import torch, triton, triton.language as tl

@triton.jit
def pick_kernel(logits, weights, y, length):
    token, row = tl.program_id(0), tl.program_id(1).to(tl.int64)
    values = tl.load(logits + row * (length + 1) * 64 + token * 64 + tl.arange(0, 64))
    tl.store(y + row * length + token, tl.sum(values) * tl.load(weights + row * length + token))

def pick(logits, weights):
    assert logits.shape[1] == weights.shape[1] + 1
    y = torch.empty_like(weights)
    pick_kernel[weights.shape[::-1]](logits, weights, y, weights.shape[1])
    return y

def test_it():
    for rows, length in ((2, 40), (5, 128)):
        pick(torch.ones(rows, length + 1, 64).cuda(), torch.ones(rows, length).cuda())
"""


def test_a_length_grows_where_the_first_tensor_has_one_place_more(project):
    entry = recorded_entry(project, "test_shifted.py", SHIFTED)
    assert entry.call == "pick(float32[batch, length + 1, cols], float32[batch, length])"


RARE = """
import torch, triton, triton.language as tl

@triton.jit
def usual_kernel(x):
    tl.store(x + tl.program_id(0).to(tl.int64), 0)

@triton.jit
def newest_kernel(x):
    tl.store(x + tl.program_id(0).to(tl.int64), 1)

@triton.jit
def scale_kernel(x):
    tl.store(x + tl.program_id(0).to(tl.int64), 2)

def is_newest():
    return torch.cuda.get_device_capability()[0] >= 10

class Loss(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.y = torch.empty_like(x)
        (newest_kernel if is_newest() else usual_kernel)[(len(x),)](ctx.y)
        return x.new_zeros(())

    @staticmethod
    def backward(ctx, gradient):
        if gradient != 1:
            scale_kernel[(len(ctx.y),)](ctx.y)
        return ctx.y

def test_it(monkeypatch):
    halves = torch.ones(2, 3, 3, device="cuda").half()
    assert torch.bmm(halves, halves, torch.float32).dtype == torch.bmm(halves, halves).float().dtype
    (3 * Loss.apply(torch.ones(50, device="cuda", requires_grad=True))).backward()
    monkeypatch.setitem(globals(), "is_newest", lambda: True)
    Loss.apply(torch.ones(70, device="cuda"))
"""


def test_an_entry_covers_the_kernels_of_a_newer_gpu_and_of_a_scaled_loss(project):
    project.write("test_rare.py", RARE)
    done = project.run("index64", "scan", "--record-only")
    assert "The tests call 3 kernels, and index64.toml checks 3." in done.output


def test_a_setup_script_may_import_from_the_users_python_path(tmp_path, monkeypatch):
    home, tools = tmp_path / "home", tmp_path / "tools"
    home.mkdir()
    tools.mkdir()
    (tools / "build_names.py").write_text("NAME = 'fast'")
    (home / "k.cu").write_text("")
    (home / "setup.py").write_text(
        "from build_names import NAME\n"
        "from setuptools import setup\n"
        "from torch.utils.cpp_extension import CUDAExtension\n"
        "setup(ext_modules=[CUDAExtension(NAME, ['k.cu'])])\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tools))
    assert [each.name for each in in_setup_py(home / "setup.py", home)] == ["fast"]


def test_a_cpu_build_of_torch_claims_the_cuda_that_extensions_are_built_with():
    expected = torch.version.cuda or toolkit().release
    with pretended_gpu():
        assert torch.version.cuda == expected


SUPPRESSION = """
#include <torch/extension.h>

__global__ void overlaps(const float* boxes, uint8_t* mask, int count) {
  for (int other = threadIdx.x; other < count; other += blockDim.x)
    mask[int64_t{blockIdx.x} * count + other] = boxes[blockIdx.x] < boxes[other];
}

int64_t suppress(torch::Tensor boxes) {
  const int count = boxes.size(0);
  auto mask = torch::empty({count, count}, boxes.options().dtype(torch::kUInt8));
  overlaps<<<count, 64>>>(boxes.data_ptr<float>(), mask.data_ptr<uint8_t>(), count);
  const auto on_host = mask.cpu();
  const uint8_t* bytes = on_host.data_ptr<uint8_t>();
  int64_t total = 0;
  for (int64_t at = 0; at < on_host.numel(); ++at) total += bytes[at];
  return total;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("suppress", &suppress); }
"""


def test_a_launcher_that_works_through_a_large_result_gets_its_entry(project):
    project.write("suppress.cu", SUPPRESSION)
    load = "ops = torch.utils.cpp_extension.load('suppress', ['suppress.cu'])"
    call = "ops.suppress(torch.rand(1500, device='cuda'))"
    project.write("run.py", f"import torch.utils.cpp_extension\n{load}\n{call}\n")
    done = project.run("index64", "scan", "--record-only", "--", "python", "run.py")
    assert done.status == 0, done.output
    [entry] = read_entries(project.folder / "index64.toml")
    assert entry.call == "suppress(float32[n])"
