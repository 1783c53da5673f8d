"""The languages that kernels are written in. No other package asks which one a kernel is in.

Each is imported when it is needed: the compiler driver below must start without torch.
"""

from __future__ import annotations

import sys
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    import torch

    from index64.backends.target import Program, Sources, Target
    from index64.model.operators import Operator


def target_for(operator: Operator, device: torch.device | str) -> Target:
    """Returns what builds and calls the operator's kernel on this device.

    A kernel from any other back end brings its own, through `index64_target`.
    """
    import torch

    from index64.backends.cuda.targets import CudaOnGpu, CudaOnHost
    from index64.backends.python import PythonCallable, UnsupportedTriton
    from index64.backends.python.requirement import host_problem
    from index64.model.operators import Kernel

    device = torch.device(device)
    if isinstance(operator.kernel, Kernel):
        return (CudaOnHost if device.type == "cpu" else CudaOnGpu)(operator, device)
    own = getattr(type(operator.kernel), "index64_target", None)
    if own:
        return cast("Target", own(operator.kernel, device))
    if device.type == "cpu" and _launches_triton(operator):
        if host_problem():
            return UnsupportedTriton()
        from index64.backends.triton.target import TritonOnHost

        return TritonOnHost(operator.kernel)
    return PythonCallable(operator.kernel)


@cache
def _launches_triton(operator: Operator) -> bool:
    from index64.backends.python.called import Called
    from index64.backends.python.reach import triton_kernels

    if isinstance(operator.kernel, Called):
        return "triton" in sys.modules
    return any(triton_kernels(operator.kernel))


def program_for(sources: Sources) -> Program:
    from index64.backends.cuda.program import CudaProgram
    from index64.backends.python.program import PythonProgram
    from index64.backends.triton.importing import importing

    if sources.inline and [file.suffix for file in sources.files] == [".py"]:
        from index64.backends.cuda.source.inline import mirror_with
        from index64.emulator.build.store import cache_folder

        copy = mirror_with(sources.files[0], sources.inline, cache_folder())
        return CudaProgram(replace(sources, files=[copy]))
    if sources.module or any(file.suffix == ".py" for file in sources.files):
        return PythonProgram(sources, importing)
    return CudaProgram(sources)
