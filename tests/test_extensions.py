"""A torch extension runs on the host, unmodified."""

from pathlib import Path

import pytest
import torch

from index64.backends.cuda.binding.function import load
from index64.backends.cuda.build.request import BuildRequest
from index64.backends.cuda.source.files import needs_whole_torch
from index64.emulator.watched_torch import allocation_limit
from index64.model.errors import CallError, InvalidLaunch, LauncherError, Refused, Unsupported

SOURCE = Path(__file__).resolve().parent / "sources" / "extension.cu"


@pytest.fixture(scope="module")
def extension():
    return load(BuildRequest(SOURCE, ("relu_and_sum", "make", "join_each", "count_like"), "traced"))


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16])
def test_tensors_go_in_and_come_out(extension, dtype):
    x = (torch.arange(3 * 70) % 7 - 4).reshape(70, 3).to(dtype).t()
    y, sums = extension["relu_and_sum"](x)
    assert torch.equal(y, x.relu())
    assert torch.equal(sums, x.relu().sum(1))


def test_torchs_own_types_cross_and_its_operators_work(extension):
    parts = [torch.ones(2), torch.zeros(1)]
    joined, full, grown, absent = extension["make"](parts, [2, 3], 2**60 + 1, torch.int64)
    assert joined.tolist() == [1, 1, 0]
    assert full.tolist() == [[2**60 + 1] * 3] * 2
    assert torch.equal(grown, torch.zeros(2, 3))
    assert absent is None
    assert extension["make"](parts, [1], 0.5, torch.float16, parts[0])[3].tolist() == [2, 2]


def test_lists_of_lists_of_tensors_cross(extension):
    joined = extension["join_each"]([[torch.ones(2), torch.zeros(1)], [torch.arange(2)]])
    assert [each.tolist() for each in joined] == [[1, 1, 0], [0, 1]]
    with pytest.raises(CallError, match="list of tensors"):
        extension["join_each"]([torch.ones(2)])


def test_the_stable_abi_works_too(extension):
    assert extension["count_like"](torch.zeros(3)).tolist() == [0, 1, 2]


def test_a_failed_check_is_a_refusal_without_a_backtrace(extension):
    with pytest.raises(Refused, match=r"^x must be a matrix$"):
        extension["relu_and_sum"](torch.ones(3))
    with pytest.raises(Refused, match="not implemented for 'Int'"):
        extension["relu_and_sum"](torch.ones(1, 1, dtype=torch.int32))


def test_an_error_in_torchs_own_operator_is_no_refusal(extension):
    with pytest.raises(LauncherError, match="same number of dimensions"):
        extension["make"]([torch.ones(2), torch.ones(2, 2)], [1], 0, torch.int8)


def test_an_invalid_launch_is_not_hidden_by_torchs_check(extension):
    with pytest.raises(InvalidLaunch, match=r"grid\.x"):
        extension["relu_and_sum"](torch.ones(0, 3))


def test_a_number_is_no_tensor(extension):
    with pytest.raises(CallError, match="takes a tensor"):
        extension["relu_and_sum"](3)


def test_tensors_past_the_limit_are_never_made(extension):
    with allocation_limit(2**20), pytest.raises(Unsupported, match="--up-to"):
        extension["relu_and_sum"](torch.ones(1, 1).expand(2**20, 2**20))


def test_bindings_alone_do_not_need_all_of_torch():
    assert not needs_whole_torch([SOURCE.read_text()], has_pybind=True)
    assert needs_whole_torch([SOURCE.read_text()], has_pybind=False)
    assert needs_whole_torch(["struct F : torch::autograd::Function<F> {};"], has_pybind=True)
