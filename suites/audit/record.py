"""An audited operator, and the sweep that turns it into an index64 Operator."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import lru_cache, partial
from typing import Any

import torch

from index64 import Box, Operator, Params, Size, Tensors, axis_sizes
from index64.suites.audit import temporaries
from index64.suites.audit.call import Call
from index64.suites.audit.layouts import Layout, Shape
from index64.suites.audit.refusals import classified
from index64.suites.audit.script import write_script

# The cheapest comes first.
FLOATS = (torch.bfloat16, torch.float16, torch.float32)
ANY = (torch.uint8, *FLOATS)

ORDINARY = 700
# Fixed, so that work is split in the same way on every machine.
MANY_THREADS = 4
# One thread counts through the whole tensor; with many, each starts from an offset of its own.
_THREADS = {
    "past_int16": (1,),
    "past_uint16": (1, MANY_THREADS),
    "past_half_pixel_float32": (1,),
    "past_float32": (MANY_THREADS,),
    "past_int32": (1,),
    "past_uint32": (MANY_THREADS,),
}


@dataclass(frozen=True, eq=False)
class Record:
    # As in torch.ops.aten, or in torch.nn.functional where aten's name would mislead.
    name: str
    # describe(dtype, shape, **layout.options)
    describe: Callable[..., Call]
    layouts: Sequence[Layout]
    _: KW_ONLY
    # The layouts of the nightly tier.
    past_int32: Layout
    past_uint32: Layout | None = None
    dtypes: Sequence[torch.dtype] = ANY
    outputs: Sequence[str] = ("out",)
    # The function that people call, if it goes by another name.
    alias: str | None = None
    # For a result that is rounded. Others are compared exactly.
    rtol: float = 0.0

    @property
    def names(self) -> set[str]:
        """What selects it on the command line."""
        return {self.name, self.name.strip("_"), self.alias or self.name}

    @property
    def all_layouts(self) -> dict[str, Layout]:
        layouts = (self.past_int32, self.past_uint32, *self.layouts)
        return {layout.label: layout for layout in layouts if layout}

    def call(self, label: str, dtype: torch.dtype, n: int) -> Call:
        return _describe(self, label, dtype, self.all_layouts[label].shape(n))

    def operator(self) -> Operator:
        goldens = {name: partial(self._golden, name) for name in self.outputs}
        return Operator(
            self.name,
            kernel=Call.run,
            tensors=lambda p: self._call(p).tensors,
            launch=self._launch,
            golden=goldens,
            sizes=list(self._sizes()),
            dtypes=self.dtypes,
            rtol=self.rtol,
            modes=("full", "sharded"),
            temporaries=self._temporaries,
            script=lambda p, *place: write_script(self._call(p), p.threads, *place),
        )

    def _sizes(self) -> Iterator[Size]:
        # A fault that shows here has nothing to do with size.
        control = self.layouts[0]
        yield Size(f"{control.label}_ordinary", _params(control, 1, ORDINARY))
        for layout in self.layouts:
            for boundary in layout.boundaries:
                yield from self._sizes_at(layout, boundary, quick=True)
        yield from self._sizes_at(self.past_int32, "past_int32", quick=False)
        if self.past_uint32:
            yield from self._sizes_at(self.past_uint32, "past_uint32", quick=False)

    def _sizes_at(self, layout: Layout, boundary: str, quick: bool) -> Iterator[Size]:
        for threads in _THREADS[boundary]:
            (size,) = axis_sizes(
                layout.label,
                partial(_params, layout, threads),
                only=[boundary],
                quick=[boundary] if quick else [],
                dtypes=self._dtypes_at(boundary, threads),
            )
            yield size if threads == 1 else replace(size, name=f"{size.name}_threaded")

    def _dtypes_at(self, boundary: str, threads: int) -> Sequence[torch.dtype]:
        if boundary == "past_int16":
            return [dtype for dtype in self.dtypes if dtype.itemsize == 2] or self.dtypes[:1]
        return self.dtypes if boundary == "past_uint16" and threads > 1 else self.dtypes[:1]

    def _call(self, p: Params) -> Call:
        return _describe(self, p.layout, p.dtype, p.shape)

    def _launch(self, run: Callable[..., tuple[torch.Tensor, ...]], t: Tensors, p: Params) -> Any:
        with classified():
            returned = run(self._call(p), t, p.threads)
        return returned[0] if len(returned) == 1 else returned or None

    def _golden(self, name: str, t: Tensors, p: Params, box: Box) -> torch.Tensor:
        return self._call(p).outputs[name].slab(t, box)

    def _temporaries(self, p: Params, device: torch.device) -> int:
        call_at = partial(self.call, p.layout, p.dtype)
        try:
            return temporaries.estimate(self._call(p), call_at, p.threads, device)
        except RuntimeError:
            # The launch will meet the same error, and is the place to judge it.
            return 0


def _params(layout: Layout, threads: int, n: int) -> dict[str, Any]:
    return {"layout": layout.label, "shape": layout.shape(n), "threads": threads}


@lru_cache(maxsize=16)
def _describe(record: Record, label: str, dtype: torch.dtype, shape: Shape) -> Call:
    return record.describe(dtype, shape, **record.all_layouts[label].options)


def index_names(rank: int) -> str:
    """The spatial axes, as a script names them."""
    return "dhw"[3 - rank :]


def per_pixel(rank: int, value: str) -> str:
    """The text of a lambda on the index of an (N, C, ...) tensor."""
    return f"lambda n, c, {', '.join(index_names(rank))}: {value}"
