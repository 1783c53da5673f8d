"""Finds the operators in a test module, and divides their items between the parts of a run."""

import pickle
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import groupby
from typing import Any

import pytest

from index64.describe.entry import Entry
from index64.describe.modules import ModuleSource
from index64.describe.project_file import entries_to_check
from index64.engine.isolation import warming
from index64.engine.outcomes import our_trouble
from index64.engine.prebuilding import Prebuilder, spare_builders
from index64.engine.selection import split_evenly
from index64.fixtures.session import devices_of, settings_of
from index64.model.cases import Case
from index64.model.errors import Index64Error
from index64.model.origin import OperatorSource, Origin, origins_in
from index64.plugin.bench_items import CaseBenchmarks, bench_items
from index64.plugin.case_items import CaseItem, case_items
from index64.plugin.keywords import may_match
from index64.plugin.mutant_items import mutant_items
from index64.plugin.shared import OurItem, first_device, shared
from index64.plugin.unchanged import KeptResults
from index64.reports.text import some_of

_FOUND = pytest.StashKey[set[str]]()
_ORIGINS, _IS_EMPTY = pytest.StashKey[set[Origin]](), pytest.StashKey[bool]()
# Cases that cost less keep their order.
_CHEAP_COST = 2**29


def add_items(
    parent: pytest.Collector, source: OperatorSource, report: pytest.CollectReport
) -> None:
    option = parent.config.option
    make = bench_items if option.index64_bench else case_items
    try:
        if isinstance(source, Entry) and not may_match(option.keyword, source, parent):
            return
        if source.home:
            # A user's module may make tensors as it is imported.
            devices_of(parent.config)[0][0].make_current()
        wanted, found = option.index64_operator, origins_in(source)
        parent.config.stash.setdefault(_FOUND, set()).update(each.name for each in found)
        origins = [each for each in found if not wanted or each.name in wanted]
        report.result += (mutant_items if option.index64_mutate else make)(parent, origins)
    except Exception as error:
        report.outcome, report.result = "failed", []
        if isinstance(error, Index64Error) or option.tbstyle == "line":
            report.longrepr = our_trouble(error).reason
        else:
            report.longrepr = parent.repr_failure(pytest.ExceptionInfo.from_exception(error))


def add_module_items(module: Any, report: pytest.CollectReport) -> None:
    add_items(module, ModuleSource(module.obj.__name__, str(module.obj.__file__)), report)


class SourceCollection:
    """A plugin that collects the operators of --index64-source, and no file."""

    @staticmethod
    def argument(sources: Sequence[OperatorSource]) -> str:
        return f"--index64-source={pickle.dumps(sources).hex()}"

    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> pytest.CollectReport | None:
        if not isinstance(collector, pytest.Session):
            return None
        report = pytest.CollectReport(collector.nodeid, "passed", None, [])
        config = collector.config
        sources = pickle.loads(bytes.fromhex(config.option.index64_source))
        is_alone = not (hasattr(config, "workerinput") or (sources[1:] and config.option.keyword))
        if sources and sources[0].rehearsed and is_alone:
            # A user's module may take seconds to import, here and again in the worker.
            stack = ExitStack()
            config.add_cleanup(stack.close)
            stack.enter_context(warming(origins_in, sources[0]))
        for number, source in enumerate(sources, 1):
            shared(config).show_status(f"collecting {number:,} of {len(sources):,}")
            add_items(collector, source, report)
        return report


class ProjectFile(pytest.File):
    def collect(self) -> list[pytest.Item]:
        report = pytest.CollectReport(self.nodeid, "passed", None, [])
        try:
            for entry in entries_to_check(self.path):
                add_items(self, entry, report)
        except Index64Error as error:
            raise self.CollectError(str(error)) from None
        if report.failed:
            raise self.CollectError(report.longreprtext)
        return [each for each in report.result if isinstance(each, pytest.Item)]


def _unit_of(item: pytest.Item) -> OurItem | CaseBenchmarks | None:
    """Returns what must stay together with the item in one part of a split run."""
    return item if isinstance(item, OurItem) else item.getparent(CaseBenchmarks)


