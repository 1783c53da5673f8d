"""One pytest item for each case of an operator."""

import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from index64.backends import target_for
from index64.backends.places import definition_of, function_at
from index64.describe.request import Request
from index64.engine.selection import VERIFY_LIMIT, cost, select_cases
from index64.fixtures.session import PREFIX, settings_of
from index64.model.cases import Case
from index64.model.options import joined
from index64.model.origin import Origin
from index64.model.results import CaseResult
from index64.model.settings import Settings
from index64.plugin.outset import outset_of
from index64.plugin.reporting import CASE_PROPERTY, STARTED_PROPERTY
from index64.plugin.shared import OurItem, first_device, require_tools, shared
from index64.plugin.unchanged import KeptResults
from index64.repair.suggestion import with_fix
from index64.reports import terminal
from index64.reports.excerpts import from_the_top, with_listings, with_sources
from index64.reports.faults import as_one_case, each_fault
from index64.reports.gate import gap_in
from index64.reports.record import from_json
from index64.reports.verdict import fails_strictly


def _settling(result: CaseResult) -> dict[str, Any]:
    """Returns the settings under which a case that was not settled would be."""
    if result.cause == "budget":
        return {"budget": None}
    if result.cause == "memory":
        return {"memory": None, "mode": "auto"}
    if result.cause == "mode":
        return {"tier": "nightly", "mode": "auto" if result.mode != "probe" else "full"}
    if (
        result.cause == "not_probed"
        and result.values_compared
        and result.max_offset <= VERIFY_LIMIT
    ):
        return {"tier": "nightly", "mode": "sharded"}
    if result.cause in ("not_probed", "unsupported") and not result.device.startswith("cuda"):
        return {"tier": "nightly", "mode": "auto", "devices": ("cuda",)}
    return {}


def _sizes(case: Case) -> dict[str, Any]:
    return {name: value for name, value in vars(case.params).items() if name != "dtype"}


class CaseItem(OurItem):
    def __init__(self, *, case: Case, kept: KeptResults | None, **options: Any) -> None:
        super().__init__(**options)
        self.case, self.origin, self.kept = case, case.origin, kept
        self.finished = outset_of(self.config).finished.get(case.id)
        if not target_for(case.operator, first_device(self.config, case.operator).torch).excluded:
            self.cost = cost(case)

    def announce(self) -> None:
        """Leaves a result with the controller, for the case that this process sends no other."""
        ours = shared(self.config)
        result = ours.runner(self.case.operator).unfinished(self.case)
        ours.send(self, STARTED_PROPERTY, replace(result, rerun=self._rerun(self.case)))

    def _run(self) -> CaseResult:
        ours = shared(self.config)
        result, (ran, *further) = ours.runner(self.case.operator).run_as(self.case)
        if result.outcome != "passed":
            at_sizes = {each.describe(): each for each in (*further, ran)}
            result = as_one_case(
                [
                    self._with_commands(e, at_sizes.get(e.sizes or "", ran))
                    for e in each_fault(result)
                ]
            )
        if result.outcome not in ("passed", "refused"):
            result = self._with_source(result, ran)
        if result.operations:
            result = with_listings(result, ran.origin.source.home or Path.cwd(), function_at)
        if changes := _settling(result):
            result = replace(result, settle=self._rerun(ran, **changes))
        if self.kept:
            self.kept.keep(self.case, result)
        return result

    def runtest(self) -> None:
        known = shared(self.config).known
        result = known.apply(from_json(self.finished) if self.finished else self._run())
        shared(self.config).send_result(self, CASE_PROPERTY, result)

        strictly = settings_of(self.config).strict and fails_strictly(result)
        is_accepted = (gap := gap_in(result)) and self.origin.source.home and known.accepts(gap)
        if (
            result.outcome == "failed"
            or (result.outcome == "error" and not is_accepted)
            or strictly
        ):
            pytest.fail(terminal.case_text(result), pytrace=False)
        if result.outcome == "known":
            pytest.xfail(result.reason or "")
        if result.outcome != "passed":
            pytest.skip(f"{'refused: ' if result.outcome == 'refused' else ''}{result.reason}")

    def _with_source(self, result: CaseResult, case: Case) -> CaseResult:
        home = case.origin.source.home or Path.cwd()
        result = with_sources(result, home, function_at)
        if result.outcome != "failed":
            return result
        files = list(target_for(case.operator, "cpu").files())
        result = as_one_case([with_fix(each, files, home) for each in each_fault(result)])
        if not result.source and (place := definition_of(case.operator)):
            result = replace(result, defined_at=f"{from_the_top(place[0], home)}:{place[1]}")
        return result

    def _with_commands(self, result: CaseResult, case: Case) -> CaseResult:
        result, source = replace(result, rerun=self._rerun(case)), case.origin.source
        if result.outcome != "failed" or not isinstance(source, Request):
            return result
        return replace(
            result, regression=tuple(source.command(where=source.pins_with(_sizes(case))))
        )

    def _rerun(self, case: Case, **changes: Any) -> str:
        changes |= {"known": None, "split": None, "report": Settings.report}
        changes |= {"budget": None, "budget_each": None, "resume": False, "fresh": False}
        settings = replace(settings_of(self.config), **changes)
        if words := case.origin.source.rerun(case.origin.name, case.id, _sizes(case)):
            return shlex.join(["index64", *words, *joined(settings, "--")])
        node = f"{os.path.relpath(self.path, self.config.invocation_params.dir)}::{self.name}"
        return shlex.join(["pytest", node, *joined(settings, PREFIX)])


def case_items(parent: pytest.Collector, origins: Sequence[Origin]) -> Iterator[pytest.Item]:
    for origin in origins:
        device = first_device(parent.config, origin.operator)
        if parent.config.option.index64_source:
            require_tools(target_for(origin.operator, device.torch))
        kept = KeptResults.of(origin, settings_of(parent.config), device)
        for case in select_cases(origin, settings_of(parent.config), device):
            case.goldens  # noqa: B018 - a wrong description is told at collection
            shared(parent.config).case_counts[origin] += 1
            yield CaseItem.from_parent(parent, name=case.id, case=case, kept=kept)
