"""Tries a guessed call at a modest size, in a worker, and tells what it did to each tensor."""

from collections.abc import Set
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain, count, islice
from typing import NamedTuple

import torch

from index64.describe.request import Request
from index64.emulator.device import told_apart
from index64.engine.boxes import unravel
from index64.engine.isolation import Worker
from index64.engine.prebuilding import prepare
from index64.engine.probed_launch import probe, trace_case
from index64.engine.rehearsal import objection
from index64.model.cases import Case, all_cases, at_listed_pins
from index64.model.origin import origins_in
from index64.model.tensors import Input, TensorSpec
from index64.model.verdict import Verdict
from index64.probe import intervals
from index64.probe.judge import ending_of
from index64.probe.options import Sampling, TraceOptions
from index64.probe.trace import Approximation, Trace
from index64.probe.tracer import WRITES, Access

_LAUNCH_SECONDS = 30.0


class Footprint(NamedTuple):
    # How far into the tensor anything went, from 0 to 1.
    reach: float
    # How far along each of its axes the last element that was touched lies, from 0 to 1.
    along: tuple[float, ...]
    is_written: bool
    # All of it is written, and none of it read.
    is_output: bool
    # Equal if the same bytes were touched.
    digest: int
    # Only the launcher touched it, as when it makes a contiguous copy.
    is_copied: bool


@dataclass(frozen=True)
class Survey:
    verdict: Verdict
    footprints: tuple[Footprint, ...] = ()

    @property
    def passed(self) -> bool:
        return self.verdict.outcome == "passed"


def _first_case(request: Request) -> Case:
    case = replace(next(all_cases(origins_in(request)[0])), probed=True)
    prepare(case, torch.device("cpu"), traced=True)
    return case


def _along(spec: TensorSpec, reach: int) -> tuple[float, ...]:
    if not reach or (isinstance(spec, Input) and spec.strides):
        return ()
    last = unravel((reach - 1) // spec.dtype.itemsize, spec.shape)
    return tuple((at + 1) / size for at, size in zip(last, spec.shape, strict=True))


def _footprint(trace: Trace, index: int, spec: TensorSpec) -> Footprint:
    nbytes, touched = trace.regions[index].nbytes, trace.touched(index, *Access)
    written, reach = trace.touched(index, *WRITES), intervals.reach(touched)
    is_read = len(trace.touched(index, Access.READ, Access.ATOMIC)) > 0
    is_filled = reach == nbytes and (len(written) == 1 or not trace.whole)
    is_output = len(written) > 0 and is_filled and not is_read
    digest = hash(tuple(touched.ravel().tolist()))
    is_copied = reach > 0 and not len(trace.kernels_only().touched(index, *Access))
    share, along = reach / max(nbytes, 1), _along(spec, reach)
    return Footprint(share, along, len(written) > 0, is_output, digest, is_copied)


def _survey(request: Request) -> Survey:
    case = _first_case(request)
    trace = trace_case(case, TraceOptions(), values=False)
    verdict = ending_of(trace)
    if verdict.outcome == "refused" and trace.has(Approximation.MISLED_LAUNCHER):
        # Its kernels ran well, and the launcher was left only since few of their blocks did.
        verdict = Verdict(measures=verdict.measures)
    if verdict.outcome == "passed" and not verdict.measures.grids:
        verdict = Verdict("error", "call", "it launches no kernel")
    specs = enumerate(case.specs.values())
    return Survey(verdict, tuple(_footprint(trace, index, spec) for index, spec in specs))


def _rehearsal(request: Request) -> Verdict:
    case = _first_case(request)
    return objection(case, probe(case, values=False), traced=True) or Verdict()


def _coverage(request: Request, number: int) -> frozenset[str] | None:
    """Returns what the launcher does at one of its sizes, with no block of a large one."""
    small = _first_case(request)
    cases = chain(all_cases(small.origin), at_listed_pins(small))
    case = next(islice(cases, number, None), None)
    if case is None:
        return None
    # A launcher that reads a result back goes on only once that result is whole.
    options = TraceOptions(Sampling.NO_BLOCK if number else Sampling.EVERY_BLOCK)
    return trace_case(replace(case, probed=True), options, values=False).coverage


class Trials:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker

    def survey(self, request: Request) -> Survey:
        found = self._worker.call(
            _survey, replace(request, as_pinned=True), timeout=_LAUNCH_SECONDS
        )
        return Survey(found) if isinstance(found, Verdict) else found

    def rehearse(self, request: Request) -> Verdict:
        """Runs the small size, as a check of the request would begin."""
        return self._worker.call(_rehearsal, request, timeout=_LAUNCH_SECONDS)

    def coverage(self, request: Request, wanted: Set[str]) -> set[str] | None:
        """Returns the marks that a check would meet, going on only while a wanted one is lacking.

        It is None if not even the small size runs. The check itself then tells why.
        """
        found = self._coverage_here(request, wanted)
        if found is None or wanted <= found:
            return found
        others = self._worker.call(told_apart)
        for capability in () if isinstance(others, Verdict) else others[::-1]:
            if not wanted <= found:
                with closing(Worker(capability=capability)) as worker:
                    found |= Trials(worker)._coverage_here(request, wanted - found) or set()
        return found

    def _coverage_here(self, request: Request, wanted: Set[str]) -> set[str] | None:
        found: set[str] = set()
        for number in count():
            marks = self._worker.call(_coverage, request, number, timeout=_LAUNCH_SECONDS)
            if isinstance(marks, Verdict) and not number:
                return None
            found |= marks if isinstance(marks, frozenset) else set()
            if marks is None or wanted <= found:
                break
        return found
