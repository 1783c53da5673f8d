"""index64 bench"""

import tempfile

import click

from index64.cli.options import RunOptions, some_run_options
from index64.cli.targets import resolve_targets
from index64.errors import Index64Error


@click.command()
@click.argument("targets", metavar="[FILE.py] [OP]...", nargs=-1)
@some_run_options("tier", "keyword", "workers", "split", "devices", "memory", "report")
@click.pass_context
def bench(ctx: click.Context, targets: tuple[str, ...], options: RunOptions) -> None:
    """Measure what 64-bit indexing costs.

    With a Python file, the operators are those that it defines.
    """
    if options.workers not in (None, "0"):
        raise Index64Error("benchmarks need a serial run: leave out -n")
    from index64.cli.front import run_pytest

    module, names = resolve_targets(targets)
    arguments = ["--index64-bench", "-p", "benchmark", "--benchmark-quiet"]
    # It would make an empty .benchmarks in the working directory.
    arguments.append(f"--benchmark-storage=file://{tempfile.gettempdir()}")
    ctx.exit(run_pytest(module, options, names, arguments).exit_code)
