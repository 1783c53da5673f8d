"""index64 audit"""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from index64.cli.options import RunOptions, check_operator_names, run_options


@click.command()
@click.argument("operators", metavar="[OP]...", nargs=-1)
@click.option("--list", "listing", is_flag=True, help="Name the operators, and run nothing.")
@run_options(is_a_run=lambda values: not values["listing"])
def audit(operators: tuple[str, ...], listing: bool, options: RunOptions) -> None:
    """Check the installed torch's own operators, on --device cpu, cuda or xpu.

    OP is an operator, such as upsample_nearest3d, or the function behind several, such as
    interpolate. --known also takes the name of a list that comes with index64, such as torch-2.13.
    """
    from index64.cli.front import run_pytest
    from index64.describe.modules import AUDIT
    from index64.suites.audit import RECORDS

    check_operator_names(
        operators, {name for record in RECORDS for name in record.names}, "index64 audit --list"
    )
    chosen = [record for record in RECORDS if not operators or record.names & set(operators)]
    if listing:
        for record in chosen:
            click.echo(f"{record.name:38}{record.alias or ''}".rstrip())
        return
    options = options.with_settings(
        devices=_devices(options.settings.devices), known=_known_file(options.settings.known)
    )
    names = [record.name for record in chosen] if operators else []
    sys.exit(run_pytest([AUDIT], options, names).exit_code)


def _devices(names: Sequence[str]) -> tuple[str, ...]:
    """Nothing is compiled here, so `auto` takes a GPU whether or not there is a toolkit."""
    import torch

    if set(names) != {"auto"}:
        return tuple(names)
    kinds = (kind for kind in ("cuda", "xpu") if torch.get_device_module(kind).is_available())
    return (next(kinds, "cpu"),)


def _known_file(path: Path | None) -> Path | None:
    from index64.suites.audit import KNOWN_FILES

    return path if path is None or path.exists() else KNOWN_FILES.get(str(path), path)
