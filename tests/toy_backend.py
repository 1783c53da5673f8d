"""A whole back end: a kernel is a Python function of its block's number, with checked products."""

import inspect
import mmap
from contextlib import contextmanager

import numpy as np
import torch

from index64 import Input, Operator, Output, Size, matrix_sizes
from index64.backends.target import Target
from index64.probe.tracer import Access, Arithmetic, Event, Kind, Observed, Sink, Tracer


class Toy:
    """Copies the row that starts at `row_start(multiply, block, cols)`."""

    def __init__(self, row_start):
        self.row_start = row_start

    def __call__(self, x, out):
        out.copy_(x)

    def index64_target(self, device):
        return ToyTarget(self)


class ToyTarget(Target):
    cpu_name, traceable = "toy", True

    def __init__(self, toy):
        self.toy = toy

    def load(self, dtype):
        return self.toy

    def tracer(self, dtype):
        return ToyTracer(self.toy)


class ToyTracer(Tracer):
    def __init__(self, toy):
        self.toy, self.regions, self.rows, self.events = toy, [], [], []

    @contextmanager
    def watching(self, on_launch, options):
        self.on_launch = on_launch
        yield

    def kernel(self, x, out):
        self.cols = x.shape[1]
        self.on_launch((len(x), 1, 1), 1)

    def allocate(self, nbytes, period, writable):
        memory = mmap.mmap(-1, nbytes, mmap.MAP_PRIVATE | 0x4000)  # MAP_NORESERVE
        self.regions.append((torch.frombuffer(memory, dtype=torch.uint8), period))
        return self.regions[-1][0]

    def multiply(self, block, other):
        if block * other >= 2**31:
            caller = inspect.stack(0)[1]
            line, product = (
                f"{caller.filename}:{caller.lineno}",
                Arithmetic("*", block, other, "int"),
            )
            how = {"sink": Sink.ADDRESS, "arithmetic": product}
            self.events.append(Event(Kind.SIGNED_OVERFLOW, block, line, **how))
        return block * other

    def run(self, first, count, thread, limits):
        (_, period), (out, _) = self.regions
        for block in range(first, first + count):
            start = self.toy.row_start(self.multiply, block, self.cols)
            stop = start + self.cols
            out[start:stop] = period[torch.arange(start, stop) % len(period)]
            self.rows += [
                (block, 0, Access.READ, start, stop),
                (block, 1, Access.WRITE, start, stop),
            ]

    def collect(self):
        rows, events = np.array(self.rows, np.int64).reshape(-1, 5), self.events
        self.rows, self.events = [], []
        return Observed(rows, events, accesses=int((rows[:, 4] - rows[:, 3]).sum()))

    def contents(self, region, start, stop):
        return self.regions[region][0][start:stop]


def rows(name, row_start):
    return Operator(
        name,
        kernel=Toy(row_start),
        dtypes=[torch.uint8],
        tensors=lambda p: {"x": Input(p.dtype, p.shape), "out": Output(p.dtype, p.shape)},
        launch=lambda kernel, t, p: kernel(t.x, t.out),
        golden=lambda t, p, box: t.x[box],
        sizes=[Size("small", {"shape": (5, 7)}), *matrix_sizes("", lambda *s: {"shape": s})[2:7]],
    )
