"""Python callables, which run as they are on any device that torch has."""

from collections.abc import Callable
from typing import Any

import torch

from index64.backends.target import Target


class PythonCallable(Target):
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load(self, dtype: torch.dtype) -> Callable[..., Any]:
        return self._function
