"""Turns the operators in a test module into pytest items, one for each case."""

import json
import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import pytest

from index64.cases import Case, cost, select_cases, split_evenly
from index64.errors import Index64Error
from index64.fixtures.runner import Runner
from index64.origin import origins_in
from index64.plugin.options import devices_of, run_id_of, settings_of
from index64.plugin.reporting import RESULT_PROPERTY, SETUP_PROPERTY, Reporter
from index64.reports import terminal
from index64.reports.known import KnownFailures, read_known
from index64.reports.record import CaseResult, to_json
from index64.reports.verdict import fails_strictly
from index64.run_record import setup_of

_SHARED = pytest.StashKey["_Shared"]()


class _Shared:
    """What all the cases in one process use."""

    def __init__(self, config: pytest.Config) -> None:
        settings = settings_of(config)
        devices, notice = devices_of(config)
        reporter = config.pluginmanager.get_plugin("index64-reporter")
        show = reporter.show_status if isinstance(reporter, Reporter) else lambda status: None
        self.runner = Runner(settings, devices, run_id_of(config), show)
        config.add_cleanup(self.runner.close)
        self.known: KnownFailures | None = read_known(settings.known) if settings.known else None
        self.setup: dict[str, Any] | None = setup_of(devices, notice)


def _shared(config: pytest.Config) -> _Shared:
    if _SHARED not in config.stash:
        config.stash[_SHARED] = _Shared(config)
    return config.stash[_SHARED]


class CaseItem(pytest.Item):
    def __init__(self, *, case: Case, **options: Any) -> None:
        super().__init__(**options)
        self.case = case

    def reportinfo(self) -> tuple[Any, int, str]:
        return self.path, 0, self.name

    def runtest(self) -> None:
        shared = _shared(self.config)
        if shared.setup:
            # Only text crosses from an xdist worker, and only it knows its devices.
            self.user_properties.append((SETUP_PROPERTY, json.dumps(shared.setup)))
            shared.setup = None
        result = shared.runner.run(self.case)
        if result.outcome != "passed":
            result = replace(result, rerun=self._rerun(result))
        if shared.known:
            result = shared.known.apply(result)
        self.user_properties.append((RESULT_PROPERTY, json.dumps(to_json(result))))

        strictly = settings_of(self.config).strict and fails_strictly(result)
        if result.outcome in ("failed", "error") or strictly:
            pytest.fail(terminal.failure_text(result), pytrace=False)
        if result.outcome == "known":
            pytest.xfail(result.reason or "")
        if result.outcome != "passed":
            pytest.skip(f"{'refused: ' * (result.outcome == 'refused')}{result.reason}")

    def _rerun(self, result: CaseResult) -> str:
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
        ]
        if front:
            return shlex.join(["index64", *front(self.case), *(f"--{each}" for each in options)])
        node = self.config.cwd_relative_nodeid(self.nodeid)
        return shlex.join(["pytest", node, *(f"--index64-{each}" for each in options)])


def add_cases(module: pytest.Module, report: pytest.CollectReport) -> None:
    config = module.config
    wanted = config.option.index64_operator
    try:
        for origin in origins_in(module.obj):
            if wanted and origin.name not in wanted:
                continue
            on_gpu = devices_of(config)[0][0].is_gpu
            for case in select_cases(origin, settings_of(config), on_gpu):
                case.goldens  # noqa: B018 - a wrong description is told at collection
                report.result.append(CaseItem.from_parent(module, name=case.id, case=case))
    except Exception as error:
        report.outcome, report.result = "failed", []
        failure = pytest.ExceptionInfo.from_exception(error)
        report.longrepr = (
            str(error) if isinstance(error, Index64Error) else module.repr_failure(failure)
        )


def keep_our_part(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Applies --index64-split to cases. Other tests run in every part."""
    cases = [item for item in items if isinstance(item, CaseItem)]
    if split := settings_of(config).split:
        ours = set(split_evenly([(item, cost(item.case)) for item in cases], *split))
        others = [item for item in cases if item not in ours]
        config.hook.pytest_deselected(items=others)
        items[:] = [item for item in items if item in ours or not isinstance(item, CaseItem)]
        cases = [item for item in cases if item in ours]
    planned = [item.name for item in cases]
    if cases and not config.option.collectonly:
        setup = _shared(config).setup
        assert setup is not None
        setup["planned"] = planned
    reporter = config.pluginmanager.get_plugin("index64-reporter")
    if isinstance(reporter, Reporter) and not config.option.collectonly and (cases or split):
        reporter.begin({"planned": planned})
