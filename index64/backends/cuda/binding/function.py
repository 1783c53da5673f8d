"""Calls the functions of a built library, and turns what goes wrong into exceptions."""

import ctypes
import enum
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import torch

from index64.backends.cuda.binding.interrupts import interrupts_kept
from index64.backends.cuda.binding.values import (
    CArgument,
    Mismatch,
    Parameter,
    describe,
    dimensions,
)
from index64.backends.cuda.build.library import build
from index64.backends.cuda.build.request import BuildRequest
from index64.backends.cuda.host.extension_memory import ExtensionMemory
from index64.backends.cuda.source import wrapper
from index64.backends.target import RecordsLaunches
from index64.emulator import device
from index64.emulator.interception import tensors_in
from index64.emulator.library import load_runtime
from index64.model.errors import (
    BuildError,
    CallError,
    DeviceFault,
    InvalidLaunch,
    LauncherError,
    Refused,
    Unsupported,
)

_Emit = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p)
_LAUNCHER, _KERNEL = 1, 2
_RAISED_AT = re.compile(r"^Exception raised from .* at (.+):\d+ \(most recent", re.MULTILINE)


class _Event(enum.IntEnum):
    """Mirrors `Event` in binding/index64_values.h."""

    PARAMETER = 0
    RESULT_TYPE = enum.auto()
    SIGNED = enum.auto()
    UNSIGNED = enum.auto()
    REAL = enum.auto()
    BOOL = enum.auto()
    NONE = enum.auto()
    TENSOR = enum.auto()
    OPEN_LIST = enum.auto()
    CLOSE_LIST = enum.auto()
    REFUSAL = enum.auto()
    NO_MEMORY = enum.auto()
    LAUNCH = enum.auto()
    LAUNCH_ERROR = enum.auto()
    FAULT = enum.auto()
    EXCEPTION = enum.auto()
    TORCH_ERROR = enum.auto()
    CLEARED_ERROR = enum.auto()
    CLEARED_NO_MEMORY = enum.auto()


_NUMBERS: dict[int, Any] = {
    _Event.SIGNED: ctypes.c_int64,
    _Event.UNSIGNED: ctypes.c_uint64,
    _Event.REAL: ctypes.c_double,
    _Event.BOOL: ctypes.c_bool,
}


class _CLaunch(ctypes.Structure):
    _fields_ = (
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
        ("broken_limit", ctypes.c_char_p),
        ("file", ctypes.c_char_p),
        ("line", ctypes.c_int),
    )


class Launch(NamedTuple):
    grid: tuple[int, int, int]
    block: tuple[int, int, int]

    def __str__(self) -> str:
        return f"grid {self.grid}, block {self.block}"

    def broken_limit(self) -> str | None:
        return device.broken_limit(self.grid, self.block)


