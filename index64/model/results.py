"""The results of a run, as they stand in report.json."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, cast

Mode = Literal["full", "sharded", "probe"]
Outcome = Literal["passed", "failed", "refused", "skipped", "known", "error"]
MutantStatus = Literal["caught", "survived", "harmless", "invalid"]
Values = Literal["golden", "self", "none"]
OperationState = Literal["overflows", "bounded", "ruled_out", "unchecked"]
Variant = Literal["int32", "int64", "auto", "baseline", "copy"]

# Why a case did not pass, in a form that programs can match.
Cause = Literal[
    # failed, or known
    "wrong_value",
    "unwritten",
    "unread",
    "overlapping_writes",  # never given, but a stored known-failure list may name it
    "signed_overflow",
    "lost_bits",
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
    "up_to",
    "budget",
    # error
    "build",
    "call",
    "out_of_memory",
    "harness",
]


@dataclass(frozen=True, kw_only=True)
class _Record:
    # Fields that this version does not know. They are written back as they were read.
    extra: Mapping[str, Any] = field(default_factory=dict, hash=False, repr=False)


@dataclass(frozen=True)
class Excerpt(_Record):
    """The lines around a fault, as they were in that run."""

    # From the top of the repository, where it is in one.
    file: str
    first_line: int
    lines: tuple[str, ...]


@dataclass(frozen=True)
class Listing(_Record):
    """A stretch of a kernel's source, by the file that its operations' locations have."""

    file: str
    first_line: int
    lines: tuple[str, ...]


@dataclass(frozen=True)
class LineId(_Record):
    """Names a line of source in a way that outlives edits elsewhere in its file."""

    # From the project's folder, or from site-packages for an installed package.
    file: str
    line: str
    function: str | None = None
    # Which of the function's lines with this text it is.
    occurrence: int = 1


@dataclass(frozen=True, kw_only=True)
class Overflow(_Record):
    """The arithmetic that lost bits at a fault's line."""

    # In bytes, as its compiler counts them.
    column: int
    kind: Literal["signed_overflow", "unsigned_wrap", "narrowing", "rounding"]
    # One of + - * <<, or None for a conversion, which has no right operand either.
    sign: str | None
    left: int
    right: int | None
    # As the kernel's language spells it.
    type: str
    in_launcher: bool = False
    # It is a library's, and the fault's line only calls that.
    in_library: bool = False
    decides_launch: bool = False


@dataclass(frozen=True)
class Limit(_Record):
    """The largest value of one size at which a fault does not show."""

    name: str
    most: int
    # The other sizes, such as "cols=4096".
    sizes: str


@dataclass(frozen=True)
class Edit(_Record):
    """A change within one line. The line counts from 1, and so does the column, in characters."""

    file: str
    line: int
    column: int
    old: str
    new: str


@dataclass(frozen=True)
class Fix(_Record):
    """The edits that should mend a fault. Only `index64 fix` checks that they do."""

    text: str
    # Their files are from the top of the repository, where they are in one.
    edits: tuple[Edit, ...]


@dataclass(frozen=True)
class OtherFault(_Record):
    """A second faulty line in one case."""

    location: str | None
    cause: Cause | None
    reason: str | None
    least_bytes: int | None
    source: Excerpt | None = None
    line_id: LineId | None = None
    # It is accepted, whether or not the case's first fault is.
    known: bool = False
    # The aimed case shows each fault at a size of its own. Where these are empty, the case's hold.
    sizes: str | None = None
    rerun: str | None = None
    regression: tuple[str, ...] = ()
    overflow: Overflow | None = None
    limit: Limit | None = None
    fix: Fix | None = None


@dataclass(frozen=True, kw_only=True)
class Operation(_Record):
    """Arithmetic of 32 bits or fewer in a kernel or its launcher, and what a check shows of it."""

    location: str
    column: int
    # One of + - * <<, "narrowing" or "to float".
    operation: str
    bits: int
    state: OperationState
    # The largest magnitude of its exact result, and the sizes that gave it.
    largest: int | None = None
    sizes: str | None = None
    # What rules it out, leaves it unchecked, or qualifies its bound.
    reason: str | None = None
    # Of one that is unchecked.
    line_id: LineId | None = None


