"""Judges the small size of a described call. Unless that passes, no verdict would mean anything."""

from index64.model.cases import Case
from index64.model.verdict import Verdict


def objection(small: Case, verdict: Verdict, traced: bool) -> Verdict | None:
    """Returns what every case of the operator ends in, if the call cannot be checked."""
    if verdict.outcome == "error":
        return verdict
    if verdict.outcome == "skipped" and verdict.cause != "not_probed":
        return Verdict("error", "call", verdict.reason, verdict.location)
    if verdict.diagnosis.is_proven:
        return None  # a wrong call loses no bits, so this is the kernel's own fault
    if verdict.outcome in ("failed", "refused"):
        happens = "is refused" if verdict.outcome == "refused" else "fails"
        reason = "\n  ".join((verdict.reason or "").splitlines())
        message = (
            f"the call makes no sense: it {happens} at a small size ({small.describe()})\n"
            f"  {reason}\n"
            "Check the arguments' order and shapes, and out(...) on what is written. "
            "If the kernel needs certain sizes, give them with --where."
        )
        return Verdict("error", "call", message, verdict.location)
    if traced and not verdict.measures.grids:
        message = (
            f"nothing to check: {small.origin.name} launches no kernel at {small.describe()}\n"
            "The kernels of torch's own operators, and those that torch.compile generates, are "
            "checked only on a GPU."
        )
        return Verdict("error", "call", message)
    return None
