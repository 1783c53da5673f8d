"""Measures what a patch must keep and what it may cost: values, registers and time on a GPU."""

import hashlib
import statistics
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch

from index64.backends import target_for
from index64.backends.ptxas import most_by_kernel
from index64.backends.target import Registers
from index64.describe.request import Request
from index64.engine import probed_launch, whole_values
from index64.engine.clock import Clock
from index64.engine.other_sizes import largest_that_fits
from index64.engine.prebuilding import prepare
from index64.engine.probed_launch import trace_case
from index64.engine.worker import to_its_end
from index64.laws.common import NoLaw, TensorsByName
from index64.memory import layouts
from index64.memory.buffers import buffers_for
from index64.model.cases import Case, all_cases
from index64.model.errors import Index64Error, Refused
from index64.model.operators import Tensors
from index64.model.origin import Origin, origins_in
from index64.probe.calibration import small_versions
from index64.probe.options import Sampling, TraceOptions

# Large enough to fill a GPU, and too small for the fault that the patch mends.
_TIMED_ELEMENTS = 2**26
_TIMED_ROUNDS = 20


@dataclass
class Measured:
    """Holds what one version of the code gives and needs."""

    # A digest of each entry's results at a small size.
    values: dict[str, str] = field(default_factory=dict)
    # For each of the other entries, why it has none.
    why_no_values: dict[str, str] = field(default_factory=dict)
    # For each entry, the registers of its kernels.
    by_entry: dict[str, dict[str, Registers]] = field(default_factory=dict)
    # For each entry whose kernels' registers could not be counted, the compiler's error.
    why_no_registers: dict[str, str] = field(default_factory=dict)
    # The median time of each entry's call.
    seconds: dict[str, float] = field(default_factory=dict)

    @property
    def registers(self) -> dict[str, Registers]:
        """Gives the most that each kernel needs in any entry."""
        return most_by_kernel(pair for each in self.by_entry.values() for pair in each.items())

    def with_part(self, part: "Measured") -> "Measured":
        """Returns these measures, with those of some entries taken anew."""
        anew = {name for each in vars(part).values() for name in each}
        kept = ({k: v for k, v in each.items() if k not in anew} for each in vars(self).values())
        return Measured(*(old | new for old, new in zip(kept, vars(part).values(), strict=True)))

    def spills(self, entries: Collection[str]) -> int:
        """Returns the bytes that the kernels of these entries spill."""
        counted = (self.by_entry.get(name, {}) for name in entries)
        return sum(each.spill_bytes for kernels in counted for each in kernels.values())


def _results(small: Case) -> TensorsByName:
    """Returns a small case's results. A probe cannot crash, so that is tried first."""
    host, cases = torch.device("cpu"), [small, *small_versions(small)]
    prepare(small, host, traced=True)
    for case in cases:
        with suppress(NoLaw):
            return probed_launch.evaluate(case, {})
    return whole_values.evaluate(host, min(cases, key=lambda each: each.tensor_bytes), {})


def _note_values(origin: Origin, measured: Measured) -> None:
    try:
        results = to_its_end(_results, [replace(next(all_cases(origin)), probed=True)]).values()
    except (NoLaw, Index64Error) as error:
        measured.why_no_values[origin.name] = str(error).partition("\n")[0]
        return
    data = (each.contiguous().flatten().view(torch.uint8).numpy().tobytes() for each in results)
    measured.values[origin.name] = hashlib.sha256(b"".join(data)).hexdigest()


def _registers(
    origin: Origin, files: Collection[Path], failing: Collection[str]
) -> dict[str, Registers]:
    """Counts each kernel at the first size that launches it.

    Some kernels serve only large sizes. The others are not counted there, since a tile that grows
    with the size can keep ptxas busy for many minutes.
    """
    target, found = target_for(origin.operator, "cpu"), dict[str, Registers]()
    if not target.compiles_on_launch:
        return dict(target.registers(files, known=()))
    small, *others = all_cases(origin)
    for case in (small, *(each for each in others if each.id in failing)):
        options = TraceOptions(Sampling.EVERY_BLOCK if case is small else Sampling.NO_BLOCK)
        with suppress(Index64Error):
            to_its_end(trace_case, [replace(case, probed=True), options, False])
        found |= target.registers(files, known=found)
    return found


def measure(
    requests: Sequence[Request], files: Collection[Path], failing: Collection[str]
) -> Measured:
    """Runs each entry at its small size, and counts the registers of the kernels in these files.

    `failing` has the ids of cases that show the faults.
    """
    measured = Measured()
    for origin in (each for request in requests for each in origins_in(request)):
        _note_values(origin, measured)
        try:
            measured.by_entry[origin.name] = _registers(origin, files, failing)
        except Index64Error as error:
            measured.why_no_registers[origin.name] = str(error)
    return measured


def _median_seconds(case: Case, device: torch.device) -> float:
    target = target_for(case.operator, device)
    kernel, times = target.load(case.dtype), []
    with buffers_for(case.specs, layouts.full(case.specs), device) as buffers:
        tensors = Tensors(**{name: each.tensor for name, each in buffers.items()})
        # The first round compiles and tunes, which the median leaves out.
        for _ in range(_TIMED_ROUNDS):
            clock = Clock(device)
            with target.queueing(kernel):
                clock.time(lambda: case.operator.launch(kernel, tensors, case.params))
            times.append(clock())
    return statistics.median(times)


def timed(
    requests: Sequence[Request], device: str, elements: int = _TIMED_ELEMENTS
) -> dict[str, float]:
    """Returns the time of each entry's call on the device, at about so many elements."""
    seconds = {}
    for origin in (each for request in requests for each in origins_in(request)):
        large = [each for each in all_cases(origin) if each.size.resize]
        # The size whose one large name is smallest has the most ordinary proportions.
        usual = min(large, key=lambda e: (e.max_offset < 2**31, e.present_extent), default=None)
        case = usual and largest_that_fits(usual, lambda each: each.max_offset < elements)
        with suppress(Index64Error, Refused):
            if case:
                seconds[origin.name] = to_its_end(_median_seconds, [case, torch.device(device)])
    return seconds


def timed_on_a_gpu(requests: Sequence[Request]) -> dict[str, float]:
    """Returns the time of each entry's call, or nothing where there is no GPU."""
    return timed(requests, "cuda:0") if torch.cuda.is_available() else {}
