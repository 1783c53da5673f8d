"""What the operators in this folder share, and how a test reaches their cases."""

import linecache
import uuid
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import torch

from index64 import Input, Kernel, Operator, Output, Size, axis_sizes, matrix_sizes
from index64.describe.modules import ModuleSource
from index64.engine.runner import Runner
from index64.fixtures.devices import resolve_devices
from index64.model.cases import all_cases
from index64.model.origin import Origin
from index64.model.settings import Settings

KERNELS = Path(__file__).resolve().parents[2] / "kernels"


def line(only=None, most=2**40):
    """A small size, and those of one axis."""
    sizes = axis_sizes("", lambda n: {"n": n} if n <= most else None, only=only)
    return [Size("small", {"n": 5003}), *sizes]


def matrix(only=None, fits=lambda n, cols: True):
    def layout(n, cols):
        return {"n": n, "cols": cols} if fits(n, cols) else None

    return [Size("small", {"n": 37, "cols": 70}), *matrix_sizes("", layout, only=only)]


def alike(p):
    shape = (p.n, p.cols) if hasattr(p, "cols") else (p.n,)
    return {"x": Input(p.dtype, shape), "out": Output(p.dtype, shape)}


def copied(t, p, box):
    return t.x[box]


def operator(source, name, sizes, tensors=alike, golden=copied, dtype=torch.uint8, after=None):
    """The launcher of this name in the file's table. `after(kernel, p)` follows each launch."""

    def launch(kernel, t, p):
        x, ids = getattr(t, "x", None), getattr(t, "ids", None)
        kernel(name, x, ids, t.out, p.n, getattr(p, "cols", 0))
        if after:
            after(kernel, p)

    kernel = Kernel(source, "launch", include_dirs=[KERNELS])
    return Operator(
        name,
        kernel=kernel,
        tensors=tensors,
        launch=launch,
        golden=golden,
        sizes=sizes,
        dtypes=[dtype],
    )


def twins(source, name, *args, **options):
    return [operator(source, each, *args, **options) for each in (name, f"{name}_fixed")]


def cases(module, name, probed=False):
    """By the name of their size."""
    origin = Origin(ModuleSource(module.__name__, module.__file__), name)
    return {case.size.name: replace(case, probed=probed) for case in all_cases(origin)}


def open_runner(device="host", **settings):
    return closing(Runner(Settings(**settings), resolve_devices([device])[0], uuid.uuid4().hex))


def source_at(location):
    file, _, number = location.rpartition(":")
    return linecache.getline(str(Path(file).resolve()), int(number))
