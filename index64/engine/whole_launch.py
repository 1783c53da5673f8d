"""Runs one whole launch in a worker, and compares what the shard says to compare."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from index64.backends import target_for
from index64.engine.comparison import compare
from index64.engine.golden_inputs import golden_inputs
from index64.engine.outcomes import Launched, launch, match_returned, wrong_form
from index64.engine.phases import launching
from index64.engine.sliding import SlidingWindows
from index64.engine.whole_values import Learnt, breaches
from index64.memory import layouts
from index64.memory.buffers import Buffer, buffers_for, can_fold
from index64.memory.host_range import HostRange
from index64.memory.layouts import Shard, is_returned
from index64.memory.patterns import poison
from index64.memory.usage import PeakMeter, growth_capped
from index64.model.cases import Case
from index64.model.operators import Tensors
from index64.model.tensors import InOut
from index64.model.units import format_size
from index64.model.verdict import Ending, ValueCheck, Verdict, wrong_values
from index64.probe.calibration import small_versions

# The byte with which the host back end fills what a launcher allocates.
_FRESH_BYTE = b"\xa5"
_HEADROOM = 2**29 + 2**26 * (os.cpu_count() or 1)


def temporaries(case: Case, device: torch.device) -> int:
    estimate = case.operator.temporaries
    if estimate is None:
        return 0
    with launching():  # it may run the code under test at a small size
        return estimate(case.params, device)


class _Run:
    """One launch on freshly filled memory."""

    def __init__(
        self, case: Case, shard: Shard, device: torch.device, second: bool, learnt: Learnt | None
    ) -> None:
        self.case, self.shard, self.device, self.second = case, shard, device, second
        self.learnt, self.ambiguous = learnt, False

    def verdict(self, meter: PeakMeter, allowance: int, unread: tuple[str, int] | None) -> Verdict:
        case, device = self.case, self.device
        kernel = target_for(case.operator, device).load(case.dtype)
        with ExitStack() as stack:
            buffers = stack.enter_context(buffers_for(case.specs, self.shard, device, self.second))
            watched = buffers[unread[0]].memory if unread else None
            if unread and isinstance(watched, HostRange):
                watched.watch(unread[1])
            tensors = Tensors(**{name: each.tensor for name, each in buffers.items()})
            allowance += sum(spec.nbytes for spec in case.specs.values() if is_returned(spec))
            capped = device.type == "cpu" and case.operator.temporaries is not None
            with growth_capped(allowance * 5 // 4 + _HEADROOM) if capped else nullcontext():
                if any(layout.step for layout in self.shard.values()):
                    launched = self._slid(kernel, tensors, buffers, meter)
                else:
                    launched = launch(case, kernel, tensors, device)
            if launched.verdict.outcome != "passed":
                return launched.verdict
            if unread and isinstance(watched, HostRange) and not watched.was_touched(unread[1]):
                reason = f"nothing of {unread[0]} past {format_size(unread[1])} is ever read"
                return replace(launched.verdict, outcome="failed", cause="unread", reason=reason)
            inputs = stack.enter_context(golden_inputs(case.specs if case.goldens else {}))
            returned = match_returned(case, launched.returned)
            fault = next(self._faults(self.shard, buffers, returned, inputs), Verdict())
            if self.learnt and (fault.outcome == "passed" or fault.cause == "unwritten"):
                outputs = {name: each.tensor for name, each in buffers.items()} | returned
                held = list(breaches(case, self.learnt, outputs, self.shard))
                broken = next((each for each in held if each.outcome != "passed"), None)
                fault = broken or replace(fault, values=ValueCheck("self" if held else None))
            meter.sample()
            return fault.measured(grids=launched.verdict.measures.grids)

    def _slid(
        self, kernel: Any, tensors: Tensors, buffers: Mapping[str, Buffer], meter: PeakMeter
    ) -> Launched:
        """Leaves in the shard what is still to be compared."""
        case, faults = self.case, list[Verdict]()

        def is_right(part: Shard) -> bool:
            faults.extend(self._faults(part, buffers, {}, inputs))
            meter.sample()
            return not faults

        windows = SlidingWindows(self.shard, buffers, self.second, is_right)
        pausing = target_for(case.operator, self.device).pausing(windows.pauses, windows.move)
        with golden_inputs(case.specs) as inputs, pausing:
            launched = launch(case, kernel, tensors, self.device)
        if faults or not (rest := windows.rest()):
            return Launched(Verdict("skipped", "mode", "it does not write its outputs in order"))
        self.shard = rest
        return launched

    def _faults(
        self,
        shard: Shard,
        buffers: Mapping[str, Buffer],
        returned: Mapping[str, torch.Tensor],
        inputs: Tensors,
    ) -> Iterator[Verdict]:
        case = self.case
        for name, each in buffers.items():
            beyond = each.overrun(poison(each.tensor.dtype, self.second))
            if beyond is not None:
                reason = f"wrote past the end of {name}, at element {beyond:,} beyond it"
                yield Verdict("failed", "out_of_bounds", reason)
        outputs = {name: buffers[name].tensor for name in case.outputs if name in buffers}
        for name, tensor in {**outputs, **returned}.items():
            if misshapen := wrong_form(case, name, tensor):
                yield misshapen
            golden = partial(case.goldens[name], inputs, case.params) if case.goldens else None
            spans = shard[name].compared if name in shard else [(0, tensor.numel())]
            marker = self._poison_of(name, tensor, name in returned)
            if golden or marker is not None:
                operator = case.operator
                found = compare(tensor, spans, golden, marker, operator.rtol, operator.atol)
                self.ambiguous |= found.ambiguous and name not in returned
                if found.mismatch:
                    yield wrong_values(name, found.mismatch, tensor.dtype.itemsize)

    def _poison_of(self, name: str, tensor: torch.Tensor, returned: bool) -> int | None:
        if not returned:
            is_patterned = isinstance(self.case.specs[name], InOut)
            return None if is_patterned else poison(tensor.dtype, self.second)
        # There is no second fill to confirm it with, so it must be too wide to occur by chance.
        is_filled = tensor.is_cpu and target_for(self.case.operator, self.device).traceable
        if is_filled and tensor.dtype.itemsize > 1 and not self.case.goldens:
            return int.from_bytes(_FRESH_BYTE * tensor.dtype.itemsize, "little", signed=True)
        return None


def _settled(
    case: Case,
    shard: Shard,
    device: torch.device,
    meter: PeakMeter,
    allowance: int = 0,
    unread: tuple[str, int] | None = None,
    learnt: Learnt | None = None,
) -> Verdict:
    run = _Run(case, shard, device, False, learnt)
    verdict = run.verdict(meter, allowance, unread)
    if run.ambiguous and (verdict.outcome == "passed" or not case.goldens):
        verdict = _Run(case, shard, device, True, learnt).verdict(meter, allowance, unread)
    return verdict


def run_shard(
    case: Case,
    shard: Shard,
    device: torch.device,
    allowance: int = 0,
    unread: tuple[str, int] | None = None,
    learnt: Learnt | None = None,
) -> Verdict:
    """Launches the case once, and compares the shard's part.

    `allowance` is what the launch is expected to allocate for itself.
    """
    if device.type != "cpu":
        torch.get_device_module(device).set_device(device)
        torch.get_device_module(device).reset_peak_memory_stats(device)
    with PeakMeter() as meter:
        verdict = _settled(case, shard, device, meter, allowance, unread, learnt)
        if verdict.cause == "unwritten" and verdict.diagnosis.wrong and not case.goldens:
            # With no golden, a gap is a fault only if small sizes leave none.
            smalls = small_versions(case)
            gaps = (_settled(small, layouts.full(small.specs), device, meter) for small in smalls)
            if not smalls or any(gap.outcome != "passed" for gap in gaps):
                verdict = Verdict(values=verdict.values, measures=verdict.measures)
        meter.sample()
    if device.type == "cpu":
        peak = meter.peak + sum(layout.tile for layout in shard.values() if layout.folded)
    else:
        api = torch.get_device_module(device)
        peak = api.max_memory_allocated(device)
        if can_fold(device):
            mapped = (name for name, spec in case.specs.items() if not is_returned(spec))
            peak += sum(shard[name].nbytes for name in mapped)
        if verdict.ending is not Ending.FATAL:
            api.empty_cache()
    return verdict.measured(peak_bytes=peak)
