"""Runs a case's launcher under a tracer, as often as it takes to know how to sample it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import count, takewhile

import numpy as np
import torch

from index64.backends import target_for
from index64.engine.outcomes import launch, match_returned, wrong_form
from index64.engine.probed_values import Kept, compare_with_golden, compare_with_itself
from index64.engine.selection import probe_policy
from index64.laws import demand
from index64.laws.common import Evaluator, NoLaw, TensorsByName
from index64.memory import patterns
from index64.memory.layouts import is_returned
from index64.model.cases import Case
from index64.model.operators import Tensors
from index64.model.tensors import InOut, Input, Output, TensorSpec
from index64.model.verdict import Verdict
from index64.probe import intervals
from index64.probe.constant_data import ConstantDataSampler
from index64.probe.corners import CornerSampler, EndSampler, LastBlockSampler, NoBlockSampler
from index64.probe.even import EvenSampler
from index64.probe.judge import judge
from index64.probe.known_bytes import Plan
from index64.probe.options import Sampling, TraceOptions
from index64.probe.sampling import Sampler, State
from index64.probe.trace import Region, Trace
from index64.probe.tracer import LOSSES, NO_ROWS, REGION, STOP, Access, Tracer

_LARGEST_UNFOLDED = 2**20
_LARGEST_LEARNT_FROM = 2**18
# How often blocks are run for the data that later launches read, and among how many launches that
# is done where only values depend on it.
_MOST_DEMANDS, _FEW_LAUNCHES = 3, 3
_MOST_KEPT = 32
# The longest loop of launches that runs whole, where none of them may be left out.
_LONGEST_WHOLE_LOOP = 4096
_small_traces: dict[object, Trace] = {}

_SAMPLERS: dict[Sampling, type[Sampler]] = {
    Sampling.LANDMARKS: Sampler,
    Sampling.EVERY_BLOCK: Sampler,
    Sampling.CORNERS: CornerSampler,
    Sampling.LAST_BLOCK: LastBlockSampler,
    Sampling.NO_BLOCK: NoBlockSampler,
    Sampling.CORNERS_AND_ENDS: EndSampler,
    Sampling.CONSTANT_DATA: ConstantDataSampler,
    Sampling.EVEN_DATA: EvenSampler,
}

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
    options: TraceOptions,
    plan: Plan,
    look: Look | None,
    given: TensorsByName,
    may_demand: bool,
) -> tuple[Trace, bool]:
    """Runs the launcher once.

    It returns the trace, and whether the plan has changed so that it must run again.
    """
    tracer = target_for(case.operator, "cpu").tracer(case.dtype)
    passed = {name: spec for name, spec in case.specs.items() if not is_returned(spec)}
    regions = dict(enumerate(_region(name, spec) for name, spec in passed.items()))
    if case.is_even and options.sampling is Sampling.LANDMARKS:
        options = options._replace(sampling=Sampling.EVEN_DATA)
    # A scan in several launches hands its total from each to the next, so none can be left out.
    if options.sampling is Sampling.EVERY_BLOCK or plan.looking_back:
        options = options._replace(most_launches=_LONGEST_WHOLE_LOOP)
    options = options._replace(
        values=options.values or plan.needs_values or look is not None,
        launches_are_counted=plan.has_counted_launches,
    )
    sampler = _SAMPLERS[options.sampling](tracer, regions, plan, options)
    trace = sampler.trace
    with tracer.watching(sampler.on_launch, options):
        seeds = {name: seed for seed, name in enumerate(case.specs)}
        tensors = {n: _allocate(tracer, spec, seeds[n], given.get(n)) for n, spec in passed.items()}
        launched = launch(case, tracer.kernel, Tensors(**tensors), torch.device("cpu"))
        sampler.note_launcher()
        trace.launched, trace.variants = launched.verdict, tracer.variants()
        trace.coverage = frozenset(tracer.coverage())
        trace.compiled_operations = tracer.compiled_operations()
        kernels = len(trace.kernels_only().launches)
        needed = trace.missing_data or trace.unsettled or kernels <= _FEW_LAUNCHES
        if sampler.state is State.MUST_RESTART:
            return trace, True
        if may_demand and needed and plan.want(sampler.known_bytes.demands):
            return trace, True
        allocated = map(tracer.region_bytes, count(len(passed)))
        trace.allocated = sum(takewhile(lambda nbytes: nbytes >= 0, allocated))
        if launched.verdict.outcome == "passed" and sampler.state is State.RUNNING:
            outputs = {i: tensors[name] for i, name in enumerate(passed) if name in case.outputs}
            outputs |= _adopt_returned(tracer, case, trace, launched.returned)
            if look and not trace.wrong:
                look(tracer, trace, outputs)
        if options.surveys:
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
    case: Case, options: TraceOptions, look: Look | None = None, given: TensorsByName | None = None
) -> Trace:
    """Runs the launcher until its plan no longer changes, and returns the last trace."""
    follows_data = probe_policy(case).follows_data
    plan, demands, again = Plan(ignores_data=not follows_data), 0, True
    follows_data = follows_data and not (options.has_uniform_data or options.surveys)
    while again:
        before = replace(
            plan, block_modes=dict(plan.block_modes), looking_back=set(plan.looking_back)
        )
        may_demand = follows_data and demands < _MOST_DEMANDS
        trace, again = _run(case, options, plan, look, given or {}, may_demand)
        if plan == before:
            demands += 1
    return trace


def evaluate(case: Case, inputs: TensorsByName) -> TensorsByName:
    results: dict[str, torch.Tensor] = {}

    def keep(tracer: Tracer, trace: Trace, outputs: Mapping[int, torch.Tensor]) -> None:
        for index, tensor in outputs.items():
            if trace.regions[index].nbytes > 64 * _LARGEST_LEARNT_FROM:
                raise NoLaw("even a small case has a large result")
            tracer.contents(index, 0, trace.regions[index].nbytes)
            results[trace.regions[index].name] = tensor.clone()

    trace = _traced(case, TraceOptions(Sampling.EVERY_BLOCK), keep, inputs)
    if not (results and trace.whole):
        raise NoLaw(
            "a small version of it does not run to its end"
            if not results
            else "even a small case is much work"
        )
    return results


_EVALUATOR = Evaluator(evaluate, _LARGEST_LEARNT_FROM, is_safe=True)


def _against_itself(case: Case, options: TraceOptions) -> tuple[Trace, demand.Breach | None]:
    kept: dict[str, Kept] = {}

    def keep(tracer: Tracer, trace: Trace, outputs: Mapping[int, torch.Tensor]) -> None:
        for index, tensor in outputs.items():
            kept[trace.regions[index].name] = Kept(case, tracer, trace, index, tensor)

    if why := demand.why_no_law(case, _EVALUATOR):
        trace = _traced(case, options)
        trace.values_reason = why
        return trace, None
    trace = _traced(case, options, look=keep)
    if any(event.kind in LOSSES and event.sink for event in trace.events):
        return trace, None  # the cause says more than its values could
    return trace, compare_with_itself(case, trace, kept, _EVALUATOR)


def _law_holds_below_limits(case: Case, options: TraceOptions, breach: demand.Breach) -> bool:
    """Tries it where no width can matter, with the end and then the breach aligned as they were."""
    cut_at_breach = case.resized(breach.expectation.end) if breach.expectation.end else None
    controls = [demand.safe_version(case)]
    if cut_at_breach and (aligned := demand.safe_version(cut_at_breach)):
        controls.append(aligned)
    tried = (_against_itself(each, options) if each else None for each in dict.fromkeys(controls))
    if not all(each and each[0].compared and not each[1] for each in tried):
        return False
    return not any(_against_itself(each, options)[1] for each in demand.safe_versions(case)[1:])


def _traced_once(case: Case, options: TraceOptions) -> Trace:
    """Returns the trace of a small case, and keeps it, since many large cases have the same small
    versions.
    """
    key = (
        case.origin,
        case.dtype,
        case.describe(),
        case.constant,
        case.aim and case.aim.view,
        options,
    )
    _small_traces[key] = trace = _small_traces.pop(key, None) or _traced(case, options)
    if len(_small_traces) > _MOST_KEPT:
        del _small_traces[next(iter(_small_traces))]
    return trace


def trace_case(case: Case, options: TraceOptions, values: bool = True) -> Trace:
    """Runs the case's launcher under a tracer. With `values`, a probe's are compared too."""
    if options.sampling is Sampling.EVERY_BLOCK:
        return _traced_once(case, options)
    if options.has_uniform_data or options.widened or options.surveys or not values:
        return _traced(case, options)
    if case.goldens:
        return _traced(
            case, options, look=lambda tracer, *rest: compare_with_golden(tracer, case, *rest)
        )
    trace, breach = _against_itself(case, options)
    if breach and breach.expectation.step is not None:
        demand.learn_alone(case, _EVALUATOR)
        trace, breach = _against_itself(case, options)
    if breach:
        if not _law_holds_below_limits(case, options, breach):
            trace.compared.clear()
            trace.values_reason = "its result depends on position, though not at the smallest sizes"
        else:
            trace.wrong = breach.verdict(demand.place_read(case, _EVALUATOR, breach))
    return trace


def outgrows_its_room(case: Case) -> bool:
    """Tells whether the case exceeds --up-to with what its launcher allocates."""
    return _traced(case, TraceOptions(Sampling.NO_BLOCK)).launched.cause == "up_to"


def probe(case: Case, values: bool = True) -> Verdict:
    verdict = _worst_way(case, values)
    if case.is_even and verdict.cause == "not_probed":
        # What even counts left in doubt may be proved with no trust in them.
        untrusting = _worst_way(replace(case, is_even=False), values)
        return untrusting if untrusting.outcome == "failed" else verdict
    return verdict


def _worst_way(case: Case, values: bool) -> Verdict:
    """Probes each autotuned configuration.

    It returns the first failure, or else the first verdict that is no pass.
    """
    traces: list[Trace] = []
    verdicts: list[Verdict] = []

    def tracing(case: Case, options: TraceOptions) -> Trace:
        compares = values and bool(case.goldens or not verdicts)
        traces.append(trace_case(case, options._replace(variant=len(verdicts)), compares))
        return traces[-1]

    while not verdicts or len(verdicts) < traces[0].variants[0]:
        traces.clear()
        verdict, way = judge(case, tracing), traces[0].variants[1]
        if verdict.outcome == "failed":
            return replace(verdict, reason=f"{verdict.reason}\nWith {way}.") if way else verdict
        verdicts.append(verdict)
    # A GPU's autotuner, too, passes over a way that cannot be compiled.
    return min(verdicts, key=lambda each: {"passed": 1, "refused": 2}.get(each.outcome, 0))
