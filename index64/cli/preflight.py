"""Finds bad options before pytest starts. Its workers would each report them, and late."""

import os
import tempfile
from pathlib import Path

from _pytest.mark.expression import Expression

from index64.cli.options import RunOptions
from index64.model.errors import Index64Error
from index64.reports.files import explained
from index64.reports.known import read_known


def _check_keyword(keyword: str) -> None:
    try:
        Expression.compile(keyword)
    except Exception as error:  # its class differs between versions of pytest
        why = getattr(error, "msg", error)
        raise Index64Error(
            f"-k takes words joined by and, or and not; in {keyword!r}: {why}"
        ) from None


def _check_writable(folder: Path) -> None:
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    with explained("write the report to", folder):
        tempfile.TemporaryFile(dir=nearest).close()


def check_options(options: RunOptions) -> None:
    from index64.fixtures.devices import resolve_devices

    if options.keyword:
        _check_keyword(options.keyword)
    _check_writable(options.settings.report)
    if options.settings.known:
        read_known(options.settings.known)
    if not options.gateways:
        resolve_devices(options.settings.devices)
