"""index64 check"""

import os
from dataclasses import replace

import click

from index64.check.request import DEFAULT_UP_TO, VARIABLE, Request
from index64.cli.options import RunOptions, run_options
from index64.errors import Index64Error
from index64.units import parse_size


@click.command()
@click.argument("file")
@click.option("--call", required=True, metavar="CALL", help="A call of a function in the file.")
@click.option("--where", multiple=True, metavar="NAME=VALUE", help="Pin one of the call's sizes.")
@click.option("--grid", metavar="X[,Y[,Z]]", help="The grid of a __global__ function.")
@click.option("--block", metavar="X[,Y[,Z]]", help="The block of a __global__ function.")
@click.option("--shared", metavar="BYTES", help="Its dynamic shared memory.")
@click.option("-I", "include_dirs", multiple=True, metavar="DIR", help="A folder of headers.")
@click.option("-D", "defines", multiple=True, metavar="NAME[=V]", help="A macro to define.")
@click.option("--up-to", metavar="SIZE", help="The most bytes of tensors (default 256 GiB).")
@run_options
@click.pass_context
def check(
    ctx: click.Context,
    file: str,
    call: str,
    where: tuple[str, ...],
    grid: str | None,
    block: str | None,
    shared: str | None,
    include_dirs: tuple[str, ...],
    defines: tuple[str, ...],
    up_to: str | None,
    options: RunOptions,
) -> None:
    """Check a CUDA file of your own, with no golden.

    \b
    CALL is in Python's syntax. Names in it are sizes that index64 chooses:
      scale(float32[rows, cols], out(float32[rows, cols]), rows, cols, 0.5)
      embed(float16[rows, dim], index(int32[n], rows), out(float16[n, dim]), n, dim)
      gate(float16[rows, cols])
    """
    launch = {"grid": grid, "block": block, "shared_bytes": shared}
    request = Request(
        file,
        call,
        list(where),
        {keyword: text for keyword, text in launch.items() if text is not None},
        list(include_dirs),
        list(defines),
        DEFAULT_UP_TO if up_to is None else parse_size(up_to),
    )
    os.environ[VARIABLE] = request.to_json()
    gateways = tuple(map(request.for_gateway, options.gateways))
    ctx.exit(_run(replace(options, gateways=gateways)))


def _run(options: RunOptions) -> int:
    from index64.cases import all_cases
    from index64.check import test_call
    from index64.check.rehearsal import rehearse, small_size_error
    from index64.cli.front import run_pytest
    from index64.origin import origins_in
    from index64.reports.verdict import was_checked

    small, *large = all_cases(next(origins_in(test_call)))
    rehearse(small, options.settings)
    finished = run_pytest(test_call.__name__, options)
    results = {result.id: result for result in finished.report.cases}
    if (result := results.pop(small.id, None)) and result.outcome in ("failed", "refused"):
        raise small_size_error(small, result.outcome, result.cause, result.reason)
    if large and not finished.exit_code and not any(map(was_checked, results.values())):
        raise Index64Error("nothing was checked but the small size")
    return finished.exit_code
