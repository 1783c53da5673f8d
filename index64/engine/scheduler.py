"""Fits a case's whole launches to the free memory, and runs them on the devices."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from queue import Empty, SimpleQueue

from index64.backends import target_for
from index64.engine import whole_launch
from index64.engine.comparison import combine
from index64.engine.isolation import Worker
from index64.engine.selection import VERIFY_LIMIT
from index64.engine.whole_values import Learnt
from index64.fixtures.devices import Device
from index64.fixtures.reservation import NeverFits, capacity, reserve
from index64.memory import layouts
from index64.memory.buffers import can_fold
from index64.model.cases import Case
from index64.model.results import Mode, Operation
from index64.model.settings import Settings
from index64.model.units import format_size
from index64.model.verdict import Suspicion, Verdict, wrong_values

# Where a block's threads take turns, as CUB's do, the host is slow. A nightly run waits for them.
_SECONDS_FOR_2_30_ELEMENTS = {"gpu": 5, "quick": 60, "nightly": 240}


@dataclass(frozen=True)
class Attempt:
    verdict: Verdict
    mode: Mode
    devices: Sequence[Device]
    shards: int = 1
    # Set if another size than the case's own was run.
    case: Case | None = None
    # Of the aimed case: the failures at other sizes, and what became of each narrow operation.
    further: "tuple[Attempt, ...]" = ()
    operations: tuple[Operation, ...] = ()


def first_mode(asked: str) -> Mode:
    return "probe" if asked == "probe" else "sharded" if asked == "sharded" else "full"


def _joined(case: Case, verdicts: Sequence[Verdict]) -> Verdict:
    """Returns one verdict for all the shards of a case."""
    order = ("failed", "error", "refused", "skipped", "passed")
    worst = min(verdicts, key=lambda verdict: order.index(verdict.outcome))
    wrong = [each.diagnosis.wrong for each in verdicts if each.diagnosis.wrong]
    if worst.diagnosis.wrong and (name := worst.diagnosis.wrong[0]) in case.specs:
        mismatch = combine(each for output, each in wrong if output == name)
        assert mismatch is not None
        joined = wrong_values(name, mismatch, case.specs[name].dtype.itemsize)
        worst = joined.measured(grids=worst.measures.grids)
    values = next((each.values for each in verdicts if each.values.against), worst.values)
    peak_bytes = max(each.measures.peak_bytes for each in verdicts)
    return replace(worst, values=values).measured(peak_bytes=peak_bytes)


def _shortage(needed: int, free: int, mode: Mode) -> Verdict:
    which = " that cannot be windowed" if mode == "sharded" else ""
    reason = f"needs {format_size(needed)}{which}, and {format_size(free)} is free"
    return Verdict("skipped", "memory", reason)


class Scheduler:
    def __init__(
        self,
        settings: Settings,
        devices: Sequence[Device],
        workers: Mapping[Device, Worker],
        run_id: str,
        on_status: Callable[[str], None],
    ) -> None:
        self._settings = settings
        self._devices = list(devices)
        self._pools = {device: device.pool(run_id, settings.memory) for device in devices}
        self._workers = workers
        self._status = on_status
        self._turn = 0

    def next_lead(self) -> Device:
        """Returns the device to try first. They take turns."""
        self._turn += 1
        return self._devices[self._turn % len(self._devices)]

    def launch(
        self,
        case: Case,
        lead: Device,
        asked: str,
        suspicion: Suspicion | None,
        learnt: Learnt | None,
    ) -> Attempt:
        """Launches the case in the first mode that fits. The kernel is already built."""
        mode = first_mode(asked)
        extra = self._workers[lead].call(
            whole_launch.temporaries, case, lead.torch, timeout=self.timeout(case)
        )
        if isinstance(extra, Verdict):
            return Attempt(extra, mode, [lead])
        extra += suspicion.allocated if suspicion else 0

        if mode == "probe" and not lead.is_gpu and case.max_offset > VERIFY_LIMIT:
            reason = "its blocks cannot be sampled, and a whole launch would take too long"
            return Attempt(Verdict("skipped", "not_probed", reason), mode, [lead])
        wanted: list[Mode] = ["full", "sharded"] if asked == "auto" else [mode]
        if not can_fold(lead.torch) and mode == "probe":
            wanted = ["full"]
        only_full = not can_fold(lead.torch) or (suspicion and suspicion.needs_whole_output)
        modes = [m for m in wanted if m in case.operator.modes and (m == "full" or not only_full)]
        reason = f"it cannot run in {mode} mode on {lead.name}"
        attempt = Attempt(Verdict("skipped", "mode", reason), mode, [lead])
        for mode in modes:
            attempt = self._launch_in(mode, case, lead, extra, suspicion, learnt)
            if attempt.verdict.cause != "memory":
                break
        return attempt

    def _launch_in(
        self,
        mode: Mode,
        case: Case,
        lead: Device,
        extra: int,
        suspicion: Suspicion | None,
        learnt: Learnt | None,
    ) -> Attempt:
        specs, turn = case.specs, self._devices.index(lead)
        devices = self._devices[turn:] + self._devices[:turn]
        room = {device: capacity(self._pools[device]) for device in devices}
        if mode == "sharded":
            shards = layouts.fewest_shards(specs, max(room.values()) - extra, len(devices))
        else:
            shards = [layouts.probe(specs) if mode == "probe" else layouts.full(specs)]
        needed = max(layouts.memory_needed(specs, each) for each in shards) + extra
        fitting = [device for device in devices if needed <= room[device]][: len(shards)]
        if not fitting:
            return Attempt(_shortage(needed, max(room.values()), mode), mode, [lead])

        unread, timeout = suspicion.unread if suspicion else None, self.timeout(case)

        def run(device: Device, shard: layouts.Shard, status: str) -> Verdict:
            need = [(self._pools[device], needed)]
            try:
                with reserve(need, on_wait=lambda: self._status("waiting for memory")):
                    self._status(status)
                    arguments = (case, shard, device.torch, extra, unread, learnt)
                    return self._workers[device].call(
                        whole_launch.run_shard, *arguments, timeout=timeout
                    )
            except NeverFits as shortage:
                # Memory can go elsewhere between the plan and the reservation.
                return _shortage(shortage.needed, shortage.free, mode)

        def run_one(device: Device, number: int) -> Verdict:
            status = f"shard {number + 1} of {len(shards)}" if shards[1:] else ""
            return run(device, shards[number], status)

        may_slide = case.goldens and target_for(case.operator, lead.torch).pauses
        may_slide = may_slide and len(fitting) == 1 < len(shards)
        sliding = layouts.sliding(specs, len(shards)) if may_slide else None
        if sliding and layouts.memory_needed(specs, sliding) <= needed:
            # Any other end may come of the order of its writes. Shards tell what is wrong.
            verdict = run(fitting[0], sliding, "")
            if verdict.outcome == "passed" or verdict.cause == "timeout":
                return Attempt(verdict, mode, fitting, len(shards))
        verdict = _joined(case, self._share_out(run_one, fitting, len(shards)))
        return Attempt(verdict, mode, sorted(fitting, key=self._devices.index), len(shards))

    def timeout(self, case: Case) -> float:
        elements = sum(spec.numel for spec in case.specs.values())
        kind = "gpu" if self._devices[0].is_gpu else self._settings.tier
        allowed = min(elements, 2**36) / 2**30 * _SECONDS_FOR_2_30_ELEMENTS[kind]
        return self._settings.timeout or round(60 + allowed)

    def _share_out(
        self, run_one: Callable[[Device, int], Verdict], devices: Sequence[Device], count: int
    ) -> list[Verdict]:
        """Runs the shards. Each device takes one, and then the next that waits."""
        waiting: SimpleQueue[int] = SimpleQueue()
        for number in range(len(devices), count):
            waiting.put(number)
        verdicts: list[Verdict] = []

        def serve(device: Device, number: int) -> None:
            # Wrong values are counted over all shards. Anything else would only happen again.
            while all(each.outcome == "passed" or each.diagnosis.wrong for each in verdicts):
                verdicts.append(run_one(device, number))
                try:
                    number = waiting.get_nowait()
                except Empty:
                    return

        if len(devices) == 1:
            serve(devices[0], 0)
            return verdicts
        with ThreadPoolExecutor(len(devices)) as threads:
            try:
                list(threads.map(serve, devices, range(len(devices))))
            except BaseException:
                verdicts.append(Verdict("error"))
                for device in devices:
                    self._workers[device].kill()
                raise
        return verdicts
