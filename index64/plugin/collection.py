"""Finds the operators in a test module, and divides their items between the parts of a run."""

import pytest

from index64.cases import Case, split_evenly
from index64.errors import Index64Error
from index64.fixtures.launching import our_trouble
from index64.fixtures.prebuilding import Prebuilder, spare_builders
from index64.origin import origins_in
from index64.plugin.bench_items import CaseBenchmarks, bench_items
from index64.plugin.case_items import CaseItem, case_items
from index64.plugin.mutant_items import mutant_items
from index64.plugin.options import devices_of, settings_of
from index64.plugin.shared import OurItem, shared
from index64.reports.text import some_of

_FOUND = pytest.StashKey[set[str]]()


def add_items(module: pytest.Module, report: pytest.CollectReport) -> None:
    option = module.config.option
    make = (
        mutant_items
        if option.index64_mutate
        else bench_items
        if option.index64_bench
        else case_items
    )
    try:
        wanted = option.index64_operator
        found = list(origins_in(module.obj))
        module.config.stash.setdefault(_FOUND, set()).update(each.name for each in found)
        origins = [each for each in found if not wanted or each.name in wanted]
        report.result += make(module, origins)
    except Exception as error:
        report.outcome, report.result = "failed", []
        if isinstance(error, Index64Error) or option.tbstyle == "line":
            report.longrepr = our_trouble(error).reason
        else:
            report.longrepr = module.repr_failure(pytest.ExceptionInfo.from_exception(error))


def _unit_of(item: pytest.Item) -> OurItem | CaseBenchmarks | None:
    """What must stay together in one part."""
    return item if isinstance(item, OurItem) else item.getparent(CaseBenchmarks)


def _check_wanted_operators(config: pytest.Config) -> None:
    """A slip in one of several names must not pass for a check of that operator."""
    found = config.stash.get(_FOUND, set())
    missing = [name for name in config.option.index64_operator or () if name not in found]
    if missing and found and not hasattr(config, "workerinput"):
        there_are = some_of(sorted(found))
        raise pytest.UsageError(f"no operator is called {missing[0]!r}; there are: {there_are}")


def _build_ahead(config: pytest.Config, cases: list[Case]) -> None:
    # xdist workers build side by side as it is.
    if cases and not hasattr(config, "workerinput"):
        prebuilder = Prebuilder(cases, devices_of(config, True)[0][0], spare_builders())
        config.add_cleanup(prebuilder.close)
        if config.option.index64_bench:
            prebuilder.wait()  # a compiler would disturb the timings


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
    if units and not config.option.collectonly:
        case_ids = [item.name for item in items if isinstance(item, CaseItem)]
        shared(config).plan(case_ids, {unit.builds for unit in units}, empty_part=not ours)
        _build_ahead(
            config, [unit.case for unit in ours if isinstance(unit, CaseItem | CaseBenchmarks)]
        )


def announce(item: pytest.Item) -> None:
    """What the controller must know before an item runs, in case the item never ends."""
    if _unit_of(item):
        shared(item.config).send_setup(item)
    if isinstance(item, CaseItem):
        item.announce()
