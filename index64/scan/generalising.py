"""Makes a general call out of recorded ones. Every guess is tried before it is trusted.

Suppose that the tests call `pick(table, ids)` with a table of 40 by 64, and 5 ids from 0 to 36.

1. The call is replayed with made-up data, to see that it runs by itself.
2. `inputs.py` sets all ids to 0, and then to a large number. The reads of `table` move, so the ids
   are indices, and its 40 rows are their best bound: `index(int64[5], 40)`.
3. `growth.py` triples the 40, with each set of other sizes that `ties.py` guesses to follow it,
   until the call runs and still reaches the end of each tensor. It does the same for the 5.
4. The width gets a name and a pin: `pick(float32[rows, cols], index(int64[ids_rows], rows))`.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from index64.model.noted import NotedCall
from index64.model.verdict import Verdict
from index64.scan.draft import Draft
from index64.scan.evidence import Evidence
from index64.scan.growth import frozen_axes, grown, with_other_widths, with_pins
from index64.scan.inputs import first_guesses, with_indices, with_roles
from index64.scan.trials import Survey, Trials


def _why(verdict: Verdict) -> str:
    lines = [each.strip() for each in (verdict.reason or verdict.outcome).splitlines()]
    return " ".join(lines[:3])[:400]


def _replayed(draft: Draft, evidence: Evidence, trials: Trials) -> tuple[Draft, Survey]:
    surveys: dict[object, Survey] = {}
    for guess in first_guesses(draft, evidence):
        if (request := guess.at()) not in surveys:
            surveys[request] = survey = trials.survey(request)
            if survey.passed:
                return guess, survey
            has_more_folders = guess.call.callee.search_path and not guess.needs_search_path
            if survey.verdict.cause == "build" and has_more_folders:
                return _replayed(replace(draft, needs_search_path=True), evidence, trials)
            if survey.verdict.cause in ("build", "unsupported", "timeout"):
                break
    return draft, next(iter(surveys.values()))


def _without_copied_layouts(draft: Draft, base: Survey) -> Draft:
    """Makes dense each view that the launcher copies.

    A view that the launcher copies shows its kernels nothing new, and is slow to probe.
    """
    pairs = zip(draft.tensors.values(), base.footprints, strict=True)
    copied = {each for each, footprint in pairs if each.strides and footprint.is_copied}

    def plain(value: Any) -> Any:
        return replace(value, strides=()) if value in copied else value

    arguments = tuple(each._replace(value=plain(each.value)) for each in draft.call.arguments)
    return replace(draft, call=replace(draft.call, arguments=arguments))


def _if_it_runs(guess: Draft, draft: Draft, base: Survey, trials: Trials) -> tuple[Draft, Survey]:
    """Returns the guess with its survey if that passes, and else the draft with its own."""
    if guess != draft and (survey := trials.survey(guess.at())).passed:
        return guess, survey
    return draft, base


def _general(draft: Draft, calls: Sequence[NotedCall], trials: Trials) -> Draft | str:
    evidence = Evidence(draft, calls)
    draft, base = _replayed(draft, evidence, trials)
    if not base.passed:
        return f"the recorded call does not run by itself: {_why(base.verdict)}"
    draft, base = _if_it_runs(_without_copied_layouts(draft, base), draft, base, trials)
    draft, base = _if_it_runs(with_indices(draft, evidence, base, trials), draft, base, trials)
    why = "none of its sizes could be grown"
    for each in reversed(grown(draft, evidence, base, trials)):
        marked = with_roles(each, evidence, base)
        for attempt in (with_pins(marked, evidence), marked):
            if (verdict := trials.rehearse(attempt.request())).outcome == "passed":
                frozen = frozen_axes(attempt, evidence)
                return replace(with_other_widths(attempt, base, trials), frozen=frozen)
            why = _why(verdict)
    return why


def generalise(
    call: NotedCall, calls: Sequence[NotedCall], home: str, trials: Trials
) -> Draft | str:
    """Returns the general form of a recorded call, or the reason that it has none.

    `calls` are all those of the same function.
    """
    first = _general(Draft(call, home, call.callee.has_backward), calls, trials)
    if isinstance(first, str) and call.callee.has_backward:
        second = _general(Draft(call, home), calls, trials)
        return first if isinstance(second, str) else second
    return first
