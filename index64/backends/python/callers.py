"""Knows which of the project's functions are under way, and with what they were called.

By the time of a launch a function has often given its arguments other values, so they are taken
as it starts.
"""

import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import Any, Literal

import torch

from index64.backends.noting import Unsayable, noted
from index64.backends.python.program import module_name
from index64.backends.python.reach import is_users, triton_kernels
from index64.model.noted import Callee, NotedArgument, NotedCall

_MOST_CALLERS = 4


def callee_in(module: ModuleType, function: str, home: Path) -> Callee:
    file, name = Path(str(module.__file__)).resolve(), module.__name__
    folders = [Path(each).resolve() for each in sys.path if "site-packages" not in each]
    own = tuple(dict.fromkeys(str(each) for each in folders if each.is_relative_to(home)))
    if "site-packages" in file.parts:
        return Callee(function, module=name)
    if "." not in name or module_name(file)[1] == name:
        return Callee(function, (str(file),), search_path=own)
    top = file.parents[name.count(".") + (file.stem == "__init__")]
    return Callee(function, module=name, include=(str(top),), search_path=own)


@dataclass(frozen=True)
class _Function:
    callee: Callee
    signature: inspect.Signature
    role: Literal["plain", "forward", "backward"]
    file: str


def _is_code_of(item: Any, code: CodeType) -> bool:
    item = inspect.unwrap(getattr(item, "_init_fn", item))
    return getattr(item, "__code__", None) is code


def _function_of(frame: FrameType, home: Path) -> _Function | None:
    """Returns the frame's function, if a call in the project file could name it."""
    code, module = frame.f_code, sys.modules.get(frame.f_globals.get("__name__", ""))
    if not (module and getattr(module, "__file__", None)):
        return None
    name, arguments = code.co_name, inspect.getargs(code)
    if name in ("forward", "backward"):
        for title, each in list(vars(module).items()):
            is_function = type(each) is type(torch.autograd.Function)
            if is_function and (
                getattr(code, "co_qualname", "") == f"{title}.{name}"
                or _is_code_of(getattr(each, name), code)
            ):
                signature = inspect.signature(each.forward)
                kept = list(signature.parameters.values())["setup_context" not in vars(each) :]
                callee = callee_in(module, f"{title}.apply", home)
                callee = replace(callee, has_backward=any(triton_kernels(each.backward)))
                role: Any = name
                return _Function(callee, signature.replace(parameters=kept), role, code.co_filename)
    item = vars(module).get(name)
    if callable(item) and getattr(code, "co_qualname", name) == name and any(arguments):
        with suppress(TypeError, ValueError):
            signature = inspect.signature(getattr(item, "_init_fn", item))
            return _Function(callee_in(module, name, home), signature, "plain", code.co_filename)
    return None


@dataclass(eq=False)
class _Running:
    function: _Function
    given: dict[str, Any]

    def _arguments(self) -> Iterator[NotedArgument]:
        parameters = list(self.function.signature.parameters.values())
        # `apply` takes no keywords, and its backward pass answers for each argument.
        by_position, is_keyword = self.function.role == "forward", False
        for each in parameters:
            value = self.given[each.name]
            is_default = type(value) is type(each.default) and not torch.is_tensor(value)
            is_keyword |= each.kind == each.KEYWORD_ONLY
            if each.kind == each.VAR_POSITIONAL:
                yield from (NotedArgument(each.name, False, noted(item)) for item in value)
            elif each.kind == each.VAR_KEYWORD:
                yield from (NotedArgument(key, True, noted(item)) for key, item in value.items())
            elif is_default and not by_position and value == each.default:
                is_keyword = True
            else:
                yield NotedArgument(each.name, is_keyword, noted(value))

    @cached_property
    def call(self) -> NotedCall | None:
        try:
            return NotedCall(self.function.callee, tuple(self._arguments()))
        except (Unsayable, KeyError):
            return None


class Callers:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._functions: dict[CodeType, _Function | None] = {}
        self._running: dict[FrameType, _Running] = {}
        self._last_forward: dict[Callee, _Running] = {}

    def watch(self) -> None:
        """Starts to watch calls.

        Each test needs this again, since an exception in a trace function switches it off.
        """
        self._running.clear()
        sys.settrace(self._entered)

    @contextmanager
    def looking_away(self) -> Iterator[None]:
        before = sys.gettrace()
        sys.settrace(None)
        try:
            yield
        finally:
            sys.settrace(before)

    def _entered(self, frame: FrameType, event: str, _: object) -> Any:
        code = frame.f_code
        if code not in self._functions:
            is_wanted = is_users(str(frame.f_globals.get("__name__")).strip("_"))
            is_wanted &= code.co_name.isidentifier() and not code.co_name.startswith("test")
            self._functions[code] = _function_of(frame, self._home) if is_wanted else None
        if not (function := self._functions[code]):
            return None
        self._running[frame] = running = _Running(function, dict(frame.f_locals))
        if function.role == "forward" and function.callee.has_backward and running.call:
            self._last_forward[function.callee] = running
        frame.f_trace_lines = False
        return self._left

    def _left(self, frame: FrameType, event: str, _: object) -> Any:
        if event == "return":
            self._running.pop(frame, None)
        return self._left

    def candidates(self) -> tuple[list[NotedCall], bool]:
        """Returns the calls that lead to the present launch, the best first, and whether that one
        is in its backward pass.

        An autograd function has both passes. Next best is the outermost function in the launcher's
        own file, since that is what users call, and it may refuse or divide a size.
        """
        inward = list(self._running.values())
        autograd = next((each for each in inward[::-1] if each.function.role != "plain"), None)
        in_backward = bool(autograd and autograd.function.role == "backward")
        if autograd and in_backward:
            inward = inward[inward.index(autograd) + 1 :]
            autograd = self._last_forward.get(autograd.function.callee)
        plain = [each for each in inward if each.function.role == "plain"]
        beside = [each for each in plain if each.function.file == plain[-1].function.file]
        ordered = [*filter(None, [autograd]), *beside, *plain[::-1]]
        calls = list(dict.fromkeys(each.call for each in ordered if each.call))
        return calls[:_MOST_CALLERS], in_backward and bool(autograd)
