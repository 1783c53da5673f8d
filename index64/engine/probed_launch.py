"""Runs a case's launcher under a tracer, as often as it takes to know how to sample it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import count, takewhile

import numpy as np
import torch

from index64.backends import target_for
from index64.engine.outcomes import launch, match_returned, wrong_form
from index64.engine.probed_values import Kept, compare_with_golden, compare_with_itself
from index64.laws import demand
from index64.laws.common import Bench, NoLaw, TensorsByName
from index64.memory import patterns
from index64.memory.layouts import is_returned
from index64.model.cases import Case
from index64.model.operators import Tensors
from index64.model.tensors import InOut, Input, Output, TensorSpec
from index64.model.verdict import Verdict
from index64.probe import intervals
from index64.probe.corners import CornerSampler, EndSampler, LastBlockSampler
from index64.probe.even import EvenSampler
from index64.probe.judge import judge
from index64.probe.knowledge import Plan
from index64.probe.sampling import Sampler
from index64.probe.steady import SteadySampler
from index64.probe.trace import Region, Trace
from index64.probe.tracer import LOSSES, NO_ROWS, REGION, STOP, Access, Manner, Tracer

_LARGEST_UNFOLDED = 2**20
_LARGEST_LEARNT_FROM = 2**18
# How often blocks are run for the data that later launches read, and among how many launches that
# is done where only values depend on it.
_MOST_DEMANDS, _FEW_LAUNCHES = 3, 3
_MOST_KEPT = 32
_MOST_THOROUGH_LAUNCHES = 4096
_small_traces: dict[object, Trace] = {}

# Gets the outputs, by region, of a run that ended well, while their memory is still there.
Look = Callable[[Tracer, Trace, Mapping[int, torch.Tensor]], None]


def _region(name: str, spec: TensorSpec) -> Region:
    size = spec.dtype.itemsize
    if isinstance(spec, Input):
        return Region(name, spec.nbytes, size, "inout" if isinstance(spec, InOut) else "input")
    return Region(name, spec.nbytes, size, "output" if isinstance(spec, Output) else "scratch")


def _allocate(
    tracer: Tracer, spec: TensorSpec, seed: int, given: torch.Tensor | None
) -> torch.Tensor:
    function = spec.values if isinstance(spec, Input) and not spec.period else None
    is_computed = callable(function) and given is None and spec.nbytes > _LARGEST_UNFOLDED
    if isinstance(spec, Input) and not is_computed:
        period = (
            patterns.one_period(spec, seed) if given is None else patterns.storage_for(spec, given)
        )
    else:
        period = torch.empty(4096, dtype=spec.dtype)
        patterns.as_bits(period).fill_(patterns.poison(spec.dtype))
    writable = isinstance(spec, InOut) or not isinstance(spec, Input)
    memory = tracer.allocate(spec.nbytes, period, writable)
    if is_computed and callable(function):
        tracer.compute(tracer.region_at(memory.data_ptr()), spec.dtype, function)
    storage = memory.view(spec.dtype) if spec.nbytes else period[:0]
    return (
        patterns.shaped(storage, spec)
        if isinstance(spec, Input)
        else storage.view(tuple(spec.shape))
    )


def _run(
    case: Case,
    manner: Manner,
    plan: Plan,
    thorough: bool,
    look: Look | None,
    given: TensorsByName,
    may_demand: bool,
) -> tuple[Trace, bool]:
    """The trace, and whether the plan has changed so that the launcher must run again."""
    tracer = target_for(case.operator, "cpu").tracer(case.dtype)
    passed = {name: spec for name, spec in case.specs.items() if not is_returned(spec)}
    regions = dict(enumerate(_region(name, spec) for name, spec in passed.items()))
    kind: type[Sampler] = SteadySampler if manner.steady else Sampler
    if case.is_even and not (manner.steady or thorough):
        kind, manner = EvenSampler, manner._replace(steady=True)
    if manner.surveys and not (manner.steady or thorough):
        fuller = EndSampler if manner.seeks_ends else CornerSampler
        kind = LastBlockSampler if manner.glances else fuller
    manner = manner._replace(
        values=manner.values or plan.needs_values or look is not None,
        recounts=plan.has_counted_launches,
        # A scan in several launches hands its total from each to the next, so none can be left out.
        most_launches=_MOST_THOROUGH_LAUNCHES
        if thorough or plan.looking_back
        else manner.most_launches,
    )
    sampler = kind(tracer, regions, plan, thorough, manner.budget)
    trace = sampler.trace
    trace.has_values = manner.values
    with tracer.watching(sampler.on_launch, manner):
        seeds = {name: seed for seed, name in enumerate(case.specs)}
        tensors = {n: _allocate(tracer, spec, seeds[n], given.get(n)) for n, spec in passed.items()}
        launched = launch(case, tracer.kernel, Tensors(**tensors), torch.device("cpu"))
        sampler.note_launcher()
        trace.launched, trace.variants = launched.verdict, tracer.variants()
        trace.coverage = frozenset(tracer.coverage())
        kernels = len(trace.kernels_only().launches)
        needed = trace.starved or trace.unsettled or kernels <= _FEW_LAUNCHES
        if sampler.restart or (may_demand and needed and plan.want(sampler.knowledge.demands)):
            return trace, True
        allocated = map(tracer.region_bytes, count(len(passed)))
        trace.allocated = sum(takewhile(lambda nbytes: nbytes >= 0, allocated))
        if launched.verdict.outcome == "passed" and not sampler.stopped:
            outputs = {i: tensors[name] for i, name in enumerate(passed) if name in case.outputs}
            outputs |= _adopt_returned(tracer, case, trace, launched.returned)
            if look and not trace.wrong:
                look(tracer, trace, outputs)
        if manner.surveys:
            trace.operations = tuple(tracer.operations())
            trace.comparisons = tuple(tracer.comparisons())
        trace.indexed = frozenset(filter(tracer.region_is_indexed, trace.regions))
        trace.backed_bytes, trace.reached = tracer.backed_bytes(), _reached(tracer, trace)
        return trace, False


def _reached(tracer: Tracer, trace: Trace) -> int:
    """Returns the largest element offset that a kernel touched."""
    rows = np.concatenate([NO_ROWS, *(each.rows for each in trace.kernels_only().launches)])
    offsets = [0]
    for index in intervals.regions(rows, *Access):
        itemsize = trace.regions[index].itemsize or tracer.region_itemsize(index)
        offsets.append((int(rows[rows[:, REGION] == index, STOP].max()) - 1) // itemsize)
    return max(offsets)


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


def _traced(
    case: Case,
    manner: Manner,
    thorough: bool = False,
    look: Look | None = None,
    given: TensorsByName | None = None,
) -> Trace:
    plan, demands, again = Plan(is_hopeless=not case.size.probe), 0, True
    while again:
        before = replace(plan, styles=dict(plan.styles), looking_back=set(plan.looking_back))
        may_demand = (
            demands < _MOST_DEMANDS and case.size.probe and not (manner.steady or manner.surveys)
        )
        trace, again = _run(case, manner, plan, thorough, look, given or {}, may_demand)
        demands += plan == before
    return trace


def evaluate(case: Case, inputs: TensorsByName) -> TensorsByName:
    results: dict[str, torch.Tensor] = {}

    def keep(tracer: Tracer, trace: Trace, outputs: Mapping[int, torch.Tensor]) -> None:
        for index, tensor in outputs.items():
            if trace.regions[index].nbytes > 64 * _LARGEST_LEARNT_FROM:
                raise NoLaw("even a small case has a large result")
            tracer.contents(index, 0, trace.regions[index].nbytes)
            results[trace.regions[index].name] = tensor.clone()

    trace = _traced(case, Manner(), True, keep, inputs)
    if not (results and trace.whole):
        raise NoLaw(
            "a small version of it does not run to its end"
            if not results
            else "even a small case is much work"
        )
    return results


_BENCH = Bench(evaluate, _LARGEST_LEARNT_FROM, is_safe=True)


def _against_itself(case: Case, manner: Manner) -> tuple[Trace, demand.Breach | None]:
    kept: dict[str, Kept] = {}

    def keep(tracer: Tracer, trace: Trace, outputs: Mapping[int, torch.Tensor]) -> None:
        kept.update({trace.regions[i].name: Kept(tracer, trace, i, t) for i, t in outputs.items()})

    if why := demand.why_no_law(case, _BENCH):
        trace = _traced(case, manner)
        trace.values_reason = why
        return trace, None
    trace = _traced(case, manner, look=keep)
    if any(event.kind in LOSSES and event.sink for event in trace.events):
        return trace, None  # the cause says more than its values could
    return trace, compare_with_itself(case, trace, kept, _BENCH)


def _law_holds_below_limits(case: Case, manner: Manner, breach: demand.Breach) -> bool:
    """Tries it where no width can matter, with the end and then the breach aligned as they were."""
    cut_at_breach = case.resized(breach.expectation.end) if breach.expectation.end else None
    controls = [demand.safe_version(case)]
    if cut_at_breach and (aligned := demand.safe_version(cut_at_breach)):
        controls.append(aligned)
    tried = (_against_itself(each, manner) if each else None for each in dict.fromkeys(controls))
    if not all(each and each[0].compared and not each[1] for each in tried):
        return False
    return not any(_against_itself(each, manner)[1] for each in demand.safe_versions(case)[1:])


def _thoroughly_traced(case: Case, manner: Manner) -> Trace:
    """Many large cases have the same small versions."""
    key = (
        case.origin,
        case.dtype,
        case.describe(),
        case.constant,
        case.aim and case.aim.view,
        manner,
    )
    _small_traces[key] = trace = _small_traces.pop(key, None) or _traced(case, manner, True)
    if len(_small_traces) > _MOST_KEPT:
        del _small_traces[next(iter(_small_traces))]
    return trace


def trace_case(case: Case, manner: Manner, thorough: bool = False, values: bool = True) -> Trace:
    if thorough:
        return _thoroughly_traced(case, manner)
    if manner.steady or manner.widened or manner.surveys or not values:
        return _traced(case, manner)
    if case.goldens:
        return _traced(
            case, manner, look=lambda tracer, *rest: compare_with_golden(tracer, case, *rest)
        )
    trace, breach = _against_itself(case, manner)
    if breach and breach.expectation.step is not None:
        demand.learn_alone(case, _BENCH)
        trace, breach = _against_itself(case, manner)
    if breach:
        if not _law_holds_below_limits(case, manner, breach):
            trace.compared.clear()
            trace.values_reason = "its result depends on position, though not at the smallest sizes"
        else:
            trace.wrong = breach.verdict(demand.place_read(case, _BENCH, breach))
    return trace


def outgrows_its_room(case: Case) -> bool:
    """What the launcher allocates shows with hardly a block run."""
    return _traced(case, Manner(budget=1)).launched.cause == "up_to"


def probe(case: Case, values: bool = True) -> Verdict:
    verdict = _worst_way(case, values)
    if case.is_even and verdict.cause == "not_probed":
        # What even counts left in doubt may be proved with no trust in them.
        untrusting = _worst_way(replace(case, is_even=False), values)
        return untrusting if untrusting.outcome == "failed" else verdict
    return verdict


def _worst_way(case: Case, values: bool) -> Verdict:
    """Of the first way of launching that fails, or else of the first that does not pass."""
    traces: list[Trace] = []
    verdicts: list[Verdict] = []

    def tracing(case: Case, manner: Manner, thorough: bool = False) -> Trace:
        compares = values and bool(case.goldens or not verdicts)
        traces.append(trace_case(case, manner._replace(variant=len(verdicts)), thorough, compares))
        return traces[-1]

    while not verdicts or len(verdicts) < traces[0].variants[0]:
        traces.clear()
        verdict, way = judge(case, tracing), traces[0].variants[1]
        if verdict.outcome == "failed":
            return replace(verdict, reason=f"{verdict.reason}\nWith {way}.") if way else verdict
        verdicts.append(verdict)
    # A GPU's autotuner, too, passes over a way that cannot be compiled.
    return min(verdicts, key=lambda each: {"passed": 1, "refused": 2}.get(each.outcome, 0))
