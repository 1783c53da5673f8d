"""Within its context, code that is written for a GPU finds one, and its tensors are on the host."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode

from index64.emulator.device import GPU
from index64.emulator.watched_torch import read_by_launcher

_DEVICE, _TENSOR = torch.device("cuda", 0), torch.Tensor


class _Idle:
    """A stream, an event or a guard, none of which has anything to do."""

    cuda_stream = idx = 0
    device = _DEVICE

    def __init__(self, *_: object, **__: object) -> None:
        self.synchronize = self.record = self.wait = _always(None)
        self.wait_stream = self.wait_event = _always(None)

    def __enter__(self) -> None:
        return None

    def __exit__(self, *_: object) -> None:
        return None


def _always(answer: object) -> Callable[..., Any]:
    return lambda *_, **__: answer


# What each function answers, or the class that takes its place.
_OF_ANY_DEVICE = {
    **dict.fromkeys(("synchronize", "empty_cache"), None),
    "is_available": True,
    "device_count": 1,
    "current_stream": _Idle,
}
_CUDA: dict[str, Any] = {
    **_OF_ANY_DEVICE,
    **dict.fromkeys(("device", "device_of", "stream", "default_stream", "Stream", "Event"), _Idle),
    **dict.fromkeys(("set_device", "init", "_lazy_init"), None),
    "current_device": 0,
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
    "device_index": _Idle,
}
# torch's compiler indexes these by identity as it is imported, so none may stand for two.
_PATCHES = [
    (module, name, type(name, (each,), {}) if isinstance(each, type) else _always(each))
    for module, table in ((torch.cuda, _CUDA), (torch.accelerator, _ACCELERATOR))
    for name, each in table.items()
]
_PATCHES.append((torch.cuda, "get_device_capability", lambda *_, **__: (GPU.major, GPU.minor)))
_ANSWERS: dict[Any, Any] = {
    **{getattr(_TENSOR, name).__get__: name == "is_cuda" for name in ("is_cuda", "is_cpu")},
    _TENSOR.device.__get__: _DEVICE,
    _TENSOR.get_device: 0,
    _TENSOR.record_stream: None,
}
_READS_MEMORY = (_TENSOR.tolist, _TENSOR.numpy, _TENSOR.__array__, _TENSOR.__repr__)


def _on_host(device: Any) -> Any:
    is_gpu = isinstance(device, str | torch.device) and str(device).startswith("cuda")
    return "cpu" if is_gpu else device


class _TensorsOnGpu(TorchFunctionMode):
    def __torch_function__(
        self,
        func: Any,
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        if func in _ANSWERS:
            return _ANSWERS[func]
        if func in (_TENSOR.cuda, _TENSOR.pin_memory):
            return args[0]
        if func in _READS_MEMORY:
            read_by_launcher(args[0])
        kwargs = {name: value for name, value in (kwargs or {}).items() if name != "pin_memory"}
        if (device := kwargs.get("device")) is not None:
            kwargs["device"] = "cpu" if isinstance(device, int) else _on_host(device)
        return func(*(map(_on_host, args) if func is _TENSOR.to else args), **kwargs)


def _uncompiled(function: Any = None, **_: object) -> Any:
    return _uncompiled if function is None else function


@contextmanager
def pretended_gpu() -> Iterator[TorchFunctionMode]:
    with ExitStack() as stack:
        for module, name, stand_in in _PATCHES:
            stack.enter_context(patch.object(module, name, stand_in, create=True))
        stack.enter_context(patch.object(torch, "compile", _uncompiled))
        yield stack.enter_context(_TensorsOnGpu())
