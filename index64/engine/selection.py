"""Which cases a run has, and how they are divided between its parts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from index64.backends import target_for
from index64.backends.target import Target
from index64.fixtures.devices import Device
from index64.model.cases import Case, all_cases
from index64.model.origin import Origin
from index64.model.settings import Settings
from index64.model.space import Aim

# The largest offsets at which every element is compared. Past them, sizes are probed.
HOST_VERIFY_LIMIT = 2**33
VERIFY_LIMIT = 2**35
# A probe on a GPU is a whole launch, so its time grows with the size.
_GPU_PROBE_LIMITS = {"quick": 2**37, "nightly": 2**40}


def as_probe(case: Case, target: Target) -> Case:
    return replace(case, probed=True, is_even=case.size.even is not None and target.traceable)


def select_cases(origin: Origin, settings: Settings, device: Device) -> Iterator[Case]:
    """The cases of a run. Nothing here depends on free memory: all workers must agree."""
    operator, on_gpu = origin.operator, device.is_gpu
    target = target_for(operator, device.torch)
    traceable = target.traceable
    limit = VERIFY_LIMIT if on_gpu or settings.mode != "auto" else HOST_VERIFY_LIMIT
    for case in all_cases(origin):
        tier = case.size.tier
        asked = settings.tier == "nightly" and (tier == "nightly" or settings.mode != "auto")
        probe = as_probe(case, target)
        is_fit = case.size.probe or (probe.is_even and settings.tier == "nightly")
        cheap_to_probe = on_gpu or (is_fit and traceable)
        if (
            on_gpu
            and tier in ("nightly", "probe")
            and case.max_offset > _GPU_PROBE_LIMITS[settings.tier]
        ):
            continue
        rehearsal = origin.source.rehearsed and tier == "small" and traceable
        if settings.mode == "probe" or (settings.mode == "auto" and rehearsal):
            yield probe
        elif tier in ("small", "quick") or (asked and case.max_offset <= limit):
            yield case
        elif settings.mode == "auto" and "probe" in operator.modes and cheap_to_probe:
            yield probe
    if operator.space and traceable and settings.mode in ("auto", "probe"):
        yield replace(next(all_cases(origin)), probed=True, aim=Aim())


def cost(case: Case) -> int:
    """In bytes of tensors, to which the time of a case is about proportional."""
    return 2**26 + (0 if case.probed else case.tensor_bytes)


Item = TypeVar("Item")


def split_evenly(costs: Sequence[tuple[Item, int]], part: int, parts: int) -> list[Item]:
    """Part `part` of `parts`, from 1: the dearest item goes to the lightest part, and so on."""
    loads = [0] * min(parts, len(costs))
    mine = []
    for position, (_, item_cost) in sorted(enumerate(costs), key=lambda entry: -entry[1][1]):
        lightest = loads.index(min(loads))
        loads[lightest] += item_cost
        if lightest == part - 1:
            mine.append(position)
    return [costs[position][0] for position in sorted(mine)]
