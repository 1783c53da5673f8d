"""index64 cache"""

import click

from index64.emulator.build import store
from index64.model.units import format_size
from index64.reports.files import explained
from index64.reports.text import counted


@click.command()
@click.option("--clear", is_flag=True, help="drop every build that no run is using")
def cache(clear: bool) -> None:
    """Show the build cache. INDEX64_CACHE moves it, and INDEX64_CACHE_LIMIT caps it."""
    folder, limit = store.cache_folder(), format_size(store.limit())
    if clear:
        with explained("clear", folder):
            store.shrink_to(0)
    found = store.entries()
    size = format_size(sum(each.nbytes for each in found))
    builds = counted(len(found), "build") + (" in use" if clear and found else "")
    click.echo(f"{click.format_filename(folder)}: {builds}, {size} of at most {limit}")
