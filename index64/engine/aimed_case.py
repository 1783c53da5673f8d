"""Takes the aimed case of a call to its verdict, and accounts for every narrow operation."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from index64.engine.surveys import Aims
from index64.model.cases import Case
from index64.model.results import Operation
from index64.model.verdict import Verdict
from index64.probe.accounting import accounted

# No view is so much wider than its tensor.
_ANY_STRIDE = 2**12


@dataclass(frozen=True)
class Aimed:
    """The cases that were probed: each that fails at a new line, or else one that tells most."""

    probed: Sequence[tuple[Case, Verdict]]
    operations: Sequence[Operation] = ()


def _noting(verdict: Verdict, note: str) -> Verdict:
    others = tuple(_noting(each, note) for each in verdict.others)
    return replace(verdict, reason=f"{verdict.reason}\n{note}", others=others)


def _operations(found: Sequence[Aims]) -> list[Operation]:
    open_ends = {site: why for each in found for site, why in each.open_ends.items()}
    operations = []
    for site, each in accounted((e for aims in found for e in aims.surveys), open_ends):
        room = 2 ** (site.bits - 1) // max(each.largest or 0, 1)
        if (
            each.state == "bounded"
            and 0 < room < _ANY_STRIDE
            and any(site in e.by_strides for e in found)
        ):
            why = (
                f"safe only for these strides: it overflows if they are {room + 1:,} times as large"
            )
            each = replace(each, reason=why)
        operations.append(each)
    return operations


def aimed(
    case: Case, by_architecture: Iterable[Aims | Verdict], probe: Callable[[Case], Verdict]
) -> Aimed:
    found: list[Aims] = []
    for aims in by_architecture:
        if isinstance(aims, Verdict):
            return Aimed([(case, aims)])
        found.append(aims)
    failed: list[tuple[Case, Verdict]] = []
    open_: list[tuple[Case, Verdict]] = []
    lines: set[object] = set()
    suspects = {line: each for aims in found[::-1] for line, each in aims.suspects.items()}
    for line, each in suspects.items():
        verdict = Verdict() if line in lines else probe(each)
        if each.aim and each.aim.view:
            verdict = _noting(verdict, f"With {each.aim.view}.")
        faults = [e for e in (verdict, *verdict.others) if (e.location or e.cause) not in lines]
        if verdict.outcome == "failed" and faults:
            lines.update(e.location or e.cause for e in faults)
            new = replace(faults[0], others=tuple(faults[1:]))
            failed.append((each, new.measured(reached=verdict.measures.reached)))
        elif verdict.outcome in ("skipped", "error") and verdict.cause != "up_to":
            open_.append((each, verdict))
    furthest = found[0].furthest or case
    return Aimed(failed or open_[:1] or [(furthest, probe(furthest))], _operations(found))
