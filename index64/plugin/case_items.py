"""One pytest item for each case of an operator."""

import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import pytest

from index64.cases import Case, cost, select_cases
from index64.origin import Origin
from index64.plugin.options import settings_of
from index64.plugin.reporting import CASE_PROPERTY, STARTED_PROPERTY
from index64.plugin.shared import OurItem, first_device, needs_build, shared
from index64.reports import terminal
from index64.reports.verdict import fails_strictly


class CaseItem(OurItem):
    def __init__(self, *, case: Case, **options: Any) -> None:
        super().__init__(**options)
        self.case = case
        self.builds = needs_build(case.operator)
        gpu_only = getattr(case.operator.kernel, "gpu_only", False) is True
        if not gpu_only or first_device(self.config, case.operator).is_gpu:
            self.cost = cost(case)

    def announce(self) -> None:
        """Leaves a result with the controller, for the case that this process sends no other."""
        ours = shared(self.config)
        result = ours.runner(self.builds).unfinished(self.case)
        ours.send(self, STARTED_PROPERTY, replace(result, rerun=self._rerun()))

    def runtest(self) -> None:
        ours = shared(self.config)
        result = ours.runner(self.builds).run(self.case)
        if result.outcome != "passed":
            result = replace(result, rerun=self._rerun())
        if ours.known:
            result = ours.known.apply(result)
        ours.send(self, CASE_PROPERTY, result)

        strictly = settings_of(self.config).strict and fails_strictly(result)
        if result.outcome in ("failed", "error") or strictly:
            pytest.fail(terminal.failure_text(result), pytrace=False)
        if result.outcome == "known":
            pytest.xfail(result.reason or "")
        if result.outcome != "passed":
            pytest.skip(f"{'refused: ' * (result.outcome == 'refused')}{result.reason}")

    def _rerun(self) -> str:
        """A module that serves one of our commands says how that command names a case."""
        module = self.getparent(pytest.Module)
        front: Callable[[Case], Sequence[str]] | None
        front = getattr(module.obj, "index64_rerun", None) if module else None
        settings = settings_of(self.config)
        options = [
            *([f"tier={settings.tier}"] if settings.tier != "quick" else []),
            *([f"mode={settings.mode}"] if settings.mode != "auto" else []),
            *(f"device={device}" for device in settings.devices if device != "auto"),
            *([f"memory={settings.memory}"] if settings.memory is not None else []),
            *([f"timeout={settings.timeout:g}"] if settings.timeout else []),
            *(["strict"] if settings.strict else []),
        ]
        if front:
            return shlex.join(["index64", *front(self.case), *(f"--{each}" for each in options)])
        node = f"{os.path.relpath(self.path, self.config.invocation_params.dir)}::{self.name}"
        return shlex.join(["pytest", node, *(f"--index64-{each}" for each in options)])


def case_items(module: pytest.Module, origins: Sequence[Origin]) -> Iterator[pytest.Item]:
    for origin in origins:
        on_gpu = first_device(module.config, origin.operator).is_gpu
        for case in select_cases(origin, settings_of(module.config), on_gpu):
            case.goldens  # noqa: B018 - a wrong description is told at collection
            yield CaseItem.from_parent(module, name=case.id, case=case)
