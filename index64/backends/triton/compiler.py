"""Lets Triton compile with no GPU, as far as its IR, and hands each launch to us."""

import math
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
import triton
from triton._C.libtriton import ir, passes
from triton.backends.compiler import GPUTarget
from triton.language.semantic import TritonSemantic
from triton.runtime.autotuner import Autotuner

from index64.backends.python.refusals import KERNEL_LINE, causes
from index64.backends.triton.ir import UNSIGNED, read_module
from index64.backends.triton.launch import Argument, Build, Launch, parameter_places
from index64.emulator.device import GPU, asked_capability
from index64.model.errors import Unsupported

MOST_CONFIGURATIONS = 8
_MOST_UNROLLED = 2**11
_MOST_KEPT_BYTES = 2**28
_ARCH = os.environ.get("TRITON_OVERRIDE_ARCH", "")
IS_ROCM = _ARCH.startswith("gfx")
_TARGET = GPUTarget("hip", _ARCH, 64) if IS_ROCM else GPUTarget("cuda", GPU.capability, 32)
_BACKEND = type(triton.compiler.make_backend(_TARGET))
_PACKAGE = str(Path(triton.__file__).parent)
_LIBRARY = f"{_PACKAGE}/language"


@dataclass
class Session:
    """One call of the user's function."""

    on_launch: Callable[[Launch], None]
    # Which of each autotuner's configurations to take. It learns how many there are.
    configuration: int = 0
    configurations: int = 1
    chosen: list[str] = field(default_factory=list)
    # Tells apart what is compiled from a changed source.
    edition: object = None


_sessions: list[Session] = []
# In the order of their last use.
_builds: dict[object, Build] = {}
_lately_used: set[object] = set()


