"""Has tensors in the host's memory say that they are on the GPU.

Only one that the code has itself put on the CPU, or has made from such, says that it is there.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from index64.emulator.watched_torch import read_by_launcher

DEVICE, _TENSOR = torch.device("cuda", 0), torch.Tensor
# An attribute of each tensor that is on the CPU.
_ON_CPU = "_index64_is_on_cpu"
_ANSWERS: dict[Any, Any] = {
    **{getattr(_TENSOR, name).__get__: name == "is_cuda" for name in ("is_cuda", "is_cpu")},
    _TENSOR.device.__get__: DEVICE,
    _TENSOR.get_device: 0,
    _TENSOR.record_stream: None,
}
_READS_MEMORY = (_TENSOR.tolist, _TENSOR.numpy, _TENSOR.__array__, _TENSOR.__repr__)
# torch has CUDA kernels in Python too, as for bmm. Its modules named "library" register a caller's.
_REGISTERED_BY_TORCH = re.compile(
    rf"\nCUDA: registered at {re.escape(torch.__file__.removesuffix('__init__.py'))}(?!_?library)"
)
_SET_DATA: Any = vars(torch._C.TensorBase)["data"].__set__


def _is_on_cpu(tensor: torch.Tensor) -> bool:
    return bool(vars(tensor).get(_ON_CPU))


def _placed(tensor: torch.Tensor, on_cpu: bool, given: Sequence[torch.Tensor]) -> torch.Tensor:
    if _is_on_cpu(tensor) != on_cpu:
        # A move that had nothing to do gives its argument back, which must stay where it is.
        tensor = tensor.view_as(tensor) if any(tensor is each for each in given) else tensor
        vars(tensor)[_ON_CPU] = on_cpu
    return tensor


def _kind_of(device: object) -> str | None:
    if type(device) is int:
        return "cuda"
    return str(device).partition(":")[0] if isinstance(device, str | torch.device) else None


def on_host(device: Any) -> Any:
    return "cpu" if _kind_of(device) == "cuda" else device


class TensorsOnGpu(TorchFunctionMode):
    def __torch_function__(
        self,
        func: Any,
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        if func in _ANSWERS:
            return func(*args) if _is_on_cpu(args[0]) or args[0].is_meta else _ANSWERS[func]
        if func in (_TENSOR.cuda, _TENSOR.pin_memory):
            return args[0] if func is _TENSOR.pin_memory else _placed(args[0], False, args[:1])
        if func in _READS_MEMORY:
            read_by_launcher(args[0])
        if func == _SET_DATA:
            vars(args[0])[_ON_CPU] = _is_on_cpu(args[1])
        kwargs = {name: value for name, value in (kwargs or {}).items() if name != "pin_memory"}
        asked = "cpu" if func is _TENSOR.cpu else _kind_of(kwargs.get("device"))
        if asked and "device" in kwargs:
            kwargs["device"] = on_host(kwargs["device"])
        if func is _TENSOR.to and args[1:]:
            asked, args = asked or _kind_of(args[1]), (args[0], on_host(args[1]), *args[2:])
        result = func(*args, **kwargs)
        given = [each for each in args if isinstance(each, _TENSOR)]
        is_move = asked or func in (_TENSOR.to, _TENSOR.type_as)
        if not isinstance(result, _TENSOR) or (not is_move and any(result is e for e in given)):
            return result
        on_cpu = asked == "cpu" if asked else bool(given) and all(map(_is_on_cpu, given))
        return _placed(result, on_cpu, given)

    def replaces(self, operator: Any, args: Sequence[Any]) -> bool:
        """Tells whether the project has its own GPU kernel for this call, as FlagGems has."""
        name = operator.name().replace("::", "/")
        if not {f"{name}/CUDA", f"{name}.default/CUDA"} & torch.library._impls:
            return False
        if _REGISTERED_BY_TORCH.search(torch._C._dispatch_dump(operator.name())):
            return False
        given = [each for each in args if isinstance(each, _TENSOR)]
        return not (given and all(map(_is_on_cpu, given)))
