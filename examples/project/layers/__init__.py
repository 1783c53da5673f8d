import torch

from . import _C
from .activations import relu, softmax

__all__ = ["embed", "relu", "scale_rows", "softmax"]


def embed(table, ids):
    return _C.embed(table, ids=ids.int())


def scale_rows(x, factors):
    out = torch.empty_like(x)
    _C.scale_rows(out, x, factors)
    return out