@dataclass
class _Outcome:
    """Collects what the library says during one call."""

    library: str
    lists: list[list[Any]] = field(default_factory=lambda: [[]])
    launches: list[Launch] = field(default_factory=list)
    sites: set[str] = field(default_factory=set)
    invalid: InvalidLaunch | None = None
    messages: dict[int, str] = field(default_factory=dict)

    def hear(self, event: int, data: int) -> None:
        if event in _NUMBERS:
            self.lists[-1].append(_NUMBERS[event].from_address(data).value)
        elif event == _Event.NONE:
            self.lists[-1].append(None)
        elif event == _Event.TENSOR:
            wrap = ctypes.PyDLL(self.library).index64_wrap_tensor
            wrap.restype = ctypes.py_object
            self.lists[-1].append(wrap(ctypes.c_void_p(data)))
        elif event == _Event.OPEN_LIST:
            self.lists.append([])
        elif event == _Event.CLOSE_LIST:
            items = tuple(self.lists.pop())
            self.lists[-1].append(items)
        elif event == _Event.LAUNCH:
            self._launched(_CLaunch.from_address(data))
        else:
            self.messages[event] = ctypes.string_at(data).decode(errors="replace").strip()

    def _launched(self, record: _CLaunch) -> None:
        launch = Launch(tuple(record.grid), tuple(record.block))
        self.launches.append(launch)
        limit = launch.broken_limit() or (record.broken_limit or b"").decode()
        file = (record.file or b"").decode(errors="replace")
        self.sites.add(f"{file}:{record.line}")
        if limit and self.invalid is None:
            location = f"{file}:{record.line}" if record.line else None
            self.invalid = InvalidLaunch(f"invalid launch of {launch}: {limit}", location)

    def _is_meant(self) -> bool:
        """Tells whether the library's own code threw, and not torch's or the standard library's."""
        if _Event.TORCH_ERROR not in self.messages:
            return _Event.EXCEPTION not in self.messages
        # torch throws for every TORCH_CHECK, but the name of its file lies beside the check.
        place = _RAISED_AT.search(self.messages[_Event.TORCH_ERROR])
        return place is not None and os.fsencode(place[1]) in Path(self.library).read_bytes()

    def result(self) -> Any:
        # The gravest comes first: a launch check turns a fault into what looks like a refusal.
        if self.invalid:
            raise self.invalid
        if _Event.FAULT in self.messages:
            raise DeviceFault(self.messages[_Event.FAULT])
        if _Event.NO_MEMORY in self.messages:
            raise MemoryError(self.messages[_Event.NO_MEMORY])
        stop = self.messages.get(_Event.REFUSAL, self.messages.get(_Event.EXCEPTION))
        if stop is not None and _Event.CLEARED_NO_MEMORY in self.messages:
            raise MemoryError(self.messages[_Event.CLEARED_NO_MEMORY])
        cleared = self.messages.get(_Event.CLEARED_ERROR) if stop is not None else None
        if error := self.messages.get(_Event.LAUNCH_ERROR, cleared):
            raise InvalidLaunch(f"CUDA reported: {error}")
        if stop is not None:
            raise Refused(stop) if self._is_meant() else LauncherError(stop)
        return self.lists[0][0] if self.lists[0] else None


