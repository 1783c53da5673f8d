"""Adds to a failure what a probe makes of it, where the kernel's limit lies, and a script."""

import math
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from index64.backends import target_for
from index64.engine.bisection import Shrunk, shrink
from index64.engine.other_sizes import largest_that_fits
from index64.engine.scheduler import Attempt
from index64.engine.selection import probe_policy
from index64.model.cases import Case, all_cases
from index64.model.results import OtherFault
from index64.model.verdict import Ending, Verdict, limit_between

# The most work for one fault's limit: in the accesses of probes, and in the elements of launches.
_MOST_ACCESSES, _MOST_ELEMENTS = 200_000_000, 2**35
# What a probe costs besides its accesses.
_ACCESSES_FOR_A_PROBE = 500_000
# Another family of sizes matters only if it shows the fault in clearly less memory.
_CLEARLY_LESS = 0.98


# Returns the lines at which the corners of a case's grids show a fault.
Corners = Callable[[Case], Collection[str]]


class Diagnosed(NamedTuple):
    # With a longer reason.
    verdict: Verdict
    script: str | None = None
    least_bytes: int | None = None
    others: tuple[OtherFault, ...] = ()


class _LimitSearch:
    """Looks for the smallest size at which probes show one fault, for as long as its work lasts."""

    def __init__(
        self, sample: Callable[[Case, bool], Verdict], corners: Corners, fault: Verdict
    ) -> None:
        self._sample, self._corners, self._line, self._work = sample, corners, fault.location, 0
        self._by_values = fault.location is None or fault.cause == "wrong_value"

    def _goes_on(self) -> bool:
        return self._work < _MOST_ACCESSES

    def _judge(self, case: Case) -> Verdict:
        # The run probes each listed size with its values, so one such probe serves both.
        found = self._sample(case, self._by_values or (case.extent is None and not case.aim))
        self._work += found.measures.accesses + _ACCESSES_FOR_A_PROBE
        if found.outcome != "failed":
            return found
        absent = Verdict() if found.ending is Ending.COMPLETE else Verdict("skipped", "not_probed")
        return next((e for e in (found, *found.others) if e.location == self._line), absent)

    def _guess(self, case: Case, verdict: Verdict) -> Shrunk | None:
        """Returns the limit as the corners of each grid show it, which takes far fewer blocks."""

        def judge(each: Case) -> Verdict:
            return verdict if self._line in self._corners(each) else Verdict()

        is_shown = not self._by_values and judge(case) is verdict
        return shrink(case, verdict, judge, lambda: True) if is_shown else None

    def improved(self, known: Shrunk | None, case: Case) -> Shrunk | None:
        """Returns the limit in the case's family if that is lower, or else the known one."""
        nbytes = _CLEARLY_LESS * known.failing.tensor_bytes if known else math.inf

        def is_less(each: Case) -> bool:
            return each.tensor_bytes < nbytes

        # It is exact, so that all the listed sizes of one family lead to a single probe.
        rival = case if is_less(case) else largest_that_fits(case, is_less, slack=0)
        if rival and self._goes_on() and (verdict := self._judge(rival)).outcome == "failed":
            return shrink(rival, verdict, self._judge, self._goes_on, self._guess(rival, verdict))
        return known


def _families(case: Case) -> list[Case]:
    """Returns the operator's sizes that a probe can shrink, those of ordinary proportions first."""
    sizes = (each for each in all_cases(case.origin) if each.dtype == case.dtype)
    probed = (each for each in sizes if probe_policy(each).is_routine)
    resizable = (each for each in probed if each.size.resize and not each.size.pinned)
    is_past = sorted(resizable, key=lambda e: (e.max_offset < 2**31, e.present_extent))
    return [replace(each, probed=True) for each in is_past]


def _key(case: Case, values: bool) -> object:
    return case.origin, case.dtype, case.describe(), case.aim and (case.aim.view,), values


def _bytes(case: Case, verdict: Verdict) -> int:
    return case.tensor_bytes + verdict.measures.allocated


def _explained_by(probed: Verdict, whole: Verdict) -> Verdict:
    """Adds to the failure of a whole launch the faulty lines that a probe on the host has found."""
    if not probed.diagnosis.explanation:
        return whole
    heading = "A probe on the host shows"
    others = (replace(e, reason=f"{e.reason}\n{heading} this.") for e in probed.others)
    return replace(
        whole.diagnosed(overflow=probed.diagnosis.overflow),
        reason=f"{whole.reason}\n{heading} why:\n{probed.diagnosis.explanation}",
        location=probed.location or whole.location,
        others=tuple(others),
    )


def _other_faults(case: Case, attempt: Attempt) -> list[tuple[Case, Attempt]]:
    """Returns each fault but the first, with the case at the size that shows it."""
    found = [
        (each.case or case, replace(each, verdict=fault))
        for each in (attempt, *attempt.further)
        for fault in (each.verdict, *each.verdict.others)
    ]
    return found[1:]


