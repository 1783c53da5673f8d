"""index64 run"""

import click

from index64.cli.options import RunOptions, check_operator_names, run_options


@click.command()
@click.argument("operators", metavar="[OP]...", nargs=-1)
@run_options
@click.pass_context
def run(ctx: click.Context, operators: tuple[str, ...], options: RunOptions) -> None:
    """Check the reference kernels against their goldens."""
    from index64.cli.front import run_pytest
    from index64.fixtures.devices import resolve_devices
    from index64.kernels import toolchain
    from index64.suites import test_reference

    check_operator_names(
        operators, [each.name for each in test_reference.OPERATORS], "index64 list"
    )
    if not options.gateways:
        on_gpu = resolve_devices(options.settings.devices)[0][0].is_gpu
        toolchain.cuda_compiler() if on_gpu else toolchain.host_compiler()
    ctx.exit(run_pytest(test_reference.__name__, options, operators).exit_code)
