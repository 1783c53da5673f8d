"""Tells a limit that a Python function's author meant from an error that it ran into.

Only the author's own `assert`, `raise` or check refuses a size. So what counts is where an
exception started: at such a statement, in one of torch's or Triton's helpers for checks, or in a
compiled function that is neither torch's nor Python's.
"""

import dis
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import FrameType, TracebackType
from typing import Any

import torch

from index64.backends.python.reach import is_users
from index64.model.errors import (
    DeviceFault,
    Index64Error,
    InvalidLaunch,
    LauncherError,
    Refused,
)
from index64.model.verdict import display_location

_OURS = Index64Error, InvalidLaunch, DeviceFault, Refused, MemoryError, torch.OutOfMemoryError
# Code catches these on purpose to find that a size is past its limit.
_SIGNS_OF_A_LIMIT = OverflowError, LookupError, ValueError, AssertionError
# How libraries start the message of an error that the GPU gave them. Their wrappers raise it just
# as an author raises a limit, and many such errors leave the context alive.
_RELAYED = re.compile(
    r"(CUDA|HIP|cu[A-Z]\w+)( driver| runtime)? error\b|(cuda|hip)Error[A-Z]|CUDA_ERROR_"
    r"|CU[A-Z]+_STATUS_|Triton Error \["
)
_BAD_LAUNCH = re.compile(r"\[CUDA\]: invalid argument|signed integer is greater than maximum")
# An error of Triton's compiler gets this attribute, since its traceback ends at the launch.
KERNEL_LINE = "index64_kernel_line"
_TORCH_CHECKS = ("_check", "_assert")


@dataclass
class CompiledCalls:
    """The compiled function that raised last. A traceback has no frame for it."""

    failed: Any = None

    @contextmanager
    def watched(self) -> Iterator[None]:
        def note(frame: FrameType, event: str, function: Any) -> None:
            if event == "c_exception":
                self.failed = function

        # Under a pretended GPU no extension runs, and most Python that does is ours.
        before = sys.getprofile()
        sys.setprofile(before if torch._C._len_torch_function_stack() else note)
        try:
            yield
        finally:
            sys.setprofile(before)


def _steps(error: BaseException) -> list[TracebackType]:
    steps, step = [], error.__traceback__
    while step:
        steps.append(step)
        step = step.tb_next
    return steps


def _is_users(step: TracebackType) -> bool:
    return is_users(step.tb_frame.f_globals.get("__name__"))


def causes(error: BaseException) -> list[BaseException]:
    """Returns the error, and then each that it was raised for."""
    chain = [error]
    while (earlier := chain[-1].__cause__ or chain[-1].__context__) and earlier not in chain:
        chain.append(earlier)
    return chain


def _is_own_check(error: BaseException, compiled: Any) -> bool:
    if type(error).__name__ == "CompileTimeAssertionFailure":
        return True
    steps = _steps(error)
    own = [at for at, step in enumerate(steps) if _is_users(step)]
    if not own:
        return False
    step, deeper = steps[own[-1]], steps[own[-1] + 1 :]
    if deeper:
        frame = deeper[0].tb_frame
        if frame.f_globals.get("__name__") == "torch._ops":
            operator = frame.f_locals.get("self")
            name = getattr(operator, "_qualified_op_name", None) or getattr(operator, "_name", "")
            return not name.startswith(("aten::", "prim")) and _is_from_a_check(error)
        return frame.f_globals is vars(torch) and frame.f_code.co_name.startswith(_TORCH_CHECKS)
    instruction = dis.opname[step.tb_frame.f_code.co_code[step.tb_lasti]]
    if instruction == "RAISE_VARARGS":
        return True
    module = getattr(compiled, "__module__", None)
    return "CALL" in instruction and bool(module) and is_users(module) and _is_from_a_check(error)


def _is_from_a_check(error: BaseException) -> bool:
    """Tells whether it has a type that TORCH_CHECK and its kin throw."""
    return type(error) in (RuntimeError, ValueError, IndexError, NotImplementedError)


def _is_relayed(error: BaseException) -> bool:
    return not isinstance(error, AssertionError) and bool(_RELAYED.match(str(error)))


def meaning_of(error: Exception, compiled: CompiledCalls) -> BaseException:
    """Returns the exception of ours that says what this one means for the case."""
    chain = causes(error)
    if ours := next((each for each in chain if isinstance(each, _OURS)), None):
        return ours
    own = [step for step in _steps(error) if _is_users(step)] or _steps(error)
    frame = traceback.extract_tb(own[-1], limit=1)[0]
    location = f"{frame.filename}:{frame.lineno}"
    if _BAD_LAUNCH.search(str(error)) or type(error).__name__ == "OutOfResources":
        return InvalidLaunch(f"invalid launch: {error}", location)
    if relayed := next(filter(_is_relayed, chain), None):
        return DeviceFault(str(relayed).partition("\n")[0], location)
    # A handler that turns any error into a message of its own does not make that error a limit.
    is_handled = isinstance(chain[-1], _SIGNS_OF_A_LIMIT) and _is_own_check(error, None)
    if is_handled or _is_own_check(chain[-1], compiled.failed):
        place = f"{Path(frame.filename).name}:{frame.lineno}"
        return Refused(f"{_described(error if is_handled else chain[-1], frame.line)} ({place})")
    lines = filter(None, (display_location(getattr(each, KERNEL_LINE, None)) for each in chain))
    notes = (f"\n{each}: this does not compile" for each in lines)
    return LauncherError(_described(chain[-1], frame.line) + next(notes, ""), location)


def _described(error: BaseException, source_line: str | None) -> str:
    lines = str(error).strip().splitlines() or [str(source_line)]
    # Triton's compiler shows the source first, and then what is wrong.
    text = lines[-1 if type(error).__module__.startswith("triton") else 0]
    return f"{type(error).__name__}: {text}"