def _as_other(case: Case, fault: Verdict, least_bytes: int | None = None) -> OtherFault:
    other = OtherFault(fault.location, fault.cause, fault.reason, least_bytes)
    return replace(
        other, sizes=case.describe(), overflow=fault.diagnosis.overflow, limit=fault.diagnosis.limit
    )


class FollowUp:
    def __init__(
        self,
        sample: Callable[[Case, bool], Verdict],
        corners: Corners,
        attempt: Callable[[Case], Attempt],
    ) -> None:
        self._sample = sample
        self._corners = corners
        self._at_corners: dict[object, Collection[str]] = {}
        self._attempt = attempt
        self._limits: dict[object, Shrunk | None] = {}
        self._sampled: dict[object, Verdict] = {}
        self._ahead_of_turn: dict[Case, Verdict] = {}

    def probe(self, case: Case) -> Verdict:
        """Returns the probe of a case whose turn it is, which a diagnosis may have made already."""
        verdict = self._ahead_of_turn.pop(case, None) or self._sample(case, True)
        if case.extent is None and case.constant is None:
            self._sampled[_key(case, True)] = verdict
        return verdict

    def _sample_once(self, case: Case, values: bool) -> Verdict:
        """Returns the case's probe, and keeps it.

        The faults of one kernel are mostly bisected through the same sizes.
        """
        if (key := _key(case, values)) not in self._sampled:
            self._sampled[key] = self._sample(case, values)
            if values and case.extent is None:
                self._ahead_of_turn[case] = self._sampled[key]
        return self._sampled[key]

    def _corners_once(self, case: Case) -> Collection[str]:
        if (key := _key(case, False)) not in self._at_corners:
            self._at_corners[key] = self._corners(case)
        return self._at_corners[key]

    def diagnose(self, case: Case, attempt: Attempt) -> Diagnosed:
        try:
            host = target_for(case.operator, "cpu")
            by_probe = host.traceable and not host.excluded
            if by_probe and (attempt.mode != "probe" or attempt.devices[0].is_gpu):
                probed = self._sample(case, True)
                attempt = replace(attempt, verdict=_explained_by(probed, attempt.verdict))
                by_probe = probed.outcome == "failed"
            told = []
            for shown, each in _other_faults(case, attempt):
                verdict, _, least, _ = self._diagnose(shown, each, by_probe)
                told.append(_as_other(shown, verdict, least))
            return self._diagnose(case, attempt, by_probe)._replace(others=tuple(told))
        except Exception as error:
            # The operator's own resize and script run here. A slip in them must not hide a fault.
            reason = f"{attempt.verdict.reason}\nThe diagnosis stopped at {error!r}"
            told = [_as_other(shown, e.verdict) for shown, e in _other_faults(case, attempt)]
            return Diagnosed(replace(attempt.verdict, reason=reason), others=tuple(told))

    def _diagnose(self, case: Case, attempt: Attempt, by_probe: bool) -> Diagnosed:
        verdict = attempt.verdict
        lines = [verdict.reason or ""]
        shrunk = None
        if case.size.resize and not case.size.pinned and verdict.cause != "timeout":
            shrunk = self._shrink(case, verdict, by_probe)
            lines += [shrunk.describe()] if shrunk else []
        if shrunk and shrunk.exact and shrunk.passing:
            sizes = vars(shrunk.passing.params), vars(shrunk.failing.params)
            verdict = verdict.diagnosed(limit=limit_between(*sizes))
        script = None
        if case.operator.script:
            failing, shown = (shrunk.failing, shrunk.verdict) if shrunk else (case, verdict)
            wrong = shown.diagnosis.wrong
            name, index = (wrong[0], wrong[1].index) if wrong else (None, None)
            script = case.operator.script(
                failing.params, attempt.devices[0].torch.type, name, index
            )
        least = _bytes(shrunk.failing, shrunk.verdict) if shrunk else _bytes(case, verdict)
        return Diagnosed(replace(verdict, reason="\n".join(lines)), script, least)

    def _shrink(self, case: Case, verdict: Verdict, by_probe: bool) -> Shrunk | None:
        """Returns the smallest failing size.

        That is the same whichever cases have run before, and however long they took.
        """
        if not by_probe:
            return self._shrink_by_launches(case, verdict)
        # Only a line tells that two failures are one fault.
        key, known = (
            (case.origin, case.dtype, verdict.location, verdict.cause == "wrong_value"),
            None,
        )
        if verdict.location and key not in self._limits:
            search = _LimitSearch(self._sample_once, self._corners_once, verdict)
            self._limits[key] = reduce(search.improved, _families(case), known)
        known = self._limits.get(key)
        if known and not case.aim:
            return known
        return _LimitSearch(self._sample_once, self._corners_once, verdict).improved(known, case)

    def _shrink_by_launches(self, case: Case, verdict: Verdict) -> Shrunk:
        launched: list[int] = []

        def judge(smaller: Case) -> Verdict:
            launched.append(smaller.max_offset)
            return self._attempt(replace(smaller, probed=False)).verdict

        return shrink(case, verdict, judge, lambda: sum(launched) < _MOST_ELEMENTS)
