"""Within its context, code that is written for a GPU finds one, and its tensors are on the host."""

import os
import shlex
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any
from unittest.mock import patch

import torch
from torch.utils import checkpoint
from torch.utils._device import DeviceContext

from index64.backends.cuda.build.toolkit import toolkit
from index64.backends.python.pretended_tensors import DEVICE, TensorsOnGpu, on_host
from index64.emulator.build.store import cache_folder
from index64.emulator.device import GPU
from index64.model.errors import Index64Error, ToolchainError
from index64.reports.files import write_atomically

# So long that a benchmark which fills a given time makes do with one run.
_MILLISECONDS_OF_ANY_WORK = 1000.0
_RELEASE_WITH_NO_HEADERS = "12.8"
_TYPED_TENSORS = ("Float", "Double", "Half", "BFloat16", "Long", "Int", "Short", "Byte", "Bool")


class _Idle:
    """A stream, an event or a guard, none of which has anything to do."""

    cuda_stream = idx = 0
    device = DEVICE

    def __init__(self, *_: object, **__: object) -> None:
        self.synchronize = self.record = self.wait = _always(None)
        self.wait_stream = self.wait_event = _always(None)
        self.query, self.is_capturing = _always(True), _always(False)
        self.record_event = _always(self)
        self.elapsed_time = _always(_MILLISECONDS_OF_ANY_WORK)

    def __enter__(self) -> None:
        return None

    def __exit__(self, *_: object) -> None:
        return None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Idle)

    def __hash__(self) -> int:
        return 0


class _OnHost(type(torch.Generator)):  # type: ignore[misc]
    def __call__(cls, device: object = None) -> torch.Generator:
        return torch._C.Generator()

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, torch._C.Generator)


class _Generator(torch.Generator, metaclass=_OnHost):
    pass


class _PhiloxGenerator:
    """A GPU's generator as launchers use it: they take its seed and offset, and advance it."""

    device = DEVICE

    def __init__(self) -> None:
        self.set_state = self.set_offset = self.manual_seed = _always(self)
        self.initial_seed = self.get_offset = _always(0)

    def get_state(self) -> torch.Tensor:
        return torch.zeros(16, dtype=torch.uint8, device="cpu")


def _always(answer: object) -> Callable[..., Any]:
    return lambda *_, **__: answer


def _release_of_headers() -> str:
    """Returns the CUDA release that extensions are built with, which they may hold torch's to."""
    try:
        return toolkit().release
    except ToolchainError:
        return _RELEASE_WITH_NO_HEADERS


def _uncompiled(function: Any = None, **_: object) -> Any:
    return _uncompiled if function is None else function


def _for_the_cpu_too(setter: Callable[..., None]) -> Callable[..., None]:
    """Makes a setting of CUDA's autocast apply to the CPU's too, which is the one that acts on our
    tensors.
    """

    def set_both(*given: Any) -> None:
        setter(*given)
        if given[0] == "cuda":
            setter("cpu", *given[1:])

    return set_both


def _set_default_device(context: DeviceContext, device: Any) -> None:
    _SET_DEFAULT_DEVICE(context, on_host(device))


_SET_DEFAULT_DEVICE: Any = DeviceContext.__init__
# What each function answers, or the class that takes its place.
_OF_ANY_DEVICE = {
    **dict.fromkeys(("synchronize", "empty_cache", "set_stream", "reset_peak_memory_stats"), None),
    **dict.fromkeys(("memory_allocated", "max_memory_allocated"), 0),
    **dict.fromkeys(("memory_reserved", "max_memory_reserved"), 0),
    "is_available": True,
    "device_count": 1,
    "current_stream": _Idle,
}
_CUDA: dict[str, Any] = {
    **_OF_ANY_DEVICE,
    **dict.fromkeys(("device", "device_of", "stream", "default_stream", "Stream", "Event"), _Idle),
    **dict.fromkeys(("set_device", "init", "_lazy_init", "set_rng_state"), None),
    **dict.fromkeys(("current_device", "initial_seed"), 0),
    "is_bf16_supported": True,
    "is_current_stream_capturing": False,
    "get_device_properties": GPU,
    "get_device_name": GPU.name,
    "mem_get_info": (GPU.total_memory,) * 2,
}
_ACCELERATOR: dict[str, Any] = {
    **_OF_ANY_DEVICE,
    "current_accelerator": torch.device("cuda"),
    "current_device_index": 0,
    "set_device_index": None,
    "device_index": _Idle,
}
_ANSWERS: list[tuple[Any, dict[str, Any]]] = [
    (torch.cuda, _CUDA),
    (torch.accelerator, _ACCELERATOR),
    (torch.cuda.nvtx, dict.fromkeys(("range_push", "range_pop", "mark"), 0)),
    (torch.backends.cuda, {"is_built": True}),
    (torch._C, {"_cuda_getCurrentRawStream": 0, "_get_accelerator": torch.device("cuda")}),
]
_PATCHES: list[tuple[Any, str, Any]] = [
    # torch's compiler indexes these by identity as it is imported, so none may stand for two.
    *(
        (module, name, type(name, (each,), {}) if isinstance(each, type) else _always(each))
        for module, table in _ANSWERS
        for name, each in table.items()
    ),
    *((torch.cuda, f"{each}Tensor", getattr(torch, f"{each}Tensor")) for each in _TYPED_TENSORS),
    (torch.cuda, "get_device_capability", lambda *_, **__: (GPU.major, GPU.minor)),
    (torch.cuda, "get_rng_state", lambda *_, **__: _PhiloxGenerator().get_state()),
    (torch.cuda, "default_generators", (_PhiloxGenerator(),)),
    (torch.version, "cuda", torch.version.cuda or _release_of_headers()),
    (torch, "compile", _uncompiled),
    (torch, "Generator", _Generator),
    (torch, "set_autocast_enabled", _for_the_cpu_too(torch.set_autocast_enabled)),
    (torch, "set_autocast_dtype", _for_the_cpu_too(torch.set_autocast_dtype)),
    (DeviceContext, "__init__", _set_default_device),
    # It would compare a device that it saw inside an operator, where nothing is pretended.
    (checkpoint, "_allowed_determinism_checks_to_fns", {"default": _always(0), "none": _always(0)}),
]


@contextmanager
def with_nvidia_smi() -> Iterator[None]:
    """Puts a stand-in for nvidia-smi on the PATH.

    Some packages tell their GPU's maker by which of the makers' programs will run.
    """
    program, before = cache_folder() / "programs" / "nvidia-smi", os.environ.get("PATH", "")
    with suppress(OSError, Index64Error):
        if not os.access(program, os.X_OK):
            program.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(program, f"#!/bin/sh\necho {shlex.quote(GPU.name)}\n")
            program.chmod(0o755)
    os.environ["PATH"] = f"{before}{os.pathsep}{program.parent}"
    try:
        yield
    finally:
        os.environ["PATH"] = before


@contextmanager
def pretended_gpu() -> Iterator[TensorsOnGpu]:
    with ExitStack() as stack:
        stack.callback(torch.set_autocast_dtype, "cpu", torch.get_autocast_dtype("cpu"))
        for holder, name, stand_in in _PATCHES:
            stack.enter_context(patch.object(holder, name, stand_in, create=True))
        yield stack.enter_context(TensorsOnGpu())
