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
