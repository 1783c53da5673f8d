"""Aims one call in a worker: surveys its sizes and its views, and says where to probe."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, combinations, groupby, islice, product

import torch

from index64.backends import target_for
from index64.emulator.watched_torch import WatchedTorch
from index64.engine.probed_launch import evaluate, trace_case
from index64.laws.common import NoLaw, TensorsByName, differing, inputs_of, part_of_input
from index64.model.cases import Case, all_cases
from index64.model.space import (
    GAP,
    Point,
    SizeSpace,
    View,
    dense_strides,
    shifted_view,
    single_views,
)
from index64.model.verdict import display_location
from index64.probe.aiming import Search, Survey
from index64.probe.constant_data import CONSTANTS
from index64.probe.judge import ending_of
from index64.probe.losses import hash_sites
from index64.probe.options import Sampling, TraceOptions
from index64.probe.trace import Approximation, Trace
from index64.probe.tracer import LOSSES, Access, Kind, Sink, Site

_MOST_SUSPECTS, _MOST_SHRUNK, _MOST_GUESSES = 8, 3, 8
# Sampled blocks leave counts short, which the largest constant makes up for.
_FULLEST = max(CONSTANTS)
# A loop that is unrolled over a size is compiled anew for each, in a time that grows with about
# the square of its length.
_COMPILED_FOR_AN_OPERATOR = 2048
# What ends a run like this is no fault of the size.
_NO_FAULT = ("declined", "up_to", "memory")


@dataclass(frozen=True)
class Aims:
    """Holds what the surveys of one architecture have found."""

    surveys: list[tuple[Point, Survey]]
    # The cases that a probe must judge: where a fault may be, and one at the limits.
    suspects: dict[str, Case]
    furthest: Case | None
    # The operations that were not driven to their limit, each with the reason.
    open_ends: dict[Site, str]
    # Those that grow with a stride which the call spells out.
    by_strides: set[Site]


def _suspects(trace: Trace) -> dict[str, bool]:
    found: dict[str, bool] = {}
    for each in (event for event in trace.events if event.kind in LOSSES and event.sink):
        line = str(display_location(each.location))
        found[line] = found.get(line, False) or each.sink != Sink.BRANCH
    ending = ending_of(trace)
    if ending.outcome == "failed" and not (
        found or trace.has(Approximation.MISLED_LAUNCHER) or trace.stale_data
    ):
        found[str(ending.location or ending.cause)] = True
    return found


def suspects_at_corners(case: Case) -> set[str]:
    """Returns the lines at which the corners of the case's grids show a sign of a fault."""
    return set(_suspects(trace_case(case, TraceOptions(Sampling.CORNERS), values=False)))


def _survey_of(trace: Trace, room: int) -> Survey:
    ending = ending_of(trace)
    if ending.cause in _NO_FAULT and not (
        trace.has(Approximation.MISLED_LAUNCHER) or trace.unsettled
    ):
        is_overflow = any(e.kind == Kind.SIGNED_OVERFLOW and e.sink for e in trace.events)
        return Survey(False, suspects=_suspects(trace) if is_overflow else {})
    if trace.allocated > room:
        return Survey(False)
    why_incomplete = trace.unsettled or (
        ending.reason if ending.outcome in ("skipped", "error") else None
    )
    if trace.missing_data and not why_incomplete:
        why_incomplete = f"it depends on {trace.missing_data[0].text}, which takes the whole launch"
    is_admitted = (
        trace.launched.outcome == "passed"
        or trace.has(Approximation.MISLED_LAUNCHER)
        or bool(trace.unsettled)
    )
    return Survey(
        is_admitted,
        trace.operations,
        _suspects(trace),
        why_incomplete,
        trace.reached,
        trace.comparisons,
    )


