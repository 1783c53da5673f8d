"""Right kernels, in the shapes that public projects have, which must not fail."""

import pytest

pytest.importorskip("triton")

KERNELS = """
import torch
import triton
import triton.language as tl


@triton.jit
def update_kernel(state, ids):
    row = state + tl.load(ids + tl.program_id(0)) * 64 + tl.arange(0, 64)
    tl.store(row, tl.load(row) + 1)


def update(state, ids):
    update_kernel[(len(ids),)](state, ids)


@triton.jit
def store_kernel(state, x, ids, n):
    row, at = tl.program_id(1).to(tl.int64), tl.program_id(0).to(tl.int64) * 64 + tl.arange(0, 64)
    slot = tl.load(ids + row).to(tl.int64)
    tl.store(state + slot * n + at, tl.load(x + row * n + at, at < n), (at < n) & (slot >= 0))


def store(state, x, ids):
    store_kernel[(triton.cdiv(x.shape[1], 64), len(ids))](state, x, ids, x.shape[1])


@triton.jit
def first_kernel(x, y):
    tl.store(y, tl.load(x))


def pairs(x):
    y = torch.empty(len(x), len(x), device=x.device)
    first_kernel[(1,)](x, y)
"""


def outcomes(project, *words):
    project.write("ops.py", KERNELS)
    done = project.run("index64", "check", "ops.py", "--device=host", *words)
    return [(each["outcome"], each["cause"]) for each in done.cases.values()]


def test_a_scatter_may_leave_rows_alone_that_a_small_size_wrote(project):
    call = "--call=update(inout(float32[rows, 64]), index(int64[128], rows, unique=True))"
    assert set(outcomes(project, call, "-k", "not aimed")) == {("passed", None)}


def test_an_allocation_of_2_63_bytes_is_only_too_large(project):
    found = outcomes(project, "--call=pairs(float32[n])", f"--where=n={2**31}", "-k", "pinned")
    assert found == [("skipped", "up_to")]


def test_a_scatter_whose_indices_repeat_is_not_held_to_the_blocks_that_ran(project):
    call = "--call=store(inout(float32[40, n]), float32[64, n], uniform(int32[64], -1, 39))"
    assert set(outcomes(project, call, "-k", "small or n_past_float32")) == {("passed", None)}


SOURCE = """
#include <cstdint>
#include <vector>
__device__ __noinline__ float pixel(const float* plane, int at) { return plane[at]; }
__global__ void crop_kernel(const float* x, const float* boxes, float* y, int64_t width) {
  y[blockIdx.x] = pixel(x + int64_t(boxes[blockIdx.x * 2]) * width, 0);
}
void crop(const float* x, const float* boxes, float* y, int64_t width) {
  crop_kernel<<<8, 1>>>(x, boxes, y, width);
}
__global__ void mark_kernel(unsigned char* marks) { marks[blockIdx.x * int64_t{64}] = 1; }
void keep(unsigned char* marks, int64_t count) {
  mark_kernel<<<count / 64, 1>>>(marks);
  volatile int64_t kept = 0;
  for (int64_t i = 0; i < count; ++i) kept = kept + marks[i];
}
void add_up(const unsigned char* x, unsigned char* marks, int64_t count) {
  volatile int64_t sum = 0;
  for (int64_t i = 0; i < count; i += 4096) sum = sum + x[i];
  mark_kernel<<<1, 1>>>(marks);
}
"""


def cuda_cases(project, call, *words):
    project.write("ops.cu", SOURCE)
    done = project.run("index64", "check", "ops.cu", "--device=host", f"--call={call}", *words)
    return list(done.cases.values())


def test_an_input_that_data_leads_into_through_a_helper_need_not_be_read_to_its_end(project):
    call = "crop(float32[n, 64], index(float32[8, 2], 4, column=0), out(float32[8]), 64)"
    [case] = cuda_cases(project, call, "-k", "n_total_past_int32")
    assert case["outcome"] == "passed"


def test_a_launcher_that_works_through_unknown_data_is_left_at_once(project):
    # This size is too large for a whole launch, which would settle a smaller one.
    words = f"--where=n={2**36}", "-k", "pinned"
    [case] = cuda_cases(project, "keep(inout(uint8[n]), n)", *words)
    assert "the launcher reads marks, which a sampled launch left incomplete" in case["reason"]


def test_a_launcher_that_walks_through_a_huge_input_does_not_take_all_memory(project):
    words = f"--where=n={2**36}", "-k", "pinned"
    [case] = cuda_cases(project, "add_up(uint8[n], inout(uint8[1]), n)", *words)
    assert case["outcome"] == "skipped"
    assert "the launcher itself works on a large tensor" in case["reason"]