@dataclass(frozen=True, kw_only=True)
class CaseResult(_Record):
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
    # What values were compared with. A report that lacks it has it from `values_compared`.
    values: Values | None = None
    # Why none were.
    values_reason: str | None = None
    # The parameters that ran, such as "rows=524289, cols=4096".
    sizes: str | None = None
    # Of a failure: the tensors' bytes at the smallest size that was found to show it.
    least_bytes: int | None = None
    other_faults: tuple[OtherFault, ...] = ()
    # Of a pass in a stored report: why it does not settle the size.
    caveat: str | None = None
    # A command that would settle it, or a skip.
    settle: str | None = None
    source: Excerpt | None = None
    # The arguments of `index64` that check this size with no project file.
    regression: tuple[str, ...] = ()
    # The largest element offset that a kernel touched. None where nothing was traced.
    reached: int | None = None
    line_id: LineId | None = None
    # Of a failure with no line: where the checked function is, as "file:line".
    defined_at: str | None = None
    # Of the aimed case: what the code was checked as, its narrow operations, and their source.
    architectures: tuple[str, ...] = ()
    operations: tuple[Operation, ...] = ()
    listings: tuple[Listing, ...] = ()
    # Of a failure, where each is known.
    overflow: Overflow | None = None
    limit: Limit | None = None
    fix: Fix | None = None

    def __post_init__(self) -> None:
        if self.values is None:
            object.__setattr__(self, "values", "golden" if self.values_compared else "none")


@dataclass(frozen=True)
class Gap(_Record):
    """Something that a check was meant to cover, and did not."""

    # The cause of a skip or of an error, or else one of those in docs/reference/reports.md.
    kind: str
    text: str
    kernel: str | None = None
    file: str | None = None
    line_id: LineId | None = None


@dataclass(frozen=True)
class MutantResult(_Record):
    op: str
    location: str
    change: str
    status: MutantStatus
    reason: str | None = None
    # The id of a case.
    caught_by: str | None = None
    # Whether one test just past 2^31 catches it too. None where that was not tried.
    caught_by_single_test: bool | None = None


@dataclass(frozen=True)
class BenchmarkResult(_Record):
    op: str
    case: str
    dtype: str
    device: str
    variant: Variant
    # What the variant is, such as "torch" or "CUB" for a baseline.
    label: str
    bytes_moved: int
    # The median of all rounds, and of each repeat.
    seconds: float
    repeats: tuple[float, ...] = ()
    unstable: bool = False


@dataclass(frozen=True)
class KernelResources(_Record):
    op: str
    kernel: str
    index_bits: int | None
    registers: int
    spill_bytes: int
    divisions_64: int


@dataclass(frozen=True)
class Report(_Record):
    # docs/reference/reports.md lists its keys.
    run: dict[str, Any]
    cases: Sequence[CaseResult]
    mutants: Sequence[MutantResult] = ()
    benchmarks: Sequence[BenchmarkResult] = ()
    resources: Sequence[KernelResources] = ()

    def __post_init__(self) -> None:
        for name in ("cases", "mutants", "benchmarks", "resources"):
            object.__setattr__(self, name, tuple(getattr(self, name)))

    @property
    def complete(self) -> bool:
        return bool(self.run.get("complete", True))

    @property
    def checks(self) -> Mapping[str, int]:
        """Returns the kernels that `check` or `scan` must account for, each with its number of
        cases.
        """
        return cast(Mapping[str, int], self.run.get("checks", {}))

    @property
    def unfinished(self) -> list[str]:
        """Returns the ids that were planned and have no result."""
        finished = {case.id for case in self.cases}
        return [planned for planned in self.run.get("planned", ()) if planned not in finished]