def _marking_sign(arithmetic: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps one of Triton's operators so that it marks an unsigned result in the IR.

    Triton's IR has integers with no sign, so only its front end knows which may wrap at 2^31.
    """

    def marked(semantic: Any, *args: Any, **kwargs: Any) -> Any:
        result = arithmetic(semantic, *args, **kwargs)
        if result.dtype.is_int_unsigned():
            result.handle.set_attr(UNSIGNED, semantic.builder.get_bool_attr(True))
        return result

    return marked


@contextmanager
def _noting_sources() -> Iterator[list[Any]]:
    """Gives the functions that are compiled meanwhile."""
    functions, parse = list[Any](), triton.JITFunction.parse

    def noted(function: Any) -> Any:
        functions.append(function)
        return parse(function)

    with patch.object(triton.JITFunction, "parse", noted):
        yield functions


@contextmanager
def _placing_errors(functions: Sequence[Any]) -> Iterator[None]:
    """Has an error of the compiler name its line in the file of one of these functions."""
    try:
        yield
    except triton.CompilationError as error:
        # Triton raises one error for each function in a chain of calls, with lines from its `def`.
        own = {e.src: e.fn for e in functions if not e.fn.__code__.co_filename.startswith(_LIBRARY)}
        for each in causes(error):
            function, node = own.get(getattr(each, "src", None)), getattr(each, "node", None)
            if function and (line := getattr(node, "lineno", 0)):
                start = parameter_places(function)[""]
                setattr(error, KERNEL_LINE, f"{start.file}:{start.line + line - 1}")
        raise


@contextmanager
def _limiting_unrolling() -> Iterator[None]:
    """Ends a compilation that would take hours, as where a `static_range` is over a large size."""
    iterations, begin = 0, triton.language.static_range.__init__
    error = Unsupported(f"cannot be probed: Triton would unroll over {_MOST_UNROLLED:,} iterations")

    def counted(loop: Any, *args: Any, **kwargs: Any) -> None:
        nonlocal iterations
        begin(loop, *args, **kwargs)
        iterations += len(range(loop.start, loop.end, loop.step))
        if iterations > _MOST_UNROLLED:
            raise error

    try:
        with patch.object(triton.language.static_range, "__init__", counted):
            yield
    except triton.CompilationError:
        # Triton wraps what is raised as it compiles, and that would pass for the kernel's mistake.
        if iterations > _MOST_UNROLLED:
            raise error from None
        raise


def _built(source: Any, options: Mapping[str, Any], form: str) -> Build:
    """Compiles a kernel as far as its IR, once for each form."""
    # The function itself is no key, since its hash follows its source, which a mutant changes.
    key = id(source.fn), source.fn.cache_key, form, _sessions[-1].edition
    if key not in _builds:
        backend, context = triton.compiler.make_backend(_TARGET), ir.context()
        parsed = backend.parse_options(options)
        ir.load_dialects(context)
        backend.load_dialects(context)
        helpers = backend.get_codegen_implementation(parsed), backend.get_module_map()
        marked: Any = {
            e: _marking_sign(getattr(TritonSemantic, e)) for e in ("add", "sub", "mul", "shl")
        }
        # Equal products on two lines are two faults, so they must not be merged.
        with (
            patch.multiple(TritonSemantic, **marked),
            patch.object(passes.common, "add_cse"),
            _noting_sources() as compiled,
            _placing_errors(compiled),
            _limiting_unrolling(),
        ):
            module = source.make_ir(_TARGET, parsed, *helpers, context)
            module = backend.make_ttir(module, {}, parsed, *[] if IS_ROCM else [GPU.capability])
        functions = read_module(module, _LIBRARY)
        files = frozenset(each.fn.__code__.co_filename for each in compiled)
        _builds[key] = Build(functions, source.fn.fn, files, (source, options))
    _builds[key] = _builds.pop(key)
    _lately_used.add(key)
    return _builds[key]


def forget_old_builds() -> None:
    """Frees unused builds once they add up, as where each size is a constant of the kernel.

    Those of the last probe stay however large, since the next probe often has the same size. It
    must not be called during a probe, since the runtime then points into them.
    """
    older = [each for each in _builds if each not in _lately_used]
    _lately_used.clear()
    held = sum(_builds[each].nbytes for each in older)
    while held > _MOST_KEPT_BYTES:
        held -= _builds.pop(older.pop(0)).nbytes


def last_probes_builds() -> list[Build]:
    return [_builds[each] for each in _lately_used]


def _flattened(kind: Any, given: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(kind, tuple):
        for pair in zip(kind, given, strict=True):
            yield from _flattened(*pair)
    elif kind.startswith("tensordesc"):
        flags = [given.padding == "nan"]
        flags += [given.round_f32_to_tf32] if hasattr(given, "round_f32_to_tf32") else []
        yield "*", given.base
        yield from (("i64", each) for each in (*given.shape, *given.strides))
        yield from (("i1", each) for each in flags)
        yield from (("i32", each) for each in given.shape)
        yield from (("i64", each) for each in given.strides)
    elif kind != "constexpr":
        yield kind, given


class _Compiled:
    """Stands in for Triton's CompiledKernel."""

    function = packed_metadata = None
    n_regs, n_spills = 32, 0

    def __init__(self, source: Any, options: Mapping[str, Any], **_: object) -> None:
        # Triton keeps this object for good, so it holds no build, which may be large.
        self.src, self.name, self._options = source, source.name, options
        # Hints of alignment change no width, so sizes that differ only in those share a build.
        self._form = repr((source.signature, source.constants, options))
        _built(source, options, self._form)
        self._constants = {each.name for each in source.fn.params if each.is_constexpr}
        self.metadata = SimpleNamespace(**{**options, "shared": 1024, "name": source.name})

    def _init_handles(self) -> None:
        """Does nothing, since there is nothing to load."""

    def launch_metadata(self, *_: object) -> None:
        return None

    def run(self, x: int, y: int, z: int, *rest: Any) -> None:
        kinds = tuple(self.src.signature.values())
        self[x, y, z](*rest[len(rest) - len(kinds) :])

    def __getitem__(self, grid: Sequence[int]) -> Callable[..., None]:
        def launch(*given: Any, stream: object = None) -> None:
            kinds = list(self.src.signature.items())
            if len(given) < len(kinds):
                # A launcher that was written for Triton before 3.3 leaves the constants out.
                kinds = [each for each in kinds if each[0] not in self._constants]
            pairs = zip(kinds, given, strict=True)
            arguments = [
                Argument(name, *each)
                for (name, kind), value in pairs
                for each in _flattened(kind, value)
            ]
            x, y, z = map(int, (*grid, 1, 1)[:3])
            with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
                build = _built(self.src, self._options, self._form)
                _sessions[-1].on_launch(Launch(build, (x, y, z), arguments))

        return launch


def _distinct(configurations: Sequence[Any]) -> list[Any]:
    """Returns the configurations that differ in more than warps and stages.

    Of too many, it takes a spread by tile size.
    """

    def tile(each: Any) -> int:
        return math.prod(size for size in each.kwargs.values() if type(size) is int and size > 0)

    found = sorted({repr(each.kwargs): each for each in configurations}.values(), key=tile)
    places = np.linspace(0, len(found) - 1, min(len(found), MOST_CONFIGURATIONS))
    return [found[round(place)] for place in places]


def _without_clusters(parse_options: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps Triton's reading of options so that it ignores clusters.

    Clusters change no index, and the usual architecture has none.
    """
    return lambda backend, options: parse_options(backend, {**options, "num_ctas": 1})


def _run_tuned(tuner: Any, *args: Any, **kwargs: Any) -> Any:
    session, tuner.nargs = _sessions[-1], dict(zip(tuner.arg_names, args, strict=False))
    choices = _distinct(tuner.prune_configs(kwargs) if len(tuner.configs) > 1 else tuner.configs)
    tuner.best_config = chosen = choices[session.configuration % len(choices)]
    session.configurations = max(session.configurations, len(choices))
    if len(choices) > 1:
        session.chosen.append(", ".join(f"{name}={size}" for name, size in chosen.kwargs.items()))
    if chosen.pre_hook:
        chosen.pre_hook({**tuner.nargs, **kwargs, **chosen.all_kwargs()})
    return tuner.fn.run(*args, **kwargs, **chosen.all_kwargs())


class _AskedTarget(GPUTarget):  # type: ignore[misc]
    """A target that notes when the code under test looks at its architecture."""

    def __getattribute__(self, name: str) -> Any:
        if name != "arch":
            return super().__getattribute__(name)
        file = sys._getframe(1).f_code.co_filename
        # Triton itself always compiles for the usual one, whose IR has no hardware descriptors.
        is_tritons = file.startswith((_PACKAGE, "<")) and "target_info" not in file
        return GPU.capability if is_tritons else asked_capability()


def _current_target() -> Any:
    return _TARGET if IS_ROCM else _AskedTarget("cuda", GPU.capability, 32)


def _run_once(launch: Callable[[], object], quantiles: Sequence[float] = (), **_: object) -> Any:
    """Stands in for a benchmark, so that each configuration that a tuner tries is checked."""
    launch()
    return [1.0] * len(quantiles) if quantiles else 1.0


_DEVICE = {
    "max_shared_mem": GPU.shared_memory_per_block_optin,
    "multiprocessor_count": GPU.multi_processor_count,
    "max_num_regs": GPU.regs_per_multiprocessor,
    "warpSize": GPU.warp_size,
    "sm_clock_rate": 1_980_000,
    "mem_clock_rate": 2_619_000,
    "mem_bus_width": 5120,
}
_DRIVER = SimpleNamespace(
    get_current_target=_current_target,
    get_current_device=lambda: 0,
    set_current_device=lambda device: None,
    get_current_stream=lambda device=None: 0,
    get_active_torch_device=lambda: torch.device("cuda", 0),
    get_device_interface=lambda: torch.cuda,
    get_device_capability=lambda device=None: (GPU.major, GPU.minor),
    get_benchmarker=lambda: _run_once,
    get_empty_cache_for_benchmark=lambda: None,
    clear_cache=lambda cache: None,
    utils=SimpleNamespace(get_device_properties=lambda device: _DEVICE),
)


@contextmanager
def without_a_gpu(session: Session) -> Iterator[None]:
    with ExitStack() as stack:
        for name in ("_active", "_default"):
            stack.enter_context(patch.object(triton.runtime.driver, name, _DRIVER))
        stack.enter_context(patch.object(triton.compiler, "compile", _Compiled))
        stack.enter_context(patch.object(Autotuner, "run", _run_tuned))
        options = _without_clusters(_BACKEND.parse_options)
        stack.enter_context(patch.object(_BACKEND, "parse_options", options))
        _sessions.append(session)
        stack.callback(_sessions.pop)
        yield
