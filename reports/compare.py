"""What changed between two reports."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from index64.model.errors import Index64Error
from index64.model.results import CaseResult, Report
from index64.model.units import format_count
from index64.reports.excerpts import faulty_line
from index64.reports.faults import each_fault
from index64.reports.gate import recording_gaps
from index64.reports.merge import case_rank
from index64.reports.text import counted, first_line, one_line
from index64.reports.timings import Ratio, side_by_side
from index64.reports.verdict import anything_checked, back_end, is_verified, was_checked

# Repeats within a run understate the noise between runs.
_TOLERANCE = 1.05
_STRENGTH = (None, "none", "self", "golden")
_FAILING = ("failed", "known")


@dataclass
class Comparison:
    new_failures: list[str] = field(default_factory=list)
    lost_coverage: list[str] = field(default_factory=list)
    slower: list[str] = field(default_factory=list)
    fixes: list[str] = field(default_factory=list)
    # Worth knowing, but no regression.
    notes: list[str] = field(default_factory=list)

    @property
    def regressions(self) -> int:
        return len(self.new_failures) + len(self.lost_coverage) + len(self.slower)

    def text(self) -> str:
        sections = {
            "New failures": self.new_failures,
            "Lost coverage": self.lost_coverage,
            "Slower": self.slower,
            "Fixes": self.fixes,
            "Notes": self.notes,
        }
        blocks = [
            "\n  ".join([f"{title} ({len(lines)})", *map(one_line, lines)])
            for title, lines in sections.items()
            if lines
        ]
        total = counted(self.regressions, "regression") if self.regressions else "No regression"
        return "\n\n".join([*blocks, f"{total}."])


def compare_reports(old: Report, new: Report) -> Comparison:
    if not anything_checked(old) and not anything_checked(new):
        raise Index64Error("there is nothing to compare: neither report checked anything")
    changes = Comparison()
    for name, report in (("old", old), ("new", new)):
        if not report.complete:
            changes.notes.append(f"The {name} run is incomplete.")
    _compare_cases(old.cases, new.cases, changes)
    _compare_faults(old, new, changes)
    _compare_gaps(old, new, changes)
    _compare_mutants(old, new, changes)
    _compare_benchmarks(old, new, changes)
    return changes


def _by_id(cases: Sequence[CaseResult]) -> dict[str, dict[str, CaseResult]]:
    """Returns the result that stands for each id, on each kind of device."""
    found: dict[str, dict[str, CaseResult]] = {}
    for case in cases:
        results = found.setdefault(case.id, {})
        kind = back_end(case.device)
        results[kind] = max(results.get(kind, case), case, key=case_rank)
    return found


def _compare_cases(
    old_cases: Sequence[CaseResult], new_cases: Sequence[CaseResult], changes: Comparison
) -> None:
    olds, news = _by_id(old_cases), _by_id(new_cases)
    added = still_failing = 0
    for case_id in olds | news:
        before, after = dict(olds.get(case_id, {})), news.get(case_id, {})
        for kind, new in after.items():
            old = before.pop(kind, None)
            # A GPU stands in for the host back end, but not the other way round.
            if old is None and "host" not in after:
                old = before.pop("host", None)
            _compare_case(old, new, changes)
            added += was_checked(new) and not (old and was_checked(old))
            still_failing += old is not None and old.outcome == new.outcome == "failed"
        for old in filter(was_checked, before.values()):
            now = f"run only on {', '.join(after)}" if after else "missing"
            changes.lost_coverage.append(f"{old.id}: was {old.outcome} on {old.device}, now {now}")
    if added:
        changes.notes.append(f"{counted(added, 'case')} newly checked.")
    if still_failing:
        changes.notes.append(f"{counted(still_failing, 'case')} still failing.")


def _compare_case(old: CaseResult | None, new: CaseResult, changes: Comparison) -> None:
    was = old.outcome if old else "absent"
    line = f"{new.id}: was {was}, now {new.outcome} on {new.device}"
    if new.reason:
        line += f": {first_line(new.reason)}"
    if new.outcome in _FAILING:
        if was != "failed" and (new.outcome == "failed" or was in ("passed", "refused")):
            changes.new_failures.append(line)
        elif old and was in _FAILING and old.cause != new.cause:
            changes.notes.append(f"{new.id}: failed by {old.cause}, now by {new.cause}")
    elif old is None or not was_checked(old):
        if new.outcome == "error" and was != "error":
            changes.notes.append(line)
    elif not was_checked(new) or (was == "passed" and new.outcome == "refused"):
        changes.lost_coverage.append(line)
    elif was != "refused" and new.outcome == "passed" and (loss := _weaker(old, new)):
        # A weaker check that passes does not show a fix either.
        changes.lost_coverage.append(f"{new.id}: {loss}")
    elif was != new.outcome:
        changes.fixes.append(line)
    elif is_verified(new) and (old.mode, new.mode) == ("full", "sharded"):
        changes.notes.append(f"{new.id}: was full, now sharded; every element is still compared")


def _weaker(old: CaseResult, new: CaseResult) -> str | None:
    if new.mode == "probe" and old.mode != "probe":
        return f"was {old.outcome} in {old.mode} mode, now only in probe mode"
    if _STRENGTH.index(new.values) < _STRENGTH.index(old.values):
        return f"values are no longer compared{' with a golden' if new.values == 'self' else ''}"
    if new.caveat and not old.caveat:
        return new.caveat
    offsets = [(old.max_offset, new.max_offset)]
    # Other blocks may have been sampled, so only a large step back counts.
    if old.reached and new.reached is not None and 2 * new.reached < old.reached:
        offsets.append((old.reached, new.reached))
    for before, after in offsets:
        if after < before:
            return (
                f"reached {format_count(before + 1)} elements, now only {format_count(after + 1)}"
            )
    return None


def _compare_faults(old: Report, new: Report, changes: Comparison) -> None:
    """Notes each faulty line that is new in a case that failed before."""
    failing = [[e for e in each.cases if e.outcome in _FAILING] for each in (old, new)]
    ids = {case.id for case in failing[0]}
    before, after = (
        [e for case in each if case.id in ids for e in each_fault(case)] for each in failing
    )
    # An earlier release named no function, and then only the line's text can be compared.
    has_ids = all(each.line_id for each in (*before, *after) if each.source)

    def identity(fault: CaseResult) -> object:
        if has_ids and fault.line_id:
            return fault.line_id
        text = faulty_line(fault)
        return (fault.source.file, text) if fault.source else fault.location

    seen = {None, *map(identity, before)}
    was_known = {case.id for case in failing[0] if case.outcome == "known"}
    for fault in after:
        is_listed = fault.id in was_known and fault.outcome == "failed"
        if identity(fault) not in seen and not is_listed:
            seen.add(identity(fault))
            changes.new_failures.append(
                f"{fault.id}: a new faulty line: {first_line(fault.reason)}"
            )


def _compare_gaps(old: Report, new: Report, changes: Comparison) -> None:
    """Notes what a scan now leaves out, since no case could show that."""
    before, after = (recording_gaps(each.run.get("recording_gaps", ())) for each in (old, new))
    seen = {(each.kind, each.kernel, each.file) for each in before}
    if "recording_gaps" in old.run:
        changes.lost_coverage += (e.text for e in after if (e.kind, e.kernel, e.file) not in seen)


def _compare_mutants(old: Report, new: Report, changes: Comparison) -> None:
    before = {(mutant.op, mutant.location, mutant.change): mutant.status for mutant in old.mutants}
    for mutant in new.mutants:
        was = before.get((mutant.op, mutant.location, mutant.change), "absent")
        line = (
            f"mutant of {mutant.op} at {mutant.location}, {mutant.change}: "
            f"was {was}, now {mutant.status}"
        )
        if mutant.status == "survived" and was != "survived":
            changes.lost_coverage.append(line)
        elif mutant.status == "caught" and was == "survived":
            changes.fixes.append(line)
    if old.mutants and not new.mutants:
        changes.lost_coverage.append(f"{counted(len(old.mutants), 'mutant')}: now missing")


def _ratios(report: Report) -> dict[str, Ratio]:
    return {
        f"{group.title} on {back_end(group.device)}, {ratio.name}": ratio
        for group in side_by_side(report.benchmarks)
        for ratio in group.ratios
    }


def _compare_benchmarks(old: Report, new: Report, changes: Comparison) -> None:
    """Ratios, never times: the two runs may come from different machines."""
    ratios = _ratios(new)
    for name, before in _ratios(old).items():
        after = ratios.get(name)
        if after is None:
            changes.notes.append(f"{name}: no longer timed")
            continue
        line = f"{name}: was {before.value:.2f}, now {after.value:.2f}"
        if after.bounds[0] > before.bounds[1] * _TOLERANCE:
            if before.unstable or after.unstable:
                changes.notes.append(f"{line}, but the timings are unstable")
            else:
                changes.slower.append(line)
        elif before.bounds[0] > after.bounds[1] * _TOLERANCE:
            changes.notes.append(f"{line}, which is faster")
