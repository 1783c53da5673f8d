"""The options that run, check and audit share."""

import difflib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any

import click

from index64.engine.nursery import open_by_forking
from index64.model.errors import Index64Error
from index64.model.options import option, options_of, parsed
from index64.model.settings import Settings

Command = Callable[..., Any]


def _parse_workers(text: str) -> str:
    if not (text in ("auto", "logical") or text.isdecimal()):
        raise Index64Error(f"-n takes a number of workers or auto, not {text!r}")
    return text


@dataclass(frozen=True)
class RunOptions:
    """The settings, and what pytest itself is asked."""

    settings: Settings
    keyword: str | None = option(None, "-k", "EXPR", "only cases whose id matches, as in pytest")
    workers: str | None = option(None, "-n", "WORKERS", "how many processes", parse=_parse_workers)
    gateways: tuple[str, ...] = option((), "--tx", "SPEC", "a pytest-xdist gateway to run on")
    stops_early: bool = option(False, "-x", None, "stop at the first fault")

    def with_settings(self, **changes: Any) -> "RunOptions":
        return replace(self, settings=replace(self.settings, **changes))


def flags_of(holder: Any, only: Collection[str] = ()) -> Callable[[Command], Command]:
    """Gives a command the options that a dataclass declares."""

    def decorate(command: Command) -> Command:
        for name, each in reversed(options_of(holder).items()):
            how: dict[str, Any] = {"is_flag": each.default is False, "multiple": each.repeats}
            how |= {"type": click.Choice(each.choices)} if each.choices else {}
            if name in only or not only:
                flag = click.option(each.flag, name, metavar=each.metavar, help=each.help, **how)
                command = flag(command)
        return command

    return decorate


@contextmanager
def _with_report_folder(options: RunOptions) -> Iterator[RunOptions]:
    from index64.reports.ownership import for_a_command

    with for_a_command(options.settings) as settings:
        yield replace(options, settings=settings)


def run_options(
    *only: str,
    is_a_run: Callable[[Mapping[str, Any]], bool] = lambda values: True,
    forks: bool = True,
) -> Callable[[Command], Command]:
    """Adds these options, or all, to a command, which gets them as one `options: RunOptions`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def gathered(*arguments: Any, **values: Any) -> Any:
            names = (*options_of(Settings), *options_of(RunOptions))
            typed = {name: values.pop(name, None) for name in names}
            options = RunOptions(Settings(**parsed(Settings, typed)), **parsed(RunOptions, typed))
            held = _with_report_folder(options) if is_a_run(values) else nullcontext(options)
            with held as options:
                has_workers = forks and "workers" in (only or ["workers"])
                if has_workers and not (options.workers or options.gateways):
                    open_by_forking()
                return command(*arguments, options=options, **values)

        return flags_of(Settings, only)(flags_of(RunOptions, only)(gathered))

    return decorate


def check_operator_names(names: Sequence[str], known: Collection[str], listing: str) -> None:
    """Raises an error for a name that is not known.

    `listing` is the command that lists the known ones.
    """
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            guess = f" Did you mean {close[0]}?" if close else ""
            raise Index64Error(f"no operator is called {name!r}.{guess} `{listing}` names them all")
