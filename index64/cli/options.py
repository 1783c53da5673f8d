"""The options that run, check and audit share."""

import difflib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import Any

import click

from index64.errors import Index64Error
from index64.settings import HELP, MODE_CHOICES, TIERS, Settings, parse_split, parse_timeout
from index64.units import parse_size


@dataclass(frozen=True)
class RunOptions:
    settings: Settings
    keyword: str | None = None
    workers: str | None = None
    # xdist's --tx specifications.
    gateways: tuple[str, ...] = ()

    def with_settings(self, **changes: Any) -> "RunOptions":
        return replace(self, settings=replace(self.settings, **changes))


def _help(name: str) -> str:
    return (
        f"{HELP[name][0].upper()}{HELP[name][1:]}."
        if name not in ("tier", "mode", "device")
        else f"{HELP[name]}."
    )


_OPTIONS = {
    "tier": click.option("--tier", type=click.Choice(TIERS), default="quick", help=_help("tier")),
    "mode": click.option(
        "--mode", type=click.Choice(MODE_CHOICES), default="auto", help=_help("mode")
    ),
    "keyword": click.option(
        "-k", "keyword", metavar="EXPR", help="Only cases whose id matches, as in pytest."
    ),
    "workers": click.option(
        "-n", "workers", metavar="WORKERS", help="How many processes to run in."
    ),
    "gateways": click.option(
        "--tx", "gateways", metavar="SPEC", multiple=True, help="A pytest-xdist gateway to run on."
    ),
    "split": click.option("--split", metavar="I/N", help=_help("split")),
    "devices": click.option(
        "--device", "devices", metavar="DEVICE", multiple=True, help=_help("device")
    ),
    "memory": click.option("--memory", metavar="SIZE", help=_help("memory")),
    "timeout": click.option("--timeout", metavar="SECONDS", help=_help("timeout")),
    "strict": click.option("--strict", is_flag=True, help=_help("strict")),
    "known": click.option(
        "--known", metavar="FILE", type=click.Path(path_type=Path), help=_help("known")
    ),
    "report": click.option(
        "--report",
        metavar="DIR",
        type=click.Path(path_type=Path),
        default="index64-report",
        help=_help("report"),
    ),
}
_PARSERS: dict[str, Callable[[str], Any]] = {
    "split": parse_split,
    "memory": parse_size,
    "timeout": parse_timeout,
}

Command = Callable[..., Any]


def some_run_options(*names: str) -> Callable[[Command], Command]:
    """Adds these options to a command, which gets them as one `options: RunOptions`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def gathered(*arguments: Any, **values: Any) -> Any:
            given = {name: values.pop(name) for name in names}
            given = {name: value for name, value in given.items() if value not in (None, ())}
            for name in given.keys() & _PARSERS.keys():
                given[name] = _PARSERS[name](given[name])
            workers = given.pop("workers", None)
            if workers is not None and not (workers in ("auto", "logical") or workers.isdecimal()):
                raise Index64Error(f"-n takes a number of workers or auto, not {workers!r}")
            keyword, gateways = given.pop("keyword", None), given.pop("gateways", ())
            options = RunOptions(Settings(**given), keyword, workers, gateways)
            return command(*arguments, options=options, **values)

        decorated: Command = gathered
        for name in reversed(names):
            decorated = _OPTIONS[name](decorated)
        return decorated

    return decorate


run_options = some_run_options(*_OPTIONS)


def check_operator_names(names: Sequence[str], known: Collection[str], listing: str) -> None:
    """`listing` is the command that lists the known ones."""
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            guess = f" Did you mean {close[0]}?" if close else ""
            raise Index64Error(f"no operator is called {name!r}.{guess} `{listing}` names them all")
