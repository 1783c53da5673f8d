"""Measures what a patch must keep and what it may cost: values at a small size, and registers."""

import hashlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch

from index64.backends import target_for
from index64.backends.ptxas import most_by_kernel
from index64.backends.target import Registers
from index64.describe.request import Request
from index64.engine.prebuilding import prepare
from index64.engine.probed_launch import evaluate
from index64.engine.worker import to_its_end
from index64.laws.common import NoLaw
from index64.model.cases import Case, all_cases
from index64.model.errors import Index64Error
from index64.model.origin import origins_in
from index64.probe.calibration import small_versions


@dataclass
class Measured:
    # By entry: a digest of all its results, or None if even a small size is too much work.
    values: dict[str, str | None] = field(default_factory=dict)
    registers: dict[str, Registers] = field(default_factory=dict)


def _digest(case: Case) -> str:
    prepare(case, torch.device("cpu"), traced=True)
    results = evaluate(case, {}).values()
    data = (each.contiguous().flatten().view(torch.uint8).numpy() for each in results)
    return hashlib.sha256(b"".join(each.tobytes() for each in data)).hexdigest()


def measure(requests: Sequence[Request], files: Collection[Path]) -> Measured:
    """Runs each entry at its small size. Registers are those of the kernels in these files."""
    measured = Measured()
    for origin in (each for request in requests for each in origins_in(request)):
        small = replace(next(all_cases(origin)), probed=True)
        measured.values[origin.name] = None
        for case in (small, *small_versions(small)):
            with suppress(NoLaw, Index64Error):
                measured.values[origin.name] = to_its_end(_digest, [case])
                break
        with suppress(Index64Error):
            found = target_for(origin.operator, "cpu").registers(files)
            measured.registers = most_by_kernel([*measured.registers.items(), *found.items()])
    return measured