def _check_wanted_operators(config: pytest.Config) -> None:
    """Raises an error for an unknown name, so that a slip cannot pass for a check of that
    operator.
    """
    found = config.stash.get(_FOUND, set())
    missing = [name for name in config.option.index64_operator or () if name not in found]
    if missing and found and not hasattr(config, "workerinput"):
        there_are = some_of(sorted(found))
        raise pytest.UsageError(f"no operator is called {missing[0]!r}; there are: {there_are}")


def _work_ahead(config: pytest.Config, cases: list[Case]) -> None:
    # xdist workers are side by side as it is.
    if cases and not hasattr(config, "workerinput"):
        prebuilder = Prebuilder(cases, first_device(config, cases[0].operator), spare_builders())
        config.add_cleanup(prebuilder.close)
        if config.option.index64_bench:
            prebuilder.wait()  # a compiler would disturb the timings
        else:
            shared(config).expect(cases)


def _recall_unchanged(config: pytest.Config, items: Sequence[pytest.Item]) -> None:
    by_entry: dict[KeptResults, list[CaseItem]] = {}
    for item in items:
        if isinstance(item, CaseItem) and item.kept:
            by_entry.setdefault(item.kept, []).append(item)
    for kept, its_items in by_entry.items():
        if results := kept.recall([item.case for item in its_items]):
            shared(config).unchanged.add(its_items[0].origin)
            for item in its_items:
                item.finished = results[item.case.id]


def keep_our_part(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Applies --index64-split. Tests that are not ours run in every part, but only with cases."""
    _check_wanted_operators(config)
    # Sorted, since another plugin may shuffle the items differently in each part.
    units = sorted(filter(None, set(map(_unit_of, items))), key=lambda unit: str(unit.nodeid))
    split = settings_of(config).split or (1, 1)
    ours = split_evenly([(unit, unit.cost) for unit in units], *split)
    kept: set[object] = {*ours}
    if not (config.option.index64_mutate or config.option.index64_bench):
        kept.add(None)
    if others := [item for item in items if _unit_of(item) not in kept]:
        config.hook.pytest_deselected(items=others)
        items[:] = [item for item in items if _unit_of(item) in kept]
    config.stash[_ORIGINS], config.stash[_IS_EMPTY] = {unit.origin for unit in units}, not ours
    if not settings_of(config).fresh:
        _recall_unchanged(config, items)
    places = [at for at, item in enumerate(items) if isinstance(item, OurItem)]
    in_turn = [items[at] for at in places]
    if settings_of(config).budget or settings_of(config).budget_each:
        by_operator = groupby(in_turn, lambda item: getattr(item, "origin", None))
        in_turn = [item for _, each in by_operator for item in sorted(each, key=_promise)]
    for at, item in zip(places, sorted(in_turn, key=_turn), strict=True):
        items[at] = item


def _promise(item: pytest.Item) -> tuple[bool, bool]:
    """Returns a key that puts small sizes first, and then those that show most faults."""
    if not isinstance(item, CaseItem) or item.case.size.tier == "small":
        return False, False
    return True, not 2**31 < item.case.max_offset < 2**33


def _turn(item: Any) -> int:
    """Returns a key that puts kept results first, since a kill would lose them, and then cheap
    cases.
    """
    return -1 if item.finished else max(item.cost, _CHEAP_COST)


def plan(config: pytest.Config, items: Sequence[pytest.Item]) -> None:
    """Announces the run's cases, once every plugin, such as that of --lf, has chosen its items."""
    if (origins := config.stash.get(_ORIGINS, None)) and not config.option.collectonly:
        case_ids = [item.name for item in items if isinstance(item, CaseItem)]
        shared(config).plan(case_ids, origins, empty_part=config.stash[_IS_EMPTY])
        units = (_unit_of(item) for item in items if not getattr(item, "finished", None))
        _work_ahead(config, [e.case for e in units if isinstance(e, CaseItem | CaseBenchmarks)])


def announce(item: pytest.Item) -> None:
    """Sends the controller what it must know before an item runs, in case the item never ends."""
    if _unit_of(item):
        shared(item.config).send_setup(item)
    if isinstance(item, CaseItem):
        item.announce()
