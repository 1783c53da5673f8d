"""Learns from two small runs how much an operator allocates that nobody declares."""

import os
from collections.abc import Callable
from itertools import accumulate

import torch

from index64.suites.audit.call import Call

# Both are large enough for torch to take its parallel paths.
_SAMPLES = (2**17, 2**19)
# A case no larger than the samples is not worth measuring: it gets this many times its tensors.
_ALLOWANCE = 32


def estimate(call: Call, call_at: Callable[[int], Call], threads: int, device: torch.device) -> int:
    """Bytes of temporaries in `call`, taken to grow in line with the tensors of `call_at(n)`."""
    small, large = (call_at(sample) for sample in _SAMPLES)
    if _bytes(call) <= _bytes(large):
        return _ALLOWANCE * _bytes(call)
    low, high = (measure(sample, threads, device) for sample in (small, large))
    growth = max(high - low, 0) / max(_bytes(large) - _bytes(small), 1)
    return high + int(growth * (_bytes(call) - _bytes(large)))


def measure(call: Call, threads: int, device: torch.device) -> int:
    """The peak of torch's allocations during the call, less the outputs that it returns."""
    t = call.allocate(device)
    peak = _peak_on_cpu if device.type == "cpu" else _peak_on_accelerator
    returned = sum(call.tensors[name].nbytes for name in call.returned)
    return max(peak(lambda: call.run(t, threads), device) - returned, 0)


def _bytes(call: Call) -> int:
    return sum(spec.nbytes for spec in call.tensors.values())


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
