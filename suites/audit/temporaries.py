"""Learns from two small runs how much an operator allocates that nobody declares."""

import ctypes
import os
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

import torch

from index64.suites.audit.call import Call

# Both are large enough for torch to take its parallel paths.
_SAMPLES = (2**17, 2**19)
# Resident memory is counted coarsely, so it takes larger samples. Only large cases repay them.
_RESIDENT_SAMPLES = (2**21, 2**24)
_LARGE_BYTES = 2**29
# A case no larger than the samples is not worth measuring: it gets this many times its tensors.
_ALLOWANCE = 32

# The most bytes that a function holds at once, on a device.
_Meter = Callable[[Callable[[], object], torch.device], int]


def estimate(call: Call, call_at: Callable[[int], Call], threads: int, device: torch.device) -> int:
    """Bytes of temporaries in `call`, taken to grow in line with the tensors of `call_at(n)`."""

    def measure(meter: _Meter, sample: Call) -> int:
        t = sample.allocate(device)
        returned = sum(sample.tensors[name].nbytes for name in sample.returned)
        return max(meter(lambda: sample.run(t, threads), device) - returned, 0)

    def extrapolate(meter: _Meter, samples: tuple[int, int]) -> int:
        small, large = map(call_at, samples)
        low, high = measure(meter, small), measure(meter, large)
        growth = max(high - low, 0) / max(_bytes(large) - _bytes(small), 1)
        return high + int(growth * (_bytes(call) - _bytes(large)))

    if _bytes(call) <= _bytes(call_at(_SAMPLES[-1])):
        return _ALLOWANCE * _bytes(call)
    if device.type != "cpu":
        return extrapolate(_peak_on_accelerator, _SAMPLES)
    need = extrapolate(_peak_on_cpu, _SAMPLES)
    if _bytes(call) > _LARGE_BYTES:
        # Some kernels take their buffers from `new`, which torch's allocator never hears of.
        with suppress(OSError):
            need = max(need, extrapolate(_peak_resident, _RESIDENT_SAMPLES))
    return need


def _bytes(call: Call) -> int:
    return sum(spec.nbytes for spec in call.tensors.values())


def _peak_resident(run: Callable[[], object], device: torch.device) -> int:
    def high_water() -> int:
        found = re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
        return int(found[1]) * 1024 if found else 0

    # Freed pages that malloc has kept would be used again without showing.
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # lowers the high-water mark to the present
    before = high_water()
    run()
    return high_water() - before


def _peak_on_cpu(run: Callable[[], object], device: torch.device) -> int:
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # or it announces every start and stop
    # The CPU allocator keeps no statistics, but it tells the profiler of each request.
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        run()
    events = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    events.sort(key=lambda event: event.start_ns())
    return int(max(accumulate((event.nbytes() for event in events), initial=0)))


def _peak_on_accelerator(run: Callable[[], object], device: torch.device) -> int:
    backend = torch.get_device_module(device)
    backend.reset_peak_memory_stats(device)
    before = backend.memory_allocated(device)
    run()
    return int(backend.max_memory_allocated(device) - before)
