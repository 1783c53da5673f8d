"""index64 audit"""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from index64.cli.options import RunOptions, check_operator_names, run_options
from index64.cli.progress import ProgressDisplay
from index64.model.errors import Index64Error


@click.command()
@click.argument("operators", metavar="[OP]...", nargs=-1)
@click.option("--list", "listing", is_flag=True, help="Name the operators, and run nothing.")
@click.option(
    "--list-opinfo", "lists_opinfo", is_flag=True, help="Name those of torch's OpInfo list."
)
@run_options(is_a_run=lambda values: not (values["listing"] or values["lists_opinfo"]))
def audit(
    operators: tuple[str, ...], listing: bool, lists_opinfo: bool, options: RunOptions
) -> None:
    """Check the installed torch's own operators, on --device cpu, cuda or xpu.

    OP is an operator with a golden, such as upsample_nearest3d, or the function behind several,
    such as interpolate, or one of torch's OpInfo list, such as torch.cumsum. --known also takes the
    name of a list that comes with index64, such as torch-2.13.
    """
    from index64.cli.front import run_pytest
    from index64.describe.modules import AUDIT
    from index64.describe.opinfo import PREFIX, OpInfoSource
    from index64.suites.audit import RECORDS

    source = OpInfoSource(tuple(each for each in operators if each.startswith(PREFIX)))
    ours = [each for each in operators if each not in source.names]
    known = {name for record in RECORDS for name in record.names}
    check_operator_names(ours, known, "index64 audit --list")
    chosen = [record for record in RECORDS if not operators or record.names & set(ours)]
    if listing:
        for record in chosen:
            click.echo(f"{record.name:38}{record.alias or ''}".rstrip())
        return
    with ProgressDisplay() as progress:
        found = source.survey(progress.doing) if source.names or not operators else {}
    check_operator_names(source.names, found, "index64 audit --list-opinfo")
    reasons = {name: each for name, each in found.items() if isinstance(each, str)}
    if lists_opinfo:
        for name, forms in found.items():
            told = f"cannot be grown: {forms}" if name in reasons else ", ".join(forms)
            click.echo(f"{name:60}{told}")
        return
    for name in (each for each in source.names if each in reasons):
        raise Index64Error(f"{name} cannot be grown: {reasons[name]}")
    options = options.with_settings(
        devices=_devices(options.settings.devices), known=_known_file(options.settings.known)
    )
    names = [*(record.name for record in chosen), *source.names] if operators else []
    about = {"not_grown": [f"{name}: {why}" for name, why in reasons.items()]}
    sys.exit(run_pytest([AUDIT, source] if found else [AUDIT], options, names, (), about).exit_code)


def _devices(names: Sequence[str]) -> tuple[str, ...]:
    """Returns the devices to audit on.

    Nothing is compiled here, so `auto` takes a GPU whether or not there is a toolkit.
    """
    import torch

    if set(names) != {"auto"}:
        return tuple(names)
    kinds = (kind for kind in ("cuda", "xpu") if torch.get_device_module(kind).is_available())
    return (next(kinds, "cpu"),)


def _known_file(path: Path | None) -> Path | None:
    from index64.suites.audit import KNOWN_FILES

    return path if path is None or path.exists() else KNOWN_FILES.get(str(path), path)
