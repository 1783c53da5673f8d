"""Runs a case's launcher under a tracer, and compares what the sampled blocks wrote."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import torch

from index64.backends import target_for
from index64.engine.comparison import compare
from index64.engine.golden_inputs import golden_inputs
from index64.engine.outcomes import launch
from index64.engine.whole_launch import match_returned, wrong_form
from index64.memory import patterns
from index64.memory.layouts import Span, is_returned
from index64.model.cases import Case
from index64.model.operators import Tensors
from index64.model.tensors import InOut, Input, Output, TensorSpec
from index64.model.verdict import Verdict, wrong_values
from index64.probe import intervals
from index64.probe.intervals import Intervals
from index64.probe.judge import judge
from index64.probe.sampling import Sampler, Style
from index64.probe.trace import Region, Trace
from index64.probe.tracer import WRITES, Access, Tracer

_MOST_SPANS = 32
_LONGEST_SPAN = 2**20
_LARGEST_UNFOLDED = 2**26


def _region(name: str, spec: TensorSpec) -> Region:
    size = spec.dtype.itemsize
    if isinstance(spec, Input):
        return Region(name, spec.nbytes, size, "inout" if isinstance(spec, InOut) else "input")
    return Region(name, spec.nbytes, size, "output" if isinstance(spec, Output) else "scratch")


def _allocate(tracer: Tracer, spec: TensorSpec, seed: int) -> torch.Tensor:
    if isinstance(spec, Input):
        period = patterns.one_period(spec, seed)
    else:
        period = torch.empty(4096, dtype=spec.dtype)
        patterns.as_bits(period).fill_(patterns.poison(spec.dtype))
    writable = isinstance(spec, InOut) or not isinstance(spec, Input)
    memory = tracer.allocate(spec.nbytes, period, writable)
    storage = memory.view(spec.dtype) if spec.nbytes else period[:0]
    return (
        patterns.shaped(storage, spec)
        if isinstance(spec, Input)
        else storage.view(tuple(spec.shape))
    )


def _spans_to_compare(written: Intervals, region: Region) -> list[Span]:
    """In elements: around each landmark, and an even spread of the rest."""
    size, marks = region.itemsize or 1, region.landmarks()
    at_marks = written[:, 0].searchsorted(marks, side="right") - 1
    spread = np.linspace(0, len(written) - 1, min(len(written), _MOST_SPANS)).astype(np.int64)
    pieces = []
    for start, stop in written[np.unique(np.r_[at_marks[at_marks >= 0], spread])].tolist():
        for anchor in [start, *(mark for mark in marks if start < mark < stop), stop]:
            pieces.append((max(start, anchor - _LONGEST_SPAN), min(stop, anchor + _LONGEST_SPAN)))
    joined = intervals.merged(np.array(pieces, dtype=np.int64).reshape(-1, 2)).tolist()
    return [(-(-start // size), stop // size) for start, stop in joined]


def _compare_outputs(
    tracer: Tracer, case: Case, trace: Trace, outputs: Mapping[int, torch.Tensor]
) -> None:
    """A value is final only from the last sampled launch on: any block may write anywhere."""
    sampled = [number for number, each in enumerate(trace.launches) if not each.whole]
    last = max(sampled, default=0)

    def mismatch(inputs: Tensors, index: int, written: Intervals) -> Verdict | None:
        region, tensor = trace.regions[index], outputs[index]
        spans, size = _spans_to_compare(written, region), tensor.dtype.itemsize
        for start, stop in spans:
            tracer.back(index, start * size, stop * size)
        golden = partial(case.goldens[region.name], inputs, case.params)
        found = compare(tensor, spans, golden, None, case.operator.rtol, case.operator.atol)
        return wrong_values(region.name, found.mismatch, size) if found.mismatch else None

    with golden_inputs(case.specs, lazily=True) as inputs:
        for index in outputs:
            partly = any(len(intervals.of(trace.launches[n].rows, index, *WRITES)) for n in sampled)
            if partly and len(trace.touched(index, Access.ATOMIC, Access.UNWATCHED_WRITE)):
                name = trace.regions[index].name
                trace.unsettled = f"{name} is a counter or a sum, to which every block adds"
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


def _run(case: Case, styles: dict[int, Style], thorough: bool) -> Trace | None:
    """None if the launcher must be run again, with a launch sampled in another style."""
    tracer = target_for(case.operator, "cpu").tracer(case.dtype)
    passed = {name: spec for name, spec in case.specs.items() if not is_returned(spec)}
    regions = dict(enumerate(_region(name, spec) for name, spec in passed.items()))
    sampler = Sampler(tracer, regions, styles, thorough)
    with tracer.watching(sampler.on_launch):
        seeds = {name: seed for seed, name in enumerate(case.specs)}
        tensors = {name: _allocate(tracer, spec, seeds[name]) for name, spec in passed.items()}
        launched = launch(case, tracer.kernel, Tensors(**tensors), torch.device("cpu"))
        sampler.note_launcher()
        if sampler.restart:
            return None
        trace = sampler.trace
        trace.launched = launched.verdict
        trace.allocated = sum(each.nbytes for i, each in regions.items() if i >= len(passed))
        if launched.verdict.outcome == "passed" and not sampler.stopped:
            outputs = {i: tensors[name] for i, name in enumerate(passed) if name in case.outputs}
            outputs |= _adopt_returned(tracer, case, trace, launched.returned)
            if case.goldens and not trace.wrong:
                _compare_outputs(tracer, case, trace, outputs)
        trace.backed_bytes = tracer.backed_bytes()
        return trace


def _adopt_returned(
    tracer: Tracer, case: Case, trace: Trace, returned: tuple[torch.Tensor, ...]
) -> dict[int, torch.Tensor]:
    """Makes outputs of the allocations that the launch returned."""
    outputs = {}
    for name, tensor in match_returned(case, returned).items():
        trace.wrong = trace.wrong or wrong_form(case, name, tensor)
        index = tracer.region_at(tensor.data_ptr())
        is_new = index >= 0 and (index not in trace.regions or not trace.regions[index].itemsize)
        is_dense = is_new and tensor.nbytes == tracer.region_bytes(index)
        if is_dense and (tensor.is_contiguous() or not case.goldens):
            trace.regions[index] = Region(name, tensor.nbytes, tensor.dtype.itemsize, "output")
            outputs[index] = tensor
        elif case.goldens and tensor.numel():
            trace.unsettled = f"{name} is not a contiguous tensor that the launcher allocated"
    return outputs


def trace_case(case: Case, thorough: bool = False) -> Trace:
    """`thorough` runs every block of each launch that can be afforded at all."""
    for name, spec in case.specs.items():
        unfoldable = isinstance(spec, Input) and patterns.period_of(spec) is None
        if unfoldable and spec.nbytes > _LARGEST_UNFOLDED:
            return Trace(Verdict(), unsettled=f"{name} is large and has no period")
    styles: dict[int, Style] = dict.fromkeys(range(1, 1024), "blocks") if thorough else {}
    while (trace := _run(case, styles, thorough)) is None:
        pass
    return trace


def probe(case: Case) -> Verdict:
    return judge(case, trace_case)
