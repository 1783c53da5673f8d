"""Probes in a worker of the run's own, and ahead of their turn on the cores that it leaves idle."""

import os
import threading
import time
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress

import psutil
import torch

from index64.engine.isolation import OutOfTime, Worker
from index64.engine.other_sizes import past_a_whole_block
from index64.engine.prebuilding import prepare
from index64.engine.probed_launch import probe
from index64.engine.selection import probe_policy
from index64.engine.surveys import Aims, aim
from index64.model.cases import Case
from index64.model.verdict import Suspicion, Verdict

PROBE_SECONDS = 120.0
# A search is limited by counts, and is up to thousands of runs. This only ends one that hangs.
_AIM_SECONDS = 5 * PROBE_SECONDS
_MOST_HELPERS = 3
# A worker, with a compiler or with the pages of a large probe.
_BYTES_PER_WORKER = 3 * 2**29
# For a helper that is already at the case. After that, it is probed as if there were none.
_PATIENCE_SECONDS = 2.0


def prepared(worker: Worker, case: Case) -> Verdict:
    """Has the worker build and load the case's code for probes, once."""
    if (code := (case.origin, case.dtype)) not in (loaded := worker.start().loaded):
        ready = worker.call(prepare, case, torch.device("cpu"), True)
        if ready.outcome != "passed":
            return ready
        loaded.add(code)
    return Verdict()


def probe_in(worker: Worker, case: Case, values: bool, timeout: float | None) -> Verdict:
    if (ready := prepared(worker, case)).outcome != "passed":
        return ready
    verdict = worker.call(probe, case, values, timeout=timeout or PROBE_SECONDS)
    if verdict.cause in ("crash", "timeout"):
        # Blocks' faults are caught in the worker. This was the launcher, which may have been
        # misled by a count that the sampled blocks left incomplete.
        reason = f"not probed: under sampling, {verdict.reason}"
        return Verdict("skipped", "not_probed", reason, suspicion=Suspicion())
    return verdict


def aims_in(worker: Worker, case: Case, timeout: float | None) -> Aims | Verdict:
    if (ready := prepared(worker, case)).outcome != "passed":
        return ready
    aims = worker.call(aim, case, timeout=timeout or _AIM_SECONDS)
    if isinstance(aims, Verdict) and aims.cause in ("crash", "timeout"):
        return Verdict("skipped", "not_probed", f"not aimed: under sampling, {aims.reason}")
    return aims


def spare_helpers(memory: int | None) -> int:
    room = min(psutil.virtual_memory().available, memory or 2**62) // _BYTES_PER_WORKER
    return max(0, min(_MOST_HELPERS, len(os.sched_getaffinity(0)) - 1, room - 1))


class Helpers:
    """Probes ahead on idle cores. It starts from the last case, so as to meet the run only once."""

    def __init__(self, count: int, timeout: float | None) -> None:
        self._timeout, self._is_closed = timeout, False
        self._threads = ThreadPoolExecutor(count) if count else None
        self._workers: dict[int, Worker] = {}
        self._begun: dict[Case, Future[None]] = {}
        self._found: dict[tuple[Case, bool], tuple[Verdict, float]] = {}
        self._aims: dict[Case, Aims] = {}
        # What they spent on the verdicts that have been taken.
        self.seconds = 0.0

    def begin(self, cases: Iterable[Case]) -> None:
        if self._threads:
            self._begun |= {e: self._threads.submit(self._help, e) for e in reversed([*cases])}

    def take(self, case: Case, values: bool) -> Verdict | None:
        """Returns the probe that a helper has made, or None if the caller must make it."""
        if (future := self._begun.pop(case, None)) and not future.cancel():
            wait([future], _PATIENCE_SECONDS)
        verdict, seconds = self._found.pop((case, values), (None, 0.0))
        self.seconds += seconds
        return verdict

    def drop(self, case: Case) -> None:
        """Forgets a case whose turn is over, whether or not it was probed."""
        if future := self._begun.pop(case, None):
            future.cancel()
        self._found.pop((case, True), None)

    def take_aims(self, case: Case) -> Aims | None:
        """Returns the aims that a helper has found, or None if the caller must aim the case."""
        if (future := self._begun.pop(case, None)) and not future.cancel():
            wait([future], _PATIENCE_SECONDS)
        return self._aims.pop(case, None)

    def _worker(self) -> Worker:
        new = Worker(is_late=lambda is_building: self._is_closed)
        return self._workers.setdefault(threading.get_ident(), new)

    def _help(self, case: Case) -> None:
        self._worker().close_if_grown()
        with suppress(OutOfTime):
            if case.aim:
                if isinstance(aims := aims_in(self._worker(), case, self._timeout), Aims):
                    self._aims[case] = aims
                return
            verdict = self._probe(case, True)
            larger = verdict.outcome == "passed" and past_a_whole_block(
                case, verdict.measures.grids
            )
            if larger:
                self._probe(larger, values=not probe_policy(case).is_routine)

    def _probe(self, case: Case, values: bool) -> Verdict:
        worker = self._worker()
        started = time.monotonic() - worker.named_seconds
        verdict = probe_in(worker, case, values, self._timeout)
        if verdict.outcome != "error":
            self._found[case, values] = verdict, time.monotonic() - worker.named_seconds - started
        return verdict

    def close(self) -> None:
        self._is_closed = True
        for worker in [*self._workers.values()]:
            worker.kill()
        if self._threads:
            self._threads.shutdown(cancel_futures=True)
        for worker in self._workers.values():
            worker.close()
