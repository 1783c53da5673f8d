"""Chooses few of the recorded calls that between them take each way through each kernel.

A way is a line of index arithmetic, a launch, a switch or a layout. The choice is greedy: the call
with the most ways that are still open gets an entry, and those ways are struck off. So of many
calls of a norm, the one with a bias and a residual usually does for all that have less.
"""

import math
import queue
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence, Set
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeVar

from index64.describe.request import Request
from index64.engine.isolation import Worker
from index64.model.noted import Callee, KernelName, NotedCall, NotedTensor, Use
from index64.scan import session
from index64.scan.draft import Draft, leaves_of
from index64.scan.generalising import generalise
from index64.scan.trials import Trials

# A function gets an entry for each way that adds something. This only keeps a freak in bounds.
MOST_FORMS = 16
_MOST_FAILURES = 2
_HANDY_ELEMENTS = 2**21
# A kernel, a way through it, and whether it takes the call's backward pass.
_Way = tuple[KernelName, str, bool]
_Result = TypeVar("_Result")


@dataclass
class Choice:
    drafts: list[tuple[Draft, set[KernelName]]] = field(default_factory=list)
    covered: set[KernelName] = field(default_factory=set)
    reasons: dict[KernelName, str] = field(default_factory=dict)
    # Functions that were called in more forms than have an entry.
    cut_short: set[str] = field(default_factory=set)


def _merit(call: NotedCall) -> tuple[object, ...]:
    """Returns a key that is higher for a call that makes a better entry.

    Sizes that differ tell the ties apart, and wide rows are most like a model's.
    """
    tensors = [each.value for each in leaves_of(call) if isinstance(each.value, NotedTensor)]
    shapes = [each.shape for each in tensors] or [()]
    largest = max(shapes, key=math.prod)
    count, has_rows = math.prod(largest), len(set(largest) - {1}) > 1
    is_ordinary = all(map(math.prod, shapes)) and not any(map(_is_degenerate, tensors))
    if count > _HANDY_ELEMENTS:
        return is_ordinary, has_rows, False, -count
    is_plain = all(len(set(each) - {1}) == len(each) for each in shapes)
    return is_ordinary, has_rows, True, is_plain, largest[-1:], -count


def _layouts(call: NotedCall) -> Iterator[str]:
    """Yields the order in memory of the axes of each tensor that is not contiguous."""
    for name, value in leaves_of(call):
        if isinstance(value, NotedTensor) and value.strides:
            axes = (axis for axis, size in enumerate(value.shape) if size > 1)
            if (order := sorted(axes, key=lambda axis: -value.strides[axis])) != sorted(order):
                yield f"{name} by axes {order}"


def _is_degenerate(tensor: NotedTensor) -> bool:
    """Tells whether all of a tensor's integers are equal, as where every label is the one to
    ignore.
    """
    is_constant = tensor.extremes is not None and len(set(tensor.extremes)) == 1
    return is_constant and "int" in tensor.dtype and math.prod(tensor.shape) > 4


@dataclass(frozen=True)
class _Job:
    """One function's calls, and the entries that the project file has for it already."""

    # What each call would add.
    ways: dict[NotedCall, set[_Way]]
    calls: Sequence[NotedCall]
    entries: Sequence[Request]
    # The kernels that no entry launches.
    lacking: Set[KernelName]

    def repeats_an_entry(self, draft: Draft, is_needed: bool) -> bool:
        """Tells whether the project file has this call already.

        A user who has changed an entry's pins does not get it back for a mere branch.
        """
        new = draft.request()
        alike = (e for e in self.entries if (e.call, e.grid) == (new.call, new.grid))
        return any(set(each.where) == set(new.where) or not is_needed for each in alike)


def _adds_nothing(draft: Draft, recorded: NotedCall, ways: Set[_Way]) -> bool:
    """Tells whether a call was chosen only for layouts, which its launcher turns out to copy."""
    copied = set(_layouts(recorded)) - set(_layouts(draft.call))
    return all(way in copied for _, way, _ in ways)


def _for_callee(job: _Job, home: Path, trials: Trials) -> Choice:
    choice, left, failures = Choice(), dict(job.ways), 0

    def wanted() -> list[NotedCall]:
        """Returns the calls that may still get an entry.

        Past the most forms, only a kernel that has no entry yet gets one.
        """
        has_room = len(job.entries) + len(choice.drafts) < MOST_FORMS
        lacking = job.lacking - choice.covered
        return [e for e in left if has_room or any(way[0] in lacking for way in left[e])]

    while failures < _MOST_FAILURES and (calls := wanted()):
        call = max(calls, key=lambda each: (_merit(each)[:3], len(left[each]), _merit(each)))
        draft = generalise(call, job.calls, str(home), trials)
        done = left.pop(call)
        if isinstance(draft, str):
            failures += 1
            choice.reasons |= {way[0]: f"{call.callee.function}: {draft}" for way in done}
            continue
        kernels = {kernel for kernel, _, late in job.ways[call] if draft.backward or not late}
        is_new = draft.request() not in (each.request() for each, _ in choice.drafts)
        is_new = is_new and not _adds_nothing(draft, call, done)
        if is_new and not job.repeats_an_entry(draft, is_needed=bool(kernels & job.lacking)):
            choice.drafts.append((draft, kernels))
        choice.covered |= kernels
        left = {each: rest - done for each, rest in left.items() if rest - done}
    if left and (choice.drafts or job.entries):
        choice.cut_short.add(job.calls[0].callee.function)
    return choice


