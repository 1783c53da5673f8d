"""What code that is written for a GPU finds on the host."""

import copy

import pytest
import torch
from torch.utils.checkpoint import checkpoint

from index64.backends.python.pretended_gpu import pretended_gpu


@pytest.fixture(autouse=True)
def gpu():
    with pretended_gpu():
        yield


def on_gpu(*shape):
    return torch.ones(shape, device="cuda")


@pytest.mark.parametrize(
    ("make", "device"),
    [
        (lambda: torch.ones(2, device=0), "cuda"),
        (lambda: torch.ones(2).to(torch.cuda.current_device()), "cuda"),
        (lambda: torch.ones(2).type(torch.cuda.HalfTensor), "cuda"),
        (lambda: on_gpu(2).cpu().cuda(), "cuda"),
        (lambda: on_gpu(2).cpu().type_as(on_gpu(1)), "cuda"),
        (lambda: on_gpu(2).copy_(on_gpu(2).cpu()), "cuda"),
        (lambda: on_gpu(2) * torch.tensor(2.0, device="cpu"), "cuda"),
        (lambda: torch.nn.Linear(2, 2, device="cpu").to("cuda").weight, "cuda"),
        (lambda: copy.deepcopy(on_gpu(2)), "cuda"),
        (lambda: on_gpu(2).cpu(), "cpu"),
        (lambda: on_gpu(2).to("cpu").exp() + 1, "cpu"),
        (lambda: torch.nn.Linear(2, 2).cpu().weight, "cpu"),
        (lambda: torch.ones(2, device="meta"), "meta"),
    ],
)
def test_a_tensor_says_where_the_code_has_put_it(make, device):
    tensor = make()
    assert (tensor.device.type, tensor.is_cuda) == (device, device == "cuda")


def test_a_move_leaves_its_source_where_it_was():
    source = on_gpu(2)
    assert source.cpu().is_cpu
    assert source.is_cuda


def test_a_default_device_is_the_gpu():
    with torch.device("cuda"):
        assert torch.nn.Linear(2, 2)(torch.ones(2)).is_cuda


def test_autocast_changes_dtypes_while_it_lasts():
    with torch.autocast("cuda"):
        assert (on_gpu(2, 2) @ on_gpu(2, 2)).dtype == torch.float16
    assert (on_gpu(2, 2) @ on_gpu(2, 2)).dtype == torch.float32


def test_a_step_of_training_runs():
    weight = torch.nn.Parameter(on_gpu(2))
    checkpoint(torch.sin, weight, use_reentrant=False).sum().backward()
    torch.optim.AdamW([weight], lr=0.5, weight_decay=0).step()
    assert weight.tolist() == pytest.approx([0.5, 0.5])


def test_streams_have_nothing_to_wait_for():
    assert torch.cuda.current_stream() == torch.cuda.default_stream()
    assert torch.cuda.current_stream().record_event().query()
