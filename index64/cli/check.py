"""index64 check"""

import sys
from typing import Any

import click

from index64.cli.options import RunOptions, flags_of, run_options
from index64.describe.request import Request
from index64.model.errors import Index64Error
from index64.model.options import parsed
from index64.reports.verdict import was_checked


@click.command()
@click.argument("file")
@flags_of(Request)
@run_options()
def check(file: str, options: RunOptions, **typed: Any) -> None:
    """Check a CUDA file of your own, with no golden.

    \b
    CALL is in Python's syntax. Names in it are sizes that index64 chooses:
      scale(float32[rows, cols], out(float32[rows, cols]), rows, cols, 0.5)
      embed(float16[rows, dim], index(int32[n], rows), out(float16[n, dim]), n, dim)
      gate(float16[rows, cols])
    """
    from index64.cli.front import run_pytest

    if not typed["call"]:
        raise click.UsageError("Missing option '--call'.")
    finished = run_pytest(Request(file, **parsed(Request, typed)), options)
    large = [case for case in finished.report.cases if not case.id.endswith("-small]")]
    if large and not finished.exit_code and not any(map(was_checked, large)):
        raise Index64Error("nothing was checked but the small size")
    sys.exit(finished.exit_code)
