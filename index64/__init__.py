"""Checks that GPU kernels stay right when a tensor passes 2^31 or 2^32 elements.

It may be imported before pytest starts, and has no assertion to rewrite: PYTEST_DONT_REWRITE
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from index64.model.contents import noise
    from index64.model.errors import Refused, Unsupported
    from index64.model.operators import Box, Kernel, Operator, Params, Tensors
    from index64.model.rows import by_rows
    from index64.model.sizes import Size, axis_sizes, matrix_sizes, span_sizes
    from index64.model.tensors import InOut, Input, Output, Workspace, indices

__all__ = [
    "Box",
    "InOut",
    "Input",
    "Kernel",
    "Operator",
    "Output",
    "Params",
    "Refused",
    "Size",
    "Tensors",
    "Unsupported",
    "Workspace",
    "axis_sizes",
    "by_rows",
    "indices",
    "matrix_sizes",
    "noise",
    "span_sizes",
]

if not TYPE_CHECKING:
    # pytest loads our plugin in every project, so nothing here may import torch until it is used.
    def __getattr__(name: str) -> Any:
        if name in __all__:
            for module_name in ("errors", "sizes", "tensors", "contents", "operators", "rows"):
                module = import_module(f"index64.model.{module_name}")
                if hasattr(module, name):
                    return getattr(module, name)
        raise AttributeError(f"module 'index64' has no attribute {name!r}")