def _in_workers(
    jobs: Sequence[Callable[[Trials], _Result]], tell: Callable[[str], None], names: Sequence[str]
) -> list[_Result]:
    workers = [Worker() for _ in range(session.side_by_side(len(jobs)))]
    idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
    for each in workers:
        idle.put(each)

    def run(job: Callable[[Trials], _Result]) -> _Result:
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


def _reached_by(requests: Sequence[Request], wanted: Set[str], trials: Trials) -> set[str]:
    """Returns the marks that these entries reach.

    An entry that does not run is taken to reach all, since it fails the check by itself.
    """
    found: set[str] = set()
    for request in requests:
        marks = trials.coverage(request, wanted - found) if wanted - found else set()
        found |= wanted if marks is None else marks
    return found


def _marks_reached(
    uses: Sequence[Use],
    entries: Mapping[Callee, Sequence[Request]],
    tell: Callable[[str], None],
    with_branches: bool,
) -> dict[Callee, set[str]]:
    """Runs the launchers of each function's entries, to see what they really reach."""
    wanted: dict[Callee, set[str]] = {callee: set() for callee in entries}
    for use in uses:
        for call in (each for each in use.calls if each.callee in entries):
            wanted[call.callee] |= use.launches | use.branches if with_branches else use.launches
    jobs = [partial(_reached_by, entries[callee], wanted[callee]) for callee in entries]
    return dict(zip(entries, _in_workers(jobs, tell, [e.function for e in entries]), strict=True))


def _is_within(marks: Set[str], use: Use, reached: Mapping[Callee, Set[str]]) -> bool:
    return any(marks <= reached[call.callee] for call in use.calls if call.callee in reached)


def _kernels_reached(uses: Sequence[Use], reached: Mapping[Callee, Set[str]]) -> set[KernelName]:
    return {e for use in uses if _is_within(use.launches, use, reached) for e in use.kernels}


def choose(
    uses: Sequence[Use],
    entries: Mapping[Callee, Sequence[Request]],
    kept_out: Collection[Callee],
    home: Path,
    tell: Callable[[str], None],
) -> Choice:
    """Returns the entries to add to those that the project file has, and what they all cover."""
    reached = _marks_reached(uses, entries, tell, with_branches=True)
    choice, calls = (
        Choice(covered=_kernels_reached(uses, reached)),
        dict[Callee, dict[NotedCall, None]](),
    )
    before, open_uses = set(choice.covered), list[Use]()
    for use in uses:
        for call in use.calls:
            calls.setdefault(call.callee, {})[call] = None
        if any(call.callee in kept_out for call in use.calls):
            choice.reasons |= dict.fromkeys(use.kernels, "its entry is a comment")
        elif not _is_within(use.launches | use.branches, use, reached):
            open_uses.append(use)
    tried: set[Callee] = set()
    # A kernel whose best caller came to nothing gets its next best.
    for rank in range(max((len(each.calls) for each in open_uses), default=0)):
        ways: dict[Callee, dict[NotedCall, set[_Way]]] = {}
        for use in (each for each in open_uses if each.calls[rank:]):
            call = use.calls[rank]
            if call.callee not in tried and (
                call.callee in entries or use.kernels - choice.covered
            ):
                late = use.in_backward and rank == 0
                taken = ("", *use.ways, *_layouts(call))
                own = {(kernel, way, late) for kernel in use.kernels for way in taken}
                ways.setdefault(call.callee, {}).setdefault(call, set()).update(own)
        tried.update(ways)
        lacking = {kernel for use in open_uses for kernel in use.kernels} - choice.covered
        jobs = [
            partial(
                _for_callee, _Job(each, [*calls[callee]], entries.get(callee, ()), lacking), home
            )
            for callee, each in ways.items()
        ]
        for part in _in_workers(jobs, tell, [each.function for each in ways]):
            choice.drafts += part.drafts
            choice.covered |= part.covered
            choice.cut_short |= part.cut_short
            choice.reasons = part.reasons | choice.reasons
    # A launcher may choose a kernel only at the size that a test gave it.
    new: dict[Callee, list[Request]] = {}
    for draft, _ in choice.drafts:
        new.setdefault(draft.call.callee, []).append(draft.request())
    unsure = [use for use in uses if use.kernels & choice.covered - before]
    launched = before | _kernels_reached(
        uses, _marks_reached(unsure, new, tell, with_branches=False)
    )
    why = "its function has an entry, but none of that entry's sizes launches it"
    choice.reasons |= dict.fromkeys(choice.covered - launched, why)
    choice.covered = launched
    return choice
