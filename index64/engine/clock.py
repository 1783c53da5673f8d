"""A clock that runs only while a variant does. On a GPU it is read from events."""

import time
from collections.abc import Callable

import torch

# About half a millisecond. Queued first, it hides the time that Python takes to launch.
_HEAD_START_CYCLES = 1_000_000


class Clock:
    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._seconds = 0.0

    def __call__(self) -> float:
        return self._seconds

    def time(self, work: Callable[[], object]) -> None:
        if self._device.type == "cpu":
            started = time.perf_counter()
            work()
            self._seconds += time.perf_counter() - started
            return
        start, end = (torch.Event(self._device, enable_timing=True) for _ in range(2))
        if self._device.type == "cuda":
            torch.cuda._sleep(_HEAD_START_CYCLES)  # type: ignore[no-untyped-call]
        start.record()
        work()
        end.record()
        end.synchronize()
        self._seconds += start.elapsed_time(end) / 1000
