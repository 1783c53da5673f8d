"""Compares what a probe's blocks wrote: with the golden, or with the kernel at a small size."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import torch

from index64.engine.comparison import compare
from index64.engine.golden_inputs import golden_inputs
from index64.laws import demand
from index64.laws.common import Evaluator, NoLaw, Positions, inputs_of
from index64.memory.layouts import Span
from index64.model.cases import Case
from index64.model.contents import Uniform
from index64.model.operators import Tensors
from index64.model.verdict import Verdict, wrong_values
from index64.probe import intervals
from index64.probe.intervals import NONE, Intervals
from index64.probe.trace import Region, Trace
from index64.probe.tracer import WRITES, Access, Tracer

_MOST_SPANS = 32
_LONGEST_SPAN = 2**20
_NOTHING_FINAL = "sampled blocks leave no final value"


def _last_sampled(trace: Trace) -> int:
    return max((number for number, each in enumerate(trace.launches) if not each.whole), default=0)


def _is_partial_sum(trace: Trace, index: int) -> bool:
    partly = any(len(intervals.of(e.rows, index, *WRITES)) for e in trace.launches if not e.whole)
    return partly and len(trace.touched(index, Access.ATOMIC, Access.UNWATCHED_WRITE)) > 0


def _spans_to_compare(written: Intervals, region: Region) -> list[Span]:
    """Returns the elements around each landmark, and an even spread of the rest."""
    size, marks = region.itemsize or 1, region.landmarks()
    at_marks = written[:, 0].searchsorted(marks, side="right") - 1
    spread = np.linspace(0, len(written) - 1, min(len(written), _MOST_SPANS)).astype(np.int64)
    pieces = []
    for start, stop in written[np.unique(np.r_[at_marks[at_marks >= 0], spread])].tolist():
        for anchor in [start, *(mark for mark in marks if start < mark < stop), stop]:
            pieces.append((max(start, anchor - _LONGEST_SPAN), min(stop, anchor + _LONGEST_SPAN)))
    joined = intervals.merged(np.array(pieces, dtype=np.int64).reshape(-1, 2)).tolist()
    return [(-(-start // size), stop // size) for start, stop in joined]


def compare_with_golden(
    tracer: Tracer, case: Case, trace: Trace, outputs: Mapping[int, torch.Tensor]
) -> None:
    """Notes in the trace which sampled values differ from the golden.

    A value is final only from the last sampled launch on: any block may write anywhere.
    """
    last, trace.values_reason = _last_sampled(trace), _NOTHING_FINAL

    def mismatch(inputs: Tensors, index: int, written: Intervals) -> Verdict | None:
        region, tensor = trace.regions[index], outputs[index]
        written = intervals.without(written, trace.unsure.get(index, NONE))
        if len(written) or not region.nbytes:
            trace.compared.add(region.name)
        spans, size = _spans_to_compare(written, region), tensor.dtype.itemsize
        for start, stop in spans:
            tracer.contents(index, start * size, stop * size)
        golden = partial(case.goldens[region.name], inputs, case.params)
        found = compare(tensor, spans, golden, None, case.operator.rtol, case.operator.atol)
        return wrong_values(region.name, found.mismatch, size) if found.mismatch else None

    with golden_inputs(case.specs, lazily=True) as inputs:
        for index in outputs:
            if _is_partial_sum(trace, index):
                continue
            final = trace.touched(index, *WRITES, since=last)
            by_kernels = trace.kernels_only().touched(index, *WRITES)
            by_all = trace.touched(index, *WRITES)
            trace.wrong = trace.wrong or mismatch(inputs, index, final)
            if not (trace.wrong or intervals.covers(final, by_kernels)):
                trace.maybe_wrong = trace.maybe_wrong or mismatch(inputs, index, by_kernels)
            compared = intervals.merged(np.r_[final, by_kernels])
            if not intervals.covers(compared, by_all) and (fill := mismatch(inputs, index, by_all)):
                trace.wrong_fill[index] = fill


def _may_repeat_an_index(case: Case) -> bool:
    """Tells whether two blocks may be sent to one row, of which a probe runs only one."""
    contents = (spec.values for spec in inputs_of(case).values())
    return any(isinstance(e, Uniform) and e.is_whole and e.low < e.high for e in contents)


class Kept:
    """The final values of one output, kept while small cases run in the tracer's memory."""

    def __init__(
        self, case: Case, tracer: Tracer, trace: Trace, index: int, tensor: torch.Tensor
    ) -> None:
        self.shape, self._strides, self._dtype = tuple(tensor.shape), tensor.stride(), tensor.dtype
        final = NONE
        is_contested = tracer.region_is_indexed(index) and _may_repeat_an_index(case)
        if trace.whole or not (is_contested or _is_partial_sum(trace, index)):
            final = trace.touched(index, *WRITES, since=_last_sampled(trace))
            final = intervals.without(final, trace.unsure.get(index, NONE))
        size = tensor.dtype.itemsize
        spans = _spans_to_compare(final, trace.regions[index])
        self._spans = np.array([s for s in spans if s[0] < s[1]], dtype=np.int64).reshape(-1, 2)
        parts = [tracer.contents(index, *span) for span in (self._spans * size).tolist()]
        self._values = torch.cat([torch.empty(0, dtype=torch.uint8), *parts]).view(-1, size)
        self._starts = np.cumsum(np.r_[0, np.diff(self._spans).ravel()])

    def __bool__(self) -> bool:
        return bool(len(self._spans))

    def _offsets(self, positions: Positions) -> Positions:
        index = np.unravel_index(
            positions.clip(0, int(np.prod(self.shape)) - 1), self.shape or (1,)
        )
        return sum(
            (at * step for at, step in zip(index, self._strides, strict=False)), 0 * positions
        )

    def holds(self, positions: Positions) -> np.ndarray:
        return intervals.members(self._spans, self._offsets(positions))

    def at(self, positions: Positions) -> torch.Tensor:
        offsets = self._offsets(positions)
        span = self._spans[:, 0].searchsorted(offsets, side="right") - 1
        rows = torch.from_numpy(self._starts[span] + offsets - self._spans[span, 0])
        return self._values[rows].view(self._dtype).reshape(-1)


def compare_with_itself(
    case: Case, trace: Trace, kept: Mapping[str, Kept], evaluator: Evaluator
) -> demand.Breach | None:
    def wanted(name: str, positions: Positions) -> bool:
        return name in kept and bool(kept[name].holds(positions).any())

    trace.values_reason = _NOTHING_FINAL
    try:
        found = (
            demand.expectations(case, evaluator, wanted, with_sums=False)
            if any(kept.values())
            else []
        )
    except NoLaw as why:
        trace.values_reason, found = str(why), []
    for each in found:
        if each.name in kept and each.shape == kept[each.name].shape:
            seen = kept[each.name].holds(each.positions)
            if seen.any():
                trace.compared.add(each.name)
                if breach := demand.breach_of(each, seen, kept[each.name].at):
                    return breach
    return None
