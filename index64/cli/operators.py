"""The commands that take operators by name: run, bench and mutate."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from index64.cli.options import RunOptions, check_operator_names, run_options
from index64.model.errors import Index64Error

_EVERYWHERE = ("tier", "keyword", "workers", "split", "devices", "memory", "report")


def _run(targets: Sequence[str], options: RunOptions, *arguments: str, plain: bool = True) -> None:
    """Runs the operators of a Python file, or else reference operators and their plain versions."""
    from index64.cli.front import run_pytest
    from index64.describe.modules import REFERENCES

    files = [Path(target) for target in targets if target.endswith(".py") and arguments]
    names = [target for target in targets if Path(target) not in files]
    if len(files) > 1:
        raise Index64Error("give one Python file at a time, or use pytest's --index64-… options")
    if files and not files[0].is_file():
        raise Index64Error(f"there is no file {files[0]}")
    if not files:
        known = [each.name for each in REFERENCES.operators()]
        check_operator_names(names, known, "index64 list")
        names = names or [name for name in known if not name.endswith("_plain")]
        names += [name for name in known if plain and name.removesuffix("_plain") in names]
    sys.exit(run_pytest(files[0] if files else [REFERENCES], options, names, arguments).exit_code)


@click.command()
@click.argument("operators", metavar="[OP]...", nargs=-1)
@run_options()
def run(operators: tuple[str, ...], options: RunOptions) -> None:
    """Check the reference kernels against their goldens."""
    _run(operators, options)


@click.command()
@click.argument("targets", metavar="[FILE.py] [OP]...", nargs=-1)
@run_options(*_EVERYWHERE)
def bench(targets: tuple[str, ...], options: RunOptions) -> None:
    """Measure what 64-bit indexing costs.

    With a Python file, the operators are those that it defines. With no name, and on the host,
    index64's own commands are timed too.
    """
    if options.workers not in (None, "0"):
        raise Index64Error("benchmarks need a serial run: leave out -n")
    own = [] if targets else ["--index64-bench-commands"]
    _run(targets, options, "--index64-bench", "-pbenchmark", "--benchmark-quiet", *own)


@click.command()
@click.argument("targets", metavar="[FILE.py] [OP]...", nargs=-1)
@run_options(*_EVERYWHERE, "mode", "timeout", "resume", "stops_early")
def mutate(targets: tuple[str, ...], options: RunOptions) -> None:
    """Narrow each 64-bit integer in turn, and see that some case notices.

    With a Python file, the operators are those that it defines.
    """
    _run(targets, options, "--index64-mutate", "--maxschedchunk=1", plain=False)
