"""Builds a run's kernels side by side, ahead of the cases that need them."""

import os
import threading
from collections import deque
from collections.abc import Iterable
from contextlib import suppress

import torch

from index64.backends import target_for
from index64.engine.isolation import Worker
from index64.fixtures.devices import Device
from index64.model.cases import Case
from index64.model.errors import Index64Error
from index64.model.verdict import Verdict

_MOST_BUILDERS = 8
# Each builder loads torch and runs a compiler, which small machines have no room for.
_CORES_PER_BUILDER = 2
_CORES_FOR_CASES = 2


def spare_builders() -> int:
    cores = len(os.sched_getaffinity(0))
    return min(_MOST_BUILDERS, (cores - _CORES_FOR_CASES) // _CORES_PER_BUILDER)


def prepare(case: Case, device: torch.device, traced: bool) -> Verdict:
    """Builds ahead of the launch, so that neither time nor memory is held meanwhile."""
    target = target_for(case.operator, device)
    (target.tracer if traced else target.load)(case.dtype)
    return Verdict()


def _missing(cases: Iterable[Case], device: Device) -> Iterable[tuple[Case, torch.device, bool]]:
    for case in {(case.origin, case.probed): case for case in cases}.values():
        target = target_for(case.operator, device.torch)
        traced = case.probed and target.traceable
        with suppress(Index64Error):  # the case itself will report it
            if not (target.excluded or target.is_built(traced)):
                yield case, device.torch, traced


class Prebuilder:
    """A case whose build is under way waits for it on the build's own lock."""

    def __init__(self, cases: Iterable[Case], device: Device, builders: int) -> None:
        self._waiting = deque(_missing(cases, device) if builders > 0 else ())
        # With one build there is nothing to do side by side.
        count = min(builders, len(self._waiting)) if len(self._waiting) > 1 else 0
        self._workers = [Worker(device=device) for _ in range(count)]
        self._threads = [threading.Thread(target=self._build, args=[w]) for w in self._workers]
        for thread in self._threads:
            thread.start()

    def _build(self, worker: Worker) -> None:
        try:
            while True:
                worker.call(prepare, *self._waiting.popleft())
        except IndexError:
            worker.close()

    def wait(self) -> None:
        for thread in self._threads:
            thread.join()

    def close(self) -> None:
        self._waiting.clear()
        for worker, thread in zip(self._workers, self._threads, strict=True):
            while thread.is_alive():
                worker.kill()
                thread.join(0.05)
