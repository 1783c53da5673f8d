"""Notes calls while a project's tests run, in a file that outlives a crash."""

import dataclasses
import math
import os
import pickle
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch

from index64.model.cases import dtype_name
from index64.model.noted import NotedStruct, NotedTensor, Use, Word

_MOST_LOOKED_AT, _MOST_KEPT, _MOST_ITEMS = 2**20, 16, 64
_MOST_COLUMNS = 8
# Calls that take one way. A test that makes hundreds must leave room for other tests' sizes.
_MOST_OF_ONE_WAY, _MOST_IN_A_TEST = 32, 6
_REMARKS = "remarks"
_SKIPPED_FOLDERS = {"site-packages", "node_modules", "__pycache__", "build", "dist"}


class Unsayable(Exception):
    """A call's syntax has no form for this argument."""


def project_files(home: Path, *suffixes: str) -> Iterator[Path]:
    for folder, inner, names in os.walk(home):
        is_environment = "pyvenv.cfg" in names or "conda-meta" in inner
        kept = (e for e in inner if e[0] != "." and e not in _SKIPPED_FOLDERS)
        inner[:] = [] if is_environment and Path(folder) != home else sorted(kept)
        yield from (Path(folder, name) for name in sorted(names) if name.endswith(suffixes))


@contextmanager
def plain_torch() -> Iterator[None]:
    with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
        yield


def _tensor(tensor: torch.Tensor) -> NotedTensor:
    is_plain = type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.layout == torch.strided
    if not (is_plain and tensor.is_cpu):
        raise Unsayable
    noted = NotedTensor(
        dtype_name(tensor.dtype),
        tuple(tensor.shape),
        () if tensor.is_contiguous() else tensor.stride(),
        isinstance(tensor, torch.nn.Parameter),
    )
    if tensor.is_complex() or not 0 < tensor.numel() <= _MOST_LOOKED_AT:
        return noted
    flat = (
        tensor.detach().flatten().to(torch.float32 if tensor.is_floating_point() else torch.int64)
    )
    low, high = flat.min().item(), flat.max().item()
    if tensor.is_floating_point():
        if not math.isfinite(high - low):
            return noted
        is_narrow = tensor.ndim == 2 and tensor.shape[1] <= _MOST_COLUMNS and not noted.strides
        columns = flat.view(tensor.shape).unbind(1) if is_narrow else ()
        highs = (int(e.max()) if (e == e.floor().abs()).all() else None for e in columns)
        return dataclasses.replace(noted, extremes=(low, high), column_highs=tuple(highs))
    steps = flat.diff()
    ascends = tensor.ndim == 1 and len(steps) and flat[0] == 0 and high > 0 and steps.min() >= 0
    return dataclasses.replace(
        noted,
        extremes=(low, high),
        longest_step=int(steps.max()) if ascends else None,
        is_distinct=len(torch.unique(flat)) == len(flat),
        values=tuple(flat.tolist()) if len(flat) <= _MOST_KEPT else (),
    )


def noted(value: Any) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, torch.Tensor):
        with plain_torch():
            return _tensor(value)
    if isinstance(value, torch.dtype):
        return Word(dtype_name(value))
    for kind in (int, float, str):
        if isinstance(value, kind) and value == value:
            return kind.__getnewargs__(value)[0]  # type: ignore[arg-type]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        names = [each.name for each in dataclasses.fields(value) if each.init]
        return NotedStruct(
            type(value).__name__, tuple((n, noted(getattr(value, n))) for n in names)
        )
    if isinstance(value, dict) and all(str(name).isidentifier() for name in value):
        return NotedStruct("dict", tuple((name, noted(each)) for name, each in value.items()))
    if isinstance(value, list | tuple) and len(value) <= _MOST_ITEMS:
        return tuple(map(noted, value))
    raise Unsayable


class Notebook:
    def __init__(self, folder: Path, home: Path) -> None:
        self.home = home
        self._folder = folder
        self._seen: dict[object, set[object]] = {}
        self._in_this_test: Counter[object] = Counter()
        self._ways: set[object] = set()
        self._remarks: set[str] = set()
        # Since the test began, some work was left out, so values mean nothing.
        self.is_stale = False
        # Our own work, such as a build, is under way. It must not be interrupted.
        self.is_busy = False
        # Called before such work, where a test can still be stopped.
        self.before_work: Callable[[], None] = lambda: None

    @property
    def ways_seen(self) -> int:
        return len(self._ways)

    def begin_test(self) -> None:
        self.is_stale = False
        self._in_this_test.clear()

    def write(self, use: Use) -> None:
        shapes = repr(
            [[getattr(e.value, "shape", e.value) for e in c.arguments] for c in use.calls]
        )
        key = use.kernels, use.ways, use.is_tentative, tuple(call.callee for call in use.calls)
        seen = self._seen.setdefault(key, set())
        self._ways |= {(kernel, way) for kernel in use.kernels for way in ("", *use.ways)}
        has_room = len(seen) < _MOST_OF_ONE_WAY and self._in_this_test[key] < _MOST_IN_A_TEST
        if shapes not in seen and has_room:
            seen.add(shapes)
            self._in_this_test[key] += 1
            with (self._folder / f"{os.getpid()}.uses").open("ab") as file:
                file.write(pickle.dumps(use))

    def remark(self, text: str) -> None:
        """Leaves a sentence for the scan's notices."""
        if text not in self._remarks:
            self._remarks.add(text)
            with (self._folder / _REMARKS).open("a", errors="replace") as file:
                file.write(f"{text}\n")

    @contextmanager
    def busy(self) -> Iterator[None]:
        if not self.is_busy:
            self.before_work()
        before, self.is_busy = self.is_busy, True
        try:
            yield
        finally:
            self.is_busy = before


def read_uses(folder: Path) -> Iterator[Use]:
    for path in sorted(folder.glob("*.uses")):
        # A crash may have torn the last one.
        with path.open("rb") as file, suppress(EOFError, pickle.UnpicklingError):
            while True:
                yield pickle.load(file)


def read_remarks(folder: Path) -> list[str]:
    path = folder / _REMARKS
    return sorted(set(path.read_text(errors="replace").splitlines())) if path.exists() else []
