"""What all our items in one process share, and how they hand their results to the controller."""

import json
import os
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import pytest

from index64.backends import target_for
from index64.backends.target import Target
from index64.describe.entry import Entry
from index64.engine.runner import Runner
from index64.fixtures.devices import Device
from index64.fixtures.session import as_usage_error, devices_of, run_id_of, settings_of
from index64.model.cases import Case
from index64.model.errors import ToolchainError
from index64.model.operators import Operator
from index64.model.origin import Origin
from index64.mutation.trial import Trials
from index64.plugin.code_record import CodeRecord
from index64.plugin.outset import outset_of
from index64.plugin.reporting import CODE_PROPERTY, SETUP_PROPERTY, Reporter
from index64.plugin.run_record import setup_of
from index64.reports.known import KnownFailures, known_in
from index64.reports.record import to_json
from index64.reports.text import some_of

_SHARED = pytest.StashKey["Shared"]()


def devices_for(config: pytest.Config, operator: Operator) -> tuple[list[Device], str | None]:
    return devices_of(config, target_for(operator, "cuda").missing_tool)


def first_device(config: pytest.Config, operator: Operator) -> Device:
    return devices_for(config, operator)[0][0]


def require_tools(target: Target) -> None:
    """Raises an error for a missing compiler, so that it is told once, at collection."""
    if problem := target.missing_tool():
        raise ToolchainError(problem)


class Shared:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        reporter = config.pluginmanager.get_plugin("index64-reporter")
        self._reporter = reporter if isinstance(reporter, Reporter) else None
        self._runners: dict[Device, Runner] = {}
        self._trials: dict[Runner, Trials] = {}
        self.known = KnownFailures()
        self._setup: dict[str, Any] = {}
        self._code = CodeRecord(config)
        # Of each operator, before any are deselected.
        self.case_counts: Counter[Origin] = Counter()
        # The entries whose results are an earlier run's.
        self.unchanged: set[Origin] = set()

    def runner(self, operator: Operator) -> Runner:
        """Returns the runner for the operator's device.

        There are two only where a GPU has no toolkit, so that CUDA files stay on the host.
        """
        config, devices = self._config, devices_for(self._config, operator)[0]
        if devices[0] not in self._runners:
            how = run_id_of(config), self.show_status, outset_of(config).deadline
            runner = Runner(settings_of(config), devices, *how)
            config.add_cleanup(runner.close)
            self._runners[devices[0]] = runner
        return self._runners[devices[0]]

    def expect(self, cases: Sequence[Case]) -> None:
        runners = [self.runner(case.operator) for case in cases]
        for runner in dict.fromkeys(runners):
            runner.expect([case for case, its in zip(cases, runners, strict=True) if its is runner])

    def trials(self, operator: Operator) -> Trials:
        runner = self.runner(operator)
        return self._trials.setdefault(runner, Trials(runner, settings_of(self._config)))

    def show_status(self, status: str) -> None:
        if self._reporter:
            self._reporter.on_status(status)

    def plan(self, case_ids: Sequence[str], origins: Collection[Origin], empty_part: bool) -> None:
        choices = [devices_for(self._config, each.operator) for each in sorted(origins, key=str)]
        devices = dict.fromkeys(device for chosen, _ in choices for device in chosen)
        notices = dict.fromkeys(notice for _, notice in choices if notice)
        setup = setup_of([*devices], [*notices])
        setup |= {"planned": list(case_ids), "empty_part": empty_part}
        setup |= self._gate(origins)
        if names := sorted(each.name for each in self.unchanged.intersection(origins)):
            setup["unchanged"] = names
            setup["notices"].append(
                f"Unchanged, and so not run again ({len(names):,}): {some_of(names)}. "
                "--fresh runs them."
            )
        targets = (
            target_for(e.operator, first_device(self._config, e.operator).torch) for e in origins
        )
        if assumed := {key: value for each in targets for key, value in each.assumed().items()}:
            setup["assumed"] = dict(sorted(assumed.items()))
        files = {file for each in origins for file in target_for(each.operator, "cpu").files()}
        setup["code"] = self._code.at_collection(files, {e.source.module or "" for e in origins})
        if self._reporter:
            self._reporter.begin(setup)
        elif empty_part:
            # No item will carry it.
            self._config.workeroutput[SETUP_PROPERTY] = json.dumps(setup)  # type: ignore[attr-defined]
        else:
            self._setup = setup

    def _gate(self, origins: Collection[Origin]) -> dict[str, Any]:
        """Reads the known failures, and returns what the report needs to judge the run by."""
        calls = {each: home for each in sorted(origins, key=str) if (home := each.source.home)}
        with as_usage_error():
            self.known = known_in(calls.values(), settings_of(self._config).known)
        keys: dict[str, Any] = {}
        if self.known.entries:
            keys["accepted"] = [each.table() for each in self.known.entries]
        if calls and not (self._config.option.index64_mutate or self._config.option.index64_bench):
            keys["checks"] = {each.name: self.case_counts[each] for each in calls}
            keys["project"] = os.path.relpath(next(iter(calls.values())))
            is_whole = all(isinstance(e.source, Entry) and e.source.is_of_whole_file for e in calls)
            option = self._config.option
            is_chosen = option.keyword or option.index64_operator or getattr(option, "lf", False)
            is_chosen = is_chosen or any("::" in each for each in self._config.args)
            keys["whole_project"] = is_whole and not is_chosen
        return keys

    def send_setup(self, item: pytest.Item) -> None:
        """Has an xdist worker's first item carry its devices and cases, which only the worker
        knows.
        """
        if self._setup:
            item.user_properties.append((SETUP_PROPERTY, json.dumps(self._setup)))
            self._setup = {}

    def send(self, item: pytest.Item, kind: str, record: Any) -> None:
        """Sends a record to the controller as text, since nothing else crosses from an xdist
        worker.
        """
        item.user_properties.append((kind, json.dumps(to_json(record))))

    def send_result(self, item: pytest.Item, kind: str, result: Any) -> None:
        """Sends a result after the digests of its code, so that a kill never leaves it without
        them.
        """
        if code := self._code.since():
            item.user_properties.append((CODE_PROPERTY, json.dumps(code)))
        self.send(item, kind, result)


def shared(config: pytest.Config) -> Shared:
    if _SHARED not in config.stash:
        config.stash[_SHARED] = Shared(config)
    return config.stash[_SHARED]


class OurItem(pytest.Item):
    # What --index64-split evens out.
    cost = 1
    origin: Origin
    # Its result in the run that --resume goes on with.
    finished: Any = None

    def __init__(self, *, name: str, parent: pytest.Collector, **options: Any) -> None:
        # Given as text, pytest reads the brackets just as it does those that --lf has stored.
        super().__init__(name, parent, nodeid=f"{parent.nodeid}::{name}", **options)

    def reportinfo(self) -> tuple[Any, int, str]:
        return self.path, 0, self.name
