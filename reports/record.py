"""The result of one case, as it stands in report.json."""

from dataclasses import dataclass
from typing import Literal

Mode = Literal["full", "sharded", "probe"]
Outcome = Literal["passed", "failed", "refused", "skipped", "known", "error"]

# Why a case did not pass, in a form that programs can match.
Cause = Literal[
    # failed, or known
    "wrong_value",
    "unwritten",
    "unread",
    "overlapping_writes",
    "signed_overflow",
    "out_of_bounds",
    "invalid_launch",
    "endless_loop",
    "assertion",
    "exception",
    "crash",
    "illegal_address",
    "timeout",
    # refused
    "declined",
    # skipped
    "memory",
    "gpu_only",
    "unsupported",
    "not_probed",
    "mode",
    # error
    "build",
    "out_of_memory",
    "harness",
]


@dataclass(frozen=True, kw_only=True)
class CaseResult:
    id: str
    op: str
    device: str
    mode: Mode
    outcome: Outcome
    # The first line stands alone; further lines hold the diagnosis.
    reason: str | None = None
    cause: Cause | None = None
    location: str | None = None
    max_offset: int = 0
    tensor_bytes: int = 0
    peak_bytes: int = 0
    seconds: float = 0.0
    # False where there is no golden.
    values_compared: bool = True
    shards: int = 1
    # The grid of each launch, as far as the first few.
    grids: tuple[tuple[int, int, int], ...] = ()
    rerun: str | None = None
    # A stand-alone program that shows the failure.
    script: str | None = None
