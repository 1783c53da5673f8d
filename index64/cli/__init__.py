"""The index64 command."""

import sys
from importlib import import_module

import click

from index64.model.errors import Index64Error

# Each is imported when it is asked for, since some need torch and others should not wait for it.
_COMMANDS = (
    "scan",
    "check",
    "fix",
    "accept",
    "run",
    "audit",
    "list",
    "bench",
    "mutate",
    "merge",
    "compare",
    "cache",
)
_MODULES = {"run": "operators", "bench": "operators", "mutate": "operators", "list": "listing"}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = import_module(f"index64.cli.{_MODULES.get(cmd_name, cmd_name)}")
        found = (each for each in vars(module).values() if isinstance(each, click.Command))
        return next(each for each in found if each.name == cmd_name)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
def index64() -> None:
    """Is this kernel still right when the tensor passes 2^31 or 2^32 elements?

    Exit status 0: nothing failed. 1: a case failed. 2: the run could not be made, or something
    went unchecked.
    """


def main() -> None:
    try:
        sys.exit(index64.main(prog_name="index64", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
    except click.ClickException as error:
        click.echo(f"index64: {error.format_message()}", err=True)
    except Index64Error as error:
        click.echo(f"index64: {error}", err=True)
    except click.Abort:
        click.echo("index64: interrupted", err=True)
    sys.exit(2)
