"""index64 list"""

import click

from index64.cli.options import RunOptions, check_operator_names, run_options
from index64.model.units import format_count, format_size


@click.command("list")
@click.argument("operators", metavar="[OP]...", nargs=-1)
@run_options("tier", "mode", "devices", is_a_run=lambda values: False)
def listing(operators: tuple[str, ...], options: RunOptions) -> None:
    """List the reference kernels, or the cases of those named."""
    from index64.backends import target_for
    from index64.describe.modules import REFERENCES
    from index64.engine.selection import select_cases
    from index64.fixtures.devices import resolve_devices
    from index64.model.cases import dtype_name
    from index64.model.origin import origins_in

    origins = {origin.name: origin for origin in origins_in(REFERENCES)}
    check_operator_names(operators, origins, "index64 list")
    for name in operators or origins:
        operator = origins[name].operator
        tool = target_for(operator, "cuda").missing_tool
        device = resolve_devices(options.settings.devices, tool)[0][0]
        cases = list(select_cases(origins[name], options.settings, device))
        if not operators:
            gpu_only = bool(target_for(operator, "cpu").excluded)
            dtypes = ", ".join(map(dtype_name, operator.dtypes))
            click.echo(
                f"{name:40}{len(cases):4} cases  {dtypes}{'  (GPU only)' if gpu_only else ''}"
            )
        width = max((len(case.id) for case in cases), default=0)
        for case in cases if operators else []:
            click.echo(
                f"{case.id:{width}}  {'probe' if case.probed else 'verify':6}  "
                f"{format_count(case.max_offset + 1):>22}  {format_size(case.tensor_bytes):>10}"
            )