class Function(RecordsLaunches):
    """A C++ function. A `__global__` one is called with `grid=` and `block=`."""

    def __init__(self, name: str, library: ctypes.CDLL, number: int, on_gpu: bool) -> None:
        types: list[Parameter] = []
        listen = _Emit(lambda _event, data: types.append(Parameter.read(data)))
        self._kind: int = library[f"index64_describe_{number}"](listen)
        self._call = library[f"index64_call_{number}"]
        self._call.restype = None
        self.library = library
        self._on_gpu = on_gpu
        self.name = name = name.rpartition(wrapper.PREFIX)[2]
        self.result_type = types[0]
        self.parameters = tuple(types[1:])
        prefix = "__global__ " if not self._kind & _LAUNCHER else ""
        self.signature = f"{prefix}{types[0]} {name}({', '.join(map(str, self.parameters))})"
        self.around: Callable[[], AbstractContextManager[None]] = nullcontext
        self.launches: list[Launch] = []  # of the last call, even one that raised
        self.sites: set[str] = set()  # their lines
        self.switches: set[str] = set()  # its arguments that can only choose between branches

    def __call__(
        self,
        *args: object,
        grid: int | Sequence[int] | None = None,
        block: int | Sequence[int] | None = None,
        shared_bytes: int = 0,
    ) -> Any:
        outcome = _Outcome(self.library._name)
        self.launches, self.sites = outcome.launches, outcome.sites
        self.switches = {
            f"{self.name.partition('<')[0]}, argument {at}: {each}"
            for at, each in enumerate(args)
            if isinstance(each, bool | str)
        }
        keep: list[object] = []
        try:
            arguments = self._pack(args, keep)
            shape = self._shape(grid, block, shared_bytes)
        except Mismatch as mismatch:
            raise CallError(f"{mismatch}\n  {self.signature}") from None
        if self._on_gpu or not hasattr(self.library, "index64_device_allocate"):
            with self.around(), interrupts_kept():
                self._call(arguments, shape, _Emit(outcome.hear))
            return outcome.result()
        memory = ExtensionMemory(self.library)
        with self.around(), interrupts_kept(), memory.on_gpu(tensors_in(args)):
            self._call(arguments, shape, _Emit(outcome.hear))
        memory.place(tensors_in(outcome.lists), False)
        has_thrown = outcome.messages.keys() & {_Event.REFUSAL, _Event.EXCEPTION}
        if memory.error and has_thrown and not outcome.invalid:
            if isinstance(memory.error, Unsupported):
                raise memory.error
            if isinstance(memory.error, torch.OutOfMemoryError):
                raise MemoryError(str(memory.error))
            if _Event.EXCEPTION in outcome.messages:
                outcome.messages[_Event.EXCEPTION] = str(memory.error)
        return outcome.result()

    @contextmanager
    def without_waiting(self) -> Iterator[None]:
        """Makes calls on a GPU return once their launches are queued. No fault is seen in them."""
        waits = ctypes.c_bool.in_dll(self.library, "index64_device_waits")
        waits.value = False
        try:
            yield
        finally:
            waits.value = True

    def _pack(self, args: Sequence[object], keep: list[object]) -> Any:
        most = fewest = len(self.parameters)
        while fewest and self.parameters[fewest - 1].may_be_left_out:
            fewest -= 1
        if not fewest <= len(args) <= most:
            count = f"{fewest} to {most}" if fewest < most else str(most)
            noun = "argument" if count == "1" else "arguments"
            raise Mismatch(f"{self.name} takes {count} {noun}, not {len(args)}")
        packed = (CArgument * (most + 1))()
        refusals = []
        for index, (parameter, value) in enumerate(zip(self.parameters, args, strict=False)):
            which = f"argument {index + 1} of {self.name}"
            if isinstance(value, torch.Tensor) and not (value.is_cpu or self._on_gpu):
                raise Mismatch(f"{which} is on {value.device}, but this is a build for the host")
            try:
                packed[index] = parameter.pack(value, keep)
            except Mismatch as wants:
                raise Mismatch(
                    f"{which} is {describe(value)}, but {parameter} takes {wants}"
                ) from None
            except Refused as refusal:
                refusals.append(f"{refusal}, the type of {which}")
        if refusals:
            raise Refused(refusals[0])
        return packed

    def _shape(
        self, grid: int | Sequence[int] | None, block: int | Sequence[int] | None, shared: int
    ) -> Any:
        if grid is None and block is None and self._kind & _LAUNCHER:
            return None
        if not self._kind & _KERNEL:
            raise Mismatch(f"{self.name} is not __global__, so it takes no grid or block")
        if grid is None or block is None:
            raise Mismatch(f"{self.name} is __global__, so it needs a grid and a block")
        launch = Launch(dimensions("the grid", grid), dimensions("the block", block))
        if limit := launch.broken_limit():
            self.launches.append(launch)
            raise InvalidLaunch(f"invalid launch of {launch}: {limit}")
        if not 0 <= shared < 2**32:
            raise InvalidLaunch(f"invalid launch: {shared:,} bytes of shared memory")
        return (ctypes.c_uint * 7)(*launch.grid, *launch.block, shared)


def load(request: BuildRequest) -> dict[str, Function]:
    """Returns the request's functions by name, built first if need be."""
    path = build(request)
    on_gpu = request.backend == "cuda"
    if not on_gpu:
        load_runtime()
    try:
        library = ctypes.CDLL(str(path))
    except OSError as error:
        raise BuildError(f"cannot load a cached build: {error}. Delete {path.parent}") from None
    return {
        name: Function(name, library, number, on_gpu)
        for number, name in enumerate(request.functions)
    }
