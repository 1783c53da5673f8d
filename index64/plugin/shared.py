"""What all our items in one process share, and how they hand their results to the controller."""

import json
from collections.abc import Sequence
from typing import Any

import pytest

from index64.fixtures.runner import Runner
from index64.mutation.trial import Trials
from index64.plugin.options import devices_of, run_id_of, settings_of
from index64.plugin.reporting import SETUP_PROPERTY, Reporter
from index64.reports.known import read_known
from index64.reports.record import to_json
from index64.run_record import setup_of

_SHARED = pytest.StashKey["Shared"]()


class Shared:
    def __init__(self, config: pytest.Config) -> None:
        settings = settings_of(config)
        devices, notice = devices_of(config)
        reporter = config.pluginmanager.get_plugin("index64-reporter")
        self._reporter = reporter if isinstance(reporter, Reporter) else None
        self.runner = Runner(settings, devices, run_id_of(config), self._show_status)
        config.add_cleanup(self.runner.close)
        self.trials = Trials(self.runner, settings)
        self.known = read_known(settings.known) if settings.known else None
        self._setup = setup_of(devices, notice)

    def _show_status(self, status: str) -> None:
        if self._reporter:
            self._reporter.on_status(status)

    def plan(self, case_ids: Sequence[str]) -> None:
        self._setup["planned"] = list(case_ids)
        if self._reporter:
            self._reporter.begin(self._setup)

    def send(self, item: pytest.Item, kind: str, record: Any) -> None:
        """Only text crosses from an xdist worker, and only the worker knows its devices."""
        if self._setup and not self._reporter:
            item.user_properties.append((SETUP_PROPERTY, json.dumps(self._setup)))
            self._setup = {}
        item.user_properties.append((kind, json.dumps(to_json(record))))


def shared(config: pytest.Config) -> Shared:
    if _SHARED not in config.stash:
        config.stash[_SHARED] = Shared(config)
    return config.stash[_SHARED]


class OurItem(pytest.Item):
    # What --index64-split evens out.
    cost = 1

    def reportinfo(self) -> tuple[Any, int, str]:
        return self.path, 0, self.name
