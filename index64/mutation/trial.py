"""Runs one mutant against the cases of every operator whose source it is part of."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from index64.backends import target_for
from index64.engine.runner import Runner
from index64.engine.selection import HOST_VERIFY_LIMIT, as_probe, probe_policy
from index64.model.cases import Case, all_cases, cheapest_dtype
from index64.model.errors import Index64Error
from index64.model.mutants import Mutant
from index64.model.origin import Origin
from index64.model.results import MutantResult, MutantStatus
from index64.model.settings import Settings
from index64.model.verdict import Verdict, display_location
from index64.mutation.reasons import reason_for
from index64.reports.text import first_line, some_of

# A refusal fails too: the unchanged kernel passes that size, as --strict would insist.
_FAILURES = ("failed", "refused")
_UNUSABLE = ("build", "unsupported", "harness")


class Trials:
    def __init__(self, runner: Runner, settings: Settings) -> None:
        self._runner = runner
        self._settings = settings
        self._unchanged: dict[Case, bool] = {}

    def verdict(self, case: Case) -> Verdict:
        verdict = self._runner.sample(case) if case.probed else self._runner.attempt(case).verdict
        if verdict.outcome == "error" and not (
            case.size.tier == "small" and verdict.cause in _UNUSABLE
        ):
            raise Index64Error(f"{case.id}: {verdict.reason}")
        return verdict

    def counts(self, case: Case, origin: Origin) -> bool:
        """Tells whether a failure of this case counts, which it does if the unchanged kernel has
        none.
        """
        unchanged = replace(case, origin=origin)
        if unchanged not in self._unchanged:
            verdict = self.verdict(unchanged)
            if verdict.cause in _UNUSABLE:
                raise Index64Error(verdict.reason)
            self._unchanged[unchanged] = verdict.outcome not in _FAILURES
        return self._unchanged[unchanged]

    def run(self, mutant: Mutant, origins: Sequence[Origin]) -> MutantResult:
        reason = reason_for(mutant)
        # A recorded reason is put to the cheap test, and to all of them in the nightly tier.
        thorough = reason is None or self._settings.tier == "nightly"
        launches = thorough and self._settings.mode != "probe"
        location = display_location(f"{mutant.file}:{mutant.line}") or ""

        def result(origin: Origin, status: MutantStatus, why: str | None) -> MutantResult:
            return MutantResult(origin.name, location, mutant.change, status, why)

        subjects = []
        for origin in origins if thorough else origins[:1]:
            subject = _Subject(self, mutant, origin)
            if flaw := subject.flaw():
                return result(origin, "invalid", flaw)
            subjects.append(subject)
            if caught := subject.first_failure(subject.probes()):
                return subject.caught(result(origin, "caught", None), *caught, launches)
        open_cases = [(each, case) for each in subjects if launches for case in each.launches()]
        open_cases.sort(key=lambda pair: pair[0].promise(pair[1])[1:])
        for subject, case in open_cases:
            if caught := subject.first_failure([case]):
                return subject.caught(result(subject.origin, "caught", None), *caught, launches)
        if reason:
            return result(origins[0], "harmless", reason)
        unmet = [case.id for each in subjects for case in each.unmet()]
        why = f"these need a whole launch and did not get one: {some_of(unmet)}" if unmet else None
        return result(origins[0], "survived", why)


class _Subject:
    """One operator, built from the mutant."""

    def __init__(self, trials: Trials, mutant: Mutant, origin: Origin) -> None:
        operator = origin.operator
        self.origin = origin
        self._trials, self._limit = trials, 2**32 if mutant.new == "unsigned" else 2**31
        self._can_probe = "probe" in operator.modes
        dtypes = (cheapest_dtype(operator),)
        self._target = target_for(operator, "cpu")
        changed = replace(origin, kernel=self._target.mutated(mutant), dtypes=dtypes)
        self._cases = sorted(all_cases(changed), key=lambda case: case.tensor_bytes)
        self._verdicts: dict[Case, Verdict] = {}

    def _verdict(self, case: Case) -> Verdict:
        if case not in self._verdicts:
            self._verdicts[case] = self._trials.verdict(case)
        return self._verdicts[case]

    def _settled(self, case: Case) -> Verdict | None:
        """Returns what a probe makes of a case, if that is the last word."""
        probed = self._verdict(replace(case, probed=True)) if self._can_probe else None
        return probed if probed and probed.cause != "not_probed" else None

    def flaw(self) -> str | None:
        """Returns why the mutant is outside the score."""
        for case in (case for case in self._cases if case.size.tier == "small"):
            verdict = self._settled(case) or self._verdict(case)
            if verdict.cause in _UNUSABLE:
                self._trials.counts(replace(case, probed=self._can_probe), self.origin)
                return "it does not build, or no longer takes its arguments"
            if verdict.outcome in _FAILURES:
                return f"it fails {case.id}"
        return None

    def probes(self) -> Iterator[Case]:
        large = (case for case in self._cases if case.size.tier != "small" and self._can_probe)
        return (as_probe(case, self._target) for case in sorted(large, key=self.promise))

    def promise(self, case: Case) -> tuple[bool, bool, int]:
        """Returns a key that puts first the sizes that the narrow type cannot hold, the cheapest
        foremost.
        """
        is_unfit = not probe_policy(case).is_routine
        return is_unfit, case.max_offset <= self._limit, case.tensor_bytes

    def launches(self) -> Iterator[Case]:
        """Yields the cases that probes left open, which need a whole launch."""
        large = [case for case in self._cases if case.size.tier != "small"]
        return (c for c in large if c.max_offset <= HOST_VERIFY_LIMIT and not self._settled(c))

    def unmet(self) -> Iterator[Case]:
        """Yields whole launches that were left out, or skipped, as for lack of memory."""
        for case in self.launches():
            if case not in self._verdicts or self._verdicts[case].outcome == "skipped":
                yield case

    def first_failure(self, cases: Iterable[Case]) -> tuple[Case, Verdict] | None:
        for case in cases:
            verdict = self._verdict(case)
            if verdict.outcome in _FAILURES and self._trials.counts(case, self.origin):
                return case, verdict
        return None

    def caught(
        self, result: MutantResult, case: Case, verdict: Verdict, launches: bool
    ) -> MutantResult:
        """Adds what caught it, and whether the one test just past 2^31 would have."""
        single = next((each for each in self._cases if each.size.tier == "quick"), None)
        alone = single and (self._settled(single) or (self._verdict(single) if launches else None))
        return replace(
            result,
            reason=f"{verdict.outcome}: {first_line(verdict.reason)}",
            caught_by=case.id,
            caught_by_single_test=alone.outcome in _FAILURES if alone else None,
        )
