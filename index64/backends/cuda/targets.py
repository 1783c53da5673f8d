"""A function in a CUDA file: built with nvcc for a GPU, or with clang for the host."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch

from index64.backends.cuda import narrowing
from index64.backends.cuda.binding.function import Function, load
from index64.backends.cuda.build import resources
from index64.backends.cuda.build.library import is_built, sources_of
from index64.backends.cuda.build.on_demand import rebuilding, wanted_kernels
from index64.backends.cuda.build.request import Backend, BuildRequest, all_texts
from index64.backends.cuda.build.toolkit import cub_version, toolkit
from index64.backends.cuda.program import CalledKernel
from index64.backends.cuda.source.files import cpp_type, own_folders, toolkit_folders, uses_torch
from index64.backends.target import Registers, Target
from index64.emulator.build import toolchain
from index64.emulator.pausing import pausing
from index64.emulator.tracer import HostTracer
from index64.model.activity import files_read
from index64.model.errors import Index64Error, Unsupported
from index64.model.mutants import Mutant
from index64.model.operators import Kernel, Operator
from index64.model.results import KernelResources
from index64.model.verdict import Verdict

_MODELLED = [
    "the CUDA runtime's functions, and those of torch's CUDA libraries",
    "in a probe, the totals that a block looks back for, as in CUB's scans",
    "in a probe, the results of a library's kernel that needs all of its input, as a sort does",
]


def _function_name(kernel: Kernel, dtype: torch.dtype) -> str:
    name = kernel.function
    return name.replace("{T}", cpp_type(dtype)) if "{T}" in name else name


def build_request(operator: Operator, backend: Backend) -> BuildRequest:
    kernel = operator.kernel
    assert isinstance(kernel, Kernel)
    dtypes = [*operator.dtypes, *(d for size in operator.sizes for d in size.dtypes or ())]
    return _request(kernel, [_function_name(kernel, dtype) for dtype in dtypes], backend)


def _request(kernel: Kernel, functions: Sequence[str], backend: Backend) -> BuildRequest:
    names = tuple(dict.fromkeys(functions))
    folders = tuple(map(Path, kernel.include_dirs))
    others = tuple(map(Path, kernel.other_sources))
    request = BuildRequest(Path(kernel.source), names, backend, folders, (*kernel.defines,), others)
    if isinstance(kernel, CalledKernel):
        request = replace(request, wrapper=kernel.wrapper)
        return replace(request, kernels=wanted_kernels(request))
    return request


@cache
def _load(request: BuildRequest) -> dict[str, Function] | Index64Error:
    """Returns the request's functions, or the error that its build ended in.

    A failure is kept too, or every case of the operator would build it again.
    """
    try:
        functions = load(request)
        for each in functions.values() if request.kernels is not None else ():
            each.around = partial(rebuilding, request)
        return functions
    except Index64Error as error:
        return error


def loaded(kernel: Kernel, backend: Backend) -> Function:
    if isinstance(functions := _load(_request(kernel, [kernel.function], backend)), Index64Error):
        raise functions
    return functions[kernel.function]


class _Cuda(Target):
    cpu_name = "host"
    backend: Backend

    def __init__(self, operator: Operator, device: torch.device) -> None:
        assert isinstance(operator.kernel, Kernel)
        self._operator, self._kernel, self._device = operator, operator.kernel, device

    def files(self) -> Iterable[Path]:
        try:
            return all_texts(build_request(self._operator, self.backend).units())
        except Index64Error:
            return ()  # its cases will tell of that

    def is_built(self, traced: bool) -> bool:
        return is_built(build_request(self._operator, "traced" if traced else self.backend))

    def load(self, dtype: torch.dtype, backend: Backend | None = None) -> Function:
        if self._device.type not in ("cpu", "cuda"):
            raise Unsupported(f"a CUDA file cannot run on {self._device}")
        request = build_request(self._operator, backend or self.backend)
        if isinstance(functions := _load(request), Index64Error):
            raise functions
        files_read.update(sources_of(request))
        return functions[_function_name(self._kernel, dtype)]


class CudaOnGpu(_Cuda):
    backend = "cuda"
    missing_tool = staticmethod(toolchain.cuda_problem)

    def queueing(self, kernel: Function) -> AbstractContextManager[None]:
        return kernel.without_waiting()


class CudaOnHost(_Cuda):
    backend, traceable, pauses = "host", True, True
    missing_tool = staticmethod(toolchain.host_problem)

    def __init__(self, operator: Operator, device: torch.device) -> None:
        super().__init__(operator, device)
        if self._kernel.gpu_only:
            self.excluded = Verdict("skipped", "gpu_only", "GPU only: it needs CUDA")

    def assumed(self) -> Mapping[str, Any]:
        given = list(map(Path, self._kernel.include_dirs))
        with suppress(Index64Error):  # its cases will tell of that
            kit = toolkit(toolkit_folders(given))
            cub = cub_version(own_folders(given)) or kit.cub
            return {"cuda": kit.release, "cub": cub, "modelled": _MODELLED}
        return {}

    def may_read_strides(self) -> bool:
        return uses_torch(all_texts(build_request(self._operator, "host").units()).values())

    def tracer(self, dtype: torch.dtype) -> HostTracer:
        return HostTracer(self.load(dtype, "traced"))

    def pausing(self, pauses: int, goes_on: Callable[[], bool]) -> AbstractContextManager[None]:
        return pausing(pauses, goes_on)

    def resources(self) -> Callable[[], Sequence[KernelResources]] | None:
        request = build_request(self._operator, "cuda")
        measure = partial(resources.kernel_resources, self._operator.name, request)
        return measure if resources.can_measure(request) else None

    def registers(self, files: Collection[Path], known: Collection[str]) -> Mapping[str, Registers]:
        request, found = build_request(self._operator, "cuda"), dict[str, Registers]()
        for unit in (each for each in request.units() if not each.keys().isdisjoint(files)):
            if (file := next(iter(unit))).suffix == ".cu":
                folders = tuple(own_folders(request.include_dirs))
                found |= resources.registers_in(file, folders, request.defines)
        return found

    def mutants(self) -> Iterable[Mutant]:
        return () if self.excluded else narrowing.mutants_of(self._kernel)

    def mutated(self, mutant: Mutant) -> Any:
        return narrowing.mutated(self._kernel, mutant)
