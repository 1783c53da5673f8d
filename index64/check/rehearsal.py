"""Runs the small size before any other. If that does not pass, no verdict would mean anything."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from index64.cases import Case
from index64.errors import Index64Error
from index64.fixtures.devices import resolve_devices
from index64.fixtures.launching import build_request
from index64.fixtures.runner import Runner
from index64.kernels.build import build
from index64.reports.record import Cause, Outcome
from index64.settings import Settings


def rehearse(small: Case, settings: Settings) -> None:
    devices, _ = resolve_devices(settings.devices)
    on_gpu = devices[0].is_gpu
    runner = Runner(settings, devices[:1], uuid.uuid4().hex)
    with ThreadPoolExecutor(1) as spare, closing(runner):
        if on_gpu:
            verdict = runner.attempt(small).verdict
        else:
            if settings.mode != "probe":
                # The run needs the other build too, and meets any error in it again.
                spare.submit(build, build_request(small.operator, "host"))
            # A probe sees a stray access that lands too near its tensor to crash.
            verdict = runner.sample(small)
    is_only_unsure = verdict.cause == "not_probed" and "cannot be" not in (verdict.reason or "")
    if verdict.outcome != "passed" and not is_only_unsure:
        raise small_size_error(small, verdict.outcome, verdict.cause, verdict.reason)
    if not (verdict.grids or on_gpu):
        raise Index64Error(
            f"nothing to check: {small.origin.name} launches no kernel at {small.describe()}"
        )


def small_size_error(
    small: Case, outcome: Outcome, cause: Cause | None, reason: str | None
) -> Index64Error:
    if outcome in ("error", "skipped"):
        return Index64Error(reason or str(cause))
    happens = "is refused" if outcome == "refused" else "fails"
    # The usual guess at a cause is about 32 bits, which are not the trouble here.
    lines = [line for line in (reason or "").splitlines() if not line.startswith("Likely cause")]
    indented = "\n".join(f"  {line}" for line in lines)
    return Index64Error(
        f"the call makes no sense: it {happens} at a small size ({small.describe()})\n"
        f"{indented}\n"
        "Check the arguments' order and shapes, and out(...) on what is written. "
        "If the kernel needs certain sizes, give them with --where."
    )
