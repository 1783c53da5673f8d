"""Keeps a worker while it is healthy, and turns its death or silence into a verdict."""

import contextlib
import os
import pickle
import re
import select
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import IO, Any, TypeVar

from index64.emulator.device import pretend
from index64.engine import imports
from index64.engine.nursery import Child
from index64.engine.phases import Phase
from index64.engine.worker import kill_tree, own_bytes
from index64.fixtures.budget import oom_kills
from index64.fixtures.devices import Device
from index64.model.cases import Case
from index64.model.verdict import Ending, Verdict
from index64.probe.diagnosis import trap_verdict
from index64.probe.tracer import Kind

Result = TypeVar("Result")

# For building, filling and comparing. --timeout is for the code under test.
_HARNESS_SECONDS = 3600.0
_MOST_GROWTH = 2**30
# The last words of code that stops itself: a Kind, the line and a message.
_TRAP = re.compile(r"^index64 trap (\d+): (.*?:\d+): (.*)$", re.MULTILINE)


@dataclass
class _Process:
    child: Child
    channel: "Connection[Any, Any]"
    lifeline: int
    output: IO[bytes]
    # Its first result is of a call that nobody waits for.
    is_warming: bool = False
    # What its callers have had it load.
    loaded: set[object] = field(default_factory=set)
    # What it held after its first case.
    usual_bytes: int | None = None

    def send(self, function: Callable[..., object], arguments: Sequence[Any]) -> None:
        # The call can be unpickled only once the path is set.
        self.channel.send((sys.path, pickle.dumps((function, arguments))))

    def kill(self) -> None:
        if not self.child.has_ended():
            kill_tree(self.child.pid)

    def close(self) -> None:
        self.kill()
        self.child.wait()
        with contextlib.suppress(OSError):
            self.channel.close()
        os.close(self.lifeline)
        self.output.close()


_warm: list[_Process] = []


def _spawn() -> _Process:
    ours, theirs = Pipe()
    their_lifeline, lifeline = os.pipe()
    output = tempfile.TemporaryFile("a+b")  # noqa: SIM115 - it lives as long as the worker
    child = Child([theirs.fileno(), their_lifeline, output.fileno()])
    theirs.close()
    os.close(their_lifeline)
    return _Process(child, ours, lifeline, output)


def _started_on(function: Callable[..., object], *arguments: Any) -> _Process:
    """Returns a new worker that has begun this call, whose result nobody waits for."""
    process = _spawn()
    process.is_warming = True
    process.send(function, arguments)
    return process


def _death(code: int, phase: Phase, output: str, oom_killed: bool | None) -> Verdict:
    # Only the kernel's out-of-memory killer, or a person, sends SIGKILL. No fault does.
    if code == -signal.SIGKILL:
        if oom_killed is False:
            return Verdict("error", "harness", "the worker was killed from outside (SIGKILL)")
        return Verdict("error", "out_of_memory", "the worker was killed for lack of memory")
    if trap := _TRAP.search(output):
        return trap_verdict(Kind(int(trap[1])), trap[3], trap[2])
    how = f"{signal.strsignal(-code)} (signal {-code})" if code < 0 else f"exit status {code}"
    last_words = "".join(f"\n{line}" for line in output.strip().splitlines()[-4:])
    if phase == "launch":
        return Verdict("failed", "crash", f"the launch crashed: {how}{last_words}")
    reason = f"the worker died outside the launch, in a golden or in index64: {how}{last_words}"
    return Verdict("error", "harness", reason)


class OutOfTime(Exception):
    def __repr__(self) -> str:
        return "the end of its budget"


