"""index64 mutate"""

import click

from index64.cli.options import RunOptions, some_run_options
from index64.cli.targets import resolve_targets


@click.command()
@click.argument("targets", metavar="[FILE.py] [OP]...", nargs=-1)
@some_run_options(
    "tier", "mode", "keyword", "workers", "split", "devices", "memory", "timeout", "report"
)
@click.pass_context
def mutate(ctx: click.Context, targets: tuple[str, ...], options: RunOptions) -> None:
    """Narrow each 64-bit integer in turn, and see that some case notices.

    With a Python file, the operators are those that it defines.
    """
    from index64.cli.front import run_pytest

    module, names = resolve_targets(targets)
    ctx.exit(
        run_pytest(module, options, names, ["--index64-mutate", "--maxschedchunk=1"]).exit_code
    )
