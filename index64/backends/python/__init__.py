"""Python callables, which run as they are on any device that torch has."""

import sys
from collections.abc import Callable
from typing import Any

import torch

from index64.backends.python.requirement import host_problem
from index64.backends.target import Target
from index64.model.errors import ToolchainError


class PythonCallable(Target):
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load(self, dtype: torch.dtype) -> Callable[..., Any]:
        if "triton" in sys.modules:
            from index64.backends.python.triton_clock import leave_out_of_timeouts

            leave_out_of_timeouts()
        return self._function


class UnsupportedTriton(Target):
    """Triton kernels on a host that cannot run the installed Triton. A GPU still can."""

    cpu_name = "host"
    missing_tool = staticmethod(host_problem)

    def load(self, dtype: torch.dtype) -> Callable[..., Any]:
        raise ToolchainError(host_problem())