class _Surveyor:
    def __init__(self, case: Case, space: SizeSpace) -> None:
        self._case, self._space = case, space
        self._small = next(all_cases(case.origin))
        hashes = hash_sites(self._small, partial(trace_case, values=False))
        self._options = TraceOptions(Sampling.CORNERS, surveys=True, hash_sites=hashes)
        self.variants = 1

    def survey(
        self, view: View | None, point: Point, sampling: Sampling, variant: int = 0
    ) -> Survey:
        case = self._case.aimed_at(point, view)
        options, room = (
            self._options._replace(variant=variant),
            self._space.up_to - case.tensor_bytes,
        )
        if room < 0:
            return Survey(False)
        before = WatchedTorch.operators_run
        trace = trace_case(case, options._replace(sampling=sampling))
        self.variants = max(self.variants, trace.variants[0])
        launches, operators = trace.skipped_launches, WatchedTorch.operators_run - before
        work = operators + (trace.compiled_operations // _COMPILED_FOR_AN_OPERATOR) ** 2
        survey = replace(_survey_of(trace, room), launches=launches, work=work)
        if (trace.missing_data or trace.unsettled) and sampling is Sampling.CORNERS:
            options = options._replace(sampling=Sampling.CONSTANT_DATA)
            better = _survey_of(trace_case(replace(case, constant=_FULLEST), options), room)
            operations, suspects = (*survey.operations, *better.operations), better.suspects
            why_incomplete = better.why_incomplete if better.is_admitted else None
            return replace(
                survey,
                operations=operations,
                suspects={**survey.suspects, **suspects},
                why_incomplete=why_incomplete,
            )
        return survey

    def whole_and_small(self) -> tuple[Point, Survey]:
        """Runs every block of the small size, which reaches code that no corner does."""
        trace = trace_case(self._small, self._options._replace(sampling=Sampling.EVERY_BLOCK))
        return self._small.size.params, Survey(True, trace.operations)

    def _results(self, view: View | None) -> TensorsByName | None:
        small = self._small
        whole = {n: [*map(torch.arange, spec.shape)] for n, spec in inputs_of(small).items()}
        inputs = {name: part_of_input(small, name, axes) for name, axes in whole.items()}
        try:
            return evaluate(small.aimed_at(small.size.params, view) if view else small, inputs)
        except NoLaw:
            return None

    def _suiting(self, views: Iterator[View]) -> Iterator[View]:
        """Yields those with which the small size gives the same values as with dense inputs."""
        dense: TensorsByName | None = None
        for view in views:
            if not (dense := dense or self._results(None)):
                return
            found = self._results(view) or {}
            if all(
                name in found
                and found[name].shape == each.shape
                and not differing(found[name].contiguous(), each.contiguous()).any()
                for name, each in dense.items()
            ):
                yield view

    def _is_read_in_place(self, view: View) -> bool:
        """Tells a launcher that passes strides on from one that makes a dense copy."""
        small = self._small
        trace = trace_case(small.aimed_at(small.size.params, view), self._options).kernels_only()
        places = (at for at, each in trace.regions.items() if each.name in view.tensors)
        return any(len(trace.touched(at, *Access)) for at in places)

    def _runs_other_code(self, view: View) -> bool:
        point = self._small.size.params
        dense, other = (self.survey(each, point, Sampling.LAST_BLOCK) for each in (None, view))
        return other.is_admitted and bool(other.peaks.keys() - dense.peaks.keys())

    def views(self) -> Iterator[View]:
        """Yields, for each kind of view, all the inputs that the function takes as such."""
        if (shifted := shifted_view(self._small.specs)).tensors and self._runs_other_code(shifted):
            yield from self._suiting(iter([shifted]))
        if not target_for(self._case.operator, "cpu").may_read_strides():
            return
        in_place = filter(self._is_read_in_place, single_views(self._small.specs))
        for kind, singles in groupby(self._suiting(in_place), lambda each: each.kind):
            alone = list(singles)
            together = View(kind, tuple(each.tensors[0] for each in alone))
            yield from (
                alone if alone[1:] and not any(self._suiting(iter([together]))) else [together]
            )

    def _spelled_views(self) -> Iterator[View]:
        numbers = self._space.numbers(self._small.size.params)
        for view in (each for each in single_views(self._small.specs) if each.kind == "gapped"):
            shape = self._small.specs[view.tensors[0]].shape
            strides = dense_strides(shape)[:-1] or [1]
            places = [at for at, number in enumerate(numbers) if number in strides]
            guesses = (combinations(places, count) for count in range(len(strides), 0, -1))
            for each in islice(chain(*guesses), _MOST_GUESSES):
                yield replace(view, numbers=each)

    def by_strides(self) -> Iterator[Site]:
        """Yields the operations that grow with a number which spells out a stride."""
        point = self._small.size.params
        for view in self._suiting(self._spelled_views()):
            dense, gapped = (
                self.survey(each, point, Sampling.CORNERS).peaks for each in (None, view)
            )
            yield from (e for e, peak in dense.items() if gapped.get(e, 0) > peak * GAP / 2)


def aim(case: Case) -> Aims:
    """Returns where the case's operator may break, and what its narrow operations reach."""
    space = case.operator.space
    assert space
    surveyor = _Surveyor(case, space)
    surveys, suspects = [surveyor.whole_and_small()], dict[str, Case]()
    open_ends: dict[Site, str] = {}
    furthest, constants = None, target_for(case.operator, "cpu").compared_constants()
    for view in (None, *surveyor.views()):
        search = Search(space, partial(surveyor.survey, view), constants)
        search.run()
        for line, point in search.suspects().items():
            if line not in suspects and len(suspects) < _MOST_SUSPECTS:
                point = search.cheapest(line, point) if len(suspects) < _MOST_SHRUNK else point
                suspects[line] = case.aimed_at(point, view)
        surveys += search.surveys
        corners = list({tuple(each.values()): each for each in search.corners}.values())
        for variant, corner in product(range(1, surveyor.variants), corners):
            survey = surveyor.survey(view, corner, Sampling.CORNERS, variant)
            surveys.append((corner, survey))
            for line in survey.suspects.keys() - suspects.keys():
                suspects[line] = case.aimed_at(corner, view)
        open_ends |= dict.fromkeys(search.unfinished, "it was still growing when the search ended")
        if corners and not view:
            # The first corner has ordinary proportions, so it is taken if it goes far enough.
            far = max(corners, key=lambda each: min(search.survey(each).reached, 2**32))
            furthest = case.aimed_at(far)
        if search.is_exhausted:
            break
    return Aims(surveys, suspects, furthest, open_ends, set(surveyor.by_strides()))
