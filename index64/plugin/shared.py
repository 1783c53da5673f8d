"""What all our items in one process share, and how they hand their results to the controller."""

import json
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import pytest

from index64.fixtures.devices import Device
from index64.fixtures.runner import Runner
from index64.mutation.trial import Trials
from index64.operators import Kernel, Operator
from index64.plugin.options import devices_of, run_id_of, settings_of
from index64.plugin.reporting import SETUP_PROPERTY, Reporter
from index64.reports.known import read_known
from index64.reports.record import to_json
from index64.run_record import setup_of

_SHARED = pytest.StashKey["Shared"]()


def needs_build(operator: Operator) -> bool:
    return isinstance(operator.kernel, Kernel)


def first_device(config: pytest.Config, operator: Operator) -> Device:
    return devices_of(config, needs_build(operator))[0][0]


class Shared:
    def __init__(self, config: pytest.Config) -> None:
        settings = settings_of(config)
        self._config = config
        reporter = config.pluginmanager.get_plugin("index64-reporter")
        self._reporter = reporter if isinstance(reporter, Reporter) else None
        self._runners: dict[Device, Runner] = {}
        self.known = read_known(settings.known) if settings.known else None
        self._setup: dict[str, Any] = {}

    def runner(self, builds: bool) -> Runner:
        """There are two only where a GPU has no toolkit, so that CUDA files stay on the host."""
        config, devices = self._config, devices_of(self._config, builds)[0]
        if devices[0] not in self._runners:
            runner = Runner(settings_of(config), devices, run_id_of(config), self._show_status)
            config.add_cleanup(runner.close)
            self._runners[devices[0]] = runner
        return self._runners[devices[0]]

    @cached_property
    def trials(self) -> Trials:
        return Trials(self.runner(builds=True), settings_of(self._config))

    def _show_status(self, status: str) -> None:
        if self._reporter:
            self._reporter.on_status(status)

    def plan(self, case_ids: Sequence[str], builds: Collection[bool], empty_part: bool) -> None:
        choices = [devices_of(self._config, each) for each in sorted(builds)]
        devices = dict.fromkeys(device for chosen, _ in choices for device in chosen)
        notices = dict.fromkeys(notice for _, notice in choices if notice)
        setup = setup_of([*devices], [*notices])
        setup |= {"planned": list(case_ids), "empty_part": empty_part}
        if self._reporter:
            self._reporter.begin(setup)
        elif empty_part:
            # No item will carry it.
            self._config.workeroutput[SETUP_PROPERTY] = json.dumps(setup)  # type: ignore[attr-defined]
        else:
            self._setup = setup

    def send_setup(self, item: pytest.Item) -> None:
        """Only an xdist worker knows its devices and cases. Its first item says them."""
        if self._setup:
            item.user_properties.append((SETUP_PROPERTY, json.dumps(self._setup)))
            self._setup = {}

    def send(self, item: pytest.Item, kind: str, record: Any) -> None:
        """Only text crosses from an xdist worker."""
        item.user_properties.append((kind, json.dumps(to_json(record))))


def shared(config: pytest.Config) -> Shared:
    if _SHARED not in config.stash:
        config.stash[_SHARED] = Shared(config)
    return config.stash[_SHARED]


class OurItem(pytest.Item):
    # What --index64-split evens out.
    cost = 1
    builds = True

    def reportinfo(self) -> tuple[Any, int, str]:
        return self.path, 0, self.name
