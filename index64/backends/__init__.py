"""The languages that kernels are written in. No other package asks which one a kernel is in.

Each is imported when it is needed: the compiler driver below must start without torch.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch

    from index64.backends.target import Program, Sources, Target
    from index64.model.operators import Operator


def target_for(operator: Operator, device: torch.device | str) -> Target:
    """A kernel from any other back end brings its own, through `index64_target`."""
    import torch

    from index64.backends.cuda.targets import CudaOnGpu, CudaOnHost
    from index64.backends.python import PythonCallable
    from index64.model.operators import Kernel

    device = torch.device(device)
    if isinstance(operator.kernel, Kernel):
        return (CudaOnHost if device.type == "cpu" else CudaOnGpu)(operator, device)
    own = getattr(type(operator.kernel), "index64_target", None)
    return own(operator.kernel, device) if own else PythonCallable(operator.kernel)


def program_for(sources: Sources) -> Program:
    from index64.backends.cuda.program import CudaProgram

    return CudaProgram(sources)
