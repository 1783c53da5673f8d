"""Which cases a run has, and how they are divided between its parts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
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


@dataclass(frozen=True)
class ProbePolicy:
    """Says how far probes are relied on for a size."""

    # It is probed unasked: in the quick tier, a little past its boundary, and in a bisection.
    is_routine: bool
    # Blocks are run for the data that later launches read.
    follows_data: bool
    # The largest offset at which a whole launch may confirm what a probe suspects.
    confirm_limit: int


# Just past 2^33, so that the wrap of an index of pairs can be confirmed too.
_USUAL = ProbePolicy(is_routine=True, follows_data=True, confirm_limit=HOST_VERIFY_LIMIT + 2**20)
# For a size with `probe=False`. A larger whole launch is left to the nightly tier.
_UNFIT = ProbePolicy(is_routine=False, follows_data=False, confirm_limit=2**25)


def probe_policy(case: Case) -> ProbePolicy:
    return _USUAL if case.size.probe else _UNFIT


def as_probe(case: Case, target: Target) -> Case:
    return replace(case, probed=True, is_even=case.size.even is not None and target.traceable)


def select_cases(origin: Origin, settings: Settings, device: Device) -> Iterator[Case]:
    """Yields the cases of a run. Nothing here depends on free memory: all workers must agree."""
    operator, on_gpu = origin.operator, device.is_gpu
    target = target_for(operator, device.torch)
    traceable = target.traceable
    limit = VERIFY_LIMIT if on_gpu or settings.mode != "auto" else HOST_VERIFY_LIMIT
    for case in all_cases(origin):
        tier = case.size.tier
        asked = settings.tier == "nightly" and (tier == "nightly" or settings.mode != "auto")
        probe = as_probe(case, target)
        is_fit = probe_policy(case).is_routine or (probe.is_even and settings.tier == "nightly")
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
    """Returns a case's cost in bytes of tensors, to which its time is about proportional."""
    return 2**26 + (0 if case.probed else case.tensor_bytes)


Item = TypeVar("Item")


def split_evenly(costs: Sequence[tuple[Item, int]], part: int, parts: int) -> list[Item]:
    """Returns part `part` of `parts`, from 1.

    The dearest item goes to the lightest part, and so on.
    """
    loads = [0] * min(parts, len(costs))
    mine = []
    for position, (_, item_cost) in sorted(enumerate(costs), key=lambda entry: -entry[1][1]):
        lightest = loads.index(min(loads))
        loads[lightest] += item_cost
        if lightest == part - 1:
            mine.append(position)
    return [costs[position][0] for position in sorted(mine)]
