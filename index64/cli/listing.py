"""index64 list"""

import click

from index64.cli.options import RunOptions, check_operator_names, some_run_options
from index64.units import format_count, format_size


@click.command("list")
@click.argument("operators", metavar="[OP]...", nargs=-1)
@some_run_options("tier", "mode", "devices")
def listing(operators: tuple[str, ...], options: RunOptions) -> None:
    """List the reference kernels, or the cases of those named."""
    from index64.cases import dtype_name, select_cases
    from index64.fixtures.devices import resolve_devices
    from index64.operators import Kernel
    from index64.origin import origins_in
    from index64.suites import test_reference

    origins = {origin.name: origin for origin in origins_in(test_reference)}
    check_operator_names(operators, origins, "index64 list")
    on_gpu = resolve_devices(options.settings.devices)[0][0].is_gpu
    for name in operators or origins:
        operator = origins[name].operator
        cases = list(select_cases(origins[name], options.settings, on_gpu))
        if not operators:
            gpu_only = isinstance(operator.kernel, Kernel) and operator.kernel.gpu_only
            dtypes = ", ".join(map(dtype_name, operator.dtypes))
            click.echo(f"{name:34}{len(cases):4} cases  {dtypes}{'  (GPU only)' * gpu_only}")
        width = max((len(case.id) for case in cases), default=0)
        for case in cases if operators else []:
            click.echo(
                f"{case.id:{width}}  {'probe' if case.probed else 'verify':6}  "
                f"{format_count(case.max_offset + 1):>22}  {format_size(case.tensor_bytes):>10}"
            )
