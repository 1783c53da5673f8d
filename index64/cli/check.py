"""index64 check"""

import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import click

from index64.cli.options import RunOptions, check_operator_names, flags_of, run_options
from index64.describe import project_file, project_folder
from index64.describe.entry import Entry
from index64.describe.request import Request
from index64.model.errors import Index64Error
from index64.model.options import parsed
from index64.reports.known import known_in
from index64.reports.text import printable

_SOURCES = (".cu", ".cuh", ".cpp", ".cc", ".cxx", ".c", ".h", ".hpp", ".py")


@click.command()
@click.argument("words", metavar="[FILE... | NAME...]", nargs=-1)
@flags_of(Request)
@run_options()
def check(words: tuple[str, ...], options: RunOptions, **typed: Any) -> None:
    """Check a function of your own with no golden, or the entries of index64.toml.

    \b
    CALL is in Python's syntax. Names in it are sizes that index64 chooses:
      scale(float32[rows, cols], out(float32[rows, cols]), rows, cols, 0.5)
      embed(float16[rows, dim], index(int32[n], rows), out(float16[n, dim]), n, dim)
      gate(float16[rows, cols])
    With no --call it prints a call to start from for each function that launches a kernel.
    With no FILE it checks each entry of the nearest index64.toml, or those with these names.
    """
    run_checks(requests_from(words, typed), options)


def requests_from(words: Sequence[str], typed: Mapping[str, Any]) -> list[Request]:
    """Returns the one call that was typed, or else entries of the project file."""
    given = parsed(Request, typed)
    if not given.keys() & {"call", "module"} and not any(map(_is_source, words)):
        return _entries(words, given)
    request = Request(words[0] if words else "", other_files=tuple(words[1:]), **given)
    if not (words or request.module):
        raise click.UsageError("Missing argument 'FILE...'.")
    if not request.call:
        _suggest_calls(request)
    return [request]


def run_checks(
    requests: Sequence[Request], options: RunOptions, about: Mapping[str, Any] | None = None
) -> NoReturn:
    from index64.cli.front import run_pytest

    known_in((each.home for each in requests), options.settings.known)
    sys.exit(run_pytest(requests, options, about=about).exit_code)


def _is_source(word: str) -> bool:
    is_file = Path(word).suffix and Path(word).is_file() and not word.endswith(".toml")
    return bool(is_file) or word.endswith(_SOURCES)


def _entries(words: Sequence[str], given: Mapping[str, Any]) -> list[Request]:
    """Returns the chosen entries of the project file.

    What was typed goes before what the file says.
    """
    files = [Path(word) for word in words if word.endswith(".toml")]
    if files[1:]:
        raise Index64Error("give one project file at a time")
    if not (path := files[0] if files else project_folder.nearest(Path.cwd())):
        raise click.UsageError(
            f"Missing argument 'FILE...', and there is no {project_folder.NAME} here or above. "
            "`index64 scan` writes one."
        )
    entries = {str(each.name): each for each in project_file.entries_to_check(path)}
    names = [word for word in words if not word.endswith(".toml")]
    check_operator_names(names, entries, str(path))
    pins = {name.strip(): v for name, _, v in (e.partition("=") for e in given.get("where", ()))}
    folders = tuple(str(Path(each).absolute()) for each in given.get("include", ()))

    def changed(entry: Entry) -> Request:
        added = {"where": entry.pins_with(pins), "include": folders + entry.include}
        added["define"] = entry.define + given.get("define", ())
        return replace(entry, **{**given, **added}, is_of_whole_file=not (given or names))

    return [changed(entries[name]) for name in dict.fromkeys(names or entries)]


def _suggest_calls(request: Request) -> NoReturn:
    starters = request.program().starters()
    for each in starters:
        shape = {"grid": "cdiv(n, 256)", "block": "256"} if each.is_bare else {}
        command = shlex.join(["index64", *request.command(call=each.call, **shape)])
        click.echo(printable(f"{each.place}: {each.signature}\n  {command}\n"))
    if not starters:
        raise Index64Error(f"no function in {request.module or request.file} launches a kernel")
    raise Index64Error("nothing was checked: put the shapes right in one of these, and run it")
