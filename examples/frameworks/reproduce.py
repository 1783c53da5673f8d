"""Shows a fault with only torch and a GPU: python reproduce.py NAME

docs/reference/frameworks.md has the names.

Each function asserts the right result. None has been run on a GPU.
"""

import sys
from collections.abc import Callable

import torch
from torch.nn import functional

FAULTS: dict[str, Callable[[], None]] = {}


def fault(function: Callable[[], None]) -> None:
    FAULTS[function.__name__] = function


def ending_in_one(*shape: int, dtype: torch.dtype = torch.float16) -> torch.Tensor:
    """Returns zeros, but for a last element of 1."""
    x = torch.zeros(shape, dtype=dtype)
    x.view(-1)[-1] = 1
    return x


def last(x: torch.Tensor) -> float:
    return x.view(-1)[-1].item()


@fault
def replication_pad1d_long() -> None:
    assert last(functional.pad(ending_in_one(1, 1, 2**31 - 2), (1, 2), "replicate")) == 1


@fault
def replication_pad1d_longer() -> None:
    x = torch.ones(1, 1, 2**32, dtype=torch.float16)
    assert last(functional.pad(x, (1, 2), "replicate")) == 1


@fault
def replication_pad1d_many() -> None:
    assert last(functional.pad(ending_in_one(2**32 + 1, 1, 1), (1, 2), "replicate")) == 1


@fault
def upsample_nearest3d_down() -> None:
    x = torch.zeros(2**17 + 1, 4, 16, 16, 16, dtype=torch.float16)
    x[-1] = 1
    assert last(functional.interpolate(x, (4, 4, 4))) == 1


@fault
def upsample_nearest3d_wide() -> None:
    x = torch.arange(2**23 + 4, dtype=torch.float32).view(1, 1, 1, 1, -1)
    assert torch.equal(functional.interpolate(x, (1, 1, 2 * x.numel())), x.repeat_interleave(2, -1))


@fault
def upsample_nearest1d_wide() -> None:
    x = torch.arange(2**23 + 4, dtype=torch.float32).view(1, 1, -1)
    assert torch.equal(functional.interpolate(x, 2 * x.numel()), x.repeat_interleave(2, -1))


@fault
def im2col() -> None:
    assert last(functional.unfold(ending_in_one(1, 2**22, 64, 64), 2, stride=2)) == 1


@fault
def col2im() -> None:
    assert last(functional.fold(ending_in_one(1, 2**22, 1024), (64, 64), 2, stride=2)) == 1


@fault
def fractional_max_pool2d() -> None:
    assert last(functional.fractional_max_pool2d(torch.ones(2**16, 1, 4, 4), 2, 2)) == 1


@fault
def fractional_max_pool3d() -> None:
    assert last(functional.fractional_max_pool3d(torch.ones(2**16, 1, 4, 4, 4), 2, 2)) == 1


@fault
def multi_margin_loss() -> None:
    x = ending_in_one(2**22 + 1, 512, dtype=torch.float32)
    targets = torch.full((len(x),), 511)
    assert last(functional.multi_margin_loss(x, targets, reduction="none")) == 0


@fault
def linspace() -> None:
    assert last(torch.linspace(1, 2, 2**32 + 1)) == 2


@fault
def triu() -> None:
    assert last(ending_in_one(2**20 + 1, 64, 64).triu()) == 1


@fault
def weight_norm() -> None:
    v = ending_in_one(2**22 + 1, 512, dtype=torch.float32)
    assert last(torch._weight_norm(v, torch.ones(len(v), 1), 0)) == 1


if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] not in FAULTS:
        sys.exit(f"{__doc__}\nThe names are {', '.join(FAULTS)}.")
    torch.set_default_device("cuda")
    FAULTS[sys.argv[1]]()
    print("The result is right.")