class Worker:
    def __init__(
        self,
        on_status: Callable[[str], None] = lambda status: None,
        is_late: Callable[[bool], bool] = lambda is_building: False,
        device: Device | None = None,
        capability: int | None = None,
    ) -> None:
        """Once it is late, a call raises OutOfTime. `capability` is that of its pretended GPU."""
        self._device, self._capability = device, capability
        self._is_late = is_late
        self._process: _Process | None = None
        self._status = on_status
        # Spent on what it has named, such as builds.
        self.named_seconds = 0.0

    def start(self) -> _Process:
        if self._process and self._process.child.has_ended():
            self.close()
        if not self._process and self._device and not self._device.is_current_by_default:
            # A module may make tensors as it is imported, which a warm worker has done already.
            self._process = _started_on(self._device.make_current)
        if not self._process and self._capability:
            self._process = _started_on(pretend, self._capability)
        self._process = self._process or (_warm.pop() if _warm else _spawn())
        return self._process

    def call(
        self, function: Callable[..., Result], *arguments: Any, timeout: float = _HARNESS_SECONDS
    ) -> Result | Verdict:
        """Returns the function's result, or a verdict on why there is none."""
        self._keep_time()
        process = self.start()
        process.output.truncate(0)
        kills = oom_kills()
        phase: Phase = "harness"
        doing, limit = "", _HARNESS_SECONDS
        try:
            process.send(function, arguments)
            while self._waited(process, limit, doing):
                kind, value = process.channel.recv()
                if kind == "imported":
                    imports.in_workers.update(value)
                    continue
                if kind == "compiled":
                    for case in (each for each in arguments if isinstance(each, Case)):
                        imports.compiled_for[case.origin] |= value
                    continue
                if kind == "result" and process.is_warming:
                    process.is_warming = False
                    continue
                if kind == "result":
                    if isinstance(value, Verdict) and value.ending is Ending.FATAL:
                        self.close()
                    return value  # type: ignore[no-any-return]
                phase, doing = (value, doing) if kind == "phase" else (phase, value)
                limit = timeout if phase == "launch" and not doing else _HARNESS_SECONDS
                self._keep_time(bool(doing))
        except (EOFError, OSError):
            code = process.child.wait()
            process.output.seek(max(0, os.fstat(process.output.fileno()).st_size - 4096))
            output = process.output.read().decode(errors="replace")
            self.close()
            return _death(code, phase, output, None if kills is None else oom_kills() != kills)
        except BaseException:
            self.close()
            raise
        self.close()
        if phase == "launch" and not doing:
            reason = f"the launch did not end in {timeout:g} s; --timeout allows it more"
            return Verdict("failed", "timeout", reason)
        return Verdict("error", "harness", f"the worker was silent for {_HARNESS_SECONDS:g} s")

    def _keep_time(self, is_building: bool = False) -> None:
        if self._is_late(is_building):
            raise OutOfTime

    def _waited(self, process: _Process, timeout: float, doing: str) -> bool:
        """Tells whether a message came in time.

        Meanwhile it says for how long the work has gone on.
        """
        started, channel = time.monotonic(), select.poll()
        channel.register(process.channel, select.POLLIN)
        try:
            while (spent := time.monotonic() - started) < timeout:
                if doing or spent >= 1:
                    self._status(f"{doing or 'running'} ({spent:.0f} s)")
                if channel.poll(1000 * min(1, timeout - spent)):
                    return True
                self._keep_time(bool(doing))
            return False
        finally:
            self.named_seconds += (time.monotonic() - started) * bool(doing)

    def close_if_grown(self) -> None:
        """Ends a worker that keeps much more memory than after its first case.

        Compilers and allocators keep what one large case took, and no budget counts that.
        """
        if not (process := self._process):
            return
        held = own_bytes(process.child.pid)
        process.usual_bytes = process.usual_bytes or held
        if held > process.usual_bytes + _MOST_GROWTH:
            self.close()

    def kill(self) -> None:
        """Kills the worker. That is safe from another thread, whose call then returns."""
        if process := self._process:
            process.kill()

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            process.close()


@contextlib.contextmanager
def warming(function: Callable[..., object], *arguments: Any) -> Iterator[None]:
    """Starts a worker on this call, and hands it to the next `Worker` that needs one within the
    context.
    """
    _warm.append(_started_on(function, *arguments))
    try:
        yield
    finally:
        while _warm:
            _warm.pop().close()
