"""The languages that kernels are written in. No other package asks which one a kernel is in."""

from collections.abc import Sequence
from pathlib import Path

import torch

from index64.backends.cuda.program import CudaProgram
from index64.backends.cuda.targets import CudaOnGpu, CudaOnHost
from index64.backends.python import PythonCallable
from index64.backends.target import Program, Target
from index64.model.operators import Kernel, Operator


def target_for(operator: Operator, device: torch.device | str) -> Target:
    """A kernel from any other back end brings its own, through `index64_target`."""
    device = torch.device(device)
    if isinstance(operator.kernel, Kernel):
        return (CudaOnHost if device.type == "cpu" else CudaOnGpu)(operator, device)
    own = getattr(type(operator.kernel), "index64_target", None)
    return own(operator.kernel, device) if own else PythonCallable(operator.kernel)


def program_for(file: Path, include_dirs: Sequence[Path], defines: Sequence[str]) -> Program:
    return CudaProgram(file, include_dirs, defines)
