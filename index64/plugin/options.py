"""The --index64-… options, and what a pytest session makes of them."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from index64.errors import Index64Error
from index64.settings import HELP, MODE_CHOICES, TIERS, Settings, parse_split, parse_timeout
from index64.units import parse_size

if TYPE_CHECKING:
    from index64.fixtures.devices import Device

_SETTINGS = pytest.StashKey[Settings]()
_DEVICES = pytest.StashKey[dict[bool, tuple[list["Device"], str | None]]]()
_RUN_ID = pytest.StashKey[str]()


def add_options(parser: pytest.Parser) -> None:
    group = parser.getgroup("index64", "index64: kernels past 2^31 elements")
    group.addoption("--index64-tier", choices=TIERS, default="quick", help=HELP["tier"])
    group.addoption("--index64-mode", choices=MODE_CHOICES, default="auto", help=HELP["mode"])
    group.addoption("--index64-device", action="append", metavar="DEVICE", help=HELP["device"])
    group.addoption("--index64-memory", metavar="SIZE", help=HELP["memory"])
    group.addoption("--index64-timeout", metavar="SECONDS", help=HELP["timeout"])
    group.addoption("--index64-split", metavar="I/N", help=HELP["split"])
    group.addoption("--index64-mutate", action="store_true", help="run mutants in place of cases")
    group.addoption("--index64-bench", action="store_true", help="run benchmarks in place of cases")
    group.addoption("--index64-strict", action="store_true", help=HELP["strict"])
    group.addoption(
        "--index64-operator", action="append", metavar="OP", help="run only this operator"
    )
    group.addoption("--index64-known", metavar="FILE", help=HELP["known"])
    group.addoption(
        "--index64-report", metavar="DIR", default="index64-report", help=HELP["report"]
    )


@contextmanager
def as_usage_error() -> Iterator[None]:
    try:
        yield
    except Index64Error as error:
        raise pytest.UsageError(str(error)) from None


def settings_of(config: pytest.Config) -> Settings:
    if _SETTINGS not in config.stash:
        option, here = config.option, config.invocation_params.dir
        with as_usage_error():
            config.stash[_SETTINGS] = Settings(
                tier=option.index64_tier,
                mode=option.index64_mode,
                devices=tuple(option.index64_device or ["auto"]),
                memory=None if option.index64_memory is None else parse_size(option.index64_memory),
                timeout=None
                if option.index64_timeout is None
                else parse_timeout(option.index64_timeout),
                split=None if option.index64_split is None else parse_split(option.index64_split),
                strict=option.index64_strict,
                known=None if option.index64_known is None else here / option.index64_known,
                report=here / Path(option.index64_report),
            )
    return config.stash[_SETTINGS]


def devices_of(config: pytest.Config, builds: bool = True) -> tuple[list["Device"], str | None]:
    """The devices, and a notice about their choice. Python callables have no `builds`."""
    from index64.fixtures.devices import resolve_devices

    chosen = config.stash.setdefault(_DEVICES, {})
    if builds not in chosen:
        chosen[builds] = resolve_devices(settings_of(config).devices, builds)
    return chosen[builds]


def run_id_of(config: pytest.Config) -> str:
    """The same in all of a run's xdist workers, which therefore share one --memory."""
    shared = getattr(config, "workerinput", {}).get("testrunuid")
    return str(shared or config.stash.setdefault(_RUN_ID, uuid.uuid4().hex))
