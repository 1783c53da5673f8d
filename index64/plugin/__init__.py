"""The pytest plugin. It is loaded in every project, so it imports torch only when it is used."""

import argparse
import os
import sys
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path

import pytest

from index64.fixtures.session import add_settings, as_usage_error, settings_of
from index64.plugin.reporting import Reporter

pytest_plugins = ["index64.fixtures.marker", "index64.plugin.tensor_fixtures"]
_COLLECTION = "index64.plugin.collection"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("index64", "index64: kernels past 2^31 elements")
    add_settings(group)
    group.addoption("--index64-mutate", action="store_true", help="run mutants in place of cases")
    group.addoption("--index64-bench", action="store_true", help="run benchmarks in place of cases")
    group.addoption("--index64-operator", action="append", metavar="OP", help="run only this one")
    group.addoption(
        "--index64-record", action="store_true", help="write the tests' calls to index64.toml"
    )
    group.addoption("--index64-bench-commands", action="store_true", help=argparse.SUPPRESS)
    # How a command hands its OperatorSource to pytest, and pytest to its workers.
    group.addoption("--index64-source", help=argparse.SUPPRESS)


def _record_if_asked(config: pytest.Config, options: argparse.Namespace) -> None:
    is_asked = options.index64_record or "INDEX64_RECORD" in os.environ
    if is_asked and not config.pluginmanager.has_plugin("index64-recorder"):
        from index64.plugin.recording import Recorder

        with as_usage_error():
            config.pluginmanager.register(Recorder(config), "index64-recorder")


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Starts to record early, since a conftest.py may already ask for the GPU or import the
    kernels.
    """
    _record_if_asked(early_config, early_config.known_args_namespace)


def _leave_no_empty(config: pytest.Config, folder: Path) -> None:
    """Removes the empty folder that pytest-benchmark, which came with index64, makes in
    every run.
    """

    def remove() -> None:
        with suppress(OSError):
            folder.rmdir()

    if not folder.exists():
        config.add_cleanup(remove)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "index64_memory(size, device=None): reserve this much memory for the test, waiting if "
        "others hold it, and skip the test if it can never fit",
    )
    settings_of(config)
    _leave_no_empty(config, Path(".benchmarks").absolute())
    _record_if_asked(config, config.option)
    if config.option.index64_bench and config.option.index64_mutate:
        raise pytest.UsageError("give --index64-bench or --index64-mutate, not both")
    if config.option.index64_bench and getattr(config.option, "dist", "no") != "no":
        raise pytest.UsageError("benchmarks need a serial run: leave out -n")
    if config.option.index64_source:
        from index64.plugin.collection import SourceCollection

        config.pluginmanager.register(SourceCollection())
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Reporter(config), "index64-reporter")


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    report = yield
    is_module = isinstance(collector, pytest.Module) and "Doctest" not in type(collector).__name__
    if is_module and report.passed and "index64.model.operators" in sys.modules:
        from index64.plugin.collection import add_module_items

        add_module_items(collector, report)
    return report


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    """Collects a project file only where it is named, so that a project's own tests stay quick."""
    if not (file_path.name.endswith("index64.toml") and parent.session.isinitpath(file_path)):
        return None
    from index64.plugin.collection import ProjectFile

    return ProjectFile.from_parent(parent, path=file_path)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    for item in items:
        names = getattr(item, "fixturenames", None)
        if names is not None and item.get_closest_marker("index64_memory"):
            # A copy, since the cases of one parametrized test share the list.
            item.fixturenames = ["_index64_reservation", *names]  # type: ignore[attr-defined]
    if _COLLECTION in sys.modules or config.option.index64_mutate or config.option.index64_bench:
        from index64.plugin.collection import keep_our_part

        keep_our_part(config, items)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_finish(session: pytest.Session) -> None:
    if _COLLECTION in sys.modules:
        sys.modules[_COLLECTION].plan(session.config, session.items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item: pytest.Item) -> Generator[None, None, None]:
    """Announces an item.

    This is a wrapper, since a skip mark would end the hook before it reached us.
    """
    if _COLLECTION in sys.modules:
        sys.modules[_COLLECTION].announce(item)
    return (yield)
