"""Finds the operators in a test module, and divides their items between the parts of a run."""

import pytest

from index64.cases import split_evenly
from index64.errors import Index64Error
from index64.origin import origins_in
from index64.plugin.bench_items import CaseBenchmarks, bench_items
from index64.plugin.case_items import CaseItem, case_items
from index64.plugin.mutant_items import mutant_items
from index64.plugin.options import settings_of
from index64.plugin.shared import OurItem, shared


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
        origins = [each for each in origins_in(module.obj) if not wanted or each.name in wanted]
        report.result += make(module, origins)
    except Exception as error:
        report.outcome, report.result = "failed", []
        if isinstance(error, Index64Error):
            report.longrepr = str(error)
        else:
            report.longrepr = module.repr_failure(pytest.ExceptionInfo.from_exception(error))


def _unit_of(item: pytest.Item) -> OurItem | CaseBenchmarks | None:
    """What must stay together in one part."""
    return item if isinstance(item, OurItem) else item.getparent(CaseBenchmarks)


def keep_our_part(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Applies --index64-split. Tests that are not ours run in every part, but only with cases."""
    units = [unit for unit in dict.fromkeys(map(_unit_of, items)) if unit]
    if not units:
        return
    costs = [(unit, getattr(unit, "cost", 1)) for unit in units]
    kept: set[object] = {*split_evenly(costs, *(settings_of(config).split or (1, 1)))}
    if not (config.option.index64_mutate or config.option.index64_bench):
        kept.add(None)
    if others := [item for item in items if _unit_of(item) not in kept]:
        config.hook.pytest_deselected(items=others)
        items[:] = [item for item in items if _unit_of(item) in kept]
    if not config.option.collectonly:
        shared(config).plan([item.name for item in items if isinstance(item, CaseItem)])
