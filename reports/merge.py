"""One report from the parts of a run."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from index64.model.errors import Index64Error
from index64.model.results import CaseResult, MutantResult, Report
from index64.reports.schema import checked
from index64.reports.tables import LEFT_OUT
from index64.reports.text import counted, some_of
from index64.reports.verdict import back_end, is_verified

_T = TypeVar("_T")
_MOST_PARTS = 100_000


@dataclass(frozen=True)
class _Part:
    source: str
    # (I, N) of `--split I/N`.
    split: tuple[int, int] | None
    complete: bool
    tier: str | None
    version: str | None


def merge_reports(named: Sequence[tuple[str, Report]]) -> Report:
    """Joins reports, each given with the name to call it by.

    A merged report can be merged again.
    """
    if not named:
        raise Index64Error("there is no report to merge")
    reports = [report for _, report in named]
    parts = [part for name, report in named for part in _parts(name, report)]
    cases, repeated = _join([report.cases for report in reports], _case_key, case_rank)
    mutants, _ = _join(
        [report.mutants for report in reports],
        lambda mutant: (mutant.op, mutant.location, mutant.change),
        _mutant_rank,
    )
    benchmarks, retimed = _join(
        [report.benchmarks for report in reports],
        lambda result: (result.op, result.case, result.dtype, result.device, result.variant),
        lambda _: 0,
    )
    resources = _unique(kernel for report in reports for kernel in report.resources)

    gaps = _gaps(parts)
    remarks = _remarks(parts)
    if repeated:
        ids = _unique(case.id for case in repeated)
        remarks.append(
            f"Duplicates of {counted(len(ids), 'case')}: {some_of(ids)}. "
            "A failure is kept over a pass, and a pass over a skip or an error."
        )
    if retimed:
        remarks.append(f"Duplicates of {counted(len(retimed), 'timing')}: the first is kept.")
    run = _joined_run([report.run for report in reports])
    run["parts"] = [_part_json(part) for part in parts]
    run["merge_notices"] = gaps + remarks
    run["notices"] = gaps + remarks + run["notices"]
    run["complete"] = not gaps and not Report(run, cases).unfinished
    extra = {key: value for report in reversed(reports) for key, value in report.extra.items()}
    return Report(run, cases, mutants, benchmarks, resources, extra=extra)


def case_rank(case: CaseResult) -> tuple[int, bool, int]:
    """Returns a key by which the higher of two results for one case stands.

    No rerun hides a failure.
    """
    order = ("skipped", "error", "refused", "passed", "known", "failed")
    return order.index(case.outcome), is_verified(case), case.max_offset


def _case_key(case: CaseResult) -> Hashable:
    return case.id, back_end(case.device)


def _mutant_rank(mutant: MutantResult) -> int:
    return ("invalid", "harmless", "caught", "survived").index(mutant.status)


def _join(
    lists: Iterable[Sequence[_T]], key: Callable[[_T], Hashable], rank: Callable[[_T], Any]
) -> tuple[list[_T], list[_T]]:
    """Returns the best record for each key, and the records that repeated one from an
    earlier list.
    """
    kept: dict[Hashable, _T] = {}
    repeated = []
    for records in lists:
        # Records of one list are never each other's duplicates.
        seen: Counter[Hashable] = Counter()
        for record in records:
            seen[key(record)] += 1
            slot = key(record), seen[key(record)]
            if slot in kept:
                repeated.append(record)
            kept[slot] = max(kept.get(slot, record), record, key=rank)
    return list(kept.values()), repeated


def _parts(name: str, report: Report) -> list[_Part]:
    run = report.run
    itself = {
        "source": name,
        "split": run.get("options", {}).get("split"),
        "complete": report.complete,
        "tier": run.get("options", {}).get("tier"),
        "version": run.get("versions", {}).get("index64"),
    }
    return [
        _Part(
            source=str(part.get("source", name)),
            split=_parse_split(part.get("split"), name),
            complete=part.get("complete") is True,
            tier=checked(str | None, part.get("tier"), f"{name}: the tier"),
            version=checked(str | None, part.get("version"), f"{name}: the version of index64"),
        )
        for part in run.get("parts") or [itself]
    ]


def _parse_split(text: object, name: str) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", str(text))
    if not match or not 1 <= int(match[1]) <= int(match[2]) <= _MOST_PARTS:
        raise Index64Error(f"{name}: the split is {text!r}, and should be I/N with I from 1 to N")
    return int(match[1]), int(match[2])


def _part_json(part: _Part) -> dict[str, Any]:
    return vars(part) | {"split": "{}/{}".format(*part.split) if part.split else None}


def _gaps(parts: Sequence[_Part]) -> list[str]:
    """Returns why these parts do not make a whole run."""
    gaps = []
    splits = {part.split for part in parts if part.split}
    totals = sorted({total for _, total in splits})
    if len(totals) > 1:
        found = (f"{p.source} is {p.split[0]}/{p.split[1]}" for p in parts if p.split)
        gaps.append(f"Mismatched splits: {', '.join(found)}.")
    for total in totals:
        if absent := [f"{i}/{total}" for i in range(1, total + 1) if (i, total) not in splits]:
            gaps.append(f"Missing part{'s' if len(absent) > 1 else ''}: {some_of(absent, 32)}.")
    if len(tiers := _unique(part.tier for part in parts if part.split and part.tier)) > 1:
        gaps.append(f"Mismatched splits: the parts divide different tiers, {', '.join(tiers)}.")
    # A retry of a part makes up for it.
    finished = {part.split for part in parts if part.complete and part.split}
    unfinished = (part for part in parts if not part.complete and part.split not in finished)
    return gaps + [f"{part.source} did not finish." for part in unfinished]


def _remarks(parts: Sequence[_Part]) -> list[str]:
    remarks = []
    for split, times in Counter(part.split for part in parts).items():
        if split and times > 1:
            sources = ", ".join(part.source for part in parts if part.split == split)
            remarks.append(f"Part {split[0]}/{split[1]} was given {times} times: {sources}.")
    if len(versions := _unique(part.version for part in parts if part.version)) > 1:
        remarks.append(f"The parts come from different versions of index64: {', '.join(versions)}.")
    return remarks


def _joined_run(runs: Sequence[dict[str, Any]]) -> dict[str, Any]:
    run = {key: value for run in reversed(runs) for key, value in run.items()}
    for key in ("versions", "options"):
        run[key] = _joined_settings([each.get(key, {}) for each in runs])
    if "code" in run:
        # Two digests of one file match no content, so --resume then keeps nothing.
        run["code"] = _joined_settings([each.get("code", {}) for each in runs])
    run["options"]["split"] = None
    run["devices"] = _unique(device for each in runs for device in each.get("devices", ()))
    for key in ("planned", "known_passing", *(key for key in LEFT_OUT if key in run)):
        run[key] = list(dict.fromkeys(item for each in runs for item in each.get(key, ())))
    for key in (key for key in ("accepted", "recording_gaps") if key in run):
        run[key] = _unique(item for each in runs for item in each.get(key, ()))
    if "assumed" in run:
        run["assumed"] = {key: e for each in runs for key, e in each.get("assumed", {}).items()}
        seen = (e for each in runs for e in each.get("assumed", {}).get("architectures", ()))
        run["assumed"]["architectures"] = _unique(seen)
    if "checks" in run:
        run["checks"] = {op: n for each in runs for op, n in each.get("checks", {}).items()}
    # What an earlier merge found is worked out afresh.
    run["notices"] = _unique(
        notice
        for each in runs
        for notice in each.get("notices", ())
        if notice not in each.get("merge_notices", ())
    )
    run["started"] = min((each["started"] for each in runs if each.get("started")), default=None)
    run["seconds"] = sum(each.get("seconds") or 0 for each in runs)
    return run


def _joined_settings(settings: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Joins the parts' settings. Where they disagree it gives all their values, as text."""
    joined = {}
    for key in _unique(key for each in settings for key in each):
        values = _unique(each[key] for each in settings if key in each)
        joined[key] = values[0] if len(values) == 1 else ", ".join(map(str, values))
    return joined


def _unique(items: Iterable[_T]) -> list[_T]:
    """Returns the distinct items in order, even if they cannot be hashed."""
    return list({repr(item): item for item in items}.values())
