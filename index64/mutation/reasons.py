"""Recorded reasons why a narrowing is harmless, in harmless.toml beside the source."""

from functools import cache
from pathlib import Path

from index64.model.errors import Index64Error
from index64.model.mutants import Mutant
from index64.reports.files import explained, read_toml

FILE_NAME = "harmless.toml"


@cache
def read_reasons(folder: Path) -> dict[tuple[str, str], str]:
    """Returns the folder's recorded reasons, by file name and site."""
    path = folder / FILE_NAME
    with explained("read", path):
        tables = read_toml(path) if path.exists() else {}
    reasons = {}
    for file, sites in tables.items():
        for site, reason in sites.items() if isinstance(sites, dict) else [("", None)]:
            if not isinstance(reason, str) or not reason.strip():
                raise Index64Error(
                    f'{path}: under a table such as ["scale.cu"], each entry must be '
                    f'"the line, with @ for the type" = "the reason"; see {file}'
                )
            reasons[file, site] = reason
    return reasons


def reason_for(mutant: Mutant) -> str | None:
    return read_reasons(mutant.file.parent).get((mutant.file.name, mutant.site))
