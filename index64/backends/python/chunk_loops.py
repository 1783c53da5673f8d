"""Samples a Python loop over chunks, as the runtime samples a loop of launches.

Take `for i in range(4096):` around a matrix product, a launch and a copy. The runtime can leave out
most launches, but torch's operators would still run 4,096 times. If no iteration leaves anything
for the next but what tensors hold, its `range` is made to give 0, 1, 2048, 4094 and 4095.
"""

import ast
import builtins
import gc
import inspect
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any, NamedTuple

import torch

_STAND_IN = "index64_range"
_AT_EACH_END = 2
# These leave a loop, or keep something where its names do not show it.
_UNFOLLOWED = (ast.Break, ast.Return, ast.Yield, ast.YieldFrom, ast.Global, ast.Nonlocal, ast.While)
_UNCHANGING = (int, float, str, type(None), torch.Tensor, torch.dtype, torch.device)


class Sampled(NamedTuple):
    """Says how the loops of one call are sampled."""

    # The longest loop that runs whole.
    most_iterations: int
    count_launches: Callable[[], int]
    note_skipped: Callable[[], None]


class _Loop(NamedTuple):
    # What it takes from outside, and those of these that it changes with an operator such as `+=`.
    outer: set[str]
    accumulated: set[str]


_sampled: ContextVar[Sampled | None] = ContextVar("sampled", default=None)


@contextmanager
def sampling(how: Sampled | None) -> Iterator[None]:
    token = _sampled.set(how)
    try:
        yield
    finally:
        _sampled.reset(token)


def _names(nodes: Iterable[ast.AST], context: type[ast.expr_context]) -> set[str]:
    found = (each for node in nodes for each in ast.walk(node) if isinstance(each, ast.Name))
    return {each.id for each in found if isinstance(each.ctx, context)}


def _inherited(body: Sequence[ast.stmt], own: set[str], varying: set[str]) -> set[str]:
    """Returns the names that may be read before they are set. It adds those that are to `own`."""
    read: set[str] = set()
    for each in body:
        if isinstance(each, ast.If):
            ways = set(own), set(own)
            read |= (tested := _names([each.test], ast.Load)) - own
            read |= _inherited(each.body, ways[0], varying)
            read |= _inherited(each.orelse, ways[1], varying)
            # A test that no iteration changes sets a name in all of them, or in none.
            own |= ways[0] & ways[1] if tested & varying else ways[0] | ways[1]
        elif isinstance(each, ast.With):
            read |= _names(each.items, ast.Load) - own
            own |= _names(each.items, ast.Store)
            read |= _inherited(each.body, own, varying)
        else:
            updates = (e.target for e in ast.walk(each) if isinstance(e, ast.AugAssign))
            read |= (_names([each], ast.Load) | _names(updates, ast.Store)) - own
            own |= _names([each], ast.Store) if isinstance(each, ast.Assign) else set()
    return read


def _as_loop(node: ast.For) -> _Loop | None:
    """Describes a loop, unless an iteration may leave a Python value for the next."""
    inner = [each for statement in node.body for each in ast.walk(statement)]
    attributes = (each for each in inner if isinstance(each, ast.Attribute))
    if any(isinstance(each, _UNFOLLOWED) for each in inner) or any(
        not isinstance(each.ctx, ast.Load) for each in attributes
    ):
        return None
    updates = [each.target for each in inner if isinstance(each, ast.AugAssign)]
    stores = (e for e in inner if isinstance(e, ast.Name) and e not in updates)
    assigned, counter = _names(stores, ast.Store), _names([node.target], ast.Store)
    accumulated = _names(updates, ast.Store)
    outer = _inherited(node.body, set(counter), assigned | accumulated | counter)
    return None if outer & assigned else _Loop(outer, outer & accumulated)


@cache
def _loops(file: str, code: CodeType) -> dict[int, _Loop]:
    """Returns, by line, the function's loops over a `range` whose iterations may stand alone.

    The file is for the cache, to which the same code in two files is equal.
    """
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(code)))
    except (OSError, SyntaxError):
        return {}
    nodes = list(ast.walk(tree))
    # An attribute has its name in the same table as a global.
    if any(isinstance(each, ast.Attribute) and each.attr == "range" for each in nodes):
        return {}
    calls = [e for e in nodes if isinstance(e, ast.Call) and getattr(e.func, "id", "") == "range"]
    lines = [each.lineno for each in calls]
    return {
        code.co_firstlineno - 1 + each.iter.lineno: loop
        for each in nodes
        if isinstance(each, ast.For) and each.iter in calls and lines.count(each.iter.lineno) == 1
        if (loop := _as_loop(each))
    }


def _loops_of(frame: FrameType) -> dict[int, _Loop]:
    return _loops(frame.f_code.co_filename, frame.f_code)


def _keeps_nothing(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_keeps_nothing, value))
    is_kernel = hasattr(type(value), "__getitem__") and hasattr(value, "fn")
    return is_kernel or isinstance(value, (*_UNCHANGING, ModuleType, FunctionType))


def _stands_alone(loop: _Loop, frame: FrameType) -> bool:
    values = {**frame.f_globals, **frame.f_locals}
    # A tensor is changed in place, and a probe knows which of its bytes it can trust.
    in_place = (isinstance(values.get(e), torch.Tensor | None) for e in loop.accumulated)
    return all(in_place) and all(_keeps_nothing(values.get(each)) for each in loop.outer)


def _sample(whole: range, how: Sampled) -> Iterator[int]:
    counts = [how.count_launches()]
    for each in whole[:_AT_EACH_END]:
        yield each
        counts.append(how.count_launches())
    if len(set(counts)) < len(counts):
        yield from whole[_AT_EACH_END:]  # it does not launch in every iteration
        return
    how.note_skipped()
    yield whole[len(whole) // 2]
    how.note_skipped()
    yield from whole[-_AT_EACH_END:]


def _range(*bounds: Any) -> Iterable[int]:
    whole, how, frame = range(*bounds), _sampled.get(), sys._getframe(1)
    if how and len(whole) > how.most_iterations:
        loop = _loops_of(frame).get(frame.f_lineno)
        return _sample(whole, how) if loop and _stands_alone(loop, frame) else whole
    return whole


def take_over(frames: Iterable[FrameType]) -> bool:
    """Gives our `range` to the running functions that can use it, and tells whether any is new.

    Their modules keep Python's own, which Triton looks up when it compiles a kernel.
    """
    setattr(builtins, _STAND_IN, _range)
    is_new = False
    for frame in frames:
        code = frame.f_code
        if "range" in code.co_names and "range" not in frame.f_globals and _loops_of(frame):
            names = tuple(_STAND_IN if each == "range" else each for each in code.co_names)
            for each in gc.get_referrers(code):
                # An inner function is made anew in each call, so the change would never hold.
                if isinstance(each, FunctionType) and "<locals>" not in each.__qualname__:
                    each.__code__, is_new = code.replace(co_names=names), True
    return is_new
