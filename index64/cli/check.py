"""index64 check"""

import shlex
import sys
from typing import Any, NoReturn

import click

from index64.cli.options import RunOptions, flags_of, run_options
from index64.describe.request import Request
from index64.model.errors import Index64Error
from index64.model.options import parsed
from index64.reports.text import printable
from index64.reports.verdict import was_checked


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1)
@flags_of(Request)
@run_options()
def check(files: tuple[str, ...], options: RunOptions, **typed: Any) -> None:
    """Check a function of your own, with no golden.

    \b
    CALL is in Python's syntax. Names in it are sizes that index64 chooses:
      scale(float32[rows, cols], out(float32[rows, cols]), rows, cols, 0.5)
      embed(float16[rows, dim], index(int32[n], rows), out(float16[n, dim]), n, dim)
      gate(float16[rows, cols])
    With no --call it prints a call to start from for each function that launches a kernel.
    """
    from index64.cli.front import run_pytest

    request = Request(files[0] if files else "", other_files=files[1:], **parsed(Request, typed))
    if not (files or request.module):
        raise click.UsageError("Missing argument 'FILE...'.")
    if not request.call:
        _suggest_calls(request)
    finished = run_pytest(request, options)
    large = [case for case in finished.report.cases if not case.id.endswith("-small]")]
    if large and not finished.exit_code and not any(map(was_checked, large)):
        raise Index64Error("nothing was checked but the small size")
    sys.exit(finished.exit_code)


def _suggest_calls(request: Request) -> NoReturn:
    starters = request.program().starters()
    for each in starters:
        shape = {"grid": "cdiv(n, 256)", "block": "256"} if each.is_bare else {}
        command = shlex.join(["index64", *request.command(call=each.call, **shape)])
        click.echo(printable(f"{each.place}: {each.signature}\n  {command}\n"))
    if not starters:
        raise Index64Error(f"no function in {request.module or request.file} launches a kernel")
    raise Index64Error("nothing was checked: put the shapes right in one of these, and run it")
