"""Calls an operator's `launch`, and says what an exception from it means."""

import re
import traceback
from dataclasses import dataclass
from typing import Any

import torch

from index64.backends.target import RecordsLaunches
from index64.engine.phases import launching
from index64.memory.layouts import is_returned
from index64.model.cases import Case
from index64.model.errors import (
    Again,
    BuildError,
    DeviceFault,
    DoesNotFit,
    Index64Error,
    InvalidLaunch,
    LauncherError,
    Refused,
    TooLarge,
    ToolchainError,
    Unsupported,
    is_out_of_memory,
)
from index64.model.operators import Tensors
from index64.model.results import Cause
from index64.model.verdict import Ending, Verdict, display_location

_REPORTED_GRIDS = 8
# cuDNN and cuBLAS have only one status for a kernel that has died.
_BAD_ADDRESS = re.compile(
    r"illegal (memory access|address)|misaligned address|STATUS_EXECUTION_FAILED", re.I
)
_BAD_LAUNCH = re.compile(r"invalid configuration argument", re.I)


def _one_line(error: BaseException) -> str:
    text = str(error).strip()
    return f"{type(error).__name__}: {text.splitlines()[0]}" if text else type(error).__name__


def our_trouble(error: BaseException) -> Verdict:
    """Returns the verdict for an exception that is not the kernel's fault."""
    if isinstance(error, TooLarge):
        return Verdict("skipped", "up_to", str(error))
    if isinstance(error, DoesNotFit):
        return Verdict("skipped", "memory", str(error))
    if isinstance(error, Unsupported):
        return Verdict("skipped", "unsupported", str(error), display_location(error.location))
    if isinstance(error, BuildError | ToolchainError):
        return Verdict("error", "build", str(error))
    if isinstance(error, Index64Error):
        return Verdict("error", "harness", str(error))
    if is_out_of_memory(error):
        return Verdict(
            "error", "out_of_memory", f"out of memory: {_one_line(error)}", ending=Ending.FATAL
        )
    on_gpu = torch.cuda.is_initialized() or torch.xpu.is_initialized()  # type: ignore[no-untyped-call]
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = display_location(f"{frame.filename}:{frame.lineno}")
    ending = Ending.FATAL if on_gpu else Ending.CUT_SHORT
    return Verdict("error", "harness", f"{_one_line(error)} (at {place})", ending=ending)


def _meaning(error: BaseException) -> Verdict:
    if isinstance(error, Refused):
        return Verdict("refused", "declined", str(error) or "the launch declined this size")
    if isinstance(error, InvalidLaunch):
        return Verdict("failed", "invalid_launch", str(error), display_location(error.location))
    if isinstance(error, Index64Error) or is_out_of_memory(error):
        return our_trouble(error)
    if isinstance(error, LauncherError):
        return Verdict("failed", "exception", str(error), display_location(error.location))
    cause: Cause = "assertion" if isinstance(error, AssertionError) else "exception"
    if _BAD_ADDRESS.search(str(error)):
        cause = "illegal_address"
    elif _BAD_LAUNCH.search(str(error)):
        cause = "invalid_launch"
    elif isinstance(error, DeviceFault):
        cause = "crash"
    if isinstance(error, DeviceFault):
        return Verdict(
            "failed", cause, str(error), display_location(error.location), ending=Ending.FATAL
        )
    ending = Ending.CUT_SHORT if cause == "assertion" else Ending.FATAL
    return Verdict("failed", cause, _one_line(error), ending=ending)


def _dead_context(device: torch.device) -> Verdict | None:
    """Returns the failure that has left the GPU unusable, whatever the launch has made of it."""
    try:
        awaited(None, device)
    except RuntimeError as error:
        return _meaning(DeviceFault(str(error).strip().partition("\n")[0]))
    return None


@dataclass(frozen=True)
class Launched:
    verdict: Verdict
    returned: tuple[torch.Tensor, ...] = ()


def awaited(result: object, device: torch.device) -> tuple[torch.Tensor, ...]:
    """Waits for the device, and returns the tensors among what a launch returned."""
    if device.type != "cpu":
        torch.get_device_module(device).synchronize(device)
    results = result if isinstance(result, tuple | list) else [result]
    return tuple(each for each in results if isinstance(each, torch.Tensor))


def launch(case: Case, kernel: Any, tensors: Tensors, device: torch.device) -> Launched:
    verdict = Verdict()
    returned: tuple[torch.Tensor, ...] = ()
    with launching():
        try:
            returned = awaited(case.operator.launch(kernel, tensors, case.params), device)
        except Again:
            raise
        except BaseException as error:  # a launch may call sys.exit or pytest.fail
            verdict = _dead_context(device) or _meaning(error)
    launches = kernel.launches if isinstance(kernel, RecordsLaunches) else ()
    grids = tuple(each.grid for each in launches[:_REPORTED_GRIDS])
    return Launched(verdict.measured(grids=grids), returned)


def match_returned(case: Case, returned: tuple[torch.Tensor, ...]) -> dict[str, torch.Tensor]:
    """Names the tensors that a launch returned.

    With no golden, those that are not declared are kept too.
    """
    names = [name for name, spec in case.specs.items() if is_returned(spec)]
    if len(returned) < len(names):
        raise Index64Error(f"the launch must return {', '.join(names)}, as declared")
    if not case.goldens:
        names += [f"result {number + 1}" for number in range(len(names), len(returned))]
    return dict(zip(names, returned, strict=False))


def wrong_form(case: Case, name: str, tensor: torch.Tensor) -> Verdict | None:
    spec = case.specs.get(name)
    if spec is None or (tuple(tensor.shape), tensor.dtype) == (spec.shape, spec.dtype):
        return None
    got = f"{tensor.dtype} {tuple(tensor.shape)}"
    return Verdict("failed", "wrong_value", f"{name} is {got}, not {spec.dtype} {spec.shape}")
