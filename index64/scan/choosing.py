"""Chooses few of the recorded calls that between them take each way through each kernel."""

import math
import queue
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from index64.engine.isolation import Worker
from index64.model.noted import Callee, KernelName, NotedCall, NotedTensor, Use
from index64.scan import session
from index64.scan.draft import Draft, leaves_of
from index64.scan.generalising import generalise
from index64.scan.trials import Trials

MOST_FORMS, _MOST_FAILURES = 4, 2
_HANDY_ELEMENTS = 2**21
# A kernel, a way through it, and whether it takes the call's backward pass.
_Way = tuple[KernelName, str, bool]


@dataclass
class Choice:
    drafts: list[tuple[Draft, set[KernelName]]] = field(default_factory=list)
    covered: set[KernelName] = field(default_factory=set)
    reasons: dict[KernelName, str] = field(default_factory=dict)
    # Functions that were called in more forms than have an entry.
    cut_short: set[str] = field(default_factory=set)


def _merit(call: NotedCall) -> tuple[object, ...]:
    """Sizes that differ tell the ties apart, and wide rows are most like a model's."""
    tensors = [each.value for each in leaves_of(call) if isinstance(each.value, NotedTensor)]
    shapes = [each.shape for each in tensors] or [()]
    largest = max(shapes, key=math.prod)
    count, has_rows = math.prod(largest), len(set(largest) - {1}) > 1
    is_ordinary = all(map(math.prod, shapes)) and not any(map(_is_degenerate, tensors))
    if count > _HANDY_ELEMENTS:
        return is_ordinary, has_rows, False, -count
    is_plain = all(len(set(each) - {1}) == len(each) for each in shapes)
    return is_ordinary, has_rows, True, is_plain, largest[-1:], -count


def _is_degenerate(tensor: NotedTensor) -> bool:
    """As where every label is the one to ignore, so that a kernel has nothing to do."""
    is_constant = tensor.extremes is not None and len(set(tensor.extremes)) == 1
    return is_constant and "int" in tensor.dtype and math.prod(tensor.shape) > 4


def _for_callee(
    ways: dict[NotedCall, set[_Way]], calls: Sequence[NotedCall], home: Path, trials: Trials
) -> Choice:
    choice, left, failures = Choice(), dict(ways), 0
    while left and len(choice.drafts) < MOST_FORMS and failures < _MOST_FAILURES:
        call = max(left, key=lambda each: (_merit(each)[:3], len(left[each]), _merit(each)))
        draft = generalise(call, calls, str(home), trials)
        done = left.pop(call)
        if isinstance(draft, str):
            failures += 1
            choice.reasons |= {way[0]: f"{call.callee.function}: {draft}" for way in done}
            continue
        kernels = {kernel for kernel, _, late in ways[call] if draft.backward or not late}
        choice.drafts.append((draft, kernels))
        choice.covered |= kernels
        left = {each: rest - done for each, rest in left.items() if rest - done}
    if left and choice.drafts:
        choice.cut_short.add(choice.drafts[0][0].call.callee.function)
    return choice


def _in_workers(
    jobs: Sequence[Callable[[Trials], Choice]], tell: Callable[[str], None], names: Sequence[str]
) -> list[Choice]:
    workers = [Worker() for _ in range(session.side_by_side(len(jobs)))]
    idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
    for each in workers:
        idle.put(each)

    def run(job: Callable[[Trials], Choice]) -> Choice:
        worker = idle.get()
        try:
            return job(Trials(worker))
        finally:
            idle.put(worker)

    pool = ThreadPoolExecutor(len(workers))
    futures = [pool.submit(run, job) for job in jobs]
    try:
        while waiting := [
            name for name, each in zip(names, futures, strict=True) if not each.done()
        ]:
            tell(f"trying {waiting[0]} at small sizes; {len(waiting):,} of {len(jobs):,} to go")
            wait(futures, timeout=1)
        return [each.result() for each in futures]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        while not all(each.done() for each in futures):
            for worker in workers:
                worker.kill()
            wait(futures, timeout=0.05)
        for worker in workers:
            worker.close()


def choose(
    uses: Sequence[Use], settled: Collection[Callee], home: Path, tell: Callable[[str], None]
) -> Choice:
    """`settled` are the functions that the project file speaks of already."""
    choice, calls = Choice(), dict[Callee, dict[NotedCall, None]]()
    for use in uses:
        for call in use.calls:
            calls.setdefault(call.callee, {})[call] = None
            choice.covered |= use.kernels if call.callee in settled else set()
    tried = set(settled)
    # A kernel whose best caller came to nothing gets its next best.
    for rank in range(max((len(each.calls) for each in uses), default=0)):
        ways: dict[Callee, dict[NotedCall, set[_Way]]] = {}
        for use in (each for each in uses if each.calls[rank:] and each.kernels - choice.covered):
            if (call := use.calls[rank]).callee not in tried:
                late = use.in_backward and rank == 0
                own = {(kernel, way, late) for kernel in use.kernels for way in ("", *use.ways)}
                ways.setdefault(call.callee, {}).setdefault(call, set()).update(own)
        tried.update(ways)
        jobs = [
            partial(_for_callee, each, list(calls[callee]), home) for callee, each in ways.items()
        ]
        for part in _in_workers(jobs, tell, [each.function for each in ways]):
            choice.drafts += part.drafts
            choice.covered |= part.covered
            choice.cut_short |= part.cut_short
            choice.reasons = part.reasons | choice.reasons
    return choice
